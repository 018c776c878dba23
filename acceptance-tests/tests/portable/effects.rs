//! The plan's forecast, held against what the nodes then did.

mod draw;
mod hcl;
mod trial;

use std::collections::BTreeMap;

use acceptance_tests::{Kind, Role, Stage, scenarios};
use serde_json::{Value, json};

use self::draw::Draw;
use self::trial::{INIT_NODE, Layout, Trial};

scenarios![
    changes_that_the_diff_hides_are_forecast_exactly,
    a_null_that_an_update_adds_to_chart_values_is_warned_of,
    no_drawn_edit_surprises,
];

const SPLIT: Layout = [
    ("e1", &[Role::Etcd]),
    ("c1", &[Role::ControlPlane, Role::Worker]),
    ("w1", &[Role::Worker]),
];
const MIXED: Layout = [
    ("s1", &[Role::Etcd, Role::ControlPlane]),
    ("s2", &Role::ALL),
    ("w1", &[Role::Worker]),
];

fn changes_that_the_diff_hides_are_forecast_exactly(stage: &Stage) {
    const SERVERS: &[&str] = &["s1", "s2"];
    const ALL: &[&str] = &["s1", "s2", "w1"];
    const FILES: &str = "/rke_config/machine_selector_files";
    const SELECTED: &str = "/rke_config/machine_selector_config";
    let on = |label: &str, value: &str| json!({"match_labels": {label: value}});
    let files = |selector: &Value, kind: &str, keys: &[&str]| {
        let item = |key| json!({"key": key, "path": format!("/etc/{key}")});
        let source =
            json!({"name": stage.name("files"), "items": Vec::from_iter(keys.iter().map(item))});
        json!({"machine_label_selector": selector, "file_sources": [{kind: source}]})
    };
    let (etcd, w1) = (
        on("rke.cattle.io/etcd-role", "true"),
        on("rke.cattle.io/node-name", "w1"),
    );
    let entries = json!([
        {"config": {"system-default-registry": "selected.test"}},
        {"machine_label_selector": on("rke.cattle.io/worker-role", "true"), "config": {"debug": true}},
    ]);
    let overlapping =
        json!([entries[0], entries[1], {"machine_label_selector": w1, "config": {"debug": false}}]);
    let for_w1 = files(&w1, "configmap", &["d"]);
    let mut first = entries.clone();
    first[0]["config"]["selinux"] = Value::Null;
    let mut trial = Trial::start(
        stage,
        MIXED,
        json!({"rke_config": {
            "machine_global_config": {"debug": false, "selinux": true, "system-default-registry": "a.test"},
            "machine_selector_config": first,
            "machine_selector_files": [files(&etcd, "secret", &["a", "b"]), files(&etcd, "secret", &["c"]), for_w1],
            "upgrade_strategy": {"control_plane_drain_options": trial::drain(true)},
        }}),
    );

    let swapped = json!([
        files(&etcd, "secret", &["c"]),
        files(&etcd, "secret", &["a", "b"]),
        for_w1
    ]);
    let global = |key: &str| format!("/rke_config/machine_global_config/{key}");
    let for_nobody =
        json!({"machine_label_selector": on("tier", "none"), "config": {"debug": true}});
    let longer = json!([first[0], first[1], for_nobody]);
    #[rustfmt::skip]
    let rows: [(String, Value, &[&str]); 9] = [
        (FILES.into(), swapped, SERVERS),
        (format!("{FILES}/1"), files(&etcd, "secret", &["b", "a"]), SERVERS),
        (format!("{FILES}/2"), files(&w1, "secret", &["d"]), &["w1"]),
        (format!("{FILES}/2/file_sources/0/secret/items/0/hash"), trial::content("secret", "d").into(), &[]),
        (global("system-default-registry"), "b.test".into(), ALL),
        (global("audit-policy-file"), "".into(), ALL),
        (global("etcd-expose-metrics"), "".into(), SERVERS),
        (global("kubelet-arg"), json!([]), &[]),
        // Any change to the list prunes the null that has hidden `selinux` so far.
        (SELECTED.into(), longer, ALL),
    ];
    for (pointer, value, nodes) in rows {
        trial.expect(&pointer, value, nodes);
    }

    // The plan cannot know that the null is gone already, nor which server is the init node.
    trial.cluster["rke_config"]["machine_selector_config"] = entries.clone();
    trial.cluster["labels"] = json!({INIT_NODE: trial.machine_id("s1")});
    trial.apply("a known init node, and no null");
    trial.expect(SELECTED, overlapping, &["w1"]);
    trial.expect(SELECTED, entries, &["w1"]);
    trial.expect(
        "/labels",
        json!({INIT_NODE: trial.machine_id("s2")}),
        SERVERS,
    );
    trial.finish();
}

fn a_null_that_an_update_adds_to_chart_values_is_warned_of(stage: &Stage) {
    let name = stage.name("nulls");
    let terraform = stage.terraform();
    let apply = |values: Value| {
        terraform.write(hcl::cluster(&json!({
            "name": name, "kubernetes_version": stage.patch_releases()[0],
            "rke_config": {"chart_values": {"rke2-coredns": values}},
        })));
        terraform.apply()
    };
    let reaches_the_control_plane = |replicas: u64| {
        let mut values = Value::Null;
        stage.eventually("the control plane has the values", || {
            let plane = stage.find(Kind::ControlPlane, &name);
            values = plane.unwrap_or_default()["spec"]["chartValues"]["rke2-coredns"].clone();
            values["replicas"] == replicas
        });
        values
    };

    let created = json!({"replicas": 1, "affinity": null});
    apply(created.clone()).succeeds().never_says("has a null");
    assert_eq!(reaches_the_control_plane(1), created);

    apply(json!({"replicas": 2, "affinity": null, "resources": null}))
        .succeeds()
        .warns("the chart's default applies to rke2-coredns.resources.");
    assert_eq!(
        reaches_the_control_plane(2),
        json!({"replicas": 2, "affinity": null})
    );
    terraform.plan().assert_empty().never_says("has a null");
}

/// `EDITS` sets the length, and `SEED` the edits and the nodes' roles.
fn no_drawn_edit_surprises(stage: &Stage) {
    let number = |name, default| {
        std::env::var(name).map_or(default, |text| text.parse::<u64>().expect("a number"))
    };
    let (edits, seed) = (number("EDITS", 8), number("SEED", 1));
    let layout = if seed % 2 == 1 { SPLIT } else { MIXED };
    let mut draw = Draw::new(stage, seed);
    let mut trial = Trial::start(stage, layout, draw.first());
    draw.meet(&trial);

    let mut counts = BTreeMap::<String, usize>::new();
    for number in 1..=edits {
        let what = draw.edit(&mut trial.cluster);
        let outcome = trial.apply(&format!("edit {number} of seed {seed} ({what})"));
        if number % 10 == 0 {
            trial.rest();
        }
        let mut count = |name: &str, more: usize| *counts.entry(name.into()).or_default() += more;
        let forecast = &outcome.forecast;
        count(&format!("forecasts of {}", outcome.impact), 1);
        count("restarts of a node", outcome.restarted.len());
        count("drains of a node", outcome.drained.len());
        let was_idle = outcome.impact == "restart" && outcome.restarted.is_empty();
        count(
            "forecasts of restart after which no node restarted",
            was_idle.into(),
        );
        let named_more = forecast.restarts != outcome.restarted;
        count("warnings that named a node too many", named_more.into());
    }
    println!("Seed {seed}, {edits} edits: {counts:#?}");
    trial.finish();
}
