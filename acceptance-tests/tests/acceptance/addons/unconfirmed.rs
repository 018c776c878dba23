//! Add-ons that nobody saw arrive stay in the plan, and lock nobody out.

use acceptance_tests::{Controller, Fault, Hold, Kind};
use serde_json::json;

use super::*;

fn assert_still_awaited(terraform: &Workspace) {
    let stored = terraform.resource("rke2_cluster_v2.this");
    assert_eq!(stored["awaiting_rollout"], true);
    let plan = terraform.plan();
    let change = plan.change("rke2_cluster_v2.this");
    assert_eq!(change["before"]["awaiting_rollout"], true, "{}", *plan);
}

#[test]
fn a_user_who_may_not_look_inside_gets_through() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, terraform.login(&rig.standard_user().token));
    let set = |value| terraform.var("manifest", config_map("default", "a", value));

    // This cluster lacks RKE2's own kinds, so there is nothing to come back for.
    set("one").apply().succeeds().warns(UNCONFIRMED);
    terraform.assert_empty_plan();

    rig.hold(CLUSTER, Hold::WorkloadAccess);
    set("two").apply().succeeds().warns(UNCONFIRMED);
    assert_still_awaited(&terraform);
    terraform.apply().succeeds().warns(UNCONFIRMED);
    terraform.assert_empty_plan();
}

#[test]
fn a_cluster_that_does_not_answer_fails_the_apply_until_it_is_repaired() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    let inside = rig.attach_workload(CLUSTER);
    inside.settle();
    let set = |mtu| terraform.var("values", json!({"rke2-coredns": {"mtu": mtu}}));

    rig.inject(On::get("/helmcharts/rke2-coredns"), Fault::Status(503));
    set(1).var("timeout", "12s").apply().fails_with(FAILED);
    assert_still_awaited(&terraform);
    rig.clear_faults();

    rig.hold(CLUSTER, Hold::Tunnel);
    terraform.apply().fails_with(FAILED);
    assert_still_awaited(&terraform);

    set(2).var("timeout", "2m");
    let reconnect = || rig.release(CLUSTER, Hold::Tunnel);
    apply_once_released(&rig, &terraform, "/version", reconnect).succeeds();
    terraform.assert_empty_plan();

    inside.pause(Controller::Deploy);
    terraform.var("manifest", config_map("default", "a", "one"));
    let undo = || {
        let old = json!({"spec": {"rkeConfig": {"additionalManifest": null}}});
        rig.patch(Kind::Cluster, CLUSTER, old);
    };
    apply_once_released(&rig, &terraform, "/addons/addons", undo)
        .fails_with("Another writer has since changed rke_config.additional_manifest");
}
