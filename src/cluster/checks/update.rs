//! Running the checks on the create or the update of a cluster, in its plan and in its apply.
//!
//! The live cluster only ever refuses or warns, since Terraform plans again at apply and demands
//! the same values.

use super::announcement::announcement;
use super::operations::check_block;
use super::preflight::Preflight;
use super::unknown_values::CHECKED_LATER;
use super::{Input, Phase, Reads, Subject, chart_values, list};
use crate::cluster::plan::effects::{self, Effect, effects_of};
use crate::cluster::plan::{
    ApplyOptions, ClusterUpdate, DrainPlan, PlanContext, Step, UnsafeChange, all_effects, steps,
};
use crate::cluster::spec::operations::blocks;
use crate::cluster::spec::{Change, Request};
use crate::cluster::state::ClusterState;
use crate::kube::{Object, ObjectRef};
use crate::rancher::{Cluster, Connection, Rancher};
use crate::terraform::{Diagnostic, Diagnostics, Value};
use crate::wording::failure;

pub async fn check_new_cluster(
    connection: &Connection,
    what: &str,
    change: &Change,
    planned: &Value,
    warnings: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let mut reads = Reads::default();
    reads.read_releases(connection, change).await;
    reads.read_for_webhook(connection, change).await;
    let input = Input {
        phase: Phase::Plan,
        what,
        change,
        effects: &[],
        options: &ApplyOptions::of(planned),
        subject: Subject::Create(planned),
        state: None,
        reads: &reads,
    };
    list::run(&input, warnings).map(drop)
}

/// For the plan. Gives the effects that rest on Terraform's state alone, or `None` if that needs a
/// version that cannot be read. Sends no request for a change that reaches no node.
pub async fn check_plan(
    connection: &Connection,
    update: &ClusterUpdate<'_>,
    warnings: &mut Diagnostics,
) -> Result<Option<Vec<Effect>>, Diagnostic> {
    let planned_change = &update.edit.planned_change;
    let mut run = Run::new(update, Phase::Plan, None);
    let mut steps = run.steps(planned_change);
    let needs_version = effects::depends_on_version(planned_change)
        || all_effects(&steps).iter().any(Effect::is_side_effect);
    if needs_version && let Ok(rancher) = connection {
        run.reads.rancher_info.version = rancher.briefly().version().await.ok().cloned();
        steps = run.steps(planned_change);
    }
    run.reads.read_for_webhook(connection, planned_change).await;
    let is_certain = !needs_version || run.reads.rancher_info.version.is_some();
    let used = match steps.iter().any(Step::reaches_nodes) {
        true => run.on_live_cluster(connection, warnings).await?,
        false => Some(run.checks(planned_change, &all_effects(&steps), warnings)?),
    };
    let used = used.filter(|_| !update.planned.has_unknown());
    warnings.extend(used.and_then(|used| update.options.allowed.unused_warning(&run.what, &used)));
    Ok(is_certain.then(|| all_effects(&steps)))
}

/// For the apply, on a fresh `state`.
pub async fn check_apply(
    rancher: &Rancher,
    update: &ClusterUpdate<'_>,
    state: &ClusterState,
) -> Result<(), Diagnostic> {
    let change = update.edit.on(&state.cluster);
    let mut run = Run::new(update, Phase::Apply, Some(state));
    // A setting that Rancher drops restarts nothing, and the plan knew that.
    if DrainPlan::may_drain(&change.after) {
        run.reads.read_releases(&Ok(rancher.clone()), &change).await;
    }
    let effects = all_effects(&run.steps(&change));
    run.reads.preflight = run.preflight(rancher, &change, &effects).await;
    run.checks(&change, &effects, &mut Vec::new()).map(drop)
}

/// Gives the change to `live`, for one attempt to write. `checked` is `None` for an update that was
/// planned to reach no node.
pub fn check_attempt(
    update: &ClusterUpdate<'_>,
    checked: Option<&ClusterState>,
    live: &Object,
) -> Result<Change, Diagnostic> {
    let change = update.edit.on(live);
    // Most conflicts are with a write of status, and a slow attempt only meets another.
    let parts = ["/spec", "/metadata/labels", "/metadata/annotations"];
    let is_same = |state: &ClusterState| parts.iter().all(|at| state.cluster.at(at) == live.at(at));
    if !checked.is_some_and(is_same) {
        let run = Run::new(update, Phase::Apply, checked);
        // Only the edit's own: `stale_plan` would take an older Rancher's side effects for news.
        run.checks(&change, &effects_of(&change), &mut Vec::new())?;
    }
    Ok(change)
}

/// One run of the checks, with what it has read so far.
struct Run<'a> {
    update: &'a ClusterUpdate<'a>,
    phase: Phase,
    what: String,
    state: Option<&'a ClusterState>,
    reads: Reads,
}

impl<'a> Run<'a> {
    fn new(update: &'a ClusterUpdate<'a>, phase: Phase, state: Option<&'a ClusterState>) -> Self {
        Self {
            update,
            phase,
            what: format!("Cluster {}", update.reference),
            state,
            reads: Reads::default(),
        }
    }

    fn steps(&self, change: &Change) -> Vec<Step> {
        let update = self.update;
        let context = PlanContext {
            is_healthy: self.state.is_some_and(ClusterState::is_healthy),
            has_unknowns: update.planned.has_unknown(),
            rancher_info: self.reads.rancher_info.clone(),
        };
        steps(change, &update.requests, &update.options, &context)
    }

    fn checks(
        &self,
        change: &Change,
        effects: &[Effect],
        warnings: &mut Diagnostics,
    ) -> Result<Vec<UnsafeChange>, Diagnostic> {
        list::run(&self.input(change, effects), warnings)
    }

    fn input<'b>(&'b self, change: &'b Change, effects: &'b [Effect]) -> Input<'b> {
        Input {
            phase: self.phase,
            what: &self.what,
            change,
            effects,
            options: &self.update.options,
            subject: Subject::Update(self.update),
            state: self.state,
            reads: &self.reads,
        }
    }

    async fn preflight(
        &self,
        rancher: &Rancher,
        change: &Change,
        effects: &[Effect],
    ) -> Option<Preflight> {
        let (update, state) = (self.update, self.state?);
        let mut drain_plan = update.drain_plan(change, effects, state, &self.reads.rancher_info)?;
        // These drains are uncertain, so they can only warn.
        if update.rotates() && self.phase == Phase::Plan && DrainPlan::may_drain(&change.after) {
            drain_plan.add_rotation(state, rancher.version().await.ok());
        }
        Some(Preflight::read(rancher, drain_plan, &update.options, self.phase).await)
    }

    /// Gives the allowed changes that it took to pass, or `None` if the cluster cannot be read.
    async fn on_live_cluster(
        &mut self,
        connection: &Connection,
        warnings: &mut Diagnostics,
    ) -> Result<Option<Vec<UnsafeChange>>, Diagnostic> {
        let (update, planned_change) = (self.update, &self.update.edit.planned_change);
        let (live, ()) = tokio::join!(
            read_cluster(connection, &update.reference),
            self.reads.read_releases(connection, planned_change)
        );
        let (rancher, state) = match &live {
            Ok(live) => live,
            Err(unread) => {
                let what = &self.what;
                let summary = format!("{what}: the plan could not be checked against Rancher");
                warnings.push(Diagnostic::warning(summary, &unread.detail).advise(CHECKED_LATER));
                let steps = self.steps(planned_change);
                let effects = all_effects(&steps);
                let input = self.input(planned_change, &effects);
                list::run(&input, warnings)?;
                warnings.extend(announcement(&input, steps, &[]));
                return Ok(None);
            }
        };
        let mut run = Run::new(update, Phase::Plan, Some(state));
        run.reads = std::mem::take(&mut self.reads);
        let (mut operations, mut restored) = (Vec::new(), state.cluster.0.clone());
        let is_known =
            |request: &&Request| !blocks::of(update.planned, request.operation).has_unknown();
        for request in update.requests.iter().filter(is_known) {
            let checked = check_block(rancher, state, update, request, warnings).await?;
            if let Some(restored_spec) = &checked.restored_spec {
                restored = restored_spec.applied_to(&state.cluster);
            }
            operations.push((request.operation, checked));
        }
        let change = update.edit.on(&restored);
        let steps = run.steps(&change);
        let effects = all_effects(&steps);
        (run.reads.preflight, run.reads.absent_charts) = tokio::join!(
            run.preflight(rancher, &change, &effects),
            Box::pin(chart_values::read_absent(rancher, &change))
        );
        let input = run.input(&change, &effects);
        let mut used = list::run(&input, warnings)?;
        used.extend(operations.iter().filter_map(|(_, checked)| checked.allowed));
        warnings.extend(announcement(&input, steps, &operations));
        Ok(Some(used))
    }
}

async fn read_cluster(
    connection: &Connection,
    reference: &ObjectRef,
) -> Result<(Rancher, ClusterState), Diagnostic> {
    let rancher = connection.clone()?.briefly();
    let read = async { ClusterState::read(&rancher, Cluster(rancher.get(reference).await?)).await };
    let state = read
        .await
        .map_err(|error| failure(format!("read cluster {reference}"), &error))?;
    Ok((rancher, state))
}
