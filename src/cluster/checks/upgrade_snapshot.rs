//! A dead etcd machine, which rules out the snapshot before an upgrade.

use super::{Finding, Input, Phase};
use crate::cluster::plan::effects::Effect;
use crate::cluster::spec::Operation;
use crate::cluster::state::ClusterState;
use crate::rancher::{Machine, Role};
use crate::terraform::Diagnostic;

/// A restore or the destroy of an `rke2_node` may clear the way, so the apply decides those.
pub fn check(input: &Input) -> Vec<Finding> {
    let is_next = input.phase == Phase::Plan
        && input.options.snapshots_before(input.change)
        && !input.planned().has_unknown()
        && !(input.effects).contains(&Effect::Operation(Operation::Restore));
    let state = (input.state).filter(|state| is_next && state.cluster.has_been_ready());
    let state = state.filter(|state| !state.seen().any(|one| one.is_dead() && one.is_held()));
    Finding::refusal(state.and_then(|state| can_snapshot(state).err()))
}

/// False halfway through another upgrade, where the next goes ahead without one.
pub fn can_snapshot(state: &ClusterState) -> Result<bool, Diagnostic> {
    let is_settled = ["", state.cluster.kubernetes_version()].contains(&state.applied_version());
    let is_down = |one: &&Machine| one.is_dead() && one.roles().has(Role::Etcd);
    let Some(first) = state.seen().find(is_down).filter(|_| is_settled) else {
        return Ok(is_settled);
    };
    let (cluster, name) = (state.cluster.reference(), first.name());
    let detail = format!(
        "An upgrade starts with a snapshot, which needs every etcd machine, and these are down: \
         {}. If an rke2_node_group has them, apply once with the old kubernetes_version, so that \
         it replaces them. Otherwise repair each, or remove it with `terraform-provider-rke2 \
         remove-node {cluster} {name}`. To upgrade without a snapshot, and so with no way back, \
         set snapshot_before_upgrade = false.",
        Machine::describe(state.seen().filter(is_down))
    );
    let summary = format!("Cannot take a snapshot of cluster {cluster}");
    Err(Diagnostic::error(summary, detail))
}
