//! Files beside the entry that the webhook keeps for a pod security template.

use acceptance_tests::{Fault, On, Reply, Rig, Workspace};
use serde_json::{Value, json};

/// `copy` is the webhook's own entry, which users of upstream copy into their configuration.
const CLUSTER: &str = r#"
variable "files" { type = list(string) }
variable "template" { default = "rancher-restricted" }

resource "rke2_cluster_v2" "this" {
  name                 = "demo"
  kubernetes_version   = "v1.30.5+rke2r1"
  generate_kube_config = false

  default_pod_security_admission_configuration_template_name = var.template

  rke_config {
    dynamic "machine_selector_files" {
      for_each = var.files
      iterator = file

      content {
        machine_label_selector {
          match_labels = { "rke.cattle.io/control-plane-role" = "true" }
        }

        file_sources {
          dynamic "configmap" {
            for_each = startswith(file.value, "map") ? [file.value] : []
            content {
              name = file.value
              items {
                key  = "policy"
                path = "/etc/${file.value}"
              }
            }
          }
          dynamic "secret" {
            for_each = startswith(file.value, "map") ? [] : [file.value == "copy"]
            content {
              name = secret.value ? "demo-admission-configuration-psact" : file.value
              items {
                key  = secret.value ? "admission-config-psact" : "policy"
                path = secret.value ? "/etc/rancher/rke2/config/rancher-psact.yaml" : "/etc/${file.value}"
              }
            }
          }
        }
      }
    }
  }

  timeouts {
    create = "30s"
    update = "30s"
  }
}
"#;
const WEBHOOKS: &str = "demo-admission-configuration-psact";

/// The names in each stored entry, which run together if it has two sources.
fn stored(rig: &Rig) -> Vec<String> {
    let cluster = rig.cluster("demo");
    let entries = cluster["spec"]["rkeConfig"]["machineSelectorFiles"].as_array();
    let name = |entry: &Value| {
        let names = ["secret", "configMap"].map(|kind| &entry["fileSources"][0][kind]["name"]);
        names.into_iter().filter_map(Value::as_str).collect()
    };
    entries.into_iter().flatten().map(name).collect()
}

fn apply(rig: &Rig, terraform: &Workspace, files: &[&str], has_template: bool) {
    let template = has_template.then_some("rancher-restricted");
    terraform.var("files", files).var("template", template);
    terraform.apply().succeeds();
    let mut expected = files.to_vec();
    expected.retain(|name| *name != "copy");
    expected.extend(has_template.then_some(WEBHOOKS));
    assert_eq!(stored(rig), expected);
    terraform.assert_empty_plan();
}

#[test]
fn files_come_and_go_beside_a_pod_security_template() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(CLUSTER);
    for (files, has_template) in [
        (&[][..], true),
        (&["map-a"], true),
        (&["secret-b", "map-a", "map-c"], true),
        (&["map-c", "secret-b", "map-d", "map-e"], false),
        (&["map-a"], true),
    ] {
        apply(&rig, &terraform, files, has_template);
    }
}

#[test]
fn a_copy_of_the_webhooks_entry_may_stand_anywhere() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(CLUSTER);
    for files in [
        &["copy", "map-a"][..],
        &["copy", "map-b", "secret-c"],
        &["map-a", "copy", "map-b"],
    ] {
        apply(&rig, &terraform, files, true);
    }
}

#[test]
fn a_patch_of_a_webhook_that_does_not_apply_is_not_retried() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    apply(&rig, terraform.write(CLUSTER), &[], true);

    let message = "Internal error occurred: replace operation does not apply: doc is missing \
                   path: /spec/a/b: missing value";
    let status = json!({"kind": "Status", "code": 500, "message": message});
    let reply = Fault::Reply(Reply::object(500, &status));
    let failures = rig.inject(On::patch("/clusters/demo"), reply);
    let run = terraform.var("files", ["map-a"]).apply();
    run.fails_with("admission webhook");
    assert_eq!(failures.hits(), 1);
}
