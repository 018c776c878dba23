//! From a change to its ordered steps and their effects. The plan prints them, and the apply runs
//! them. Nothing here does I/O.

#[cfg(test)]
mod tests;

use super::effects::{self, Effect, RancherInfo, SideEffect};
use super::options::ApplyOptions;
use crate::cluster::spec::pointer::VERSION;
use crate::cluster::spec::{Change, Operation, Request};

/// One write, or one wait, of an update.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub kind: StepKind,
    pub effects: Vec<Effect>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StepKind {
    Operate(Request),
    Prepare(BeforeUpgrade),
    /// Writes all but the operations. There is always one, since state must take the plan.
    Edit {
        precedes_rotation: bool,
    },
    /// Waits for an earlier apply's rollout. It follows the edit, which may be the way out.
    Resume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BeforeUpgrade {
    Snapshot,
    /// A running operation would install the new version itself, on all etcd nodes at once.
    AwaitIdle,
}

/// What the steps depend on besides the change.
#[derive(Default)]
pub struct PlanContext {
    /// It decides only their order, so `change_impact` never rests on it.
    pub is_healthy: bool,
    /// Arguments that are unknown until apply may make a write of an empty change.
    pub has_unknowns: bool,
    pub rancher_info: RancherInfo,
}

pub fn all_effects(steps: &[Step]) -> Vec<Effect> {
    steps.iter().flat_map(|step| step.effects.clone()).collect()
}

impl Step {
    /// A side effect alone does not count, so that a label needs no look at the cluster.
    pub fn reaches_nodes(&self) -> bool {
        !self.effects.iter().all(Effect::is_side_effect)
    }
}

pub fn steps(
    change: &Change,
    requests: &[Request],
    options: &ApplyOptions,
    context: &PlanContext,
) -> Vec<Step> {
    let is_upgrade = change.changes(VERSION);
    let needs_fallback = options.snapshots_before(change);
    let has_snapshot = requests
        .iter()
        .any(|request| request.operation == Operation::Snapshot);
    let before_upgrade = if needs_fallback && !has_snapshot {
        Some(BeforeUpgrade::Snapshot)
    } else {
        (is_upgrade && options.wait != Some(false)).then_some(BeforeUpgrade::AwaitIdle)
    };

    let mut requests = requests.to_vec();
    requests.sort_by_key(|request| match request.operation {
        // Nothing else is written while an earlier apply's operation is running.
        _ if request.is_resumed() => 0,
        // A snapshot that cannot finish must not stand in the way of a recovery.
        Operation::Snapshot if context.is_healthy => 1,
        Operation::Restore => 2,
        Operation::Snapshot => 3,
        Operation::RotateCertificates => 4,
        Operation::RotateKeys => 5,
    });
    let (after, before): (Vec<_>, Vec<_>) = (requests.into_iter())
        .partition(|request| request.operation.is_rotation() && !request.is_resumed());
    let edit = StepKind::Edit {
        precedes_rotation: !after.is_empty(),
    };
    let operate = |mut request: Request| {
        request.is_fallback = needs_fallback && request.operation == Operation::Snapshot;
        StepKind::Operate(request)
    };
    (before.into_iter().map(operate))
        .chain(before_upgrade.map(StepKind::Prepare))
        .chain([edit])
        .chain(options.resumes.then_some(StepKind::Resume))
        .chain(after.into_iter().map(operate))
        .map(|kind| step(kind, change, context))
        .collect()
}

fn step(kind: StepKind, change: &Change, context: &PlanContext) -> Step {
    let rancher_info = &context.rancher_info;
    let (mut effects, writes) = match &kind {
        StepKind::Operate(request) => (vec![Effect::Operation(request.operation)], true),
        StepKind::Prepare(BeforeUpgrade::Snapshot) => {
            (vec![Effect::Operation(Operation::Snapshot)], true)
        }
        StepKind::Prepare(BeforeUpgrade::AwaitIdle) => (Vec::new(), false),
        StepKind::Resume => (vec![Effect::Await], false),
        StepKind::Edit { .. } => (
            effects::effects_on(change, rancher_info),
            context.has_unknowns || !change.is_empty(),
        ),
    };
    let of_write = SideEffect::of_any_write(change, rancher_info).filter(|_| writes);
    effects.extend(of_write.map(Effect::OlderRancher));
    if matches!(kind, StepKind::Edit { .. }) {
        effects.extend(SideEffect::of_pools(change, rancher_info).map(Effect::OlderRancher));
    }
    Step { kind, effects }
}
