//! Snapshots, restores and rotations.

use acceptance_tests::{Harm, Kind, Role, Stage, scenarios};
use serde_json::{Value, json};

use crate::portable::cluster::Cluster;

scenarios![
    each_operation_runs_once_and_a_snapshot_is_listed_when_its_apply_ends,
    a_stuck_upgrade_is_rolled_back_to_the_snapshot_before_it,
    a_snapshot_does_not_overtake_a_drain,
    a_cluster_that_has_lost_every_etcd_node_is_restored_as_the_runbook_says,
];

const WORKER: &[Role] = &[Role::Worker];

const LATEST: &str = r#"
data "rke2_etcd_snapshots" "this" {
  cluster_id = var.name
  depends_on = [rke2_cluster_v2.this]
}
"#;

fn count(cluster: &Cluster, what: &str, seen: usize) -> usize {
    let events = cluster.events().into_iter().skip(seen);
    events.filter(|event| event.what.starts_with(what)).count()
}

fn each_operation_runs_once_and_a_snapshot_is_listed_when_its_apply_ends(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    cluster.start(&[("s1", &Role::ALL)]);
    let terraform = cluster.terraform.write_file("latest.tf", LATEST);

    cluster.set("snapshot", 1).apply().succeeds();
    let latest = terraform.resource("data.rke2_etcd_snapshots.this")["latest"]["name"].clone();
    assert!(latest.is_string(), "no snapshot is listed");
    assert_eq!(
        [
            count(&cluster, "snapshot", 0),
            count(&cluster, "restarted", 0)
        ],
        [1, 0]
    );

    let seen = cluster.events().len();
    let restore = json!({"name": latest, "generation": 1, "mode": "none"});
    cluster.set("restore", restore).apply().succeeds();
    assert_eq!(count(&cluster, "restored", seen), 1);
    cluster.assert_at_rest();

    let seen = cluster.events().len();
    cluster.set("certificates", 1).apply().succeeds();
    assert_eq!(count(&cluster, "restarted", seen), 1);

    let seen = cluster.events().len();
    cluster.set("keys", 1).apply().succeeds();
    assert_eq!(
        [
            count(&cluster, "snapshot", seen),
            count(&cluster, "keys", seen)
        ],
        [1, 3]
    );
    assert_eq!(stage.belonging_to(&cluster.name, Kind::Snapshot).len(), 2);
    cluster.assert_at_rest();
    terraform.assert_empty_plan();
}

fn a_stuck_upgrade_is_rolled_back_to_the_snapshot_before_it(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    let [old, new] = stage.patch_releases();
    cluster.set("snapshot_before_upgrade", true);
    cluster.start(&[("s1", &Role::ALL), ("w1", WORKER)]);

    stage.harm(&cluster.name, "w1", Harm::Install);
    let upgrade = cluster.set("release", new).spawn_apply();
    cluster.wait_for_message("failure while applying plan");
    upgrade.interrupt().fails();

    let snapshots = stage.belonging_to(&cluster.name, Kind::Snapshot);
    let name = &snapshots.first().expect("a snapshot to go back to")["metadata"]["name"];
    cluster.set("release", old.as_str());
    let restore = json!({"name": name, "generation": 1, "mode": "kubernetesVersion"});
    let rollback = cluster.set("restore", restore).plan();
    rollback.succeeds().warns("the whole cluster will go down");

    // A broken node fails every plan here, even the one that only stops it, and tries none twice.
    stage.harm(&cluster.name, "w1", Harm::None);
    stage.settle(&cluster.name);
    rollback.apply().succeeds();
    stage.wait_until_ready(&cluster.name);
    for node in ["s1", "w1"] {
        assert_eq!(
            cluster.machine(node)["status"]["nodeInfo"]["kubeletVersion"],
            old
        );
    }
    cluster.terraform.assert_empty_plan();
}

fn a_snapshot_does_not_overtake_a_drain(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    cluster.set("drain", true).var("allow", ["blocked_drain"]);
    cluster.start(&[("s1", &Role::ALL), ("w1", WORKER)]);
    stage.block_drain(&cluster.name, "s1", true);
    let seen = cluster.events().len();
    let change = cluster
        .set("settings", "kubelet-arg: [max-pods=120]")
        .spawn_apply();
    cluster.wait_for_message("draining");
    change.interrupt().fails();

    cluster.set("snapshot", 1);
    cluster
        .apply_briefly()
        .fails_with("would deliver it without a drain");
    assert_eq!(cluster.events()[seen..], []);
    let config = &stage.cluster(&cluster.name)["spec"]["rkeConfig"];
    assert_eq!(config["etcdSnapshotCreate"], Value::Null);

    stage.block_drain(&cluster.name, "s1", false);
    cluster.terraform.apply().succeeds();
    assert_eq!(cluster.nodes_that("cordoned", seen), ["s1"]);
    assert_eq!(count(&cluster, "snapshot", seen), 1);
}

fn a_cluster_that_has_lost_every_etcd_node_is_restored_as_the_runbook_says(stage: &Stage) {
    stage.needs_nodes(3);
    let cluster = Cluster::declare(stage);
    cluster.start(&[("s1", &Role::SERVER), ("w1", WORKER)]);
    let (dead, worker) = (cluster.machine_name("s1"), cluster.machine_name("w1"));
    let snapshot = add_snapshot_in_s3(stage, &cluster.name);
    stage.kill(&cluster.name, "s1");

    let remove = |flags: &[&str]| {
        stage.subcommand(&[&["remove-node", &cluster.name, &dead], flags].concat())
    };
    remove(&[]).fails().says("force");
    remove(&["--force"]).succeeds();
    stage.join(&cluster.name, "s2", &Role::SERVER);
    cluster.wait_for_message("Restoration from etcd snapshot is required");

    let seen = cluster.events().len();
    let restore = json!({"name": snapshot, "generation": 1, "mode": "none"});
    cluster.set("allow", ["restore_with_dead_nodes"]);
    cluster.set("restore", restore).apply().succeeds();
    assert_eq!(count(&cluster, "restored", seen), 1);
    stage.wait_until_ready(&cluster.name);
    assert_eq!(cluster.machine_name("w1"), worker);
    cluster.terraform.assert_empty_plan();
}

/// No simulated node has a bucket, so this lists the snapshot as Rancher would.
fn add_snapshot_in_s3(stage: &Stage, cluster: &str) -> String {
    let name = format!("{cluster}-s3-nightly");
    let found = stage.cluster(cluster);
    let owner = json!({
        "apiVersion": found["apiVersion"], "kind": found["kind"],
        "name": cluster, "uid": found["metadata"]["uid"],
    });
    let labels = json!({"rke.cattle.io/cluster-name": cluster});
    let snapshot = json!({
        "metadata": {"name": name, "labels": labels, "ownerReferences": [owner]},
        "spec": {"clusterName": cluster},
        "snapshotFile": {
            "name": "nightly", "nodeName": "s3", "status": "successful",
            "s3": {"bucket": "snapshots", "endpoint": "s3.invalid"},
        },
    });
    stage.create(Kind::Snapshot, snapshot);
    name
}
