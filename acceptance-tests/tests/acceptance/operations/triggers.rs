//! Which changes to a block run its operation, and which run nothing.

use std::fs;

use acceptance_tests::Operation::{CertificateRotation, KeyRotation, Restore, Snapshot};
use acceptance_tests::{Cli, Fault, Hold, Kind, On, Profile, Rig};
use serde_json::{Value, json};

use super::*;

fn raising_one_block_runs_only_that_one(rig: &Rig, workspace: &Workspace) {
    workspace
        .var("snapshot", 5)
        .var("restore", restore("long-gone", 5, "all"))
        .var("certificates", 5)
        .var("keys", 5);
    create(rig, workspace);
    assert_eq!(rig.operations(CLUSTER), []);
    assert_eq!(record(rig)["etcd_snapshot_restore"]["seen"], 5);

    let raise = |variable: &str, value: Value| {
        let mark = rig.mark();
        workspace.var(variable, value).apply().succeeds();
        assert!(rig.is_rolled_out(CLUSTER));
        (
            writes(rig, mark),
            workspace.resource(ADDRESS)["change_impact"].clone(),
        )
    };

    let (sent, impact) = raise("snapshot", json!(6));
    assert_eq!(sent, ["etcdSnapshotCreate record"]);
    assert_eq!(impact, "reconfigure");
    assert_eq!(status(rig)["etcdSnapshotCreatePhase"], "Finished");
    assert_eq!(
        record(rig)["etcd_snapshot_create"],
        json!({"seen": 6, "request": 1, "highest": 1})
    );

    let snapshot = rig.snapshots(CLUSTER)[0]["metadata"]["name"].clone();
    let (sent, impact) = raise("restore", restore(snapshot.as_str().unwrap(), 6, "none"));
    assert_eq!(sent, ["etcdSnapshotRestore record"]);
    assert_eq!(impact, "restore");
    assert_eq!(status(rig)["etcdSnapshotRestore"]["name"], snapshot);
    assert_eq!(status(rig)["etcdSnapshotRestorePhase"], "Finished");

    let (sent, impact) = raise("certificates", json!(6));
    assert_eq!(sent, ["record rotateCertificates"]);
    assert_eq!(impact, "restart");
    assert_eq!(
        rke_config(rig)["rotateCertificates"],
        json!({"generation": 1, "services": ["etcd", "kubelet"]})
    );

    let (sent, _) = raise("keys", json!(6));
    assert_eq!(
        sent,
        ["etcdSnapshotCreate record", "record rotateEncryptionKeys"]
    );
    assert_eq!(status(rig)["rotateEncryptionKeysPhase"], "Done");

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
    workspace.plan().assert_empty().has_no_warnings();
}

#[test]
fn create_runs_nothing_and_each_block_runs_when_raised() {
    let rig = Rig::new();
    raising_one_block_runs_only_that_one(&rig, &rig.terraform());
}

#[test]
fn the_blocks_work_for_a_standard_user_with_opentofu_and_an_old_rancher() {
    let rig = Rig::with(Profile::V2_7);
    let tofu = rig.workspace(Cli::OpenTofu);
    raising_one_block_runs_only_that_one(&rig, tofu.login(&rig.standard_user().token));
}

#[test]
fn a_reverted_commit_and_lost_state_run_nothing() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, terraform.var("certificates", 1));
    let (snapshot, other) = (rig.add_snapshot(CLUSTER), rig.add_snapshot(CLUSTER));
    let commit = || {
        terraform
            .var("restore", restore(&snapshot, 1, "none"))
            .var("certificates", 2)
    };
    let old_state = terraform.read_file("terraform.tfstate");
    commit().apply().succeeds();
    let mark = rig.mark();
    let applies_idly = |workspace: &Workspace| {
        workspace
            .apply()
            .succeeds()
            .warns("etcd_snapshot_restore of fleet-default/demo runs nothing")
            .warns("rotate_certificates of fleet-default/demo runs nothing")
            .warns("rises above 2");
        assert_eq!(terraform.resource(ADDRESS)["change_impact"], "none");
    };

    applies_idly(terraform.var("restore", Value::Null).var("certificates", 1));
    applies_idly(commit());
    terraform.var("restore", restore(&other, 1, "all"));
    terraform.apply().succeeds().warns("runs nothing");

    // With state from before, and no refresh, only the record on the cluster knows.
    commit().write_file("terraform.tfstate", &old_state);
    terraform
        .run(&["apply", "-auto-approve", "-refresh=false"])
        .succeeds();
    terraform.write_file("terraform.tfstate", &old_state);
    terraform.apply().succeeds().warns("it has finished");

    rig.assert_no_writes_since(mark);

    fs::remove_file(terraform.state_file()).unwrap();
    terraform.import(ADDRESS, CLUSTER).succeeds();
    terraform.apply().succeeds().never_says("will go down");
    assert_eq!(writes(&rig, mark), [""; 0]);
    assert_eq!(rig.operations(CLUSTER), [Restore, CertificateRotation]);
}

#[test]
fn a_cluster_without_a_record_takes_its_live_counters() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    configure(&rig, &terraform);
    rig.create_cluster(CLUSTER, VERSION);
    rig.join_nodes(CLUSTER, 1, 1);
    in_dashboard(
        &rig,
        json!({"etcdSnapshotCreate": {"generation": 3}, "rotateCertificates": {"generation": 7}}),
    );

    let mark = rig.mark();
    terraform.var("snapshot", 3).var("certificates", 6);
    terraform.import(ADDRESS, CLUSTER).succeeds();
    terraform.apply().succeeds().warns("rises above 7");
    assert_eq!(writes(&rig, mark), [""; 0]);

    terraform.var("certificates", 20).apply().succeeds();
    assert_eq!(writes(&rig, mark), ["record rotateCertificates"]);
    assert_eq!(status(&rig)["certificateRotationGeneration"], 8);
    assert_eq!(record(&rig)["etcd_snapshot_create"]["seen"], 3);

    // The live counter is now below the block's, so state has to remember.
    let erase = json!({"metadata": {"annotations": {RECORD: null}}});
    rig.patch(Kind::Cluster, CLUSTER, erase);
    let mark = rig.mark();
    for generation in [6, 20] {
        let run = terraform.var("certificates", generation).apply();
        run.succeeds().warns("rises above 20");
    }
    rig.assert_no_writes_since(mark);
}

#[test]
fn a_dashboard_snapshot_is_no_drift_and_is_waited_for() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    terraform.var("snapshot", 1).apply().succeeds();

    in_dashboard(&rig, json!({"etcdSnapshotCreate": {"generation": 2}}));
    terraform.plan().assert_empty().has_no_warnings();
    terraform.var("manifest", "# new").apply().succeeds();
    assert_eq!(rke_config(&rig)["etcdSnapshotCreate"]["generation"], 2);

    rig.freeze(CLUSTER, Snapshot, "Started");
    in_dashboard(&rig, json!({"etcdSnapshotCreate": {"generation": 9}}));
    terraform.var("snapshot", 2);
    apply_once_released(&rig, &terraform, || rig.thaw(CLUSTER, Snapshot)).succeeds();
    assert_eq!(status(&rig)["etcdSnapshotCreate"]["generation"], 10);
    assert_eq!(rig.runs(CLUSTER, Snapshot), 4);
}

#[test]
fn a_failure_is_an_error_and_is_offered_again() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    rig.fail_next(CLUSTER, Snapshot);
    let run = terraform.var("snapshot", 1).apply();
    run.fails_with("The snapshot of cluster fleet-default/demo failed");

    // Somebody else's success does not stand for this request.
    in_dashboard(&rig, json!({"etcdSnapshotCreate": {"generation": 2}}));
    let lost = rig.inject(On::patch("/clusters/demo").once(), Fault::LoseReply);
    terraform.apply().succeeds().warns("takes a snapshot");
    assert_eq!(lost.hits(), 1);
    assert_eq!(rig.runs(CLUSTER, Snapshot), 3);
    assert_eq!(status(&rig)["etcdSnapshotCreatePhase"], "Finished");
    terraform.assert_empty_plan();
}

#[test]
fn an_operation_that_cannot_be_followed_is_not_requested() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    configure(&rig, terraform.login(&rig.standard_user().token));
    terraform.apply().succeeds();

    let mark = rig.mark();
    terraform
        .var("keys", 1)
        .apply()
        .fails_with("no running nodes yet");
    rig.join_nodes(CLUSTER, 1, 1);
    rig.hold(CLUSTER, Hold::ControlPlaneAccess);
    terraform.apply().fails_with("token of a cluster owner");
    rig.assert_no_writes_since(mark);
}
