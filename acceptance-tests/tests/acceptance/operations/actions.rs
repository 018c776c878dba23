//! The four actions, for a standard user.

use acceptance_tests::Operation::{CertificateRotation, KeyRotation, Restore, Snapshot};
use acceptance_tests::{Health, Rig, Running, eventually};

use super::*;
use crate::nodes::owned_cluster;

const ACTIONS: &str = r#"
variable "snapshot" { default = "none-yet" }
variable "service" { default = "etcd" }
variable "start_over" { default = null }

action "rke2_etcd_snapshot" "this" {
  config { cluster_id = "demo" }
}

action "rke2_etcd_restore" "this" {
  config {
    cluster_id = "demo"
    name       = var.snapshot
    start_over = var.start_over
    timeout    = "2m"
  }
}

action "rke2_rotate_certificates" "this" {
  config {
    cluster_id = "demo"
    services   = [var.service]
  }
}

action "rke2_rotate_encryption_keys" "this" {
  config { cluster_id = "demo" }
}
"#;

/// A workspace with the actions, and the machine of its cluster's worker.
fn prepare(rig: &Rig) -> (Workspace, String) {
    let terraform = rig.terraform();
    terraform.login(&owned_cluster(rig).token).write(ACTIONS);
    (terraform, rig.join_nodes(CLUSTER, 1, 1).remove(1))
}

fn invoke(terraform: &Workspace, action: &str) -> Running {
    terraform.spawn(&[
        "apply",
        "-auto-approve",
        &format!("-invoke=action.rke2_{action}.this"),
    ])
}

fn wait_for_progress(running: &mut Running, line: &str) {
    eventually(&format!("the action reports {line:?}"), || {
        running.printed().contains(line) || !running.is_running()
    });
    assert!(
        running.is_running(),
        "it ended early:\n{}",
        running.printed()
    );
}

#[test]
fn each_action_runs_its_operation_and_streams_its_phases() {
    let rig = Rig::new();
    let (terraform, _) = prepare(&rig);
    let mark = rig.mark();
    let run = |action, operation, phase, progress| {
        rig.freeze(CLUSTER, operation, phase);
        let mut running = invoke(&terraform, action);
        wait_for_progress(&mut running, progress);
        rig.thaw(CLUSTER, operation);
        let run = running.wait();
        run.succeeds().says("has finished");
        assert!(rig.is_rolled_out(CLUSTER));
        run
    };

    let taken = run("etcd_snapshot", Snapshot, "Started", "phase Started");
    let snapshot = rig.snapshots(CLUSTER)[0]["metadata"]["name"].clone();
    taken.says(&format!("saved {}", snapshot.as_str().unwrap()));
    terraform.var("snapshot", snapshot);
    run("etcd_restore", Restore, "Shutdown", "phase Shutdown").warns("The whole cluster goes down");
    run(
        "rotate_certificates",
        CertificateRotation,
        "",
        "] certificate rotation",
    )
    .succeeds();
    run(
        "rotate_encryption_keys",
        KeyRotation,
        "Reencrypt",
        "phase Reencrypt",
    )
    .warns("fixed in v1.31.4");

    assert_eq!(
        writes(&rig, mark),
        [
            "etcdSnapshotCreate record",
            "etcdSnapshotRestore record",
            "record rotateCertificates",
            "etcdSnapshotCreate record",
            "record rotateEncryptionKeys",
        ]
    );
    assert_eq!(
        rke_config(&rig)["rotateCertificates"]["services"],
        json!(["etcd"])
    );
}

#[test]
fn actions_refuse_and_fail_as_the_blocks_do() {
    let rig = Rig::new();
    let (terraform, worker) = prepare(&rig);
    rig.fail_next(CLUSTER, Snapshot);
    invoke(&terraform, "etcd_snapshot")
        .wait()
        .fails_with("phase Failed");

    let mark = rig.mark();
    invoke(&terraform, "etcd_restore")
        .wait()
        .fails_with("does not exist");
    terraform.var("snapshot", rig.add_snapshot(CLUSTER));
    let saved = terraform.plan_with(&["-invoke=action.rke2_etcd_restore.this"]);
    rig.set_health(CLUSTER, &worker, Health::Dead);
    saved
        .apply()
        .fails_with(&format!("dead machines: {worker}"));

    terraform.var("service", "apiserver");
    invoke(&terraform, "rotate_certificates")
        .wait()
        .fails_with("Unknown service");
    rig.assert_no_writes_since(mark);
}

#[test]
fn an_interrupted_action_is_resumed_unless_it_is_told_to_start_over() {
    let rig = Rig::new();
    let (terraform, _) = prepare(&rig);
    terraform.var("snapshot", rig.add_snapshot(CLUSTER));
    rig.fail_next(CLUSTER, Restore);
    for _ in 0..2 {
        let mut running = invoke(&terraform, "etcd_restore");
        wait_for_progress(&mut running, "phase Restore");
        running.kill().fails();
        assert_eq!(rig.runs(CLUSTER, Restore), 1);
    }

    invoke(terraform.var("start_over", true), "etcd_restore")
        .wait()
        .succeeds();
    assert_eq!(rig.runs(CLUSTER, Restore), 2);
}
