//! The one warning that says, step by step, what an update does to which nodes.

use super::Input;
use super::operations::CheckedOperation;
use crate::cluster::plan::effects::{self, EffectSummary};
use crate::cluster::plan::{BeforeUpgrade, Step, StepKind};
use crate::cluster::spec::Operation;
use crate::cluster::state::ClusterState;
use crate::terraform::Diagnostic;

pub fn announcement(
    input: &Input,
    steps: Vec<Step>,
    operations: &[(Operation, CheckedOperation)],
) -> Option<Diagnostic> {
    let counted = input.state.map(ClusterState::counted);
    let machines = counted.as_ref().and_then(|counted| counted.as_deref().ok());
    let mut summary = EffectSummary::default();
    for Step { kind, mut effects } in steps {
        // Those have a warning of their own.
        effects.retain(|effect| !effect.is_side_effect());
        let clause = match kind {
            StepKind::Operate(request) => (operations.iter())
                .find(|(operation, _)| *operation == request.operation)
                .map(|(_, checked)| checked.announcement.as_str()),
            StepKind::Prepare(BeforeUpgrade::Snapshot) => (input.state)
                .is_some_and(ClusterState::may_have_machines)
                .then_some("takes a snapshot first"),
            StepKind::Prepare(BeforeUpgrade::AwaitIdle) => None,
            StepKind::Resume => Some("waits for the rollout that an earlier apply left unfinished"),
            StepKind::Edit { .. } => {
                let (change, rancher_info) = (input.change, &input.reads.rancher_info);
                summary.append(effects::describe(&effects, change, machines, rancher_info));
                None
            }
        };
        if let Some(clause) = clause {
            summary.clauses.push(clause.into());
            summary.impact = summary.impact.max(effects::worst(&effects));
        }
    }
    let warning = summary.into_warning(input.what, input.planned().has_unknown())?;
    Some(match counted {
        Some(Err(reason)) => warning.advise(format!(
            "The machines could not be counted, or checked for health: {reason}."
        )),
        _ => warning,
    })
}
