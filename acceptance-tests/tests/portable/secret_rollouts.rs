//! Secrets and credentials whose content is on the nodes: no restart lies in wait.

use acceptance_tests::{Role, Stage, scenarios};

scenarios![an_edit_is_announced_and_on_the_nodes_when_the_apply_ends];

const CONTENT: &str = r#"
variable "name" {}
variable "password" { default = "first" }
variable "file" { default = "first" }
variable "live" { default = "first" }

resource "rke2_secret_v2" "login" {
  cluster_id = "local"
  namespace  = "fleet-default"
  name       = "login-${var.name}"
  type       = "kubernetes.io/basic-auth"
  data       = { username = "u", password = var.password }
}
resource "rke2_secret_v2" "files" {
  for_each            = { file = var.file, live = var.live }
  cluster_id          = "local"
  namespace           = "fleet-default"
  name                = "${each.key}-${var.name}"
  data                = { content = each.value }
  authorized_clusters = [var.name]
}
"#;

const CLUSTER: &str = r#"
variable "name" {}
variable "release" {}
variable "creator" {}
variable "key" { default = "first" }
variable "team" { default = "a" }

resource "rke2_cloud_credential" "this" {
  name   = var.name
  labels = { team = var.team }
  s3_credential_config {
    access_key = "AKIA"
    secret_key = var.key
  }
}
resource "rke2_cluster_v2" "this" {
  name               = var.name
  kubernetes_version = var.release
  annotations        = var.creator
  labels             = { team = var.team }
  rke_config {
    etcd {
      s3_config {
        bucket                = "snapshots"
        endpoint              = "s3.invalid"
        cloud_credential_name = rke2_cloud_credential.this.id
      }
    }
    registries {
      configs {
        hostname                = "registry.invalid"
        auth_config_secret_name = "login-${var.name}"
      }
    }
    machine_selector_files {
      dynamic "file_sources" {
        for_each = { file = false, live = true }
        content {
          secret {
            name = "${file_sources.key}-${var.name}"
            items {
              key     = "content"
              path    = "/etc/${file_sources.key}"
              dynamic = file_sources.value
            }
          }
        }
      }
    }
  }
}
"#;

fn an_edit_is_announced_and_on_the_nodes_when_the_apply_ends(stage: &Stage) {
    stage.needs_nodes(1);
    let (name, [_, release]) = (stage.name("handed"), stage.patch_releases());
    let (user, administrator, owner) =
        (stage.standard_user(), stage.terraform(), stage.terraform());
    administrator.write(CONTENT).var("name", name.as_str());
    administrator.apply().succeeds().has_no_warnings();
    owner
        .login(&user.token)
        .write(CLUSTER)
        .var("name", name.as_str());
    owner
        .var("release", release)
        .var("creator", user.as_creator());
    owner.apply().succeeds();
    stage.start_nodes(&name, &[("s1", &Role::ALL)]);

    let restart = |nodes: &str| format!("restarts rke2 on {nodes} of cluster fleet-default/{name}");
    let edits = [
        (&owner, "key", restart("the etcd nodes"), 1),
        (&administrator, "password", restart("every node"), 1),
        (&administrator, "file", restart("the selected nodes"), 1),
        (&administrator, "live", "with rke2 left running".into(), 0),
    ];
    for (workspace, variable, announcement, restarts) in edits {
        let seen = stage.events(&name).len();
        let plan = workspace.var(variable, "second").plan();
        let run = plan.apply();
        run.succeeds();
        let restarted = stage.nodes_that("restarted", &name, seen);
        assert_eq!(restarted.len(), restarts, "{variable}: {run}");
        plan.warns(&announcement);

        let seen = stage.events(&name).len();
        stage.settle(&name);
        assert_eq!(stage.events(&name)[seen..], [], "after {variable}");
    }

    let seen = stage.events(&name).len();
    owner.var("team", "b").apply().succeeds().has_no_warnings();
    stage.settle(&name);
    assert_eq!(stage.events(&name)[seen..], []);
}
