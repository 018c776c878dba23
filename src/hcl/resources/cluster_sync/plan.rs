//! The plan of `rke2_cluster_sync`, which asks Rancher nothing.

use super::readiness::minimum_argument;
use super::schema::{NOT_READY_REASON, has_role};
use crate::hcl::kube_config;
use crate::rancher::Role;
use crate::terraform::Value;

/// The outputs that an update keeps, since providers are configured from them.
const STEADY_OUTPUTS: [&str; 4] = ["id", "default_project_id", "system_project_id", "nodes"];

pub fn create(config: &Value) -> Value {
    let mut value = with_defaults(config, &Value::Null);
    value.set_unknown(STEADY_OUTPUTS);
    value.set("kube_config", kube_config::planned(config, None));
    value.set(NOT_READY_REASON, Value::Null);
    value
}

/// Keeps `nodes`; see [`awaits_more_nodes`].
pub fn update(before: &Value, config: &Value, renews_kube_config: bool) -> Value {
    let mut value = with_defaults(config, before);
    value.copy_from(before, STEADY_OUTPUTS);
    let kept = (!renews_kube_config).then_some(before);
    value.set("kube_config", kube_config::planned(config, kept));
    let reason = match config.get("synced") {
        Value::Unknown => Value::Unknown,
        Value::Bool(false) if !before.get("synced").is_null() => {
            value.set("synced", before.get("synced").clone());
            before.get(NOT_READY_REASON).clone()
        }
        _ => Value::Null,
    };
    value.set(NOT_READY_REASON, reason);
    value
}

/// Terraform prints the whole of a list that turns unknown, some thirty lines for each node. So
/// `nodes` does that only if the wait cannot end with the nodes that it has.
pub fn awaits_more_nodes(planned: &Value) -> bool {
    Role::ALL.into_iter().any(|role| {
        let minimum = planned.get(minimum_argument(role));
        let nodes = planned.get("nodes").items().iter();
        let listed = nodes.filter(|node| has_role(node, role)).count();
        let wanted = minimum.as_int().and_then(|count| count.try_into().ok());
        minimum.is_unknown() || wanted.is_some_and(|wanted: usize| listed < wanted)
    })
}

/// A cluster that was ready has met these already. A wait would be for the machines of the hosts
/// that the same apply has ended, and those stay until something else removes them.
pub fn only_lowers_minimums(before: &Value, planned: &Value) -> bool {
    let mut rest = planned.clone();
    for name in Role::ALL.map(minimum_argument) {
        if planned.get(name).as_int() < before.get(name).as_int() {
            rest.set(name, before.get(name).clone());
        }
    }
    before.get("synced").is_true() && planned != before && rest == *before
}

fn with_defaults(config: &Value, before: &Value) -> Value {
    let mut value = config.clone();
    set_wait_defaults(&mut value);
    set_default(&mut value, "synced", true);
    if config.get("node_pool_ids").is_null() {
        value.copy_from(before, ["node_pool_ids"]);
    }
    value
}

pub fn set_wait_defaults(value: &mut Value) {
    set_default(value, "state_confirm", Value::Int(1));
    set_default(value, "wait_catalogs", false);
}

fn set_default(value: &mut Value, name: &str, default: impl Into<Value>) {
    if value.get(name).is_null() {
        value.set(name, default);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_ready_cluster_with_lower_minimums_is_not_waited_for() {
        let state = |(etcd, workers, synced)| {
            Value::from(
                &json!({"min_etcd_nodes": etcd, "min_worker_nodes": workers, "synced": synced}),
            )
        };
        for (before, planned, expected) in [
            ((3, 2, true), (3, 1, true), true),
            ((3, 2, true), (1, 1, true), true),
            ((3, 2, true), (5, 1, true), false),
            ((3, 2, true), (3, 2, true), false),
            ((3, 2, false), (3, 1, true), false),
        ] {
            let found = only_lowers_minimums(&state(before), &state(planned));
            assert_eq!(found, expected, "{before:?} to {planned:?}");
        }
    }
}
