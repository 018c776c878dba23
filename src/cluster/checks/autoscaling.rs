//! A pool that the autoscaler has grown, and that stops being autoscaled.

use super::{Finding, Input};
use crate::cluster::spec::Change;
use crate::rancher::Pool;
use crate::terraform::Diagnostic;
use crate::wording::listed_if_any;

pub fn check(input: &Input) -> Vec<Finding> {
    let planned = input.update().map(|update| &update.edit.planned_change);
    let warning = planned.and_then(|planned| outgrown_warning(input.what, planned, input.change));
    Finding::warnings(warning)
}

/// Only a plan that has not refreshed the pool's size leaves it as the autoscaler made it.
fn outgrown_warning(what: &str, shown: &Change, live: &Change) -> Option<Diagnostic> {
    let outgrown = Pool::all(&live.after).into_iter().filter_map(|pool| {
        let was_autoscaled = Pool::find(&live.before, pool.name())?.is_autoscaled();
        let wanted = Pool::find(&shown.after, pool.name())?.quantity();
        let size = pool.quantity();
        (was_autoscaled && !pool.is_autoscaled() && size > wanted)
            .then(|| format!("pool {} from {size} to {wanted}", pool.name()))
    });
    let outgrown = listed_if_any(outgrown)?;
    let warning = Diagnostic::warning(
        format!("{what}: the next plan will delete machines"),
        format!("Without autoscaling, quantity sets the size again, which shrinks {outgrown}."),
    );
    Some(warning.advise("To keep the machines, raise quantity in this change."))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::with_pool;

    #[test]
    fn taking_autoscaling_off_a_grown_pool_is_warned_of() {
        let change = |quantity: usize| Change {
            before: with_pool(json!({"name": "a", "quantity": quantity, "autoscalingMaxSize": 9})),
            after: with_pool(json!({"name": "a", "quantity": quantity})),
        };
        let warning = outgrown_warning("It", &change(2), &change(5)).unwrap();
        assert!(warning.detail.contains("pool a from 5 to 2"));
        assert_eq!(outgrown_warning("It", &change(5), &change(5)), None);
    }
}
