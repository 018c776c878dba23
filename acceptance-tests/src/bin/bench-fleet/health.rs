//! `status`, and one pass of the health check, on a cluster of many nodes and pods.

use std::process::Command;
use std::thread;

use acceptance_tests::{Build, On, Pod, Rig, Running, Workload, condition, eventually};
use serde_json::Value;

use crate::preflight::pod;
use crate::usage::Usage;

const CLUSTER: &str = "large";
const NODES: usize = 200;
/// Each has a pod on every node.
const DAEMON_SETS: usize = 6;
const APPS: usize = 190;
const REPLICAS: usize = 20;

const CONFIGURATION: &str = r#"
variable "concurrency" { default = 1 }

resource "rke2_cluster_v2" "this" {
  name               = "large"
  kubernetes_version = "v1.31.1+rke2r1"

  rke_config {
    upgrade_strategy { worker_concurrency = var.concurrency }
  }

  health_check {
    soak    = "0s"
    timeout = "1ms"
  }
}"#;

pub fn measure(runs: usize) -> [(String, Usage); 2] {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.use_build(Build::Release).write(CONFIGURATION);
    terraform.apply().succeeds();
    eprintln!("Joining {NODES} nodes");
    let mut nodes = rig.join_nodes(CLUSTER, 3, 1);
    while nodes.len() < NODES {
        nodes.extend(rig.join_nodes(CLUSTER, 0, 14));
    }
    let pods = DAEMON_SETS * NODES + APPS * REPLICAS;
    eprintln!("Creating {pods} pods");
    let workload = rig.attach_workload(CLUSTER);
    rig.settle(CLUSTER);
    fill(&workload, &nodes);

    let measured = |spawn: &dyn Fn() -> Running| {
        let mark = rig.mark();
        let usage = Usage::of(spawn());
        let requests = rig.requests_since(mark);
        let mut lists = requests.iter().filter(|one| one.path.ends_with("/pods"));
        assert!(lists.clone().count() > 0 && lists.all(|one| one.path.contains("/kube-system/")));
        let requests = requests.len();
        Usage { requests, ..usage }
    };
    let status = || {
        // Only a command's children are measured.
        let mut shell = Command::new("sh");
        shell.args(["-c", "\"$0\" status large; exit $?"]);
        Running::spawn(shell.arg(Build::Release.binary()).envs(rig.environment()))
    };
    let status = Usage::median((0..runs).map(|_| measured(&status)));

    // An apply that resumes a failed check is the least that has a pass in it.
    let crashing = format!("kube-system/agent-0-{}", NODES - 1);
    let pass = Usage::median((0..runs).map(|run| {
        let (inside, pod) = (workload.clone(), crashing.clone());
        let write = On::patch("/clusters/large").once();
        rig.before(write, move |_| inside.set_ready(&pod, false));
        let run = terraform.var("concurrency", run + 2).apply();
        run.fails_with("are no longer healthy");
        workload.set_ready(&crashing, true);
        wait_until_ready(&workload, "kube-system", "agent-0", NODES - 1);
        let plan = terraform.plan();
        measured(&|| plan.spawn_apply(&[]))
    }));
    [
        (
            format!("`status`, with {NODES} nodes and {pods} pods"),
            status,
        ),
        ("An apply with one pass of the health check".into(), pass),
    ]
}

fn fill(workload: &Workload, nodes: &[String]) {
    let add_pods = |owner: &Value, app: &str, nodes: &[String]| {
        for (replica, node) in nodes.iter().enumerate() {
            workload.create(pod(owner, app, replica, node));
        }
    };
    for app in (0..DAEMON_SETS).map(|index| format!("agent-{index}")) {
        let owner = workload.add_daemon_set(&Pod::new(&format!("kube-system/{app}")), &[]);
        add_pods(&owner, &app, nodes);
    }
    let add_app = |index: usize| {
        let app = format!("app-{index}");
        let owner = workload.add_stateful_set(&Pod::new(&app), REPLICAS);
        add_pods(
            &owner,
            &app,
            &nodes[index % (NODES - REPLICAS)..][..REPLICAS],
        );
    };
    thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || (first..APPS).step_by(4).for_each(add_app));
        }
    });
    for app in (0..APPS).map(|index| format!("app-{index}")) {
        wait_until_ready(workload, "default", &app, REPLICAS - 1);
    }
    for app in (0..DAEMON_SETS).map(|index| format!("agent-{index}")) {
        workload.wait_for_ready_pods(&app, NODES);
    }
}

/// By name, since a list with a selector makes the API server read every pod.
fn wait_until_ready(workload: &Workload, namespace: &str, app: &str, replica: usize) {
    let path = format!("/api/v1/namespaces/{namespace}/pods/{app}-{replica}");
    eventually("a pod is ready", || {
        condition(&workload.get(&path), "Ready")["status"] == "True"
    });
}
