//! Arguments that are unknown in the plan of a change.

use acceptance_tests::{Kind, Rig};
use serde_json::json;

use super::{THIS, cluster};

#[test]
fn reordering_blocks_and_unknowns_that_stay_the_same_send_nothing() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let late = r#"
        variable "order" { default = ["A", "B"] }
        variable "revision" { default = 1 }
        resource "terraform_data" "late" {
          input            = "same"
          triggers_replace = var.revision
        }"#;
    let arguments = r#"
        labels = { late = terraform_data.late.output }
        dynamic "agent_env_vars" {
          for_each = var.order
          content {
            name  = agent_env_vars.value
            value = { A = "plain", B = sensitive("hunter2") }[agent_env_vars.value]
          }
        }
        rke_config {
          registries {
            dynamic "mirrors" {
              for_each = var.order
              content { hostname = mirrors.value }
            }
          }
        }"#;
    terraform
        .write(cluster(arguments) + late)
        .apply()
        .succeeds();

    let mark = rig.mark();
    terraform.var("order", json!(["B", "A"])).var("revision", 2);
    terraform
        .apply()
        .succeeds()
        .warns("compares agent_env_vars and rke_config.registries.mirrors by position");
    terraform.run(&["show"]).succeeds().never_says("hunter2");
    terraform.var("revision", 3).apply().succeeds();
    rig.assert_no_writes_since(mark);
}

#[test]
fn what_an_unknown_may_remove_is_not_called_left_alone() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let late =
        "variable \"labels\" {}\nresource \"terraform_data\" \"late\" { input = var.labels }";
    terraform.write(cluster("labels = terraform_data.late.output") + late);
    terraform
        .var("labels", json!({"a": "1"}))
        .apply()
        .succeeds();

    let plan = terraform.var("labels", json!({})).plan();
    plan.has_no_warnings();
    plan.apply().succeeds();
    assert!(rig.cluster("demo")["metadata"]["labels"]["a"].is_null());
}

#[test]
fn an_unknown_label_applies_beside_another_writers_after_an_import() {
    let rig = Rig::new();
    let spec = json!({"kubernetesVersion": "v1.30.5+rke2r1", "rkeConfig": {}});
    let metadata = json!({"name": "demo", "labels": {"ours": "same", "theirs": "x"}});
    rig.create(Kind::Cluster, json!({"metadata": metadata, "spec": spec}));
    rig.settle("demo");
    let terraform = rig.terraform();
    terraform.write(cluster("")).import(THIS, "demo").succeeds();
    let unminted = |labels: &str| cluster(&format!("generate_kube_config = false\n{labels}"));

    let late = "resource \"terraform_data\" \"late\" { input = \"same\" }";
    terraform.write(unminted("labels = { ours = terraform_data.late.output }") + late);
    let mark = rig.mark();
    terraform.apply().succeeds();
    terraform.assert_empty_plan();
    rig.assert_no_writes_since(mark);
}
