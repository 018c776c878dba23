//! Every other way to a drain is checked too.

use acceptance_tests::{Kind, Pod, Rig, eventually};
use serde_json::{Value, json};

use super::*;
use crate::remove_node::subcommand;

const ACTION: &str = r#"
variable "machine" {}

action "rke2_remove_node" "this" {
  config {
    cluster_id = "fleet-default/demo"
    machine    = var.machine
  }
}
"#;

#[test]
fn a_node_is_not_removed_while_its_drain_would_stick() {
    let rig = Rig::new();
    rig.create_cluster(CLUSTER, VERSION);
    let [_, guarded, free, yielding, _] = rig.join_nodes(CLUSTER, 1, 4).try_into().unwrap();
    let inside = rig.attach_workload(CLUSTER);
    inside.add_pod(&Pod::new("db").on(&guarded));
    // Cluster API's drain takes what an upgrade's would reject.
    inside.add_pod(&Pod::new("stray").on(&free).empty_dir());
    inside.settle();
    let remove = |arguments: &[&str]| {
        let arguments = [&["remove-node", CLUSTER], arguments].concat();
        subcommand(&rig, &rig.admin().token, &arguments).wait()
    };
    let terraform = rig.terraform();
    terraform.write(ACTION).var("machine", guarded.as_str());
    let invoke = ["-invoke=action.rke2_remove_node.this"];

    let mark = rig.mark();
    let saved = terraform.plan_with(&invoke);
    assert_no_finding(&saved);
    inside.add_budget("db", "db", json!({"minAvailable": 1}));
    inside.wait_for_budget("db", json!({"currentHealthy": 1}));
    saved.apply().fails_with(STUCK).fails_with("default/db");
    terraform
        .plan_with(&invoke)
        .warns(STUCK)
        .warns("removal would currently be refused");
    remove(&[&guarded])
        .fails()
        .says(STUCK)
        .says("default/db")
        .says("--allow-blocked-drain");
    rig.assert_no_writes_since(mark);

    assert_no_finding(&remove(&[&free]));
    assert!(rig.find(Kind::Machine, &free).is_none());

    inside.add_pod(&Pod::new("volume").on(&yielding));
    inside.add_budget("volume", "volume", json!({"minAvailable": 1}));
    inside.wait_for_budget("volume", json!({"currentHealthy": 1}));
    let ignoring = |budget| {
        let arguments = ["remove-node", CLUSTER, &yielding, "--ignore-budget", budget];
        subcommand(&rig, &rig.admin().token, &arguments)
    };
    ignoring("default/db").wait().fails().says("default/volume");
    let (mark, removal) = (rig.mark(), ignoring("default/volume"));
    eventually("its drain begins", || {
        (rig.writes_since(mark).iter()).any(|write| write.method == "DELETE")
    });
    inside.delete_budget("volume");
    removal.wait().succeeds();

    let waived = remove(&[&guarded, "--allow-blocked-drain", "--timeout", "8s"]);
    waived
        .fails()
        .says("would violate the pod's disruption budget");
    assert!(rig.get(Kind::Machine, &guarded)["metadata"]["deletionTimestamp"].is_string());
}

const POOLS: &str = r#"
variable "ami" { default = "ami-1" }
variable "password" { default = "one" }
variable "workers" { default = 2 }
variable "drain" { default = true }
variable "ignore" { default = null }

resource "rke2_secret_v2" "registry" {
  cluster_id                 = "local"
  namespace                  = "fleet-default"
  name                       = "registry"
  type                       = "kubernetes.io/basic-auth"
  data                       = { username = "robot", password = var.password }
  ignored_disruption_budgets = var.ignore
}

resource "rke2_machine_config_v2" "workers" {
  generate_name              = "workers"
  ignored_disruption_budgets = var.ignore

  amazonec2_config {
    ami            = var.ami
    region         = "eu-west-1"
    zone           = "a"
    vpc_id         = "vpc-1"
    subnet_id      = "subnet-1"
    security_group = ["nodes"]
  }
}

resource "rke2_cluster_v2" "this" {
  name               = "demo"
  kubernetes_version = "v1.31.1+rke2r1"

  rke_config {
    upgrade_strategy {
      worker_drain_options {}
    }
    registries {
      configs {
        hostname                = "registry.example.com"
        auth_config_secret_name = rke2_secret_v2.registry.name
      }
    }
    machine_pools {
      name               = "servers"
      quantity           = 1
      etcd_role          = true
      control_plane_role = true
      machine_config {
        kind = "Amazonec2Config"
        name = "nc-servers"
      }
    }
    machine_pools {
      name                = "workers"
      quantity            = var.workers
      worker_role         = true
      drain_before_delete = var.drain
      machine_config {
        kind = rke2_machine_config_v2.workers.kind
        name = rke2_machine_config_v2.workers.name
      }
    }
  }
}
"#;

#[test]
fn a_shrink_a_rebuild_and_a_rotation_are_refused_likewise() {
    let rig = Rig::new();
    rig.seed_machine_config("nc-servers");
    let terraform = rig.terraform();
    terraform.write(POOLS).apply().succeeds();
    let inside = rig.attach_workload(CLUSTER);
    let machines = rig.machine_uids(CLUSTER);
    let edits = [
        ("workers", json!(1), json!(2)),
        ("ami", json!("ami-2"), json!("ami-1")),
        ("password", json!("two"), json!("one")),
    ];
    let saved = edits.clone().map(|(variable, new, old)| {
        let plan = terraform.var(variable, new).plan();
        assert_no_finding(&plan);
        terraform.var(variable, old);
        plan
    });
    add_immovable_app(&inside, "db");

    let mark = rig.mark();
    let state = terraform.read_file("terraform.tfstate");
    for plan in saved {
        plan.apply().fails_with(STUCK).fails_with("default/db");
        // Even a failed apply would make the other plans stale.
        terraform.write_file("terraform.tfstate", &state);
    }
    for (variable, new, old) in edits {
        terraform
            .var(variable, new)
            .plan()
            .fails_with(STUCK)
            .fails_with("default/db");
        terraform.var(variable, old);
    }
    assert_no_finding(&terraform.var("workers", 3).plan());
    terraform
        .var("workers", 2)
        .var("ami", "ami-2")
        .var("password", "two");
    assert_no_finding(&terraform.var("ignore", json!(["default/db"])).plan());
    rig.assert_no_writes_since(mark);
    assert_eq!(rig.machine_uids(CLUSTER), machines);

    terraform
        .var("ami", "ami-1")
        .var("password", "one")
        .var("ignore", Value::Null);
    terraform.var("drain", false).apply().succeeds();
    assert_no_finding(&terraform.var("workers", 1).apply());
    assert_eq!(rig.machine_uids(CLUSTER).len(), 2);
}
