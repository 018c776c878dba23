//! Applying a change, one step after another.
//!
//! State moves forward with each step, so whatever stops the apply, the next plan has the rest.

use async_trait::async_trait;

use super::model::ClusterModel;
use super::outputs;
use super::schema::STORE_TOKEN;
use crate::cluster::apply::{Applier, ApplyError, EditCluster, Operate, Stage, StateRecorder};
use crate::cluster::plan::{ClusterUpdate, PlanContext, StepKind, steps};
use crate::cluster::spec::operations::blocks;
use crate::cluster::spec::{self, Change, Operation, Request, injected};
use crate::cluster::state::ClusterState;
use crate::fields::{self, Owned};
use crate::hcl::Session;
use crate::hcl::change_outputs::{self, AWAITING};
use crate::hcl::cluster_view::TOKEN;
use crate::hcl::kube_config::{self, GENERATE};
use crate::hcl::private::ObjectMatch;
use crate::hcl::resources::manifest_objects;
use crate::hcl::timeouts::{TIMEOUTS, Timeouts};
use crate::kube::{Object, Reporter, Written};
use crate::rancher::{Cluster, Rancher};
use crate::terraform::{Approved, Diagnostics, Outcome, Result};
use crate::wording::failure;

pub async fn update(
    session: &Session,
    prior: &ClusterModel,
    change: &Approved,
    outcome: &mut Outcome,
) -> Result {
    let planned = &change.planned;
    let tracking = &prior.private.tracking;
    let configured = tracking.config_of(spec::FIELDS, &prior.value, change);
    let update = &prior.update(planned, &configured);
    let (reference, requests, options) = (&update.reference, &update.requests, &update.options);
    let operations = Vec::from_iter(requests.iter().map(|request| request.operation));
    let defaults = operations.iter().copied().map(Operation::default_timeout);
    let limit = Timeouts::configured(planned, "update")
        .or(defaults.max())
        .unwrap_or(TIMEOUTS.limit(planned, "update"));
    let applier = session.applier(limit)?;

    let mut context = PlanContext::default();
    // Health decides only which of two operations comes first.
    if requests.len() > 1 {
        let unreadable = |error| failure(format!("update cluster {reference}"), &error);
        let cluster = Cluster(applier.get(reference).await.map_err(unreadable)?);
        let state = ClusterState::read(&applier, cluster).await;
        context.is_healthy = state.map_err(unreadable)?.is_healthy();
    }
    let mut apply = Apply {
        update,
        model: prior.clone(),
        due: operations,
        kind: None,
        written: None,
        outcome,
    };
    apply.model.private.operations.note_applied(&prior.value);
    for step in steps(&update.edit.planned_change, requests, options, &context) {
        apply.kind = Some(step.kind.clone());
        match step.kind.clone() {
            StepKind::Operate(request) => apply.operate(&applier, &request).await?,
            StepKind::Prepare(before_upgrade) => {
                applier
                    .prepare_upgrade(update, before_upgrade, &mut apply)
                    .await?;
            }
            StepKind::Edit { precedes_rotation } => {
                let write = EditCluster {
                    update,
                    reaches_nodes: step.reaches_nodes(),
                    precedes_rotation,
                    known_marker: &tracking.awaited,
                };
                applier.apply(write, options, &mut apply).await?;
            }
            StepKind::Resume => {
                applier
                    .resume_cluster(reference, options, &mut apply)
                    .await?
            }
        }
    }
    let ClusterModel { value, private } = &mut apply.model;
    change_outputs::conclude(value, &mut private.tracking, planned);
    apply.save();
    Ok(())
}

/// Records each step of an update in Terraform state.
struct Apply<'a> {
    update: &'a ClusterUpdate<'a>,
    /// The state so far.
    model: ClusterModel,
    due: Vec<Operation>,
    kind: Option<StepKind>,
    /// The edit, once Rancher has it.
    written: Option<Change>,
    outcome: &'a mut Outcome,
}

#[async_trait]
impl StateRecorder for Apply<'_> {
    fn diagnostics(&mut self) -> &mut Diagnostics {
        &mut self.outcome.diagnostics
    }

    fn is_ours(&self, cluster: &Object) -> bool {
        self.model.identify(cluster) == ObjectMatch::Ours
    }

    fn stored(&mut self, written: &Written) {
        self.accept_plan(Some(written));
        self.written = Some(Change {
            before: written.before.clone(),
            after: written.stored.clone(),
        });
    }

    async fn settle(&mut self, rancher: &Rancher) -> Result {
        match self.kind.take() {
            Some(StepKind::Operate(Request { operation, .. })) => {
                self.due.retain(|due| *due != operation);
                let block = blocks::of(self.update.planned, operation).clone();
                blocks::set(&mut self.model.value, operation, block);
                self.remember_operations(rancher).await;
                Ok(())
            }
            Some(StepKind::Edit { .. }) => self.settle_outputs(rancher).await,
            Some(StepKind::Prepare(_) | StepKind::Resume) | None => Ok(()),
        }
    }

    fn rolling_out(&mut self, is_under_way: bool) {
        self.model.set_awaiting(is_under_way);
        self.save();
    }
}

impl Apply<'_> {
    fn save(&mut self) {
        self.outcome.state = Some(self.model.state());
    }

    async fn operate(&mut self, applier: &Applier, request: &Request) -> Result {
        let (update, reference) = (self.update, &self.update.reference);
        let write = Operate {
            cluster: reference,
            request,
            update: Some(update),
            reporter: &Reporter::new(format!("cluster {reference}")),
        };
        match applier.apply(write, &update.options, self).await {
            Err(ApplyError {
                stage: Stage::Sending,
                error,
            }) => {
                self.remember_operations(applier).await;
                let history = &self.model.private.operations;
                Err(error.advise(if history.was_superseded(request.operation) {
                    "Raise its generation to run it again."
                } else {
                    "Apply again to resume waiting for it, or to retry it if it failed. It never \
                     runs twice."
                }))
            }
            other => Ok(other?),
        }
    }

    /// Notes how requests ended before a later one hides it. If that fails, the next refresh does.
    async fn remember_operations(&mut self, rancher: &Rancher) {
        let reference = &self.update.reference;
        if let Ok(cluster) = rancher.get(reference).await.map(Cluster)
            && self.is_ours(&cluster)
        {
            let ClusterModel { value, private } = &mut self.model;
            value.set("resource_version", cluster.resource_version());
            if let Err(error) = private.operations.refresh(rancher, &cluster).await {
                log::debug!("the operations of {reference} were not refreshed: {error}");
            }
        }
        self.save();
    }

    /// Moves state to the plan, except for the operations and outputs that are still to come.
    fn accept_plan(&mut self, written: Option<&Written>) {
        let (update, planned) = (self.update, self.update.planned);
        let (mut value, so_far) = (planned.clone(), &self.model.value);
        value.copy_from(so_far, ["resource_version", "kube_config", GENERATE]);
        value.copy_from(so_far, [TOKEN, STORE_TOKEN, AWAITING]);
        for &operation in &self.due {
            blocks::set(&mut value, operation, blocks::of(so_far, operation).clone());
        }
        if let Some(written @ Written { stored, .. }) = written {
            self.model.private.tracking.remember(stored);
            value.set("resource_version", stored.resource_version());
            if written.verify().is_err() {
                let live = injected::hide(stored, &spec::encode(&value));
                value = fields::refresh(spec::FIELDS, &value, &live);
                manifest_objects::set(&mut value, planned);
            }
        }
        self.model.value = value;
        self.model
            .note_untracked(&update.edit.planned_change.after.0);
        self.model.private.tracking.owned = Some(Owned::by(spec::FIELDS, update.configured));
        self.save();
    }

    async fn settle_outputs(&mut self, rancher: &Rancher) -> Result {
        let planned = self.update.planned;
        if self.written.is_none() {
            self.accept_plan(None);
        }
        let ClusterModel { value, private } = &mut self.model;
        let diagnostics = &mut self.outcome.diagnostics;
        let id = planned.get("cluster_v1_id").text();
        let is_minted = kube_config::settle(rancher, id, value, planned, diagnostics).await;
        private.renews_kube_config &= !is_minted;
        value.copy_from(planned, [GENERATE]);
        self.save();
        let written = self.written.take();
        let token = match planned.get(TOKEN) {
            token if token.has_unknown() => {
                outputs::updated_token(rancher, planned, written.as_ref()).await?
            }
            token => token.clone(),
        };
        let value = &mut self.model.value;
        value.set(TOKEN, token);
        value.set(STORE_TOKEN, planned.get(STORE_TOKEN).clone());
        self.save();
        Ok(())
    }
}
