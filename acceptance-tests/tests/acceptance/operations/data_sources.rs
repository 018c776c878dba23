//! `rke2_etcd_snapshots` and `rke2_versions`, for a standard user.

use acceptance_tests::{Kind, Rig};
use serde_json::{Value, json};

use super::{CLUSTER, NEXT_VERSION, VERSION};
use crate::nodes::owned_cluster;

const SNAPSHOTS: &str = r#"
variable "filters" {}

data "rke2_etcd_snapshots" "by" {
  for_each           = var.filters
  cluster_id         = "fleet-default/demo"
  storage            = lookup(each.value, "storage", null)
  status             = lookup(each.value, "status", null)
  kubernetes_version = lookup(each.value, "version", null)
  node_name          = lookup(each.value, "node", null)
}
"#;

#[test]
fn snapshots_are_listed_newest_first_and_filtered() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.login(&owned_cluster(&rig).token).write(SNAPSHOTS);
    let server = rig.join_nodes(CLUSTER, 1, 1).remove(0);
    rig.create_cluster("other", VERSION);
    rig.join_nodes("other", 1, 1);
    rig.add_snapshot("other");

    let take = |day: u32, status: &str| {
        let name = rig.add_snapshot(CLUSTER);
        let file = json!({"createdAt": format!("2025-01-0{day}T00:00:00Z"), "status": status});
        rig.patch(Kind::Snapshot, &name, json!({"snapshotFile": file}));
        name
    };
    let (failed, old) = (take(3, "failed"), take(1, "successful"));
    let spec = json!({"kubernetesVersion": NEXT_VERSION, "rkeConfig": {"etcd": {"s3": {"bucket": "archive"}}}});
    rig.patch(Kind::Cluster, CLUSTER, json!({"spec": spec}));
    rig.settle(CLUSTER);
    let remote = take(2, "successful");
    for snapshot in rig.snapshots(CLUSTER) {
        let name = snapshot["metadata"]["name"].as_str().unwrap();
        if ![&failed, &old, &remote].iter().any(|kept| *kept == name) {
            rig.delete(Kind::Snapshot, name);
        }
    }

    let filters = json!({
        "nothing": {}, "storage": {"storage": "s3"}, "status": {"status": "failed"},
        "version": {"version": NEXT_VERSION}, "node": {"node": server, "status": "successful"},
    });
    terraform.var("filters", filters).apply().succeeds();
    let by =
        |filter: &str| terraform.resource(&format!("data.rke2_etcd_snapshots.by[\"{filter}\"]"));
    let names = |filter| -> Value {
        let snapshots = &by(filter)["snapshots"];
        snapshots
            .as_array()
            .unwrap()
            .iter()
            .map(|snapshot| snapshot["name"].clone())
            .collect()
    };
    assert_eq!(names("nothing"), json!([failed, remote, old]));
    assert_eq!(names("storage"), json!([remote]));
    assert_eq!(names("version"), json!([remote]));
    assert_eq!(names("node"), json!([old]));
    assert_eq!(names("status"), json!([failed]));
    assert!(by("status")["latest"].is_null());
    assert_eq!(
        by("nothing")["latest"],
        json!({
            "name": remote, "file_name": rig.get(Kind::Snapshot, &remote)["snapshotFile"]["name"],
            "created_at": "2025-01-02T00:00:00Z", "size": 12_582_944, "storage": "s3",
            "status": "successful", "kubernetes_version": NEXT_VERSION, "node_name": "s3",
        })
    );

    let plan = terraform
        .var("filters", json!({"typo": {"storage": "disk"}}))
        .plan();
    plan.fails_with("s3");
}

#[test]
fn versions_are_listed_in_order() {
    let rig = Rig::new();
    rig.edit_releases(|releases| releases.drain(..releases.len() - 1).for_each(drop));
    for version in ["v1.30.10+rke2r10", "v1.30.9+rke2r1", "v1.30.10+rke2r2"] {
        rig.add_release(version);
    }
    rig.edit_releases(|releases| releases[2]["featureVersions"] = json!({}));
    let terraform = rig.terraform();
    terraform.login(&rig.standard_user().token).write(
        r#"
        variable "minor" {}
        data "rke2_versions" "all" {}
        data "rke2_versions" "k3s" { distribution = "k3s" }
        data "rke2_versions" "minor" { minor = var.minor }
        "#,
    );
    terraform.var("minor", "1.30").apply().succeeds();

    let read = |name: &str| terraform.resource(&format!("data.rke2_versions.{name}"));
    assert_eq!(read("all")["rancher_version"], "v2.15.0");
    assert_eq!(
        read("all")["versions"],
        json!([
            "v1.30.9+rke2r1",
            "v1.30.10+rke2r2",
            "v1.30.10+rke2r10",
            "v1.34.3+rke2r1"
        ])
    );
    assert_eq!(read("k3s")["latest"], "v1.34.3+k3s1");
    assert_eq!(read("minor")["latest"], "v1.30.10+rke2r10");
    assert_eq!(
        read("minor")["key_rotation_versions"],
        json!(["v1.30.10+rke2r2", "v1.30.10+rke2r10"])
    );
    terraform
        .var("minor", 1.30)
        .plan()
        .fails_with("It has 1.30, 1.34");
}
