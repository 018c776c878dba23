//! Arguments that are unknown until apply, so that the plan cannot say what they do.

use super::{Finding, Input};
use crate::cluster::plan::effects::Effect;
use crate::cluster::spec::operations::blocks;
use crate::cluster::spec::{self, Operation};
use crate::kube::Object;
use crate::rancher::Pool;
use crate::terraform::{Diagnostic, Value};
use crate::wording::listed_if_any;

pub const CHECKED_LATER: &str = "The apply checks the change before writing it, and may refuse it \
                                 then.";

pub fn check(input: &Input) -> Vec<Finding> {
    let Some(update) = input.update() else {
        return Vec::new();
    };
    let (planned, what) = (update.planned, input.what);
    let of_pools = unknown_pools_warning(planned, &update.edit.planned_change.before, what);
    let looks_harmless = input.effects.iter().all(Effect::is_side_effect);
    let of_any = unknown_warning(planned, what).filter(|_| looks_harmless);
    Finding::warnings(of_pools.into_iter().chain(of_any))
}

/// Silence would read as "no node is touched". An unknown operation has a warning of its own.
fn unknown_warning(planned: &Value, what: &str) -> Option<Diagnostic> {
    let mut arguments = planned.clone();
    for operation in Operation::ALL {
        blocks::set(&mut arguments, operation, Value::Null);
    }
    let in_spec = (spec::FIELDS.iter()).filter(|field| field.pointer.starts_with("/spec"));
    let names = in_spec.map(|field| field.name);
    let unknown = listed_if_any(names.filter(|name| arguments.get(name).has_unknown()))?;
    let summary = format!("{what}: this change may reach its nodes");
    let detail = format!(
        "The effect of the change is not known yet, since part of {unknown} is unknown until apply."
    );
    Some(Diagnostic::warning(summary, detail).advise(CHECKED_LATER))
}

/// An apply cannot tell that a value was unknown in the plan, so the plan must name the worst.
fn unknown_pools_warning(planned: &Value, before: &Object, what: &str) -> Option<Diagnostic> {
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
    let unknown = unknown.chain(pools.is_unknown().then(|| "machine_pools".into()));
    let unknown = listed_if_any(unknown).filter(|_| !Pool::all(before).is_empty())?;
    Some(Diagnostic::warning(
        format!("{what}: machines may be deleted"),
        format!(
            "These are unknown until apply: {unknown}. Depending on their values, the apply may \
             delete or rebuild any number of those pools' machines."
        ),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::with_pool;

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
}
