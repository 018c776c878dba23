//! Data source `rke2_cluster_v2`.

use std::sync::Arc;

use async_trait::async_trait;

use crate::cluster::spec;
use crate::cluster::state::require_any_cluster;
use crate::cluster::wait::check_rolled_out;
use crate::fields;
use crate::hcl::{OrCannot, Session, cluster_view};
use crate::kube::{Error, WaitFor, WaitStatus};
use crate::rancher::{Cluster, DEFAULT_NAMESPACE, Rancher};
use crate::terraform::Presence::{Computed, Optional, OptionalComputed, Required};
use crate::terraform::{Block, DataSource, Diagnostics, Result, Value};
use crate::wording::failure;

pub struct ClusterData(pub Arc<Session>);

#[async_trait]
impl DataSource for ClusterData {
    fn schema(&self) -> Block {
        let own = [
            Required.text("name", "The cluster's name in Rancher."),
            OptionalComputed.text(
                "fleet_namespace",
                "The Fleet workspace that holds it. Defaults to `fleet-default`.",
            ),
            Optional.flag(
                "generate_kube_config",
                "Whether to generate `kube_config`. Every read then makes a token that lives until \
                 it expires, so prefer the ephemeral `rke2_kubeconfig`. Defaults to `false`.",
            ),
            Computed
                .text(
                    "kube_config",
                    "A kubeconfig, if `generate_kube_config` is true. Its token opens only this \
                 cluster. The token for a Harvester cluster has all of its user's rights, since \
                 Rancher keeps only such a token from expiring in a cloud credential.",
                )
                .sensitive(),
            Computed.text(
                "resource_version",
                "The object's current version, which changes with every status update.",
            ),
            Computed.flag(
                "ready",
                "Whether the cluster's spec has reached all of its nodes, and they are healthy.",
            ),
            Computed.text(
                "message",
                "What Rancher is waiting for; empty when the cluster is ready.",
            ),
            Computed.text_list(
                "finalizers",
                "The object's finalizers. A cluster with none has been overwritten by some client.",
            ),
        ];
        let resource = fields::block("", spec::FIELDS).with_attributes(cluster_view::outputs());
        let mut mirrored = resource.into_outputs();
        mirrored.retain(|attribute| own.iter().all(|own| own.name != attribute.name));
        Block::new(
            "Reads a cluster, which may also be an imported one such as Harvester. A missing \
             cluster is an error.",
            own,
        )
        .with_attributes(mirrored)
    }

    async fn read(&self, config: &Value, _: &mut Diagnostics) -> Result<Value> {
        let rancher = &self.0.briefly()?;
        let namespace = config.get("fleet_namespace").as_str();
        let namespace = namespace.unwrap_or(DEFAULT_NAMESPACE);
        let id = format!("{namespace}/{}", config.get("name").text());
        let cluster = require_any_cluster(rancher, &id)
            .await
            .map_err(|missing| missing.at("name"))?;
        let unreadable = |error| failure(format!("read cluster {id}"), &error);

        let mut value = cluster_view::arguments(&cluster);
        cluster_view::set_ids(&mut value, &cluster);
        let (token, readiness) = tokio::join!(
            cluster_view::read_token(rancher, &value),
            readiness(rancher, &cluster)
        );
        let token = match token {
            // Cluster members may read the cluster but not its token.
            Err(error) if error.is_invisible() => None,
            token => token.map_err(unreadable)?,
        };
        value.set(cluster_view::TOKEN, Value::list(token));
        let readiness = readiness.map_err(unreadable)?;
        value.set("ready", readiness == WaitStatus::Done(()));
        match readiness {
            WaitStatus::Done(()) => value.set("message", ""),
            WaitStatus::Pending(reason) => value.set("message", reason.message),
        }
        value.set("finalizers", Value::list(cluster.finalizers()));
        value.copy_from(config, ["generate_kube_config"]);
        if config.get("generate_kube_config").is_true() {
            let minted = rancher.mint_kubeconfig_for_credential(&cluster).await;
            let minted = minted.or_cannot(format!("generate a kubeconfig for {id}"))?;
            value.set("kube_config", minted);
        }
        Ok(value)
    }
}

/// An imported cluster has no control plane, so only its own condition can tell.
async fn readiness(rancher: &Rancher, cluster: &Cluster) -> Result<WaitStatus<()>, Error> {
    if cluster.is_provisioned_by_rancher() {
        check_rolled_out(rancher, cluster).await
    } else if cluster.reports_ready() {
        Ok(WaitStatus::Done(()))
    } else {
        Ok(WaitStatus::pending(WaitFor::Connection, cluster.message()))
    }
}
