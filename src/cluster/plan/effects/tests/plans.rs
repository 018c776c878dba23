//! Changes whose effect shows only in the rendered plans.

use super::*;

const SELECTED: &str = "machineSelectorConfig";
const FILES: &str = "machineSelectorFiles";
const POOL_LABEL: &str = "rke.cattle.io/rke-machine-pool-name";

type Edits<'a> = &'a [(&'a str, Json)];

fn from(start: Edits, edits: Edits) -> Change {
    let before = edited(cluster(), start);
    let after = edited(before.clone(), edits);
    Change { before, after }
}

#[track_caller]
fn assert_restarts(start: Edits, edits: Edits, clauses: &[&str]) {
    let change = from(start, edits);
    let said = said(&change);
    if clauses.is_empty() {
        assert!(impact_of(&change) < Impact::Restart, "{said}");
    } else {
        assert_eq!(impact_of(&change), Impact::Restart, "{said}");
        assert_eq!(said, clauses.join("; "));
    }
}

fn having(label: &str, value: &str, config: Json) -> Json {
    json!({"machineLabelSelector": {"matchLabels": {label: value}}, "config": config})
}

fn for_workers(config: Json) -> Json {
    having(WORKER_LABEL, "true", config)
}

fn files(class: &str, items: Json) -> Json {
    json!({"fileSources": [{class: {"name": "s", "items": items}}]})
}

#[test]
fn files_count_by_order_and_source() {
    let [a, b] = ["a", "b"].map(|key| json!({"key": key, "path": key}));
    let secret = |items| files("secret", items);
    let dynamic = secret(json!([{"key": "c", "path": "c", "dynamic": true}]));
    let with = |member: &str, value: &str| {
        let mut item = a.clone();
        item[member] = value.into();
        json!([secret(json!([item]))])
    };
    let [only_a, only_b] = [&a, &b].map(|item| secret(json!([item])));
    #[rustfmt::skip]
    let cases = [
        (json!([only_a, only_b]), json!([only_b, only_a]), true),
        (json!([secret(json!([a, b]))]), json!([secret(json!([b, a]))]), true),
        (json!([files("configMap", json!([a]))]), json!([only_a]), true),
        (with("hash", "old"), with("hash", "new"), true),
        (with("hash", "old"), json!([only_a]), true),
        (json!([only_a]), with("hash", "first"), false),
        (json!([only_a]), with("permissions", "0600"), false),
        (json!([only_a, only_b]), json!([secret(json!([a, b]))]), false),
        (json!([only_a, dynamic]), json!([dynamic, only_a]), false),
    ];
    for (before, after, restarts) in cases {
        let clauses: &[_] = if restarts { &[SERVERS, WORKERS] } else { &[] };
        assert_restarts(&[(FILES, before)], &[(FILES, after)], clauses);
    }
}

#[test]
fn overlapping_selectors_are_tried_together() {
    let first = for_workers(json!({"debug": true}));
    let later = having(POOL_LABEL, "web", json!({"debug": false}));
    let quiet = ("machineGlobalConfig/debug", json!(false));
    let start = |entries| [quiet.clone(), (SELECTED, entries)];
    let (one, both) = (json!([first]), json!([first, later]));
    assert_restarts(&start(one.clone()), &[(SELECTED, both.clone())], &[WORKERS]);
    assert_restarts(&start(both), &[(SELECTED, one.clone())], &[WORKERS]);
    assert_restarts(&start(one), &[(SELECTED, json!([later, first]))], &[]);
}

#[test]
fn a_server_setting_for_nodes_that_cannot_be_servers_restarts_none() {
    let lacks = |role: Role| json!({"key": role.label(), "operator": "DoesNotExist"});
    let selector = json!({"matchExpressions": [lacks(Role::Etcd), lacks(Role::ControlPlane)]});
    let entry = json!({"machineLabelSelector": selector, "config": {"tls-san": ["a"]}});
    assert_restarts(&[], &[(SELECTED, json!([entry]))], &[]);
}

#[test]
fn an_empty_value_counts_unless_rancher_prunes_it() {
    let cases: [(_, _, &[_]); 5] = [
        ("audit-policy-file", json!(""), &[SERVERS, WORKERS]),
        ("etcd-expose-metrics", json!(""), &[SERVERS]),
        ("kube-scheduler-arg", json!(""), &[SERVERS]),
        ("kube-scheduler-arg", json!([]), &[]),
        ("profile", json!(""), &[]),
    ];
    for (key, value, clauses) in cases {
        let edit = ("machineGlobalConfig", json!({key: value}));
        assert_restarts(&[], &[edit], clauses);
    }
}

#[test]
fn the_first_default_registry_decides_the_installers_image() {
    const GLOBAL: &str = "machineGlobalConfig/system-default-registry";
    let entry = |host| json!([{"config": {"system-default-registry": host}}]);
    let start = [(GLOBAL, json!("a.test")), (SELECTED, entry("s.test"))];
    assert_restarts(&start, &[(GLOBAL, json!("b.test"))], &[SERVERS, WORKERS]);
    assert_restarts(&start, &[(SELECTED, entry("t.test"))], &[WORKERS]);
    // It overrides Rancher's own setting.
    assert_restarts(&[], &[(GLOBAL, json!(""))], &[SERVERS, WORKERS]);
}

#[test]
fn a_null_may_or_may_not_hide_the_value_under_it() {
    const DEBUG: (&str, Json) = ("machineGlobalConfig/debug", Json::Bool(true));
    let hiding = for_workers(json!({"debug": null}));
    let start = [DEBUG, (SELECTED, json!([hiding]))];
    // Any change to the list prunes it.
    let longer = json!([hiding, {"config": {}}]);
    assert_restarts(&start, &[(SELECTED, longer)], &[WORKERS]);
    // It may have been pruned long ago.
    assert_restarts(&start, &[(DEBUG.0, json!(false))], &[SERVERS, WORKERS]);
    // A new one never arrives.
    assert_restarts(&[DEBUG], &[(SELECTED, json!([hiding]))], &[]);
    assert_restarts(&start, &[("additionalManifest", json!(""))], &[]);

    let values = |values| [("chartValues/a", values)];
    let with_null = values(json!({"b": 1, "c": null}));
    assert!(!said(&from(&values(json!({"b": 1})), &with_null)).contains("upgrades"));
    assert!(said(&from(&with_null, &values(json!({"b": 1})))).contains("upgrades"));
}

#[test]
fn the_webhooks_hidden_argument_counts() {
    let arguments = json!({"kube-apiserver-arg": ["v=2"]});
    let start = [
        ("machineGlobalConfig", arguments.clone()),
        (
            "/spec/defaultPodSecurityAdmissionConfigurationTemplateName",
            json!("a"),
        ),
    ];
    let same = [(SELECTED, json!([{"config": arguments}]))];
    assert_restarts(&start, &same, &[SERVERS]);
    assert_restarts(&start[..1], &same, &[]);
}

#[test]
fn the_default_stack_preference_depends_on_ranchers_version() {
    let endpoint = [("/spec/localClusterAuthEndpoint/enabled", json!(true))];
    for (stack, same_on, other_on) in [
        ("ipv4", "v2.12.12", "v2.13.0"),
        ("dual", "v2.13.0", "v2.12.12"),
    ] {
        let edits = [("networking/stackPreference", json!(stack))];
        assert_restarts(&endpoint, &edits, &[SERVERS]);
        let change = from(&endpoint, &edits);
        assert_eq!(impact_on(same_on, &change), Impact::Reconfigure);
        assert_eq!(impact_on(other_on, &change), Impact::Restart);
    }
}

#[test]
fn a_new_init_node_restarts_the_servers_and_drains_only_on_an_old_rancher() {
    let options = "upgradeStrategy/controlPlaneDrainOptions";
    let drains = (options, json!({"enabled": true}));
    let labels = |id: Json| json!({"rke.cattle.io/init-node-machine-id": id});
    let label = |id| ("/metadata/labels", labels(id));
    assert_restarts(
        &[drains],
        &[label("a".into())],
        &["restarts rke2 on 3 servers, one at a time, with a drain only on Rancher before 2.12"],
    );
    assert_restarts(&[label("a".into())], &[label(Json::Null)], &[]);
}

#[test]
fn what_cannot_be_worked_out_is_a_restart() {
    let harmless = |count: usize| -> Json {
        let entry = |index| having(&format!("label-{index}"), "a", json!({}));
        (0..count).map(entry).collect()
    };
    let impacts = [6, 40].map(|count| impact_of(&change(&[(SELECTED, harmless(count))])));
    assert_eq!(impacts, [Impact::Reconfigure, Impact::Restart]);

    let broken = json!({"matchExpressions": [{"key": "a", "operator": "In"}]});
    let stuck = [(
        SELECTED,
        json!([{"machineLabelSelector": broken, "config": {}}]),
    )];
    assert_restarts(&stuck, &[(SELECTED, json!([]))], &[SERVERS, WORKERS]);
    assert!(effects_of(&from(&stuck, &[("/metadata/labels/a", json!("b"))])).is_empty());
}

#[test]
fn a_selector_for_each_of_400_pools_is_within_the_bound() {
    let names = || (0..400).map(|index| format!("pool-{index}"));
    let pools = names().map(|name| json!({"name": name, "quantity": 5, "workerRole": true}));
    let entries = names().map(|name| having(POOL_LABEL, &name, json!({"debug": true})));
    let start = [
        ("machinePools", pools.collect()),
        (SELECTED, entries.collect()),
    ];
    let clause = "restarts rke2 on 5 workers, one at a time, without draining";
    let debug = ("machineSelectorConfig/7/config/debug", json!(false));
    assert_restarts(&start, &[debug], &[clause]);
    let profile = ("machineSelectorConfig/7/config/profile", json!(""));
    assert_restarts(&start, &[profile], &[]);
}
