//! Snapshots, restores and rotations fire on any difference, and fail as quietly as in Rancher.

use acceptance_tests::{Health, Kind, Operation, Profile, Rig};
use serde_json::{Value, json};

use super::{NEXT_VERSION, VERSION, running_cluster};

/// Patches `rkeConfig`, and gives the control plane's status once it has stopped moving.
fn request(rig: &Rig, config: Value) -> Value {
    rig.patch(
        Kind::Cluster,
        "demo",
        json!({"spec": {"rkeConfig": config}}),
    );
    status(rig)
}

fn status(rig: &Rig) -> Value {
    rig.settle("demo");
    rig.control_plane("demo")["status"].clone()
}

#[test]
fn a_lowered_counter_fires_and_a_failed_snapshot_leaves_the_cluster_ready() {
    let rig = Rig::new();
    running_cluster(&rig);
    let snapshot = |generation: u32| {
        request(
            &rig,
            json!({"etcdSnapshotCreate": {"generation": generation}}),
        )
    };
    assert_eq!(snapshot(2)["etcdSnapshotCreatePhase"], "Finished");
    rig.fail_next("demo", Operation::Snapshot);
    assert_eq!(snapshot(1)["etcdSnapshotCreatePhase"], "Failed");

    assert_eq!(rig.runs("demo", Operation::Snapshot), 2);
    assert_eq!(rig.snapshots("demo").len(), 1);
    assert!(rig.is_rolled_out("demo"));
}

#[test]
fn a_restore_rewrites_the_spec_and_stalls_on_a_dead_machine() {
    for profile in Profile::BOTH {
        let rig = Rig::with(profile);
        let worker = &running_cluster(&rig)[2];
        let snapshot = rig.add_snapshot("demo");
        let upgrade = json!({"kubernetesVersion": NEXT_VERSION, "rkeConfig": {"additionalManifest": "# new"}});
        rig.patch(Kind::Cluster, "demo", json!({"spec": upgrade}));
        rig.settle("demo");
        rig.set_health("demo", worker, Health::Dead);

        let restore = json!({"etcdSnapshotRestore": {"name": snapshot, "generation": 1, "restoreRKEConfig": "all"}});
        assert_eq!(
            request(&rig, restore)["etcdSnapshotRestorePhase"],
            "Shutdown"
        );
        let spec = &rig.cluster("demo")["spec"];
        assert_eq!(
            json!([
                spec["kubernetesVersion"],
                spec["rkeConfig"]["additionalManifest"]
            ]),
            json!([VERSION, null])
        );

        rig.set_health("demo", worker, Health::Healthy);
        assert_eq!(status(&rig)["etcdSnapshotRestorePhase"], "Finished");
        assert_eq!(rig.runs("demo", Operation::Restore), 1);
        assert!(rig.is_rolled_out("demo"));
    }
}

#[test]
fn rotations_run_in_order_and_can_be_frozen() {
    let rig = Rig::new();
    running_cluster(&rig);
    rig.freeze("demo", Operation::KeyRotation, "Reencrypt");
    let frozen = request(
        &rig,
        json!({"rotateCertificates": {"generation": 1}, "rotateEncryptionKeys": {"generation": 1}}),
    );
    assert_eq!(frozen["certificateRotationGeneration"], 1);
    assert_eq!(frozen["rotateEncryptionKeysPhase"], "Reencrypt");

    rig.thaw("demo", Operation::KeyRotation);
    assert_eq!(status(&rig)["rotateEncryptionKeysPhase"], "Done");
    assert_eq!(
        rig.operations("demo"),
        [Operation::CertificateRotation, Operation::KeyRotation]
    );
    assert!(rig.is_rolled_out("demo"));
}
