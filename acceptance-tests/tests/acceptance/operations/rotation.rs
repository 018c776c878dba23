//! Key rotation, and what goes wrong with it.

use acceptance_tests::Operation::{KeyRotation, Restore, Snapshot};
use acceptance_tests::{Kind, On, Rig};
use serde_json::json;

use super::*;

#[test]
fn a_write_conflict_and_ctrl_c_rotate_the_keys_once() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);

    let mut edits = 0;
    let rival = rig.before(On::patch("/clusters/demo").times(6), move |rancher| {
        edits += 1;
        // The third write gets through, so that both the snapshot and the rotation meet a conflict.
        if edits != 3 {
            let label = json!({"metadata": {"labels": {"edits": edits.to_string()}}});
            rancher.patch(Kind::Cluster, CLUSTER, label);
        }
    });
    rig.freeze(CLUSTER, KeyRotation, "Rotate");
    let apply = terraform.var("keys", 1).spawn_apply();
    rig.wait_for_phase(CLUSTER, "Rotate");
    apply.interrupt().fails();
    assert_eq!(rival.hits(), 6);
    assert_eq!(rig.cluster(CLUSTER)["metadata"]["labels"]["edits"], "6");

    apply_once_released(&rig, &terraform, || rig.thaw(CLUSTER, KeyRotation)).succeeds();
    assert_eq!(status(&rig)["rotateEncryptionKeysPhase"], "Done");
    assert_eq!(rig.operations(CLUSTER), [Snapshot, KeyRotation]);
    terraform.assert_empty_plan();
}

#[test]
fn a_restore_supersedes_a_frozen_reencryption() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    rig.freeze(CLUSTER, KeyRotation, "Reencrypt");
    let apply = terraform.var("keys", 1).spawn_apply();
    rig.wait_for_phase(CLUSTER, "Reencrypt");
    apply.kill().fails();
    let run = terraform.var("timeout", BRIEFLY).apply();
    run.fails_with("phase Reencrypt")
        .fails_with("restore the snapshot that was taken first");

    let mark = rig.mark();
    let snapshot = rig.snapshots(CLUSTER)[0]["metadata"]["name"].clone();
    terraform
        .var("timeout", "2m")
        .var("restore", restore(snapshot.as_str().unwrap(), 1, "none"))
        .apply()
        .succeeds()
        .warns("does not wait for a key rotation (phase Reencrypt")
        .warns("may not have finished");
    assert_eq!(
        writes(&rig, mark),
        ["etcdSnapshotRestore record rotateEncryptionKeys"]
    );
    assert!(rke_config(&rig)["rotateEncryptionKeys"].is_null());
    rig.thaw(CLUSTER, KeyRotation);
    terraform.assert_empty_plan();

    // Rancher has forgotten the number by now, and the nodes have not.
    terraform.var("keys", 2).apply().succeeds();
    assert_eq!(status(&rig)["rotateEncryptionKeys"]["generation"], 2);
    assert_eq!(
        rig.operations(CLUSTER),
        [Snapshot, KeyRotation, Restore, Snapshot, KeyRotation]
    );
}

#[test]
fn keys_are_rotated_only_on_a_capable_release_and_after_a_snapshot() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    terraform.var("keys", 1);

    rig.fail_next(CLUSTER, Snapshot);
    terraform.apply().fails_with("The keys were not rotated");
    assert_eq!(rig.operations(CLUSTER), [Snapshot]);

    rig.fail_next(CLUSTER, KeyRotation);
    terraform
        .apply()
        .fails_with("The key rotation of cluster fleet-default/demo failed");
    terraform
        .plan()
        .succeeds()
        .warns("rotates the encryption keys");

    rig.edit_releases(|releases| {
        let release = releases
            .iter_mut()
            .find(|release| release["version"] == VERSION);
        release.unwrap()["featureVersions"] = json!({});
    });
    terraform
        .plan()
        .fails_with("without the encryption-key-rotation feature");

    // The rotation follows the upgrade, so the new version decides.
    let plan = terraform.var("kubernetes", "v1.32.4+rke2r1").plan();
    plan.succeeds()
        .warns("does not list v1.32.4+rke2r1")
        .warns("fixed in v1.32.5");
}
