//! What only warns, and the same findings as data and on the command line.

use acceptance_tests::{ChartJob, Health, Rig, eventually};
use serde_json::{Value, json};

use super::*;
use crate::remove_node::subcommand;

const OLD: &str = "v1.36.3+rke2r1";
const NEW: &str = "v1.37.0+rke2r1";
/// Kubernetes 1.37 removes it.
const BETA_API: &str = "networking.k8s.io/v1beta1";

#[test]
fn risks_warn_in_the_plan_and_are_given_as_data_and_by_check() {
    let rig = Rig::new();
    rig.add_release(OLD);
    rig.add_release(NEW);
    let (terraform, observer) = (rig.terraform(), observer(&rig));
    let [_, worker, _] = create(&rig, terraform.var("kubernetes", OLD));
    let inside = rig.attach_workload(CLUSTER);
    inside.settle();
    let check = |arguments: &[&str]| {
        let arguments = [&["check", CLUSTER], arguments].concat();
        subcommand(&rig, &rig.admin().token, &arguments).wait()
    };

    let healthy = report(&observer);
    assert_eq!(
        [
            &healthy["checked"],
            &healthy["blocked"],
            &healthy["findings"]
        ],
        [&json!(true), &json!(false), &json!([])]
    );
    check(&[]).succeeds();

    rig.set_health(CLUSTER, &worker, Health::UnderPressure);
    inside.get(&format!("/apis/{BETA_API}/ipaddresses"));
    let (on, log) = (String::new(), "Error: no\n".into());
    inside.set_chart_job("rke2-ingress-nginx", ChartJob::Fails { on, log });
    inside.create(json!({
        "apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "spec": {"chart": "nginx"},
        "metadata": {"name": "rke2-ingress-nginx", "namespace": "kube-system"},
    }));
    eventually("the job fails repeatedly", || {
        let pods = inside.list("/api/v1/pods");
        let restarts = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"].as_u64();
        pods.iter().any(|pod| restarts(pod) > Some(3))
    });
    let mark = rig.mark();
    // The job's pod is the only one that a drain could meet.
    let lenient = json!({"delete_empty_dir_data": true});
    let plan = terraform
        .var("kubernetes", NEW)
        .var("worker_drain", lenient)
        .plan();
    let [warning] = warnings_about(plan.succeeds(), RISKS).try_into().unwrap();
    for text in [&worker, "rke2-ingress-nginx", "ipaddresses"] {
        assert!(warning.contains(text), "no {text} in {warning}");
    }
    plan.warns("takes a snapshot first");

    add_immovable_app(&inside, "db");
    let found = report(observer.var("kubernetes", NEW));
    assert_eq!(found["blocked"], true);
    for check in [
        "disruption_budget",
        "failing_chart",
        "no_snapshot",
        "release_hazard",
        "removed_api",
        "unhealthy_node",
    ] {
        assert!(checks(&found).contains(&check), "no {check} in {found:#}");
    }
    let printed = check(&["--kubernetes-version", NEW]);
    printed.fails();
    for finding in found["findings"].as_array().unwrap() {
        printed.says(finding["check"].as_str().unwrap());
    }

    rig.add_snapshot(CLUSTER);
    let rest = report(observer.var("ignore", json!(["default/db"])));
    for gone in ["disruption_budget", "no_snapshot"] {
        assert!(!checks(&rest).contains(&gone), "{rest:#}");
    }
    check(&["--ignore-budget", "default/db"])
        .never_says("default/db")
        .says(&worker);
    assert!(
        rig.requests_since(mark)
            .iter()
            .all(|request| request.method == "GET")
    );
}

#[test]
fn an_api_in_our_own_manifest_that_the_target_removes_warns() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let manifest = "apiVersion: flowcontrol.apiserver.k8s.io/v1beta3\nkind: FlowSchema\nmetadata: {name: old}\n";
    terraform.var("kubernetes", "v1.31.1+rke2r1");
    create(&rig, terraform.var("manifest", manifest));
    rig.add_snapshot(CLUSTER);
    let plan = terraform.var("kubernetes", VERSION).plan();
    plan.succeeds().warns(RISKS).warns("v1beta3");
}
