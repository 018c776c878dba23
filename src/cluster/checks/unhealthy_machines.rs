//! Machines that would block the rollout.

use super::{Finding, Input};
use crate::cluster::plan::effects::Effect;
use crate::cluster::state::{Blockers, ClusterState};
use crate::rancher::Machine;
use crate::terraform::Diagnostic;

pub fn check(input: &Input) -> Vec<Finding> {
    let (Some(state), options) = (input.state, input.options) else {
        return Vec::new();
    };
    let has_requests = input
        .update()
        .is_some_and(|update| !update.requests.is_empty());
    let may_stall =
        stall_warning(input.what, state).filter(|_| input.change.changes("/spec") || has_requests);
    let is_awaited = input.effects.iter().any(Effect::needs_rollout)
        && options.wait != Some(false)
        && !options.resumes;
    let is_blocked = Blockers::warning(state).filter(|_| is_awaited);
    Finding::warnings(may_stall.into_iter().chain(is_blocked))
}

fn stall_warning(what: &str, state: &ClusterState) -> Option<Diagnostic> {
    let unhealthy = Vec::from_iter(state.seen().filter(|machine| !machine.is_ready()));
    let unhealthy = (!unhealthy.is_empty()).then(|| Machine::describe(unhealthy))?;
    let warning = Diagnostic::warning(
        format!("{what} has machines that are not ready, which can stall the rollout"),
        format!("Rancher waits for every machine in turn, and these are not ready: {unhealthy}."),
    );
    Some(warning.advise("Repair them, or remove those whose host is gone with rke2_remove_node."))
}
