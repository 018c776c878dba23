//! `rke2_node_group`: an autoscaling group whose instances are replaced when they need to be.

mod apply;
mod checks;
mod destroy;
mod model;
mod other_groups;
mod plan;
mod schema;

use std::sync::Arc;

use async_trait::async_trait;

use crate::cluster::health::{Baseline, BaselineOwner};
use crate::cluster::spec::Impact;
use crate::cluster::state::webhook;
use crate::hcl::Session;
use crate::hcl::change_outputs::{AWAITING, EFFECTS, effects_value};
use crate::hcl::private::{Binding, decode_private, state_of};
use crate::kube::{Error, Lookup};
use crate::node_group::NodeGroupState;
use crate::terraform::{
    Approved, Diagnostics, Outcome, Plan, Resource, Result, Schema, State, Value,
};
use crate::wording::failure;
use checks::{CREATES_ANEW, DESTROYS};
use destroy::Destroy;
use model::Private;
use other_groups::OtherGroups;
use plan::Update;
use schema::{ARN, HASH, IN_SYNC, NAME};

pub struct NodeGroup {
    session: Arc<Session>,
    other_groups: OtherGroups,
}

impl NodeGroup {
    pub fn new(session: Arc<Session>) -> Self {
        Self {
            session,
            other_groups: OtherGroups::default(),
        }
    }

    fn destroy<'a>(
        &'a self,
        prior: &'a State,
        successor: Option<&'a Value>,
    ) -> Result<Destroy<'a>> {
        Ok(Destroy {
            session: &self.session,
            other_groups: &self.other_groups,
            arguments: &prior.value,
            private: decode_private(&prior.private)?,
            successor,
        })
    }
}

#[async_trait]
impl Resource for NodeGroup {
    fn schema(&self) -> Schema {
        schema::block().into_schema(0)
    }

    fn named_by(&self) -> &'static [&'static str] {
        &["cluster_id", NAME]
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
        let Some(prior) = prior else {
            // A name that is not known is that of a group which this plan creates.
            if config.get(NAME).is_unknown() {
                checks::protection(&self.session, config, CREATES_ANEW).await?;
            }
            checks::account(&self.session, config, "", diagnostics).await?;
            diagnostics.extend(checks::create(&self.session, config).await);
            return Ok(Plan::new(plan::create(config)));
        };
        if prior.value.get(NAME) != config.get(NAME) {
            // Terraform then destroys this resource, and so drains the nodes, before the old group.
            let (value, replace) = (plan::create(config), vec![NAME.into()]);
            return Ok(Plan { value, replace });
        }
        let private = decode_private(&prior.private)?;
        let update = Update::new(&prior.value, config, &private);
        checks::update(&self.session, &update, diagnostics).await?;
        Ok(Plan::new(update.planned()))
    }

    async fn plan_destroy(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result {
        checks::protection(&self.session, &prior.value, DESTROYS).await?;
        self.destroy(prior, None)?.plan(diagnostics).await
    }

    async fn plan_replace(
        &self,
        prior: &State,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        if prior.value.get(NAME) != config.get(NAME) {
            checks::protection(&self.session, &prior.value, CREATES_ANEW).await?;
        }
        self.destroy(prior, Some(config))?.plan(diagnostics).await
    }

    async fn check_name(&self, planned: &Value, _: &[State], _: &mut Diagnostics) -> Result {
        self.other_groups.note_create(planned)
    }

    async fn read(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result<Option<State>> {
        let mut private = decode_private::<Private>(&prior.private)?;
        let (mut value, name) = (prior.value.clone(), prior.value.get(NAME).text());
        let what = format!("Node group {name}");
        let Some(rancher) = &self.session.for_refresh(&what, diagnostics) else {
            return Ok(Some(prior.clone()));
        };
        let Some(cluster) = &private.cluster(rancher, &value).await? else {
            return Ok(None);
        };
        private.cluster = Binding::to(cluster);

        let look = async {
            let reader =
                model::reader(&self.session, cluster, &value, value.get(ARN).text()).await?;
            let state = (reader.state(rancher, &schema::policy(&value), &private.group)).await?;
            let blind = || Error::Unreachable("Rancher cannot reach the cluster's API".into());
            (!state.is_blind()).then_some(state).ok_or_else(blind)
        };
        let state = look.await;
        schema::set_counts(&mut value, state.as_ref().ok().map(NodeGroupState::counts));
        let has_stale_annotations = state.as_ref().is_ok_and(NodeGroupState::has_stale_marks);
        match state {
            Ok(state) => {
                diagnostics.extend(state.warnings(name));
                value.set(ARN, state.arn());
                private.group = state.history;
            }
            // An outage must not stop the plan that mends it.
            Err(error) => {
                let action = format!("count the instances of node group {name}");
                diagnostics.push(failure(action, &error).into_warning().advise(
                    "The plan has an update that counts the instances again. It removes nothing \
                     that a plan has not shown.",
                ));
            }
        }

        let annotation = private.annotation(&value);
        let lacks_annotation = !annotation.is_on(cluster)
            && webhook::rewrites_arguments(rancher, cluster).await == Ok(false);
        value.set(IN_SYNC, !lacks_annotation && !has_stale_annotations);
        let deferred = &self.session.deferred;
        // Only the baseline tells of an apply that was killed in its last health check.
        let owner = BaselineOwner::NodeGroup(name.into());
        let is_unchecked = !value.get("paused").is_true()
            && matches!(rancher.control_plane(cluster).await,
            Ok(Lookup::Present(plane)) if Baseline::kept_on(&plane, &owner).is_some());
        if is_unchecked || deferred.awaits(&cluster.reference(), &annotation.key) {
            value.set(AWAITING, true);
        }
        // See `Update::is_known`.
        if !value.get(HASH).text().is_empty() {
            value.set(Impact::ATTRIBUTE, Impact::None);
            value.set(EFFECTS, effects_value(Vec::new()));
        }
        Ok(Some(state_of(value, &private)))
    }

    async fn create(&self, change: &Approved, outcome: &mut Outcome) -> Result {
        apply::create(&self.session, &change.planned, outcome).await
    }

    async fn update(&self, prior: &State, change: &Approved, outcome: &mut Outcome) -> Result {
        apply::update(&self.session, prior, &change.planned, outcome).await
    }

    async fn delete(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result {
        self.destroy(prior, None)?.apply(diagnostics).await
    }

    async fn delete_replaced(
        &self,
        prior: &State,
        successor: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        self.destroy(prior, Some(successor))?
            .apply(diagnostics)
            .await
    }
}
