//! `rke2_cluster_v2`.

mod adopt;
mod create;
mod delete;
mod drains;
mod internal_ca;
mod model;
mod outputs;
mod plan;
mod refresh;
mod schema;
mod update;

pub use adopt::ClusterLister;

use std::sync::Arc;

use async_trait::async_trait;

use crate::cluster::spec;
use crate::fields;
use crate::hcl::Session;
use crate::terraform::{
    Approved, Diagnostics, Import, Outcome, Plan, Resource, Result, Schema, State, Stored, Value,
};
use model::ClusterModel;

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
        schema::validate(config, diagnostics);
    }

    async fn plan(
        &self,
        prior: Option<&State>,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan> {
        match prior {
            None => Ok(plan::create(&self.0, config, diagnostics).await),
            Some(prior) => plan::update(&self.0, prior, config, diagnostics).await,
        }
    }

    async fn plan_destroy(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result {
        delete::plan(&self.0, prior, None, diagnostics).await
    }

    async fn plan_replace(
        &self,
        prior: &State,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        delete::plan(&self.0, prior, Some(config), diagnostics).await
    }

    async fn check_name(
        &self,
        planned: &Value,
        replaced: &[State],
        diagnostics: &mut Diagnostics,
    ) -> Result {
        create::check_name(&self.0, planned, replaced, diagnostics).await
    }

    async fn read(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result<Option<State>> {
        refresh::refresh(&self.0, prior, diagnostics).await
    }

    async fn create(&self, change: &Approved, outcome: &mut Outcome) -> Result {
        create::create(&self.0, change, outcome).await
    }

    async fn update(&self, prior: &State, change: &Approved, outcome: &mut Outcome) -> Result {
        update::update(&self.0, &ClusterModel::open(prior)?, change, outcome).await
    }

    async fn delete(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result {
        delete::delete(&self.0, &ClusterModel::open(prior)?, diagnostics).await
    }

    async fn import(&self, target: &Import) -> Result<State> {
        adopt::import(&self.0, target).await
    }

    fn move_from(&self, source: &Stored) -> Result<State> {
        adopt::move_from(source)
    }

    fn generate_config(&self, state: &Value) -> Option<Value> {
        Some(fields::to_config(spec::FIELDS, state))
    }
}
