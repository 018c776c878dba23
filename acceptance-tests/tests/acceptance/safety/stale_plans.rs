//! An apply does no more than its plan said, and undoes nobody's work.

use acceptance_tests::{Kind, Rig};
use serde_json::json;

use super::{DEMO, custom_cluster, pool_cluster, servers, workers};

#[test]
fn a_manifest_that_somebody_has_added_to_is_not_overwritten() {
    let namespace =
        |name| format!("---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n");
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 0, 0);
    terraform
        .var("manifest", namespace("shop"))
        .apply()
        .succeeds();
    let plan = terraform
        .var("manifest", format!("# Edited.\n{}", namespace("shop")))
        .plan();

    let both = namespace("shop") + &namespace("hotfix");
    rig.patch(
        Kind::Cluster,
        DEMO,
        json!({"spec": {"rkeConfig": {"additionalManifest": both}}}),
    );
    plan.apply()
        .fails_with("Another writer has changed rke_config.additional_manifest");
    assert_eq!(
        rig.cluster(DEMO)["spec"]["rkeConfig"]["additionalManifest"],
        both
    );
}

#[test]
fn a_pool_that_has_grown_is_not_removed_and_an_unknown_size_is_announced() {
    let rig = Rig::new();
    let terraform = pool_cluster(
        &rig,
        json!({"main": servers(1), "web": workers(1), "x": workers(1)}),
    );
    let plan = terraform
        .var("pools", json!({"main": servers(1), "web": workers(1)}))
        .plan();
    plan.warns("deletes pool x and its 1 machine");

    let growth =
        json!([{"op": "replace", "path": "/spec/rkeConfig/machinePools/2/quantity", "value": 2}]);
    rig.patch(Kind::Cluster, DEMO, growth);
    let mark = rig.mark();
    plan.apply().fails_with("Pool x is not as the plan assumes");
    rig.assert_no_writes_since(mark);

    let unknown = "= pool.value.quantity + length(regexall(\"x\", uuid()))";
    terraform.write(include_str!("cluster.tf").replace("= pool.value.quantity", unknown));
    terraform
        .plan()
        .warns("quantity of pool main and quantity of pool web");
}

#[test]
fn a_cloud_config_that_rancher_has_moved_into_a_secret_stays_there() {
    const CLUSTER: &str = r#"
    variable "selinux" { default = false }

    resource "rke2_cluster_v2" "this" {
      name               = "demo"
      kubernetes_version = "v1.30.5+rke2r1"
      rke_config {
        machine_selector_config {
          config = yamlencode({
            cloud-provider-name   = "harvester"
            cloud-provider-config = "inline"
            selinux               = tobool(var.selinux)
          })
        }
      }
    }
    "#;
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(CLUSTER).apply().succeeds();
    let path = "/spec/rkeConfig/machineSelectorConfig/0/config";
    let moved = json!([{"op": "replace", "path": format!("{path}/cloud-provider-config"), "value": "secret://a:b"}]);
    rig.patch(Kind::Cluster, DEMO, moved);

    terraform.var("selinux", true).apply().succeeds();
    let config = rig.cluster(DEMO).pointer(path).cloned().unwrap();
    assert_eq!(
        [&config["selinux"], &config["cloud-provider-config"]],
        [&json!(true), &json!("secret://a:b")]
    );
    terraform.assert_empty_plan();
}
