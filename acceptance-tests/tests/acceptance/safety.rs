//! No plan and no fault loses a cluster. These tests share one configuration, `safety/cluster.tf`.

mod chaos;
mod deletion;
mod effects;
mod failures;
mod guards;
mod impact;
mod manifest_secrets;
mod origin;
mod stale_lists;
mod stale_plans;
mod standard_user;
mod unfinished;
mod waits;

use acceptance_tests::{Cli, On, Rancher, Workspace};
use serde_json::{Value, json};

const CLUSTER: &str = "rke2_cluster_v2.this";
/// The cluster's name, and the end of its path.
const DEMO: &str = "demo";
const DEMO_PATH: &str = "/clusters/demo";

/// The configuration, not yet applied. Its variables make every change.
fn configured(rig: &Rancher, cli: Cli) -> Workspace {
    rig.seed_machine_config("nc-demo");
    let workspace = rig.workspace(cli);
    workspace.write(include_str!("safety/cluster.tf"));
    workspace
}

/// An applied cluster without pools, with these nodes joined.
fn custom_cluster(rig: &Rancher, servers: usize, workers: usize) -> Workspace {
    let terraform = configured(rig, Cli::Terraform);
    terraform.apply().succeeds();
    rig.join_nodes(DEMO, servers, workers);
    terraform
}

/// An applied cluster with these pools.
fn pool_cluster(rig: &Rancher, pools: Value) -> Workspace {
    let terraform = configured(rig, Cli::Terraform);
    terraform.var("pools", pools).apply().succeeds();
    terraform
}

fn servers(quantity: usize) -> Value {
    json!({"etcd": true, "control_plane": true, "quantity": quantity})
}

fn workers(quantity: usize) -> Value {
    json!({"worker": true, "quantity": quantity})
}

/// A value for `settings` that restarts every node.
fn max_pods(count: usize) -> String {
    format!("kubelet-arg: [max-pods={count}]")
}

fn live_settings(rig: &Rancher) -> Value {
    rig.cluster(DEMO)["spec"]["rkeConfig"]["machineGlobalConfig"].clone()
}

/// Asserts that Rancher and state both have [`max_pods`] of `count`.
#[track_caller]
fn assert_max_pods(rig: &Rancher, terraform: &Workspace, count: usize) {
    let argument = format!("max-pods={count}");
    assert_eq!(live_settings(rig)["kubelet-arg"], json!([argument]));
    let in_state = &terraform.resource(CLUSTER)["rke_config"][0]["machine_global_config"];
    assert!(in_state.to_string().contains(&argument), "{in_state}");
}

/// The status of the cluster in state: `tainted`, or null.
fn status_in_state(terraform: &Workspace) -> Value {
    let state = terraform.state();
    let mut resources = state["resources"].as_array().into_iter().flatten();
    let cluster = resources.find(|resource| resource["type"] == "rke2_cluster_v2");
    cluster.expect("a cluster in state")["instances"][0]["status"].clone()
}

fn on_patch() -> On {
    On::patch(DEMO_PATH)
}
