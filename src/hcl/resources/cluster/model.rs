//! A cluster as state knows it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::cluster::plan::{ClusterUpdate, SpecEdit};
use crate::cluster::spec::pointer::MANIFEST;
use crate::cluster::spec::{self, manifest};
use crate::cluster::state::OperationHistory;
use crate::fields::{self, Owned};
use crate::hcl::change_outputs;
use crate::hcl::private::{ObjectMatch, Tracking, decode_private, state_of};
use crate::kube::{Object, ObjectRef};
use crate::rancher::{CLUSTER, Cluster, DEFAULT_NAMESPACE, Pool};
use crate::terraform::{Result, State, Value};

#[derive(Clone, Debug, Default)]
pub struct ClusterModel {
    pub value: Value,
    pub private: Private,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    #[serde(flatten)]
    pub tracking: Tracking,
    pub operations: OperationHistory,
    /// The blocks that were last seen in Rancher and are not in state, in Rancher's form, sealed.
    #[serde(skip_serializing_if = "Json::is_null")]
    pub untracked: Json,
    /// Set while Rancher's manifest does not parse: the outline of the last one that did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readable_manifest: Option<String>,
    /// Set from the refresh that finds `kube_config` due, until an apply has minted another.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub renews_kube_config: bool,
    /// Of the cluster as a refresh last changed state from it. `resource_version` is the last write's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refreshed_version: Option<u64>,
    /// The pools that the autoscaler has resized. In state, its work would move a plan's outputs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub autoscaled_sizes: BTreeMap<String, i64>,
}

impl ClusterModel {
    pub fn new(value: Value) -> Self {
        Self {
            value,
            private: Private::default(),
        }
    }

    pub fn open(state: &State) -> Result<Self> {
        Ok(Self {
            value: state.value.clone(),
            private: decode_private(&state.private)?,
        })
    }

    pub fn state(&self) -> State {
        state_of(self.value.clone(), &self.private)
    }

    pub fn reference(&self) -> ObjectRef {
        reference(&self.value)
    }

    /// What going from this state to `planned` asks for. `configured` has the values that the
    /// configuration sets.
    pub fn update<'a>(&'a self, planned: &'a Value, configured: &'a Value) -> ClusterUpdate<'a> {
        let (private, tracking) = (&self.private, &self.private.tracking);
        let (was_owned, is_owned) = (tracking.owned(), &Owned::by(spec::FIELDS, configured));
        ClusterUpdate {
            reference: self.reference(),
            planned,
            configured,
            edit: SpecEdit::new(
                &self.value,
                &private.untracked,
                &private.autoscaled_sizes,
                planned,
                was_owned,
                is_owned,
            ),
            requests: private.operations.due(&self.value, planned),
            options: tracking.options(planned),
            readable_manifest: self.readable_manifest(),
        }
    }

    fn readable_manifest(&self) -> Option<String> {
        let is_tracked = !self.value.block("rke_config").is_null();
        let in_state = spec::encode(&self.value).text(MANIFEST).to_owned();
        let in_state = Some(in_state).filter(|text| is_tracked && manifest::is_readable(text));
        in_state.or_else(|| self.private.readable_manifest.clone())
    }

    /// Comes before a refresh, which replaces the manifest that state has.
    pub fn note_manifest(&mut self, live: &Object) {
        self.private.readable_manifest = match manifest::is_readable(live.text(MANIFEST)) {
            true => None,
            false => self.readable_manifest().as_deref().map(manifest::outline),
        };
    }

    /// No copy of the cluster that is older than this may be taken into state.
    pub fn seen_version(&self) -> Option<u64> {
        let written = self.value.get("resource_version").text().parse().ok();
        written.max(self.private.refreshed_version)
    }

    pub fn set_awaiting(&mut self, is_awaiting: bool) {
        change_outputs::note(&mut self.value, &mut self.private.tracking, is_awaiting);
    }

    pub fn note_untracked(&mut self, live: &Json) {
        self.private.untracked = match fields::untracked::find(spec::FIELDS, &self.value, live) {
            Value::Null => Json::Null,
            blocks => spec::encode(&blocks).0,
        };
        spec::sealed::seal(&mut self.private.untracked, self.value.get("name").text());
    }

    pub fn note_autoscaled_sizes(&mut self, live: &Object) {
        let resized = |pool: &Value| {
            let live = Pool::find(live, pool.get("name").text()).filter(Pool::is_autoscaled)?;
            let size = i64::try_from(live.quantity()).ok()?;
            (pool.get("quantity").as_int() != Some(size)).then(|| (live.name().to_owned(), size))
        };
        self.private.autoscaled_sizes = pools(&self.value).iter().filter_map(resized).collect();
    }

    pub fn identify(&self, cluster: &Object) -> ObjectMatch {
        // State moved from upstream has no UID, but the management id is as unique.
        let ids = [
            self.value.get("cluster_v1_id").text(),
            cluster.text(Cluster::MANAGEMENT_ID),
        ];
        if self.private.tracking.uid.is_empty() && !ids.contains(&"") && ids[0] != ids[1] {
            return ObjectMatch::Recreated;
        }
        self.private.tracking.identify(cluster)
    }
}

pub fn reference(value: &Value) -> ObjectRef {
    let namespace = value.get("fleet_namespace").non_empty();
    let name = value.get("name").text();
    CLUSTER.named(namespace.unwrap_or(DEFAULT_NAMESPACE), name)
}

pub fn pools(value: &Value) -> &[Value] {
    value.block("rke_config").get("machine_pools").items()
}

pub fn pools_mut(value: &mut Value) -> &mut [Value] {
    let rke_config = value.block_mut("rke_config");
    let pools = rke_config.and_then(|rke_config| rke_config.get_mut("machine_pools"));
    pools.map(Value::items_mut).unwrap_or_default()
}
