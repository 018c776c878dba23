//! The pre-flight check's findings, compared with what Rancher does. A cluster's owner runs it.

use acceptance_tests::{Role, Stage, condition, scenarios};
use serde_json::Value;

scenarios![a_refused_upgrade_sticks_when_waived_and_a_passed_one_finishes];

const CLUSTER: &str = r#"
variable "name" {}
variable "release" {}
variable "creator" {}
variable "allow" { default = null }

resource "rke2_cluster_v2" "this" {
  name                 = var.name
  kubernetes_version   = var.release
  annotations          = var.creator
  allow_unsafe_changes = var.allow
  generate_kube_config = false

  rke_config {
    upgrade_strategy {
      worker_drain_options {
        force                 = true
        delete_empty_dir_data = true
        grace_period          = 1
        timeout               = 10
      }
    }
  }
}"#;

fn a_refused_upgrade_sticks_when_waived_and_a_passed_one_finishes(stage: &Stage) {
    stage.needs_nodes(2);
    let (name, [old, new]) = (stage.name("guarded"), stage.patch_releases());
    let (owner, terraform) = (stage.standard_user(), stage.terraform());
    terraform.login(&owner.token).write(CLUSTER);
    terraform
        .var("name", name.as_str())
        .var("creator", owner.as_creator());
    stage.attach_workload(&name);
    terraform.var("release", old.as_str()).apply().succeeds();
    stage.start_nodes(&name, &[("s1", &Role::ALL), ("w1", &[Role::Worker])]);
    stage.guard_pod(&name, "w1", 1);
    // Rancher shows a standard user new Machines late, and until then the check can only warn.
    stage.eventually("the owner sees the machines", || {
        let path = "/v1/cluster.x-k8s.io.machines/fleet-default";
        let list = stage.request_as(&owner.token, "GET", path, Value::Null);
        list.json()["data"].as_array().map(Vec::len) == Some(2)
    });

    terraform.var("release", new.as_str());
    terraform
        .plan()
        .fails_with("would get stuck draining")
        .fails_with("default/guarded can never allow an eviction");

    let seen = stage.events(&name).len();
    let waived = terraform.var("allow", ["blocked_drain"]).spawn_apply();
    let says = |part| {
        let message = condition(&stage.control_plane(&name), "Ready")["message"].to_string();
        message.contains(part) && message.contains("guarded")
    };
    stage.eventually("the drain fails on the pod", || says("error draining"));
    stage.settle(&name);
    waived.interrupt().fails();
    assert_eq!(stage.nodes_that("restarted", &name, seen), ["s1"]);
    assert!(stage.has_guarded_pod(&name, "w1"));

    // The way back needs no override, but Rancher goes on with the drain that it has begun.
    terraform
        .var("allow", Value::Null)
        .var("release", old.as_str());
    let revert = terraform.plan();
    revert.warns("never cancels a drain");
    let revert = revert.spawn_apply(&[]);
    stage.eventually("the node cannot be uncordoned", || says("error undraining"));
    stage.lift_guard(&name);
    revert.wait().succeeds();

    stage.guard_pod(&name, "w1", 0);
    let seen = stage.events(&name).len();
    terraform
        .var("release", new.as_str())
        .apply()
        .succeeds()
        .never_says("PodDisruptionBudget")
        .never_says("could not run");
    assert_eq!(stage.nodes_that("restarted", &name, seen), ["s1", "w1"]);
    assert!(!stage.has_guarded_pod(&name, "w1"));
}
