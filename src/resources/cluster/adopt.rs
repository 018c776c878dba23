//! Taking over a cluster that exists: by import, by `moved`, or by listing a fleet.
//!
//! None of these sees the configuration, so nothing counts as owned until the first apply.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value as Json;

use super::{Known, Private, outputs, refresh, schema, triggers};
use crate::common::{Impact, Session, failure, require_cluster};
use crate::kube::{Deadline, Error, Object};
use crate::rancher::{Cluster, Rancher};
use crate::spec::{self, injected};
use crate::terraform::{Attribute, Block, Diagnostic, Import, Listed, Lister, Stored, Type, Value};
use crate::{fields, yaml};

const UPSTREAM_TYPE: &str = "rancher2_cluster_v2";
const LATEST_UPSTREAM_VERSION: i64 = 1;

pub async fn import(session: &Session, target: &Import) -> Result<Known, Diagnostic> {
    let (rancher, deadline) = session.briefly()?;
    let id = match target {
        Import::Id(id) => id.clone(),
        Import::Identity(identity) => super::reference(identity).to_string(),
    };
    let cluster = require_cluster(rancher, &id, &deadline).await?;
    let mut known = Known {
        value: arguments(&cluster),
        private: Private::default(),
    };
    known.identify(&cluster);
    Ok(known)
}

/// Everything in the cluster that a configuration could have set.
fn arguments(cluster: &Cluster) -> Value {
    let configurable = injected::hide(cluster, &Object::default());
    let mut value = fields::read_all(spec::FIELDS, &configurable);
    triggers::adopt_blocks(&mut value, cluster);
    value.set("id", cluster.reference().to_string());
    value.set(Impact::ATTRIBUTE, Impact::None);
    // An `rke_config` made only to hold an operation's block lacks its other arguments.
    fields::refresh(spec::FIELDS, &value, &configurable)
}

/// The cluster's arguments and outputs, for the data source. It mints nothing.
pub async fn observed(
    rancher: &Rancher,
    cluster: &Cluster,
    deadline: &Deadline,
) -> Result<Value, Error> {
    let mut value = arguments(cluster);
    value.set("cluster_v1_id", cluster.management_id());
    value.set("resource_version", cluster.resource_version());
    let token = match refresh::read_token(rancher, &value, deadline).await {
        // Cluster members may read the cluster but not its token.
        Err(error) if error.is_invisible() => None,
        token => token?,
    };
    value.set(outputs::TOKEN, Value::list(token));
    Ok(value)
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
    value.set("id", super::reference(&value).to_string());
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
        let (rancher, deadline) = self.0.briefly()?;
        let namespace = config
            .get("fleet_namespace")
            .as_str()
            .filter(|namespace| !namespace.is_empty());
        let clusters = rancher
            .clusters(namespace, &deadline)
            .await
            .map_err(|error| failure("list the clusters", &error))?;
        let importable = clusters
            .iter()
            .filter(|cluster| cluster.is_provisioned_by_rancher() && !cluster.is_terminating());
        Ok(importable
            .map(|cluster| Listed {
                display_name: cluster.reference().to_string(),
                value: arguments(cluster),
            })
            .collect())
    }
}
