//! What a review warns of, besides the steps.

use crate::cluster::operations::{Operation, blocks};
use crate::cluster::{Census, Change, spec};
use crate::kube::Object;
use crate::rancher::{Machine, Pool};
use crate::terraform::{Diagnostic, Value};
use crate::wording::listed;

pub const CHECKED_LATER: &str = "The apply checks it before writing, and may refuse it then.";

/// Silence would read as "no node is touched". An unknown operation has a warning of its own.
pub fn unknown_warning(planned: &Value, what: &str) -> Option<Diagnostic> {
    let mut arguments = planned.clone();
    for operation in Operation::ALL {
        blocks::set(&mut arguments, operation, Value::Null);
    }
    let in_spec = spec::FIELDS
        .iter()
        .filter(|field| field.pointer.starts_with("/spec"));
    let unknown: Vec<_> = in_spec
        .map(|field| field.name)
        .filter(|name| arguments.get(name).has_unknown())
        .collect();
    (!unknown.is_empty()).then(|| {
        Diagnostic::warning(
            format!("{what}: this change may reach its nodes"),
            format!(
                "What it does cannot be told yet, since part of {} is unknown until apply.",
                listed(unknown)
            ),
        )
        .advise(CHECKED_LATER)
    })
}

pub fn stall_warning(what: &str, census: &Census) -> Option<Diagnostic> {
    let unhealthy: Vec<_> = census
        .seen()
        .filter(|machine| !machine.is_ready())
        .collect();
    (!unhealthy.is_empty()).then(|| {
        Diagnostic::warning(
            format!("{what} has unhealthy machines, which can stall the rollout"),
            format!(
                "Rancher waits for every machine in turn, and these are not ready: {}.",
                Machine::describe(unhealthy)
            ),
        )
        .advise("Repair them, or remove those whose host is gone with rke2_remove_node.")
    })
}

/// An apply cannot tell that a value was unknown in the plan, so the plan must name the worst.
pub fn unknown_pools_warning(planned: &Value, before: &Object, what: &str) -> Option<Diagnostic> {
    const COSTLY: [&str; 4] = ["name", "quantity", "autoscaling_max_size", "machine_config"];
    let pools = planned.block("rke_config").get("machine_pools");
    let may_exist = |pool: &&Value| {
        pool.get("name")
            .as_str()
            .is_none_or(|name| Pool::find(before, name).is_some())
    };
    let unknown = pools.items().iter().filter(may_exist).flat_map(|pool| {
        let name = pool.get("name").as_str().unwrap_or("with that name");
        let arguments = COSTLY
            .into_iter()
            .filter(|argument| pool.get(argument).has_unknown());
        arguments.map(move |argument| format!("{argument} of pool {name}"))
    });
    let unknown = Vec::from_iter(unknown.chain(pools.is_unknown().then(|| "machine_pools".into())));
    (!unknown.is_empty() && !Pool::all(before).is_empty()).then(|| {
        Diagnostic::warning(
            format!("{what}: machines may be deleted"),
            format!(
                "These are unknown until apply: {}. Depending on their values, it deletes or \
                 rebuilds any number of those pools' machines.",
                listed(unknown)
            ),
        )
    })
}

/// A pool keeps the autoscaler's size through the change that takes autoscaling off.
pub fn outgrown_warning(what: &str, shown: &Change, live: &Change) -> Option<Diagnostic> {
    let outgrown = Pool::all(&live.after).into_iter().filter_map(|pool| {
        let was_autoscaled = Pool::find(&live.before, pool.name())?.is_autoscaled();
        let (size, wanted) = (
            pool.quantity(),
            Pool::find(&shown.after, pool.name())?.quantity(),
        );
        (was_autoscaled && !pool.is_autoscaled() && size > wanted)
            .then(|| format!("pool {} from {size} to {wanted}", pool.name()))
    });
    let outgrown = Vec::from_iter(outgrown);
    (!outgrown.is_empty()).then(|| {
        Diagnostic::warning(
            format!("{what}: the next plan will delete machines"),
            format!(
                "Without autoscaling, quantity counts again, and shrinks {}.",
                listed(outgrown)
            ),
        )
        .advise("To keep them, raise quantity in this change.")
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    fn with_pool(pool: Json) -> Object {
        Object(json!({"spec": {"rkeConfig": {"machinePools": [pool]}}}))
    }

    #[test]
    fn only_a_pool_that_exists_can_lose_machines_to_an_unknown() {
        let warns = |name: Value| {
            let pool = Value::object([("name", name), ("machine_config", Value::Unknown)]);
            let config = Value::object([("machine_pools", Value::list([pool]))]);
            let planned = Value::object([("rke_config", Value::list([config]))]);
            unknown_pools_warning(&planned, &with_pool(json!({"name": "old"})), "It").is_some()
        };
        assert_eq!(
            ["old".into(), Value::Unknown, "new".into()].map(warns),
            [true, true, false]
        );
    }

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
