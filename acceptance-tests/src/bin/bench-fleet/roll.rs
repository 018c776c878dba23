//! A whole roll of one node group with its default settings, as a standard user.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use acceptance_tests::{Aws, Build, Pod, Role, Stage, Workload};
use serde_json::json;

use crate::preflight::pod;
use crate::usage::Usage;

pub const COLUMNS: [&str; 6] = [
    "Pods",
    "MB read from Rancher",
    "Requests",
    "Calls of AWS",
    "Provider's CPU seconds",
    "Provider's peak MB",
];

const GROUP: &str = "workers";
const PODS_PER_WORKER: usize = 25;

const CONFIGURATION: &str = r#"
variable "cluster" {}
variable "template_version" { default = 1 }

resource "rke2_node_group" "this" {
  cluster_id              = "fleet-default/${var.cluster}"
  autoscaling_group_name  = "workers"
  launch_template_version = var.template_version
}"#;

pub fn measure(workers: usize) -> [String; 6] {
    let (stage, aws) = (Stage::default(), Aws::start());
    let (rig, cluster) = (stage.rig().expect("the stand-in"), &stage.name("large"));
    let terraform = stage.terraform();
    aws.serve(terraform.login(&stage.owned_cluster(cluster).token));
    aws.watch_every_call(&terraform);
    terraform.use_build(Build::Release).write(CONFIGURATION);
    terraform.var("cluster", cluster.as_str());
    terraform.allow_runs_of(Duration::from_hours(1));

    eprintln!("Joining {workers} workers");
    stage.start_nodes(
        cluster,
        &[("server", &Role::SERVER), ("other", &[Role::Worker])],
    );
    let (command, mut joined) = (stage.node_command(cluster), BTreeSet::new());
    let mut join_new_instances = || {
        for instance in aws.instances() {
            if joined.insert(instance.id.clone()) {
                rig.run_node_command(&format!("{command} --node-name {} --worker", instance.id));
            }
        }
    };
    aws.create_group(GROUP, 0, Aws::IMAGES[0], "");
    for size in (10..workers).step_by(10).chain([workers]) {
        aws.resize(GROUP, size);
        join_new_instances();
        rig.settle(cluster);
    }
    let inside = rig.attach_workload(cluster);
    rig.settle(cluster);
    fill(
        &inside,
        &Vec::from_iter(aws.instances().into_iter().map(|one| one.id)),
    );
    terraform.apply().succeeds();

    eprintln!("Rolling");
    let version = aws.add_version(GROUP, Aws::IMAGES[1], "");
    let plan = terraform.var("template_version", version).plan();
    let (mark, calls) = (rig.mark(), aws.calls().len());
    let running = plan.spawn_apply(&[]);
    let usage = thread::scope(|scope| {
        let rolling = scope.spawn(|| Usage::of(running));
        while !rolling.is_finished() {
            join_new_instances();
            thread::sleep(Duration::from_secs(1));
        }
        rolling.join().expect("a roll that succeeds")
    });
    assert!(aws.instances().iter().all(|one| one.version == version));
    let mut requests = rig.requests_since(mark);
    requests.retain(|one| one.user.is_some());
    let bytes: usize = requests.iter().map(|one| one.reply_bytes).sum();
    let [_, _, (peak, _), (cpu, _), _] = usage.figures();
    [
        (workers * PODS_PER_WORKER).to_string(),
        format!("{:.0}", bytes as f64 / 1e6),
        requests.len().to_string(),
        (aws.calls().len() - calls).to_string(),
        format!("{cpu:.2}"),
        format!("{peak:.0}"),
    ]
}

/// The pods are on a node that stays. Each look then reads as many as at the start, as it does
/// where evicted pods come back, and the stand-in's kubelet has none to start again.
fn fill(inside: &Workload, workers: &[String]) {
    inside.add_deployment(&Pod::new("kube-system/dns").on("other"), 2);
    inside.wait_for_ready_pods("dns", 2);
    for (index, _) in workers.iter().enumerate() {
        let app = format!("app-{index}");
        let owner = inside.add_stateful_set(&Pod::new(&app), PODS_PER_WORKER);
        for replica in 0..PODS_PER_WORKER {
            inside.create(pod(&owner, &app, replica, "other"));
        }
        inside.add_budget(&app, &app, json!({"maxUnavailable": 1}));
    }
}
