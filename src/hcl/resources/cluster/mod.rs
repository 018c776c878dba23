//! `rke2_cluster_v2`.

mod adopt;
mod create;
mod delete;
mod known;
mod outputs;
mod plan;
mod refresh;
mod schema;
mod update;
mod validate;

pub use adopt::ClusterLister;

use std::sync::Arc;

use async_trait::async_trait;

use crate::cluster::spec;
use crate::fields;
use crate::hcl::Session;
use crate::terraform::{
    Approved, Diagnostic, Diagnostics, Import, Outcome, Plan, Resource, Schema, State, Stored,
    Value,
};
use known::Known;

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

    async fn plan_destroy(
        &self,
        prior: &State,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        delete::plan(
            &self.0,
            &Known::open(prior)?,
            &prior.value,
            "Destroying",
            diagnostics,
        )
        .await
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

    async fn create(&self, change: &Approved, outcome: &mut Outcome) -> Result<(), Diagnostic> {
        create::create(&self.0, change, outcome).await
    }

    async fn update(
        &self,
        prior: &State,
        change: &Approved,
        outcome: &mut Outcome,
    ) -> Result<(), Diagnostic> {
        update::update(&self.0, &Known::open(prior)?, change, outcome).await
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
