//! Restores: rolling back, refusing, and being interrupted.

use acceptance_tests::Operation::{Restore, Snapshot};
use acceptance_tests::{Health, Hold, Kind, Profile, Rig, Role};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::*;

fn edit_file(rig: &Rig, snapshot: &str, file: Value) {
    rig.patch(Kind::Snapshot, snapshot, json!({"snapshotFile": file}));
}

#[test]
fn an_upgrade_is_rolled_back_once_the_configuration_matches_the_snapshot() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let as_before = || {
        terraform
            .var("manifest", "# old-password")
            .var("settings", "datastore-endpoint: old-password")
    };
    create(&rig, as_before());
    let machines = rig.machine_uids(CLUSTER);
    terraform.var("snapshot", 1).apply().succeeds();
    let snapshot = rig.snapshots(CLUSTER)[0]["metadata"]["name"].clone();
    let snapshot = snapshot.as_str().unwrap();
    let taken = Timestamp::now() - SignedDuration::from_mins(3 * 60 + 20);
    edit_file(&rig, snapshot, json!({"createdAt": format!("{taken:.0}")}));
    terraform
        .var("kubernetes", NEXT_VERSION)
        .var("manifest", "# new-password")
        .var("settings", "datastore-endpoint: new-password")
        .apply()
        .succeeds();

    let mark = rig.mark();
    terraform.var("restore", restore(snapshot, 1, "all"));
    terraform
        .apply()
        .fails_with("does not match the snapshot")
        .fails_with(&format!("kubernetes_version (the snapshot has {VERSION})"))
        .fails_with("additional_manifest")
        .fails_with("machine_global_config")
        .never_says("-password");
    terraform
        .var("kubernetes", VERSION)
        .var("restore", restore(snapshot, 1, "none"));
    terraform.plan().fails_with("version_skew");
    terraform.var("restore", restore(snapshot, 1, "kubernetesVersion"));
    terraform.plan().succeeds();

    as_before()
        .var("restore", restore(snapshot, 1, "all"))
        .var("snapshot_before_upgrade", true)
        .apply()
        .succeeds()
        .warns("the whole cluster will go down")
        .warns(&format!("{snapshot}, taken 3 hours ago"));
    assert_eq!(writes(&rig, mark), ["etcdSnapshotRestore record"]);
    assert_eq!(status(&rig)["appliedSpec"]["kubernetesVersion"], VERSION);
    assert_eq!(rke_config(&rig)["additionalManifest"], "# old-password");
    assert_eq!(rig.machine_uids(CLUSTER), machines);
    terraform.plan().assert_empty().has_no_warnings();

    // A spent block holds nothing back, and needs its snapshot no longer.
    rig.delete(Kind::Snapshot, snapshot);
    terraform.var("kubernetes", NEXT_VERSION).apply().succeeds();
    assert_eq!(
        rig.operations(CLUSTER),
        [Snapshot, Snapshot, Restore, Snapshot]
    );
}

#[test]
fn a_snapshot_that_cannot_be_restored_is_refused() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    rig.create_cluster("other", VERSION);
    rig.join_nodes("other", 1, 1);
    let mark = rig.mark();
    let refuses = |snapshot: &str, mode, reason| {
        let plan = terraform.var("restore", restore(snapshot, 1, mode)).plan();
        plan.fails_with(reason);
    };

    refuses("misspelt", "none", "does not exist");
    refuses("../clusters/demo", "none", "does not exist");
    refuses(
        &rig.add_snapshot("other"),
        "none",
        "belongs to another cluster, other",
    );

    let snapshot = rig.add_snapshot(CLUSTER);
    edit_file(&rig, &snapshot, json!({"metadata": null}));
    refuses(&snapshot, "all", "a copy of the cluster's spec");

    let saved = terraform
        .var("restore", restore(&snapshot, 1, "none"))
        .plan();
    edit_file(&rig, &snapshot, json!({"status": "failed"}));
    saved.apply().fails_with("its status is failed");

    let snapshot = rig.add_snapshot(CLUSTER);
    rig.update(Kind::Snapshot, &snapshot, |snapshot| {
        snapshot["metadata"]["ownerReferences"][0]["name"] = "custom-terminated".into();
    });
    refuses(&snapshot, "none", "whose machine is gone");
    rig.assert_no_writes_since(mark);
}

#[test]
fn a_machine_that_may_not_answer_stops_a_restore_unless_that_is_allowed() {
    for profile in Profile::chosen_or(&[Profile::V2_15, Profile::V2_11]) {
        let rig = Rig::with(profile);
        let terraform = rig.terraform();
        let [_, dead, leaving] = create(&rig, terraform.login(&rig.standard_user().token));
        terraform.var("restore", restore(&rig.add_snapshot(CLUSTER), 1, "none"));

        rig.hold(CLUSTER, Hold::MachineAccess);
        terraform
            .plan()
            .fails_with("a dead one cannot be ruled out");
        rig.release(CLUSTER, Hold::MachineAccess);

        rig.block_drain(CLUSTER, &leaving, true);
        rig.delete(Kind::Machine, &leaving);
        rig.hold(CLUSTER, Hold::Rollout);
        let unjoined = rig.join_node(CLUSTER, &[Role::Worker]);
        let plan = terraform.plan();
        plan.fails_with("have not finished joining or leaving")
            .fails_with(&leaving)
            .fails_with(&unjoined);
        rig.block_drain(CLUSTER, &leaving, false);
        rig.release(CLUSTER, Hold::Rollout);

        rig.set_agent(CLUSTER, false);
        terraform
            .plan()
            .fails_with("health of these machines is unknown");
        rig.set_agent(CLUSTER, true);

        rig.set_health(CLUSTER, &dead, Health::Dead);
        terraform
            .plan()
            .fails_with(&format!("dead machines: {dead}"))
            .fails_with("restore_with_dead_nodes");

        let apply = terraform
            .var("allow", json!(["restore_with_dead_nodes"]))
            .spawn_apply();
        rig.wait_for_phase(CLUSTER, "Shutdown");
        rig.set_health(CLUSTER, &dead, Health::Healthy);
        apply.wait().succeeds();
        assert_eq!(rig.operations(CLUSTER), [Restore]);
    }
}

#[test]
fn an_interrupted_restore_is_resumed_and_never_repeated() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let [server, worker, _] = create(&rig, &terraform);
    let (snapshot, other) = (rig.add_snapshot(CLUSTER), rig.add_snapshot(CLUSTER));
    terraform.var("kubernetes", NEXT_VERSION).apply().succeeds();

    rig.freeze(CLUSTER, Restore, "InitialRestartCluster");
    let rollback = restore(&snapshot, 1, "kubernetesVersion");
    terraform
        .var("kubernetes", VERSION)
        .var("restore", rollback.clone());
    let apply = terraform.spawn_apply();
    rig.wait_for_phase(CLUSTER, "InitialRestartCluster");
    apply.kill().fails();
    // Nodes are down during a restore, which is no reason to refuse to wait for it.
    rig.set_health(CLUSTER, &worker, Health::Dead);

    let mark = rig.mark();
    terraform
        .var("restore", restore(&other, 1, "kubernetesVersion"))
        .var("timeout", BRIEFLY)
        .apply()
        .warns("was started with other arguments")
        .fails_with("phase InitialRestartCluster")
        .fails_with(&format!("{server}: waiting for probes: calico"))
        .fails_with("restarting rke2-server");

    rig.set_health(CLUSTER, &worker, Health::Healthy);
    terraform.var("restore", rollback).var("timeout", "2m");
    apply_once_released(&rig, &terraform, || rig.thaw(CLUSTER, Restore)).succeeds();
    rig.assert_no_writes_since(mark);
    assert!(rig.is_rolled_out(CLUSTER));
    assert_eq!(rig.operations(CLUSTER), [Snapshot, Restore]);
    terraform.assert_empty_plan();
}

#[test]
fn a_restore_supersedes_a_stalled_restore_and_the_snapshot_that_blocks_it() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    let snapshot = rig.add_snapshot(CLUSTER);
    rig.freeze(CLUSTER, Snapshot, "Started");
    in_dashboard(&rig, json!({"etcdSnapshotCreate": {"generation": 1}}));

    let mark = rig.mark();
    rig.fail_next(CLUSTER, Restore);
    let apply = terraform
        .var("restore", restore(&snapshot, 1, "none"))
        .spawn_apply();
    rig.wait_for_phase(CLUSTER, "Restore");
    apply
        .interrupt()
        .fails()
        .warns("does not wait for a snapshot");
    let run = terraform
        .var("restore", restore(&snapshot, 2, "none"))
        .apply();
    run.succeeds()
        .warns("does not wait for a restore (phase Restore");

    assert_eq!(
        writes(&rig, mark),
        [
            "etcdSnapshotCreate etcdSnapshotRestore record",
            "etcdSnapshotRestore record"
        ]
    );
    assert_eq!(rig.operations(CLUSTER), [Snapshot, Restore, Restore]);
    assert!(rig.is_rolled_out(CLUSTER));
}

#[test]
fn the_plan_warns_of_a_known_fault_and_of_a_restore_that_it_cannot_see_yet() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    configure(&rig, &terraform);
    terraform
        .var("kubernetes", "v1.27.5+rke2r1")
        .apply()
        .succeeds();
    rig.join_nodes(CLUSTER, 1, 1);
    let snapshot = rig.add_snapshot(CLUSTER);
    let warns_of_the_fault = |mode| {
        let plan = terraform.var("restore", restore(&snapshot, 1, mode)).plan();
        plan.succeeds()
            .warns("rancher/rancher#42895")
            .warns("fixed in v1.27.7");
    };
    warns_of_the_fault("none");

    // A rollback runs on the snapshot's version, however good the present one is.
    let upgrade = json!({"spec": {"kubernetesVersion": "v1.27.16+rke2r1"}});
    rig.patch(Kind::Cluster, CLUSTER, upgrade);
    rig.settle(CLUSTER);
    warns_of_the_fault("kubernetesVersion");

    // Nor is it a downgrade while it is unknown.
    let upgrade = json!({"spec": {"kubernetesVersion": "v1.28.3+rke2r1"}});
    rig.patch(Kind::Cluster, CLUSTER, upgrade);
    rig.settle(CLUSTER);

    for argument in ["var.restore.name", "var.restore.generation"] {
        let late = format!("resource \"terraform_data\" \"late\" {{ input = {argument} }}");
        terraform.write(CONFIGURATION.replace(argument, "terraform_data.late.output") + &late);
        terraform
            .plan()
            .succeeds()
            .warns("may run a restore")
            .warns("The whole cluster goes down");
    }
}
