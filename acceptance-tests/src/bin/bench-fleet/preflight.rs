//! The plan of an upgrade that drains every node of a cluster full of pods.

use std::thread;

use acceptance_tests::{Build, Pod, Rig, Workload};
use serde_json::{Value, json};

use crate::usage::Usage;

const CLUSTER: &str = "large";
const APPS: usize = 500;
const REPLICAS: usize = 20;
const BACKLOG: usize = 100;
const WORKERS: usize = 20;
const VARIABLES: usize = 60;

const CONFIGURATION: &str = r#"
variable "release" { default = "v1.30.5+rke2r1" }

resource "rke2_cluster_v2" "this" {
  name               = "large"
  kubernetes_version = var.release

  rke_config {
    upgrade_strategy {
      worker_drain_options {}
    }
  }
}"#;

pub fn measure(runs: usize) -> [(String, Usage); 2] {
    let rig = Rig::new();
    let (workload, terraform) = (rig.attach_workload(CLUSTER), rig.terraform());
    terraform
        .use_build(Build::Release)
        .write(CONFIGURATION)
        .apply()
        .succeeds();
    let workers: Vec<_> = rig.join_nodes(CLUSTER, 1, WORKERS).split_off(1);
    terraform.var("release", "v1.31.1+rke2r1");
    let plan = || {
        Usage::median((0..runs).map(|_| {
            let mark = rig.mark();
            let usage = Usage::of(terraform.spawn(&["plan"]));
            Usage {
                requests: rig.requests_since(mark).len(),
                ..usage
            }
        }))
    };
    let empty = plan();

    eprintln!("Creating {} pods", APPS * REPLICAS);
    fill(&workload, &workers);
    // A check that gave up would be cheap.
    terraform
        .plan()
        .succeeds()
        .never_says("could not run")
        .warns("PodDisruptionBudget");
    let pods = workload.get("/api/v1/pods?limit=100").to_string().len() / 100;
    let full = format!(
        "With {} pods of {pods} bytes and {APPS} budgets",
        APPS * REPLICAS
    );
    [
        ("Plan of an upgrade, with no pods".into(), empty),
        (full, plan()),
    ]
}

/// All in one namespace, so that every pod is held against every budget.
fn fill(workload: &Workload, workers: &[String]) {
    let wait_for = |index: usize| {
        workload.wait_for_budget(&format!("app-{index}"), json!({"currentHealthy": REPLICAS}));
    };
    let add_app = |index: usize| {
        let app = format!("app-{index}");
        let owner = workload.add_stateful_set(&Pod::new(&app), REPLICAS + 1);
        for (replica, node) in workers.iter().cycle().take(REPLICAS).enumerate() {
            workload.create(pod(&owner, &app, replica, node));
        }
        // Each app lacks one pod, which leaves every other budget short for now.
        workload.add_budget(&app, &app, json!({"maxUnavailable": 1 + index % 2}));
        // The stand-in's kubelet starts pods more slowly than they can be created.
        if let Some(earlier) = index.checked_sub(BACKLOG) {
            wait_for(earlier);
        }
    };
    thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || (first..APPS).step_by(4).for_each(add_app));
        }
    });
    (APPS - BACKLOG..APPS).for_each(wait_for);
}

/// In its owner's namespace, and about as large as a real one.
pub fn pod(owner: &Value, app: &str, replica: usize, node: &str) -> Value {
    let variable =
        |index| json!({"name": format!("SETTING_{index}"), "value": "a value of some length"});
    let namespace = &owner["metadata"]["namespace"];
    let owner = json!({
        "apiVersion": "apps/v1", "kind": owner["kind"], "name": app,
        "uid": owner["metadata"]["uid"], "controller": true,
    });
    let container = json!({"name": "main", "image": "pause", "env": Vec::from_iter((0..VARIABLES).map(variable))});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "namespace": namespace, "name": format!("{app}-{replica}"),
            "labels": {"app": app}, "ownerReferences": [owner],
        },
        "spec": {"nodeName": node, "containers": [container]},
    })
}
