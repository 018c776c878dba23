//! An apply waits until each chart whose values changed is upgraded.

use acceptance_tests::{ChartJob, Controller, Rig, Workload, condition};
use serde_json::{Value, json};

use super::*;

const NGINX: &str = "rke2-ingress-nginx";
const JOB: &str = "/apis/batch/v1/namespaces/kube-system/jobs/helm-install-rke2-ingress-nginx";

fn finished_job(inside: &Workload) -> Value {
    let job = inside.get(JOB);
    assert_eq!(condition(&job, "Complete")["status"], "True", "{job:#}");
    job["metadata"]["uid"].clone()
}

#[test]
fn an_apply_waits_for_the_job_and_fails_with_its_log() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    let inside = rig.attach_workload(CLUSTER);
    inside.settle();
    let set_mode = |mode| {
        terraform.var(
            "values",
            json!({NGINX: {"mode": mode, "password": PASSWORD, "note": "a<b"}}),
        )
    };

    // The job of the old values is complete, and must not be taken for the new one.
    let first = finished_job(&inside);
    inside.pause(Controller::Helm);
    let run = apply_once_released(&rig, set_mode("one"), JOB, || {
        inside.resume(Controller::Helm)
    });
    run.succeeds().never_says(UNCONFIRMED);
    let second = finished_job(&inside);
    inside.set_chart_job(NGINX, ChartJob::Hangs);
    let finish = || inside.set_chart_job(NGINX, ChartJob::Succeeds);
    apply_once_released(&rig, set_mode("two"), JOB, finish).succeeds();
    assert!(first != second && second != finished_job(&inside));

    let log = format!(
        "the first line\n{}password: {PASSWORD}\nError: UPGRADE FAILED: no such mode\n",
        "+ helm\n".repeat(200)
    );
    inside.set_chart_job(
        NGINX,
        ChartJob::Fails {
            on: "broken".into(),
            log,
        },
    );
    // RKE2 would go on trying for longer than these.
    for timeout in ["20s", "15s"] {
        let run = set_mode("broken").var("timeout", timeout).apply();
        run.fails_with(FAILED)
            .fails_with(NGINX)
            .fails_with("UPGRADE FAILED: no such mode");
        run.never_says(PASSWORD).never_says("the first line");
    }

    // One that only waits for another add-on fails many times first.
    terraform.var("timeout", "2m");
    let has_failed_often = || {
        let pods =
            inside.list("/api/v1/pods?labelSelector=job-name%3Dhelm-install-rke2-ingress-nginx");
        let restarts = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"].as_u64();
        pods.first().and_then(restarts) > Some(20)
    };
    apply_once_released(&rig, set_mode("broken too"), JOB, || {
        eventually("the new job fails often", has_failed_often);
        inside.set_chart_job(NGINX, ChartJob::Succeeds);
    })
    .succeeds()
    .never_says(UNCONFIRMED);
    let mended = finished_job(&inside);
    terraform.assert_empty_plan();

    // Taking the values away is an upgrade too.
    terraform
        .var("values", json!({}))
        .apply()
        .succeeds()
        .never_says(UNCONFIRMED);
    assert_ne!(finished_job(&inside), mended);

    // Only a chart that this apply changed can fail it.
    let (on, log) = ("broken".into(), String::new());
    inside.set_chart_job(NGINX, ChartJob::Fails { on, log });
    set_mode("broken").var("wait", false).apply().succeeds();
    let values = json!({
        NGINX: {"mode": "broken", "password": PASSWORD, "note": "a<b"},
        "rke2-coredns": {"replicas": 3},
    });
    let run = terraform
        .var("values", values)
        .var("wait", Value::Null)
        .apply();
    run.succeeds()
        .never_says(UNCONFIRMED)
        .warns("uninstall")
        .warns("rke2-coredns");
}

/// The upgrade gets as far as a revision, which fails.
fn assert_a_refused_upgrade_fails(version: &str) {
    const DNS: &str = "rke2-coredns";
    let rig = Rig::new();
    rig.add_release(version);
    let terraform = rig.terraform();
    create(&rig, terraform.var("kubernetes", version));
    let inside = rig.attach_workload(CLUSTER);
    inside.settle();
    let (on, error) = ("broken".into(), format!("no such port as {PASSWORD}"));
    inside.set_chart_job(DNS, ChartJob::IsRefused { on, error });
    let set_mode = |mode| terraform.var("values", json!({DNS: {"mode": mode, "port": PASSWORD}}));

    for timeout in ["20s", "15s"] {
        let run = set_mode("broken").var("timeout", timeout).apply();
        run.fails_with(FAILED)
            .fails_with("failed: no such port")
            .never_says(PASSWORD);
    }
    let plan = terraform.var("settings", "kubelet-arg: [v=2]").plan();
    plan.succeeds().warns("Chart rke2-coredns");

    terraform.var("settings", Value::Null).var("timeout", "2m");
    let run = set_mode("mended").apply();
    run.succeeds().never_says(UNCONFIRMED);
    terraform.assert_empty_plan();
    let plan = terraform.var("settings", "kubelet-arg: [v=2]").plan();
    plan.succeeds().never_says("Chart rke2-coredns");
}

#[test]
fn a_failed_release_fails_the_apply_although_its_job_completes() {
    assert_a_refused_upgrade_fails("v1.35.5+rke2r1");
}

#[test]
fn a_failed_release_fails_the_apply_although_its_job_is_replaced() {
    assert_a_refused_upgrade_fails("v1.36.3+rke2r1");
}

#[test]
fn values_for_a_chart_that_the_cluster_lacks_warn() {
    const VERSION: &str = "v1.36.3+rke2r1";
    let rig = Rig::new();
    rig.add_release(VERSION);
    let terraform = rig.terraform();
    create(&rig, terraform.var("kubernetes", VERSION));
    rig.attach_workload(CLUSTER).settle();

    // From this release on, a failed upgrade is tried again and uninstalls nothing.
    let values = json!({"rke2-coredns": {"replicas": 3}, "rke2-traefik": {"replicas": 2}});
    terraform
        .var("values", values)
        .apply()
        .succeeds()
        .never_says("uninstall")
        .never_says(UNCONFIRMED);
    terraform
        .var("values", json!({NGINX: {"replicas": 2}}))
        .apply()
        .succeeds()
        .warns(NGINX);
}
