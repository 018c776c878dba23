//! Snapshots, restores and rotations run once, and tell the truth.

mod actions;
mod data_sources;
mod restore;
mod rotation;
mod sequence;
mod snapshots;
mod triggers;

use acceptance_tests::{Kind, Mark, On, Rig, Run, Workspace, eventually};
use serde_json::{Value, json};

const CLUSTER: &str = "demo";
const ADDRESS: &str = "rke2_cluster_v2.this";
const VERSION: &str = "v1.31.9+rke2r1";
const NEXT_VERSION: &str = "v1.32.5+rke2r1";
const RECORD: &str = "terraform-provider-rke2/operations";
const AWAITED: &str = "terraform-provider-rke2/awaited";
/// For a wait that is meant to run out.
const BRIEFLY: &str = "3s";

/// Each block is there while its variable is set.
const CONFIGURATION: &str = r#"
variable "kubernetes" {}
variable "manifest" { default = null }
variable "settings" { default = null }
variable "snapshot" { default = null }
variable "restore" { default = null }
variable "certificates" { default = null }
variable "keys" { default = null }
variable "allow" { default = null }
variable "snapshot_before_upgrade" { default = null }
variable "timeout" { default = "2m" }

resource "rke2_cluster_v2" "this" {
  name                    = "demo"
  kubernetes_version      = var.kubernetes
  allow_unsafe_changes    = var.allow
  snapshot_before_upgrade = var.snapshot_before_upgrade
  generate_kube_config    = false

  rke_config {
    additional_manifest   = sensitive(var.manifest)
    machine_global_config = sensitive(var.settings)

    dynamic "etcd_snapshot_create" {
      for_each = var.snapshot[*]
      content { generation = var.snapshot }
    }
    dynamic "etcd_snapshot_restore" {
      for_each = var.restore[*]
      content {
        name               = var.restore.name
        generation         = var.restore.generation
        restore_rke_config = var.restore.mode
      }
    }
    dynamic "rotate_certificates" {
      for_each = var.certificates[*]
      content {
        generation = var.certificates
        services   = ["etcd", "kubelet"]
      }
    }
    dynamic "rotate_encryption_keys" {
      for_each = var.keys[*]
      content { generation = var.keys }
    }
  }

  timeouts { update = var.timeout }
}
"#;

fn configure(rig: &Rig, workspace: &Workspace) {
    rig.add_release(VERSION);
    rig.add_release(NEXT_VERSION);
    workspace.write(CONFIGURATION).var("kubernetes", VERSION);
}

/// Creates [`CLUSTER`], and gives the machines of its server and its two workers.
fn create(rig: &Rig, workspace: &Workspace) -> [String; 3] {
    configure(rig, workspace);
    workspace.apply().succeeds();
    rig.join_nodes(CLUSTER, 1, 2).try_into().unwrap()
}

fn restore(name: &str, generation: u32, mode: &str) -> Value {
    json!({"name": name, "generation": generation, "mode": mode})
}

/// Edits `rkeConfig` as Rancher's dashboard does.
fn in_dashboard(rig: &Rig, config: Value) {
    let patch = json!({"spec": {"rkeConfig": config}});
    rig.patch(Kind::Cluster, CLUSTER, patch);
    rig.settle(CLUSTER);
}

fn rke_config(rig: &Rig) -> Value {
    rig.cluster(CLUSTER)["spec"]["rkeConfig"].clone()
}

fn status(rig: &Rig) -> Value {
    rig.control_plane(CLUSTER)["status"].clone()
}

fn record(rig: &Rig) -> Value {
    let annotation = &rig.cluster(CLUSTER)["metadata"]["annotations"][RECORD];
    serde_json::from_str(annotation.as_str().unwrap()).unwrap()
}

/// For each write that Rancher did not reject, the fields that it touched, in order of name.
fn writes(rig: &Rig, mark: Mark) -> Vec<String> {
    let field = |step: &Value| {
        let path = step["path"].as_str().unwrap();
        let annotates = |key| {
            path.starts_with("/metadata/annotations")
                && step.to_string().replace("~1", "/").contains(key)
        };
        let mut names = path.split('/').skip(2).filter(|name| *name != "rkeConfig");
        let name = if annotates(RECORD) {
            Some("record")
        } else if annotates(AWAITED) {
            Some("awaited")
        } else {
            names.next()
        };
        name.unwrap_or(path).to_owned()
    };
    let mut accepted = rig.writes_since(mark);
    // An import mints a kubeconfig, which is no write to the cluster.
    accepted.retain(|write| !write.path.starts_with("/v3/"));
    accepted.retain(|write| write.status.is_none_or(|status| status < 300));
    accepted
        .iter()
        .map(|write| {
            let mut fields: Vec<_> = write.json().as_array().unwrap().iter().map(field).collect();
            fields.retain(|field| !["resourceVersion", "uid"].contains(&field.as_str()));
            fields.sort();
            fields.dedup();
            fields.join(" ")
        })
        .collect()
}

/// Applies, sees the apply poll the control plane without writing, and then lets it go on.
fn apply_once_released(rig: &Rig, workspace: &Workspace, release: impl FnOnce()) -> Run {
    let start = rig.mark();
    let mut apply = workspace.spawn_apply();
    eventually("the apply starts", || {
        apply.printed().contains("Modifying...") || !apply.is_running()
    });
    let mark = rig.mark();
    eventually("the apply polls", || {
        rig.matching_since(mark, &On::get("/rkecontrolplanes/"))
            .len()
            > 6
            || !apply.is_running()
    });
    assert!(apply.is_running(), "it did not wait:\n{}", apply.printed());
    rig.assert_no_writes_since(start);
    release();
    apply.wait()
}
