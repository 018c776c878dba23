//! A standard user's list of clusters comes from a cache, which can be minutes behind.

use acceptance_tests::{Fault, On, Role, Stage};
use serde_json::Value;

const LIST: &str = "/v1/provisioning.cattle.io.clusters";

const CLUSTER: &str = r#"
variable "release" {}
variable "key" { default = "first" }

resource "rke2_cloud_credential" "this" {
  name = "snapshots"
  s3_credential_config {
    access_key = "AKIA"
    secret_key = var.key
  }
}
resource "rke2_cluster_v2" "this" {
  name               = "edge"
  kubernetes_version = var.release
  rke_config {
    etcd {
      s3_config {
        bucket                = "snapshots"
        endpoint              = "s3.invalid"
        cloud_credential_name = rke2_cloud_credential.this.id
      }
    }
  }
}
"#;

const NODES: &str = r#"data "rke2_nodes" "all" { cluster_id = var.id }
variable "id" {}"#;

#[test]
fn a_cluster_is_found_and_waited_for_although_the_list_lacks_it_or_has_an_old_copy() {
    let stage = Stage::default();
    let (rig, terraform) = (stage.rig().unwrap(), stage.terraform());
    let [_, release] = stage.patch_releases();
    let list = || stage.request("GET", LIST, Value::Null);
    let without_it = list();
    terraform.login(&stage.standard_user().token);
    terraform.write(CLUSTER).var("release", release);
    terraform.apply().succeeds();
    let before_its_nodes = list();
    stage.start_nodes("edge", &[("s1", &Role::ALL)]);
    terraform.write_file("nodes.tf", NODES);
    terraform.var("id", stage.management_id("edge"));

    for (key, stale) in [("second", without_it), ("third", before_its_nodes)] {
        rig.inject(On::get(LIST), Fault::Reply(stale));
        let seen = stage.events("edge").len();
        let plan = terraform.var("key", key).plan();
        plan.warns("restarts rke2 on the etcd nodes");
        plan.apply().succeeds();
        assert_eq!(stage.nodes_that("restarted", "edge", seen), ["s1"], "{key}");
        let nodes = &terraform.resource("data.rke2_nodes.all")["nodes"];
        assert_eq!(nodes[0]["node_name"], "s1");
        rig.clear_faults();
    }
}
