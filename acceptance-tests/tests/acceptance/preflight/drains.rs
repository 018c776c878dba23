//! A restart is refused where its drain would never end.

use acceptance_tests::{Pod, Rig, eventually};
use serde_json::{Value, json};

use super::*;

#[test]
fn only_what_a_draining_tier_cannot_evict_is_refused() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let [server, first, second] = create(&rig, &terraform);
    let inside = rig.attach_workload(CLUSTER);
    rig.add_snapshot(CLUSTER);
    inside.add_deployment(&Pod::new("web"), 2);
    inside.add_budget("web", "web", json!({"minAvailable": 1}));
    inside.add_daemon_set(&Pod::new("agent").empty_dir(), &[&first, &second]);
    inside.add_pod(&Pod::new("proxy").on(&first).mirror());
    inside.add_pod(&Pod::new("done").on(&first).empty_dir().phase("Succeeded"));
    inside.add_pod(&Pod::new("by-hand").on(&server));
    inside.settle();

    let mark = rig.mark();
    terraform.assert_empty_plan();
    terraform
        .var("labels", json!({"team": "a"}))
        .apply()
        .succeeds();
    assert!(sent_downstream(&rig, mark).is_empty());

    let mark = rig.mark();
    assert_no_finding(&terraform.var("kubernetes", NEXT_VERSION).plan());
    let plan = terraform.var("server_drain", true).plan();
    plan.fails_with(STUCK).fails_with("default/by-hand");
    terraform.var("server_drain", Value::Null);

    add_immovable_app(&inside, "shop/db");
    inside.add_budget("web-too", "web", json!({"minAvailable": 1}));
    inside.add_deployment(&Pod::new("cache").empty_dir(), 1);
    inside.add_pod(&Pod::new("stray").on(&second));
    inside.settle();
    let plan = terraform.plan();
    for text in [
        STUCK,
        "shop/db",
        "default/web-too",
        "default/cache",
        "default/stray",
        "blocked_drain",
    ] {
        plan.fails_with(text);
    }
    plan.never_says("by-hand")
        .never_says("default/agent")
        .never_says("default/done");

    let lenient = json!({"force": true, "delete_empty_dir_data": true});
    let plan = terraform.var("worker_drain", lenient).plan();
    plan.fails_with("shop/db")
        .never_says("default/cache")
        .never_says("default/stray");
    let deleting = json!({"force": true, "delete_empty_dir_data": true, "disable_eviction": true});
    assert_no_finding(&terraform.var("worker_drain", deleting.clone()).plan());
    assert_no_finding(
        &terraform
            .var("worker_drain", json!({"enabled": false}))
            .plan(),
    );
    rig.assert_no_writes_since(mark);

    assert_no_finding(&terraform.var("worker_drain", deleting).apply());
    assert_eq!(rig.drained(CLUSTER).len(), 2);
    assert!(rig.is_rolled_out(CLUSTER));
}

#[test]
fn a_refused_upgrade_sticks_when_waived_and_one_that_passes_finishes() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    let inside = rig.attach_workload(CLUSTER);
    rig.add_snapshot(CLUSTER);
    inside.settle();

    let saved = terraform.var("kubernetes", NEXT_VERSION).plan();
    assert_no_finding(&saved);
    add_immovable_app(&inside, "shop/db");
    let mark = rig.mark();
    saved.apply().fails_with(STUCK).fails_with("shop/db");
    rig.assert_no_writes_since(mark);

    terraform
        .var("ignore", json!(["shop/other", "default/*"]))
        .plan()
        .fails_with(STUCK);
    for ignored in ["shop/db", "shop/*"] {
        assert_no_finding(&terraform.var("ignore", json!([ignored])).plan());
    }
    terraform
        .var("ignore", Value::Null)
        .var("kubernetes", VERSION);

    terraform
        .var("settings", "kubelet-arg: [max-pods=200]")
        .var("timeout", "8s");
    let waived = terraform.var("allow", json!(["blocked_drain"])).apply();
    waived.warns("shop/db").fails_with("draining");
    eventually("a worker is drained", || rig.drained(CLUSTER).len() == 1);
    assert!(!rig.is_rolled_out(CLUSTER));

    // The way back needs no override, and ends once the drain that has begun can.
    terraform.var("settings", Value::Null).var("timeout", "2m");
    let revert = terraform.var("allow", Value::Null).plan();
    let budget = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets/db";
    let revert = revert.spawn_apply(&[]);
    eventually("the revert is written", || {
        rig.control_plane(CLUSTER)["status"]
            .to_string()
            .contains("uncordoning")
    });
    inside.patch(budget, json!({"spec": {"maxUnavailable": 1}}));
    revert.wait().succeeds();
    assert!(rig.is_rolled_out(CLUSTER));

    // One pod of two is down, so the budget is only spent for now.
    inside.settle();
    let pods = inside.list("/api/v1/namespaces/shop/pods");
    let sick = format!("shop/{}", pods[0]["metadata"]["name"].as_str().unwrap());
    inside.set_ready(&sick, false);
    inside.wait_for_budget(
        "shop/db",
        json!({"currentHealthy": 1, "disruptionsAllowed": 0}),
    );
    let plan = terraform.var("kubernetes", NEXT_VERSION).plan();
    plan.succeeds().warns(RISKS).warns("shop/db");
    inside.set_ready(&sick, true);
    inside.wait_for_budget("shop/db", json!({"disruptionsAllowed": 1}));
    plan.apply().succeeds();
    assert!(rig.is_rolled_out(CLUSTER));
    assert_eq!(rig.drained(CLUSTER).len(), 3);
    terraform.assert_empty_plan();
}
