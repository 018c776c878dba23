//! The plan says what happens to add-ons, and "applied" covers them.

mod charts;
mod manifests;
mod plans;
mod unconfirmed;

use acceptance_tests::{On, Rig, Run, Workspace, eventually};

use crate::nodes::CLUSTER;

const FAILED: &str = "Cannot apply the add-ons of cluster fleet-default/demo";
const UNCONFIRMED: &str = "The add-ons of cluster fleet-default/demo were not confirmed";
const PASSWORD: &str = "hunter2-s3cr3t";

/// Applies `addons/cluster.tf`, and joins a server and a worker.
fn create(rig: &Rig, terraform: &Workspace) {
    terraform.write(include_str!("addons/cluster.tf"));
    terraform.apply().succeeds();
    rig.join_nodes(CLUSTER, 1, 1);
}

fn config_map(namespace: &str, name: &str, value: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  namespace: {namespace}\ndata:\n  value: {value}\n"
    )
}

fn secret(password: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\n  namespace: default\nstringData:\n  password: {password}\n"
    )
}

fn helm_chart(name: &str) -> String {
    format!(
        "apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata:\n  name: {name}\n  namespace: kube-system\nspec:\n  chart: {name}\n"
    )
}

fn documents(documents: &[&str]) -> String {
    documents.join("---\n")
}

/// Applies, sees the apply read `polled` again and again after the rollout, and then lets it go on.
fn apply_once_released(
    rig: &Rig,
    terraform: &Workspace,
    polled: &str,
    release: impl FnOnce(),
) -> Run {
    let start = rig.mark();
    let mut apply = terraform.spawn_apply();
    eventually("the change rolls out", || {
        !apply.is_running() || (!rig.writes_since(start).is_empty() && rig.is_rolled_out(CLUSTER))
    });
    let mark = rig.mark();
    eventually("the apply polls", || {
        !apply.is_running() || rig.matching_since(mark, &On::get(polled)).len() > 2
    });
    assert!(apply.is_running(), "it did not wait:\n{}", apply.printed());
    release();
    apply.wait()
}
