//! `rke2_cluster_v2`.

mod adopt;
mod census;
mod create;
mod delete;
mod edit;
mod guards;
mod impact;
mod manifest;
mod node_config;
mod old_pools;
mod outputs;
mod plan;
mod refresh;
mod release_check;
mod review;
mod rollback;
mod schema;
mod triggers;
mod update;
mod validate;
mod waiting;
mod webhook;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub use adopt::{ClusterLister, observed};
pub use schema::mirrored_attributes;

use crate::common::{Identity, Session, Tracking, decode_private, encode_private};
use crate::kube::ObjectRef;
use crate::rancher::{CLUSTER, Cluster, DEFAULT_NAMESPACE};
use crate::terraform::{
    Change, Diagnostic, Diagnostics, Import, Outcome, Path, Plan, Resource, Schema, State, Stored,
    Value,
};
use crate::{fields, spec};

pub struct ClusterResource(pub Arc<Session>);

#[async_trait]
impl Resource for ClusterResource {
    fn schema(&self) -> Schema {
        schema::schema()
    }

    fn identity(&self) -> &'static [&'static str] {
        &["fleet_namespace", "name"]
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate::validate(config, diagnostics);
    }

    async fn plan(
        &self,
        prior: Option<&State>,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan, Diagnostic> {
        match prior {
            None => Ok(plan::create(&self.0, config, diagnostics).await),
            Some(prior) => plan::update(&self.0, &Known::open(prior)?, config, diagnostics).await,
        }
    }

    async fn plan_destroy(&self, prior: &State, _: &mut Diagnostics) -> Result<(), Diagnostic> {
        delete::plan(&self.0, &Known::open(prior)?, "Destroying").await
    }

    async fn read(
        &self,
        prior: &State,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<State>, Diagnostic> {
        Ok(refresh::refresh(&self.0, Known::open(prior)?, diagnostics)
            .await?
            .map(|known| known.state()))
    }

    async fn create(&self, change: &Change, outcome: &mut Outcome) -> Result<(), Diagnostic> {
        create::create(&self.0, change, outcome).await
    }

    async fn update(
        &self,
        prior: &State,
        change: &Change,
        outcome: &mut Outcome,
    ) -> Result<(), Diagnostic> {
        let prior = Known::open(prior)?;
        let change = Change {
            config: prior
                .private
                .tracking
                .config_of(spec::FIELDS, &prior.value, change),
            planned: change.planned.clone(),
        };
        update::update(&self.0, &prior, &change, outcome).await
    }

    async fn delete(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
        delete::delete(&self.0, &Known::open(prior)?, diagnostics).await
    }

    async fn import(&self, target: &Import) -> Result<State, Diagnostic> {
        Ok(adopt::import(&self.0, target).await?.state())
    }

    fn move_from(&self, source: &Stored) -> Result<State, Diagnostic> {
        Ok(adopt::move_from(source)?.state())
    }

    fn generate_config(&self, state: &Value) -> Option<Value> {
        Some(fields::to_config(spec::FIELDS, state))
    }
}

/// A cluster as state knows it.
#[derive(Clone, Debug, Default)]
struct Known {
    value: Value,
    private: Private,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Private {
    #[serde(flatten)]
    tracking: Tracking,
    operations: triggers::Memory,
    /// The blocks that were last seen in Rancher and are not in state, in Rancher's form.
    #[serde(skip_serializing_if = "Json::is_null")]
    untracked: Json,
}

impl Known {
    fn open(state: &State) -> Result<Self, Diagnostic> {
        Ok(Self {
            value: state.value.clone(),
            private: decode_private(&state.private)?,
        })
    }

    fn state(&self) -> State {
        State {
            value: self.value.clone(),
            private: encode_private(&self.private),
        }
    }

    fn reference(&self) -> ObjectRef {
        reference(&self.value)
    }

    fn note_untracked(&mut self, live: &Json) {
        self.private.untracked = match fields::untracked::find(spec::FIELDS, &self.value, live) {
            Value::Null => Json::Null,
            blocks => spec::encode(&blocks).0,
        };
    }

    /// Tells whose cluster this is, and remembers it if it is ours.
    fn identify(&mut self, cluster: &Cluster) -> Identity {
        // State moved from upstream has no UID, but the management id is as unique.
        let ids = [
            self.value.get("cluster_v1_id").text(),
            cluster.management_id(),
        ];
        if self.private.tracking.uid.is_empty() && !ids.contains(&"") && ids[0] != ids[1] {
            return Identity::Namesake;
        }
        self.private.tracking.identify(cluster)
    }
}

fn in_rke_config(name: &str) -> Path {
    Path::from("rke_config").index(0).attribute(name)
}

fn reference(value: &Value) -> ObjectRef {
    match value.get("fleet_namespace").text() {
        "" => CLUSTER.named(DEFAULT_NAMESPACE, value.get("name").text()),
        namespace => CLUSTER.named(namespace, value.get("name").text()),
    }
}
