//! What upstream gained after the release that the tests can run. The names and defaults are those
//! of its 14.1.1.

use std::fs;

use acceptance_tests::{Kind, Rig};
use serde_json::json;

const CONFIG: &str = r#"
resource "rke2_cloud_credential" "prism" {
  name = "prism"
  nutanix_credential_config {
    endpoint = "prism.example.com"
    username = "robot"
    password = "filler"
  }
}

resource "rke2_machine_config_v2" "nutanix" {
  generate_name = "web"
  nutanix_config {
    cluster    = "one"
    vm_image   = "linux"
    vm_network = ["nodes"]
    vm_gpu     = ["A16"]
  }
}

resource "rke2_machine_config_v2" "openstack" {
  generate_name = "web"
  openstack_config {
    auth_url          = "https://keystone.example.com"
    region            = "one"
    availability_zone = "nova"
    server_group_name = "apart"
  }
}
"#;

#[test]
fn nutanix_and_server_groups_are_written_as_upstream_does_and_move_over() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(CONFIG).apply().succeeds();
    let stored = |kind| rig.list(Kind::MachineConfig(kind)).remove(0);
    let nutanix = stored("NutanixConfig");
    assert_eq!(
        json!(["vmNetwork", "vmGpu", "vmCpus", "bootType", "port"].map(|name| &nutanix[name])),
        json!([["nodes"], ["A16"], "2", "legacy", "9440"])
    );
    assert_eq!(stored("OpenstackConfig")["serverGroupName"], "apart");

    let (mut state, mut moves) = (terraform.state(), String::new());
    for resource in state["resources"].as_array_mut().unwrap() {
        let [ours, name] = ["type", "name"].map(|key| resource[key].as_str().unwrap().to_owned());
        let theirs = ours.replace("rke2_", "rancher2_");
        moves += &format!("moved {{\n  from = {theirs}.{name}\n  to = {ours}.{name}\n}}\n");
        resource["type"] = theirs.into();
        resource["provider"] = r#"provider["registry.terraform.io/rancher/rancher2"]"#.into();
        let attributes = resource["instances"][0]["attributes"].take();
        resource["instances"] = json!([{"schema_version": 0, "attributes": attributes}]);
    }
    fs::write(terraform.state_file(), state.to_string()).unwrap();
    let mark = rig.mark();
    let applied = terraform.write(format!("{CONFIG}{moves}")).apply();
    applied.succeeds().warns_only("this update sends nothing");
    rig.assert_no_writes_since(mark);
    assert_eq!(
        terraform.resource("rke2_cloud_credential.prism")["driver"],
        "nutanix"
    );
}

#[test]
fn a_secret_is_read_without_being_shown_and_a_missing_one_is_an_error() {
    let rig = Rig::new();
    let annotations =
        json!({"kubectl.kubernetes.io/last-applied-configuration": "hunter2", "note": "b"});
    let metadata = json!({"name": "login", "annotations": annotations});
    rig.create(
        Kind::Secret,
        json!({"metadata": metadata, "stringData": {"password": "hunter2"}}),
    );
    let terraform = rig.terraform();
    terraform.write(
        r#"
        variable "name" { default = "login" }
        data "rke2_secret_v2" "this" {
          cluster_id = "local"
          namespace  = "fleet-default"
          name       = var.name
        }
        output "notes" { value = data.rke2_secret_v2.this.annotations }
        output "all" {
          value     = data.rke2_secret_v2.this
          sensitive = true
        }"#,
    );
    terraform.apply().succeeds().never_says("hunter2");
    let read = terraform.output("all");
    assert_eq!(
        json!([read["id"], read["type"], read["data"], read["annotations"]]),
        json!(["local.fleet-default/login", "Opaque", {"password": "hunter2"}, {"note": "b"}])
    );
    terraform
        .var("name", "other")
        .plan()
        .fails_with("Cannot read Secret fleet-default/other");
}
