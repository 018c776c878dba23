//! Taking over a cluster that exists: by import, by `moved`, or by listing a fleet.
//!
//! None of these sees the configuration, so nothing counts as owned until the first apply.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value as Json;

use super::model::{self, ClusterModel};
use super::schema;
use crate::cluster::spec::{self, Impact, injected};
use crate::cluster::state::require_cluster;
use crate::cluster::wait::{RolloutMarker, check_rolled_out};
use crate::hcl::{OrCannot, Session, cluster_view};
use crate::kube::{Object, WaitStatus};
use crate::rancher::Cluster;
use crate::terraform::Presence::Optional;
use crate::terraform::{Block, Diagnostic, Import, Listed, Lister, Result, State, Stored, Value};
use crate::{fields, yaml};

const UPSTREAM_TYPE: &str = "rancher2_cluster_v2";
const LATEST_UPSTREAM_VERSION: i64 = 1;

pub async fn import(session: &Session, target: &Import) -> Result<State> {
    let rancher = &session.briefly()?;
    let id = match target {
        Import::Id(id) => id.clone(),
        Import::Identity(identity) => model::reference(identity).to_string(),
    };
    let cluster = require_cluster(rancher, &id).await?;
    let mut model = ClusterModel::new(cluster_view::arguments(&cluster));
    model.private.tracking.remember(&cluster);
    // A killed apply may have been waiting. The refresh that follows reports a read that fails.
    let is_starting = !cluster.has_been_ready() && cluster.pools_fill_every_role();
    model.private.tracking.rolling_out = is_starting
        || (!RolloutMarker::on(&cluster).is_empty()
            && check_rolled_out(rancher, &cluster).await != Ok(WaitStatus::Done(())));
    Ok(model.state())
}

pub fn move_from(source: &Stored) -> Result<State> {
    source.require(UPSTREAM_TYPE, LATEST_UPSTREAM_VERSION)?;
    let mut stored = source.json.clone();
    // Schema version 0 has a map of strings here.
    let selector_configs = stored
        .pointer_mut("/rke_config/0/machine_selector_config")
        .and_then(Json::as_array_mut);
    for entry in selector_configs.into_iter().flatten() {
        if let Some(config) = entry.get_mut("config").filter(|config| config.is_object()) {
            *config = yaml::emit(config).into();
        }
    }

    let upstream = fields::from_upstream(spec::FIELDS, &schema::schema().block.conform(&stored));
    if upstream.get("name").text().is_empty() {
        return Err(Diagnostic::error(
            format!("Cannot move from this {UPSTREAM_TYPE}"),
            "Its state has no name. Import the cluster instead.",
        ));
    }
    // Upstream stores what Rancher and its webhook add as if it were configured.
    let configurable = injected::hide(&spec::encode(&upstream), &Object::default());
    let mut value = fields::refresh(spec::FIELDS, &upstream, &configurable);
    value.set("id", model::reference(&value).to_string());
    value.set(Impact::ATTRIBUTE, Impact::None);
    Ok(ClusterModel::new(value).state())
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
            && options.at(0).get("ignore_daemon_sets").is_false();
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
            [Optional.text(
                "fleet_namespace",
                "Only the clusters of this Fleet workspace. By default, all.",
            )],
        )
    }

    async fn list(&self, config: &Value) -> Result<Vec<Listed>> {
        let rancher = &self.0.briefly()?;
        let namespace = config.get("fleet_namespace").non_empty();
        let mut clusters = rancher
            .clusters(namespace)
            .await
            .or_cannot("list the clusters")?;
        clusters.retain(|cluster| cluster.is_provisioned_by_rancher() && !cluster.is_terminating());
        let listed = |cluster: &Cluster| Listed {
            display_name: cluster.reference().to_string(),
            value: cluster_view::arguments(cluster),
        };
        Ok(clusters.iter().map(listed).collect())
    }
}
