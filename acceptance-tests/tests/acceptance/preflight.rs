//! The plan names what would block or endanger a rollout. Each test starts a workload cluster.

mod drains;
mod operators;
mod oracle;
mod removals;
mod risks;
mod unchecked;

use acceptance_tests::{Mark, Pod, Request, Rig, Run, Workload, Workspace};
use serde_json::{Value, json};

use crate::nodes::CLUSTER;

const VERSION: &str = "v1.32.5+rke2r1";
const NEXT_VERSION: &str = "v1.33.5+rke2r1";
const STUCK: &str = "would get stuck draining";
const RISKS: &str = "the pre-flight check found risks";
const UNCHECKED: &str = "the pre-flight check could not run";

/// Applies `preflight/cluster.tf` with draining workers, and gives the machines of its server and
/// its two workers.
fn create(rig: &Rig, terraform: &Workspace) -> [String; 3] {
    terraform.write(include_str!("preflight/cluster.tf"));
    terraform.var("worker_drain", json!({})).apply().succeeds();
    rig.join_nodes(CLUSTER, 1, 2).try_into().unwrap()
}

/// An app on each worker, under a budget of the same name that never allows an eviction.
fn add_immovable_app(inside: &Workload, name: &str) {
    inside.add_deployment(&Pod::new(name), 2);
    let app = name.rsplit('/').next().unwrap();
    inside.add_budget(name, app, json!({"maxUnavailable": 0}));
    inside.wait_for_budget(name, json!({"currentHealthy": 2, "expectedPods": 2}));
}

/// A workspace that holds only `rke2_preflight`.
fn observer(rig: &Rig) -> Workspace {
    let terraform = rig.terraform();
    terraform.write(
        r#"
        variable "kubernetes" { default = null }
        variable "ignore" { default = null }

        data "rke2_preflight" "this" {
          cluster_id                 = "fleet-default/demo"
          kubernetes_version         = var.kubernetes
          ignored_disruption_budgets = var.ignore
        }
        "#,
    );
    terraform
}

fn report(observer: &Workspace) -> Value {
    observer.apply().succeeds();
    observer.resource("data.rke2_preflight.this")
}

/// The `check` of each finding, in order of name.
fn checks(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    let mut checks = Vec::from_iter(findings.map(|finding| finding["check"].as_str().unwrap()));
    checks.sort_unstable();
    checks
}

fn warnings_about(run: &Run, summary: &str) -> Vec<String> {
    let mut warnings = run.warnings();
    warnings.retain(|warning| warning.contains(summary));
    warnings
}

#[track_caller]
fn assert_no_finding(run: &Run) {
    run.succeeds().never_says("pre-flight");
}

pub fn sent_downstream(rig: &Rig, mark: Mark) -> Vec<Request> {
    let mut requests = rig.requests_since(mark);
    requests.retain(|request| request.path.starts_with("/k8s/clusters/c-"));
    requests
}
