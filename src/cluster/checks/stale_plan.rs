//! A cluster that another writer has changed since the plan was made.

use super::{Finding, Input, Phase};
use crate::terraform::Diagnostic;
use crate::wording::listed_if_any;

pub fn check(input: &Input) -> Vec<Finding> {
    let Some(update) = input.update() else {
        return Vec::new();
    };
    let detail = match (input.state, input.phase) {
        // Values that are written whole would undo the other writer's change.
        (Some(_), _) => {
            let overwritten = listed_if_any(update.edit.overwritten_in(&input.change.before));
            overwritten.map(|all| {
                format!(
                    "Another writer has changed {all} since the plan was made, and this apply \
                     would undo that change."
                )
            })
        }
        // It was planned to reach no node, and so may be applied without review.
        (None, Phase::Apply) => (!input.effects.is_empty()).then(|| {
            "The plan showed no effect on nodes, but the cluster has changed since then, and the \
             update would now affect them."
                .into()
        }),
        (None, Phase::Plan) => None,
    };
    let summary = format!("{} is not as the plan assumes", input.what);
    Finding::refusal(detail.map(|detail| Diagnostic::error(summary, detail).advise("Plan again.")))
}
