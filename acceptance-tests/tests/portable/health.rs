//! Green means healthy: an apply that breaks a system workload fails, and so does each retry.

use acceptance_tests::{Role, Stage, scenarios};
use serde_json::{Value, json};

use crate::portable::cluster::Cluster;

scenarios![a_broken_workload_fails_the_apply_and_every_retry_until_it_is_reverted];

/// With `fits` false, its new pods select no node.
fn deployment(name: &str, fits: bool) -> Value {
    let labels = json!({"app": name});
    let pod = json!({
        "nodeSelector": (!fits).then(|| json!({"no-node-has": "this"})),
        "containers": [{"name": "pause", "image": "registry.k8s.io/pause:3.10"}],
    });
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"namespace": "kube-system", "name": name},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    })
}

fn a_broken_workload_fails_the_apply_and_every_retry_until_it_is_reverted(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    let set = |fits| {
        let [dns, never] = [deployment("dns", fits), deployment("never-ran", false)];
        cluster.set("manifest", format!("{dns}\n---\n{never}"))
    };
    let has_baseline = || {
        let annotations = &stage.control_plane(&cluster.name)["metadata"]["annotations"];
        annotations
            .to_string()
            .contains("terraform-provider-rke2/baseline-")
    };
    set(true);
    stage.attach_workload(&cluster.name);
    cluster.start(&[("s1", &Role::ALL)]);
    let dns = stage.inside(
        &cluster.name,
        "/apis/apps/v1/namespaces/kube-system/deployments/dns",
    );
    let status_of_dns = || stage.request("GET", &dns, Value::Null).json()["status"].clone();
    stage.eventually("dns is ready", || status_of_dns()["readyReplicas"] == 1);

    // A killed apply saves nothing, and by then the damage is done.
    let killed = set(false).spawn_apply();
    stage.eventually("dns is broken", || {
        status_of_dns()["unavailableReplicas"] == 1
    });
    killed.kill().fails();
    for _attempt in 0..2 {
        cluster
            .set("health_timeout", "1ms")
            .apply()
            .fails_with("are no longer healthy")
            .fails_with("Deployment kube-system/dns: pod dns-")
            .fails_with("cannot be scheduled (0/1 nodes are available")
            .never_says("never-ran");
    }
    let plan = cluster.terraform.plan();
    plan.warns("has not passed the health check");
    assert!(plan.has_changes() && has_baseline());

    cluster.set("health_timeout", Value::Null);
    set(true).apply().succeeds();
    assert!(!has_baseline());
    cluster.terraform.assert_empty_plan();
}
