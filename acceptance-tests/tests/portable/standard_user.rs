//! A user without an administrator's rights, from an empty Rancher and back.

use std::process::Command;

use acceptance_tests::{Build, Kind, Role, Running, Stage, scenarios};
use serde_json::Value;

scenarios![a_cluster_is_created_joined_changed_and_destroyed];

fn a_cluster_is_created_joined_changed_and_destroyed(stage: &Stage) {
    stage.needs_nodes(1);
    let (name, [_, release]) = (stage.name("owned"), stage.patch_releases());
    let (owner, terraform) = (stage.standard_user(), stage.terraform());
    let creator = owner.as_creator();
    terraform.login(&owner.token).write(format!(
        r#"
        variable "settings" {{ default = "" }}
        variable "protected" {{ default = true }}
        resource "rke2_cluster_v2" "this" {{
          name                = "{name}"
          kubernetes_version  = "{release}"
          annotations         = {creator}
          deletion_protection = var.protected
          rke_config {{ machine_global_config = var.settings }}
        }}
        resource "rke2_registration_token" "this" {{
          cluster_id = rke2_cluster_v2.this.id
        }}"#
    ));
    terraform.apply().succeeds().has_no_warnings();

    let token = terraform.resource("rke2_registration_token.this");
    stage.join_with(
        &name,
        "s1",
        &Role::ALL,
        token["node_command"].as_str().unwrap(),
    );
    terraform.write_file(
        "ready.tf",
        r#"
        resource "rke2_cluster_sync" "this" {
          cluster_id       = rke2_cluster_v2.this.id
          min_worker_nodes = 1
        }
        data "rke2_nodes" "all" {
          cluster_id = rke2_cluster_sync.this.id
        }"#,
    );
    terraform.apply().succeeds().has_no_warnings();
    let sync = terraform.resource("rke2_cluster_sync.this");
    assert_eq!(sync["nodes"][0]["name"], "s1");
    assert_eq!(
        terraform.resource("data.rke2_nodes.all")["nodes"][0]["node_name"],
        "s1"
    );
    let version = format!("/k8s/clusters/{}/version", stage.management_id(&name));
    let kube_token = token_in(&sync["kube_config"]);
    assert_eq!(
        stage
            .request_as(kube_token, "GET", &version, Value::Null)
            .status,
        200
    );

    let mut check = Command::new(Build::Debug.binary());
    let settings = terraform.command();
    let variables = settings
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    Running::spawn(check.args(["check", "--verbose"]).envs(variables))
        .wait()
        .succeeds()
        .says("ok Agent TLS")
        .says(&format!(
            "ok Machines 1 in fleet-default/{name} through /v1"
        ));

    stage.wait_until_ready(&name);
    let seen = stage.events(&name).len();
    terraform
        .var("settings", "debug: true")
        .apply()
        .succeeds()
        .warns("nodes will restart");
    assert_eq!(stage.nodes_that("restarted", &name, seen), ["s1"]);
    terraform.plan().assert_empty().has_no_warnings();

    terraform.destroy().fails_with("is protected from deletion");
    terraform.var("protected", false).apply().succeeds();
    let destroy = terraform.destroy();
    destroy.succeeds().warns("would delete its 1 machine");
    assert_eq!(destroy.warnings().len(), 1);
    assert_eq!(stage.find(Kind::Cluster, &name), None);
    assert_eq!(stage.kubeconfig_tokens(&owner), [""; 0]);
}

fn token_in(kube_config: &Value) -> &str {
    let (_, rest) = kube_config.as_str().unwrap().split_once("token:").unwrap();
    rest.split_whitespace().next().unwrap().trim_matches('"')
}
