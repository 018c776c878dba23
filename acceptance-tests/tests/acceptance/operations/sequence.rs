//! The order of operations and other changes within one apply.

use acceptance_tests::Operation::{CertificateRotation, KeyRotation, Restore, Snapshot};
use acceptance_tests::{Health, On, Rig};

use super::*;

#[test]
fn each_write_waits_for_the_one_before() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    terraform
        .var("snapshot", 1)
        .var("restore", restore(&rig.add_snapshot(CLUSTER), 1, "none"))
        .var("kubernetes", NEXT_VERSION)
        .var("snapshot_before_upgrade", true)
        .var("certificates", 1)
        .var("keys", 1);

    let (mark, (sender, overlaps)) = (rig.mark(), std::sync::mpsc::channel());
    rig.before(On::patch("/clusters/demo"), move |rancher| {
        let status = &rancher.control_plane(CLUSTER)["status"];
        let is_over = |phase: &str| status[phase].is_null() || status[phase] == "Finished";
        let cluster = rancher.cluster(CLUSTER);
        let is_idle = is_over("etcdSnapshotCreatePhase")
            && is_over("etcdSnapshotRestorePhase")
            && status["appliedSpec"]["kubernetesVersion"] == cluster["spec"]["kubernetesVersion"]
            && status["certificateRotationGeneration"]
                == cluster["spec"]["rkeConfig"]["rotateCertificates"]["generation"];
        if !is_idle {
            sender.send(status.clone()).unwrap();
        }
    });
    terraform.apply().succeeds();

    assert_eq!(overlaps.try_recv().ok(), None);
    assert_eq!(
        writes(&rig, mark),
        [
            "etcdSnapshotCreate record",
            "etcdSnapshotRestore record",
            "awaited kubernetesVersion",
            "record rotateCertificates",
            "etcdSnapshotCreate record",
            "record rotateEncryptionKeys",
        ]
    );
    assert_eq!(
        rig.operations(CLUSTER),
        [
            Snapshot,
            Restore,
            CertificateRotation,
            Snapshot,
            KeyRotation
        ]
    );
    assert!(rig.is_rolled_out(CLUSTER));
    terraform.assert_empty_plan();
}

#[test]
fn an_upgrade_stops_if_the_snapshot_before_it_fails() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    terraform.var("manifest", "# no upgrade").apply().succeeds();
    assert_eq!(rig.operations(CLUSTER), []);

    rig.fail_next(CLUSTER, Snapshot);
    let run = terraform.var("kubernetes", NEXT_VERSION).apply();
    run.warns("takes a snapshot first")
        .fails_with("The upgrade was not started");
    assert_eq!(rig.cluster(CLUSTER)["spec"]["kubernetesVersion"], VERSION);

    let mark = rig.mark();
    terraform.apply().succeeds();
    assert_eq!(
        writes(&rig, mark),
        ["etcdSnapshotCreate record", "awaited kubernetesVersion"]
    );
    assert_eq!(rig.snapshots(CLUSTER).len(), 1);
    terraform.assert_empty_plan();

    // No snapshot can be taken now, and the plan already says so.
    let dead = &rig.join_nodes(CLUSTER, 2, 0)[1];
    rig.set_health(CLUSTER, dead, Health::Dead);
    let plan = terraform.var("kubernetes", "v1.33.5+rke2r1").plan();
    plan.fails_with("the old kubernetes_version")
        .fails_with(dead);
}

#[test]
fn a_rotation_that_timed_out_is_resumed_before_anything_else_is_written() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    rig.freeze(CLUSTER, CertificateRotation, "");
    let run = terraform
        .var("certificates", 1)
        .var("timeout", BRIEFLY)
        .apply();
    run.fails_with("Apply again to resume");

    let mark = rig.mark();
    terraform
        .var("timeout", "2m")
        .var("kubernetes", NEXT_VERSION);
    apply_once_released(&rig, &terraform, || rig.thaw(CLUSTER, CertificateRotation))
        .succeeds()
        .warns("without starting another");
    assert_eq!(
        writes(&rig, mark),
        ["etcdSnapshotCreate record", "awaited kubernetesVersion"]
    );
    assert_eq!(rig.operations(CLUSTER), [CertificateRotation, Snapshot]);
}

#[test]
fn an_upgrade_waits_for_a_restore_whose_block_was_reverted() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    rig.freeze(CLUSTER, Restore, "Shutdown");
    terraform.var("restore", restore(&rig.add_snapshot(CLUSTER), 1, "none"));
    terraform
        .var("timeout", BRIEFLY)
        .apply()
        .fails_with("phase Shutdown");

    terraform
        .var("restore", Value::Null)
        .var("timeout", "2m")
        .var("kubernetes", NEXT_VERSION);
    apply_once_released(&rig, &terraform, || rig.thaw(CLUSTER, Restore))
        .succeeds()
        .warns("A restore of fleet-default/demo is still running");
    assert_eq!(
        status(&rig)["appliedSpec"]["kubernetesVersion"],
        NEXT_VERSION
    );
    terraform.plan().assert_empty().has_no_warnings();
}

#[test]
fn a_request_that_another_writer_replaces_says_how_to_ask_again() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    rig.freeze(CLUSTER, Snapshot, "Started");
    let apply = terraform.var("snapshot", 1).spawn_apply();
    rig.wait_for_phase(CLUSTER, "Started");
    in_dashboard(&rig, json!({"etcdSnapshotCreate": {"generation": 7}}));
    apply
        .wait()
        .fails_with("Raise its generation")
        .never_says("Apply again");
}
