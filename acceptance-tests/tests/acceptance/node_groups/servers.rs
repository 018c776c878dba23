//! Servers are rolled in turn, and after a snapshot.

use acceptance_tests::Operation;

use super::*;

#[test]
fn servers_are_rolled_by_default_one_at_a_time_after_one_snapshot() {
    let stage = Stage::default();
    let (groups, rig) = (bound(&stage, 3, 1), stage.rig().unwrap());
    let snapshots = || rig.runs(&groups.cluster, Operation::Snapshot);
    let version = groups.new_image(Servers, Boot::Joins);
    groups.set(Servers, "roll_servers", false);
    groups.apply_without_writes().says("roll_servers");

    groups.set(Servers, "roll_servers", Value::Null);
    groups.set(Servers, "max_surge", 3);
    rig.fail_next(&groups.cluster, Operation::Snapshot);
    groups.apply().fails_with("snapshot");
    assert_eq!((moves(&groups), snapshots()), (vec![], 1));

    let plan = groups.terraform.plan();
    let effects = &plan.change(&Groups::address(Servers))["after"]["change_effects"];
    assert_eq!(effects[0]["kind"], "snapshot", "{effects}");
    plan.warns("restart");
    let run = groups.apply_with(|step| {
        if let Step::Standby(_) = step {
            assert!(!rig.snapshots(&groups.cluster).is_empty());
        }
        Reaction::Pass
    });
    run.succeeds();
    assert_eq!((groups.take_peak(Servers), snapshots()), (4, 2));
    assert_finished(&groups, Servers, 3, version);
}

#[test]
fn a_server_that_dies_during_a_roll_costs_no_quorum() {
    let stage = Stage::default();
    let groups = bound(&stage, 3, 1);
    let mut old = groups.nodes(Servers);
    let version = groups.new_image(Servers, Boot::Joins);
    groups.set(Servers, "roll_servers", true);
    let run = groups.apply_with(|step| {
        if let (Step::Standby(retiring), 3) = (step, old.len()) {
            old.retain(|node| node != retiring);
            groups.kill(&old[0]);
        }
        Reaction::Pass
    });
    run.succeeds();
    groups.apply().succeeds();
    assert_finished(&groups, Servers, 3, version);
}
