//! A Secret or a machine config outlives its resource for as long as a cluster names it.

use acceptance_tests::{Kind, Stage, scenarios};
use serde_json::{Value, json};

scenarios![what_a_cluster_names_goes_only_with_the_write_that_drops_it];

const HCL: &str = r#"
variable "name" {}
variable "release" {}
variable "is_declared" { default = true }
variable "is_named" { default = true }
variable "password" { default = "first" }
variable "config" { default = null }

resource "rke2_secret_v2" "this" {
  count = var.is_declared ? 1 : 0

  cluster_id = "local"
  namespace  = "fleet-default"
  name       = "login-${var.name}"
  immutable  = true
  data       = { password = var.password }
}

resource "rke2_machine_config_v2" "this" {
  count = var.is_declared || var.config == null ? 1 : 0

  generate_name = var.name
  amazonec2_config {
    ami            = "ami-1"
    region         = "eu-west-1"
    zone           = "a"
    vpc_id         = "vpc-1"
    subnet_id      = "subnet-1"
    security_group = ["nodes"]
  }
}

resource "rke2_cluster_v2" "this" {
  name                 = var.name
  kubernetes_version   = var.release
  generate_kube_config = false
  depends_on           = [rke2_secret_v2.this]

  rke_config {
    dynamic "registries" {
      for_each = var.is_named ? [1] : []
      content {
        configs {
          hostname                = "registry.invalid"
          auth_config_secret_name = "login-${var.name}"
        }
      }
    }

    dynamic "machine_pools" {
      for_each = var.is_named ? [1] : []
      content {
        name                         = "none"
        quantity                     = 0
        worker_role                  = true
        cloud_credential_secret_name = rke2_cloud_credential.this.id
        machine_config {
          kind = "Amazonec2Config"
          name = var.config == null ? rke2_machine_config_v2.this[0].name : var.config
        }
      }
    }
  }
}

resource "rke2_cloud_credential" "this" {
  name = var.name
  amazonec2_credential_config {
    access_key = "AKIA"
    secret_key = "hidden"
  }
}"#;
const SECRET: &str = "rke2_secret_v2.this[0]";
const RELEASED: &str = "terraform-provider-rke2/released";

fn what_a_cluster_names_goes_only_with_the_write_that_drops_it(stage: &Stage) {
    let (name, [_, release]) = (stage.name("user"), stage.patch_releases());
    let (terraform, login) = (stage.terraform(), format!("login-{name}"));
    terraform.write(HCL).var("name", name.as_str());
    terraform.var("release", release).apply().succeeds();
    let pool = &stage.cluster(&name)["spec"]["rkeConfig"]["machinePools"][0];
    assert_eq!(pool["drainBeforeDelete"], true);
    let config = pool["machineConfigRef"]["name"].as_str().unwrap();
    let objects = || {
        let config = stage.find(Kind::MachineConfig("Amazonec2Config"), config);
        [stage.find(Kind::Secret, &login), config]
    };
    let mark = |object: Option<Value>| object.unwrap()["metadata"]["annotations"][RELEASED].clone();

    // A replacement under the same name takes the old one's place.
    terraform.var("password", "second").apply().succeeds();
    let secret = stage.get(Kind::Secret, &login);
    assert_eq!(secret["data"], json!({"password": "c2Vjb25k"}));
    assert_eq!(mark(Some(secret)), Value::Null);

    terraform.var("config", config).var("is_declared", false);
    terraform.apply().succeeds().warns("stays in Rancher");
    assert_eq!(objects().map(mark), ["true", "true"]);
    terraform.assert_empty_plan();

    // An import takes it back, and the cluster's write then leaves it alone.
    let other = stage.terraform();
    let (declaration, id) = (
        HCL.split("\nresource").take(2),
        format!("local.fleet-default/{login}"),
    );
    other.write(Vec::from_iter(declaration).join("\nresource"));
    other.var("name", name.as_str()).var("release", "");
    other
        .var("password", "second")
        .import(SECRET, &id)
        .succeeds();
    other.apply().succeeds();
    other.assert_empty_plan();

    terraform.var("is_named", false).apply().succeeds();
    stage.eventually("the config is gone", || objects()[1].is_none());
    assert_eq!(mark(stage.find(Kind::Secret, &login)), Value::Null);
    other.destroy().succeeds();

    // The cluster's destroy collects one too.
    terraform
        .var("config", Value::Null)
        .var("is_declared", true);
    terraform.var("is_named", true).apply().succeeds();
    terraform.var("is_declared", false).apply().succeeds();
    assert_eq!(mark(stage.find(Kind::Secret, &login)), "true");
    terraform.destroy().succeeds();
    assert_eq!(stage.find(Kind::Secret, &login), None);
}
