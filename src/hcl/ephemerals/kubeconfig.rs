//! `rke2_kubeconfig`: credentials that last for one Terraform command.

use std::sync::Arc;

use async_trait::async_trait;

use crate::cluster::state::require_any_cluster;
use crate::hcl::cluster_id::cluster_id_attribute;
use crate::hcl::{OrCannot, Session};
use crate::kube::Deadline;
use crate::rancher::kubeconfig::{Kubeconfig, REVOCATION};
use crate::terraform::Presence::Computed;
use crate::terraform::{Block, Ephemeral, Result, Value};
use crate::wording::failure;

const DESCRIPTION: &str = "Credentials for a cluster, for the kubernetes and helm providers. Each \
    plan and apply gets a new token, which is revoked when the command ends and is never in a \
    plan file or in state. If the process is killed, the token lasts until Rancher's \
    `kubeconfig-default-token-ttl-minutes` have passed.\n\n\
    It does not wait for the cluster: take `cluster_id` from the `id` of `rke2_cluster_sync`. \
    Needs Terraform 1.10 or OpenTofu 1.11.";

pub struct EphemeralKubeconfig(pub Arc<Session>);

#[async_trait]
impl Ephemeral for EphemeralKubeconfig {
    fn schema(&self) -> Block {
        Block::new(
            DESCRIPTION,
            [
                cluster_id_attribute(),
                Computed.text("raw", "The whole kubeconfig file.").sensitive(),
                Computed.text(
                    "host",
                    "The address of the cluster's API, behind Rancher's proxy.",
                ),
                Computed.text(
                    "token",
                    "The bearer token, which has its user's rights in this cluster alone. Empty if Rancher's \
                     `kubeconfig-generate-token` is `false`, when `raw` logs in with the \
                     `rancher` CLI instead.",
                )
                .sensitive(),
                Computed.text(
                    "cluster_ca_certificate",
                    "The PEM certificates that `host` is checked against; empty if it has a \
                     public CA.",
                ),
            ],
        )
    }

    async fn open(&self, config: &Value) -> Result<(Value, Vec<u8>)> {
        let rancher = &self.0.briefly()?;
        let found = require_any_cluster(rancher, config.get("cluster_id").text()).await;
        let cluster = found.map_err(|missing| missing.at("cluster_id"))?;
        let minted = async {
            let cluster = rancher.with_management_id(&cluster).await?;
            rancher.mint_kubeconfig(cluster.management_id()).await
        };
        let raw = minted.await.or_cannot(format!(
            "get a kubeconfig for cluster {}",
            cluster.reference()
        ))?;

        let kubeconfig = Kubeconfig::parse(&raw);
        let mut result = config.clone();
        result.set("raw", raw.as_str());
        result.set("host", kubeconfig.server());
        result.set("token", kubeconfig.token());
        result.set("cluster_ca_certificate", kubeconfig.ca_certificates());
        // Terraform keeps an ephemeral resource's private bytes in memory only.
        Ok((result, raw.into_bytes()))
    }

    async fn close(&self, private: &[u8]) -> Result {
        let rancher = &self.0.briefly()?.ending(Deadline::unstoppable(REVOCATION));
        let raw = String::from_utf8_lossy(private);
        let revoked = rancher.revoke_kubeconfig(&raw).await;
        // The work that the token was for has been done, so this does not fail the run.
        revoked.map_err(|error| {
            failure("revoke the kubeconfig's token", &error)
                .advise(
                    "It stays valid until it expires. Delete it in Rancher, under Account & API \
                     Keys.",
                )
                .into_warning()
        })
    }
}
