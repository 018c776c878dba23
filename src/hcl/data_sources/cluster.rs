//! Data source `rke2_cluster_v2`.

use std::sync::Arc;

use async_trait::async_trait;

use crate::cluster::{require_any_cluster, rollout};
use crate::hcl::{Session, cluster_view};
use crate::kube::{Check, Error};
use crate::rancher::{Cluster, DEFAULT_NAMESPACE, Rancher};
use crate::terraform::{
    Attribute, Block, DataSource, Diagnostic, Diagnostics, Presence, Type, Value,
};
use crate::wording::failure;

pub struct ClusterData(pub Arc<Session>);

#[async_trait]
impl DataSource for ClusterData {
    fn schema(&self) -> Block {
        let own = [
            Attribute::required("name", Type::String, "The cluster's name in Rancher."),
            Attribute::new(
                "fleet_namespace",
                Type::String,
                Presence::OptionalComputed,
                "The Fleet workspace that holds it. Defaults to `fleet-default`.",
            ),
            Attribute::optional(
                "generate_kube_config",
                Type::Bool,
                "Mint `kube_config`. Every read then makes a token that lives until it expires, \
                 so prefer the ephemeral `rke2_kubeconfig`. Defaults to `false`.",
            ),
            Attribute::computed(
                "kube_config",
                Type::String,
                "A kubeconfig, if `generate_kube_config` is true.",
            )
            .sensitive(),
            Attribute::computed(
                "resource_version",
                Type::String,
                "The object's current version, which moves with every status update.",
            ),
            Attribute::computed(
                "ready",
                Type::Bool,
                "Whether the cluster's spec has reached all of its nodes, and they are healthy.",
            ),
            Attribute::computed(
                "message",
                Type::String,
                "What Rancher is waiting for; empty when the cluster is ready.",
            ),
            Attribute::computed(
                "finalizers",
                Type::list(Type::String),
                "The object's finalizers. A cluster with none has been overwritten by some client.",
            ),
        ];
        let mut mirrored = cluster_view::mirrored_attributes();
        mirrored.retain(|attribute| own.iter().all(|own| own.name != attribute.name));
        Block::new(
            "Reads a cluster, which may also be an imported one such as Harvester. A missing \
             cluster is an error.",
            own,
        )
        .with_attributes(mirrored)
    }

    async fn read(&self, config: &Value, _: &mut Diagnostics) -> Result<Value, Diagnostic> {
        let rancher = &self.0.briefly()?;
        let id = format!(
            "{}/{}",
            config
                .get("fleet_namespace")
                .as_str()
                .unwrap_or(DEFAULT_NAMESPACE),
            config.get("name").text()
        );
        let cluster = require_any_cluster(rancher, &id)
            .await
            .map_err(|missing| missing.at("name"))?;
        let unreadable = |error| failure(format!("read cluster {id}"), &error);

        let (value, readiness) = tokio::join!(
            cluster_view::observed(rancher, &cluster),
            readiness(rancher, &cluster)
        );
        let (mut value, readiness) = (value.map_err(unreadable)?, readiness.map_err(unreadable)?);
        value.set("ready", readiness == Check::Done(()));
        value.set(
            "message",
            if let Check::Pending(reason) = readiness {
                reason
            } else {
                String::new()
            },
        );
        value.set("finalizers", Value::list(cluster.finalizers()));
        value.set(
            "generate_kube_config",
            config.get("generate_kube_config").clone(),
        );
        if config.get("generate_kube_config").as_bool() == Some(true) {
            let minted = rancher.mint_kubeconfig(cluster.management_id()).await;
            value.set(
                "kube_config",
                minted
                    .map_err(|error| failure(format!("generate a kubeconfig for {id}"), &error))?,
            );
        }
        Ok(value)
    }
}

/// An imported cluster has no control plane, so only its own condition can tell.
async fn readiness(rancher: &Rancher, cluster: &Cluster) -> Result<Check<()>, Error> {
    if cluster.is_provisioned_by_rancher() {
        rollout::check(rancher, cluster).await
    } else if cluster.is("Ready") && !cluster.is_terminating() {
        Ok(Check::Done(()))
    } else {
        Ok(Check::Pending(cluster.message()))
    }
}
