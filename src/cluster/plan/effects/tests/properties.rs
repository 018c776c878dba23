//! The node classes, compared with every machine of a small world.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::*;
use crate::cluster::plan::effects::of_change::Comparison;
use crate::kube::strategies::seeded;
use crate::rancher::machine::fixtures;

fn selector() -> impl Strategy<Value = Json> {
    let key = select(vec!["disk", "zone", WORKER_LABEL]);
    let operator = select(vec!["In", "NotIn", "Exists", "DoesNotExist"]);
    let values = subsequence(vec!["a", "true"], 1..=2);
    let expression = (key, operator, values).prop_map(|(key, operator, mut values)| {
        values.retain(|_| operator.ends_with("In"));
        json!({"key": key, "operator": operator, "values": values})
    });
    let expressions = prop::collection::vec(expression, 1..3);
    prop::option::weighted(0.8, expressions)
        .prop_map(|all| all.map_or(Json::Null, |all| json!({"matchExpressions": all})))
}

fn entry() -> impl Strategy<Value = Json> {
    let value = select(vec![json!(true), json!(false), Json::Null]);
    (selector(), select(vec!["debug", "disable-kube-proxy"]), value).prop_map(
        |(selector, key, value)| json!({"machineLabelSelector": selector, "config": {key: value}}),
    )
}

/// One entry added, and the global value drawn afresh. Small steps are the ones that can hide.
fn changes() -> impl Strategy<Value = Change> {
    let entries = prop::collection::vec(entry(), 0..4);
    (entries, entry(), 0..4_usize, any::<[bool; 2]>()).prop_map(|(old, added, place, debug)| {
        let mut new = old.clone();
        new.insert(place.min(old.len()), added);
        let [before, after] = [(old, debug[0]), (new, debug[1])].map(|(entries, debug)| {
            let global = ("machineGlobalConfig/debug", json!(debug));
            let selected = ("machineSelectorConfig", entries.into());
            edited(cluster(), &[global, selected])
        });
        Change { before, after }
    })
}

fn every_machine() -> Vec<Machine> {
    let values = [json!("a"), json!("true"), json!("other"), Json::Null];
    let mut all = vec![json!({Role::Etcd.label(): "true"}), json!({})];
    for key in ["disk", "zone", WORKER_LABEL] {
        let with = |(labels, value): (&Json, &Json)| {
            let mut labels = labels.clone();
            labels[key] = value.clone();
            labels
        };
        let pairs = all
            .iter()
            .flat_map(|labels| values.iter().map(move |value| (labels, value)));
        all = pairs.map(with).collect();
    }
    let machines = all.into_iter();
    machines
        .map(|labels| fixtures::parse(json!({"metadata": {"labels": labels}})))
        .filter(|machine| machine.roles().iter().next().is_some())
        .collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_impact_is_a_restart_just_if_some_machine_would_restart(change in changes()) {
        let machines = every_machine();
        let node_effects = Comparison::new(&change, &RancherInfo::default()).node_effects(&Vec::from_iter(&machines));
        let restarts = node_effects.iter().any(|node_effect| matches!(node_effect, NodeEffect::Restart(_)));
        prop_assert_eq!(impact_of(&change) == Impact::Restart, restarts);
    }

    #[test]
    fn a_cluster_that_stays_as_it_is_has_no_effects(change in changes()) {
        prop_assert_eq!(effects_of(&Change::none(&change.after)), []);
    }
}
