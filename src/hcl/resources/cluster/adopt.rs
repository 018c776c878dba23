//! Taking over a cluster that exists: by import, by `moved`, or by listing a fleet.
//!
//! None of these sees the configuration, so nothing counts as owned until the first apply.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value as Json;

use super::known::{self, Known, Private};
use super::schema;
use crate::cluster::impact::Impact;
use crate::cluster::require_cluster;
use crate::cluster::spec::{self, injected};
use crate::hcl::{Session, cluster_view};
use crate::kube::Object;
use crate::rancher::Cluster;
use crate::terraform::{Attribute, Block, Diagnostic, Import, Listed, Lister, Stored, Type, Value};
use crate::wording::failure;
use crate::{fields, yaml};

const UPSTREAM_TYPE: &str = "rancher2_cluster_v2";
const LATEST_UPSTREAM_VERSION: i64 = 1;

pub async fn import(session: &Session, target: &Import) -> Result<Known, Diagnostic> {
    let rancher = &session.briefly()?;
    let id = match target {
        Import::Id(id) => id.clone(),
        Import::Identity(identity) => known::reference(identity).to_string(),
    };
    let cluster = require_cluster(rancher, &id).await?;
    let mut known = Known {
        value: cluster_view::arguments(&cluster),
        private: Private::default(),
    };
    known.private.tracking.remember(&cluster);
    Ok(known)
}

pub fn move_from(source: &Stored) -> Result<Known, Diagnostic> {
    source.require(UPSTREAM_TYPE, LATEST_UPSTREAM_VERSION)?;
    let mut stored = source.json.clone();
    // Schema version 0 has a map of strings here.
    let selector_configs = stored
        .pointer_mut("/rke_config/0/machine_selector_config")
        .and_then(Json::as_array_mut);
    for config in selector_configs
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.get_mut("config"))
        .filter(|config| config.is_object())
    {
        *config = yaml::emit(config).into();
    }

    let upstream = fields::from_upstream(spec::FIELDS, &schema::schema().block.conform(&stored));
    if upstream.get("name").text().is_empty() {
        return Err(Diagnostic::error(
            format!("Cannot move from this {UPSTREAM_TYPE}"),
            "Its state has no name. Import the cluster instead.",
        ));
    }
    // Upstream stores what Rancher and its webhook add as if it were configured.
    let mut value = fields::refresh(
        spec::FIELDS,
        &upstream,
        &injected::hide(&spec::encode(&upstream), &Object::default()),
    );
    value.set("id", known::reference(&value).to_string());
    value.set(Impact::ATTRIBUTE, Impact::None);
    Ok(Known {
        value,
        private: Private::default(),
    })
}

/// Completes moved state. Upstream stores no block for drain options that are all zero, although
/// its `ignore_daemon_sets = false` is in Rancher and is not the same as leaving the block out.
pub fn recover_drain_options(value: &mut Value, cluster: &Cluster) {
    const STRATEGY: &str = "upgrade_strategy";
    let live = fields::read_all(spec::FIELDS, &cluster.0.0);
    let rke_config = value.block_mut("rke_config");
    let Some(strategy) = rke_config.and_then(|rke_config| rke_config.block_mut(STRATEGY)) else {
        return;
    };
    for name in ["control_plane_drain_options", "worker_drain_options"] {
        let options = live.block("rke_config").block(STRATEGY).get(name);
        let was_dropped = strategy.get(name).items().is_empty()
            && options.at(0).get("ignore_daemon_sets").as_bool() == Some(false);
        if was_dropped {
            strategy.set(name, options.clone());
        }
    }
}

pub struct ClusterLister(pub Arc<Session>);

#[async_trait]
impl Lister for ClusterLister {
    fn schema(&self) -> Block {
        Block::new(
            "Finds the RKE2 and K3s clusters that the token's user can see, so that `terraform \
             query` can import a fleet.",
            [Attribute::optional(
                "fleet_namespace",
                Type::String,
                "Only the clusters of this Fleet workspace. By default, all.",
            )],
        )
    }

    async fn list(&self, config: &Value) -> Result<Vec<Listed>, Diagnostic> {
        let rancher = &self.0.briefly()?;
        let namespace = config
            .get("fleet_namespace")
            .as_str()
            .filter(|namespace| !namespace.is_empty());
        let clusters = rancher
            .clusters(namespace)
            .await
            .map_err(|error| failure("list the clusters", &error))?;
        let importable = clusters
            .iter()
            .filter(|cluster| cluster.is_provisioned_by_rancher() && !cluster.is_terminating());
        Ok(importable
            .map(|cluster| Listed {
                display_name: cluster.reference().to_string(),
                value: cluster_view::arguments(cluster),
            })
            .collect())
    }
}
