//! `status` names each state that a cluster can be put in here.

use acceptance_tests::{Harm, Kind, Role, Stage, scenarios};
use serde_json::{Value, json};

use crate::portable::cluster::Cluster;

scenarios![
    a_rollout_that_sticks_explains_itself,
    a_cluster_that_is_cut_off_paused_or_losing_nodes_explains_itself,
];

const WORKER: &[Role] = &[Role::Worker];

fn status(stage: &Stage, cluster: &Cluster) -> Value {
    let run = stage.subcommand(&["status", &cluster.name, "--json"]);
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    let states = ["healthy", "unreadable", "", "moving", "stuck"];
    assert_eq!(
        report["state"],
        states[run.code.unwrap() as usize],
        "{report}"
    );
    report
}

/// Blocks until this is the first cause, with one of these states, and gives that report.
#[track_caller]
fn await_cause(stage: &Stage, cluster: &Cluster, cause: &str, states: &[&str]) -> String {
    let mut report = Value::Null;
    stage.eventually(&format!("status says {cause}"), || {
        report = status(stage, cluster);
        let is_it = report["problems"][0]["cause"] == cause
            && states.iter().any(|state| report["state"] == *state);
        is_it || {
            eprintln!("waiting for {cause}: {}", report["problems"][0]);
            std::thread::sleep(std::time::Duration::from_millis(300));
            false
        }
    });
    report.to_string()
}

#[track_caller]
fn await_health(stage: &Stage, cluster: &Cluster) {
    stage.wait_until_ready(&cluster.name);
    let watch = stage.subcommand(&["status", &cluster.name, "--watch"]);
    watch.succeeds().says("is healthy");
}

fn a_rollout_that_sticks_explains_itself(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    let name = &cluster.name;
    stage.attach_workload(name);
    cluster.set("drain_workers", true).apply().succeeds();
    await_cause(stage, &cluster, "role_missing", &["moving"]);
    stage.start_nodes(name, &[("s1", &Role::ALL), ("w1", WORKER)]);
    await_health(stage, &cluster);
    cluster.set("wait", false);
    let restart = |pods: u8| cluster.set("settings", format!("kubelet-arg: [max-pods={pods}]"));

    stage.guard_pod(name, "w1", 1);
    cluster.set("allow", ["blocked_drain"]);
    restart(120).apply().succeeds();
    let report = await_cause(stage, &cluster, "drain", &["stuck"]);
    for part in [
        "draining node w1",
        "PodDisruptionBudget default/guarded",
        "default/guarded-w1",
    ] {
        assert!(report.contains(part), "{report}");
    }
    stage.subcommand(&["check", name]).fails().says("is stuck");
    stage.lift_guard(name);
    await_health(stage, &cluster);

    stage.harm(name, "w1", Harm::Install);
    restart(130).apply().succeeds();
    let report = await_cause(stage, &cluster, "install_failed", &["stuck"]);
    assert!(
        report.contains("on node w1") && report.contains("rke2-agent"),
        "{report}"
    );

    stage.harm(name, "w1", Harm::Probe);
    restart(140).apply().succeeds();
    await_cause(stage, &cluster, "probes_failing", &["moving"]);
    stage.harm(name, "w1", Harm::None);
    await_health(stage, &cluster);

    let missing = stage.name("missing");
    cluster
        .set("file_secret", missing.as_str())
        .apply()
        .succeeds();
    let report = await_cause(stage, &cluster, "plan_not_rendered", &["stuck"]);
    assert!(
        report.contains(&format!("{missing} does not exist")),
        "{report}"
    );
}

fn a_cluster_that_is_cut_off_paused_or_losing_nodes_explains_itself(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    let name = &cluster.name;
    stage.attach_workload(name);
    cluster.start(&[("s1", &Role::SERVER), ("w1", WORKER), ("w2", WORKER)]);

    let event = json!({
        "metadata": {"name": "s1.1"}, "involvedObject": {"kind": "Node", "name": "s1"},
        "type": "Warning", "reason": "CertificateExpirationWarning", "message": "Node certificates require attention",
    });
    let events = stage.inside(name, "/api/v1/namespaces/default/events");
    assert_eq!(stage.request("POST", &events, event).status, 201);
    await_cause(stage, &cluster, "certificates_expiring", &["healthy"]);

    stage.set_agent(name, false);
    await_cause(stage, &cluster, "cluster_agent_down", &["stuck"]);
    stage.set_agent(name, true);
    await_health(stage, &cluster);

    let pause = |holder: Value| {
        let annotations = json!({"cluster.x-k8s.io/paused": holder});
        stage.patch(
            Kind::ControlPlane,
            name,
            json!({"metadata": {"annotations": annotations}}),
        );
    };
    pause("ops".into());
    assert!(await_cause(stage, &cluster, "paused", &["stuck"]).contains("paused=ops"));
    pause(Value::Null);
    await_health(stage, &cluster);

    stage.guard_pod(name, "w1", 1);
    stage.delete(Kind::Machine, &cluster.machine_name("w1"));
    let report = await_cause(stage, &cluster, "deletion", &["stuck"]);
    assert!(
        report.contains("PodDisruptionBudget default/guarded"),
        "{report}"
    );
    stage.lift_guard(name);
    stage.eventually("w1 is gone", || stage.machine_of(name, "w1").is_none());

    let last = cluster.machine_name("w2");
    stage.kill(name, "w2");
    await_cause(stage, &cluster, "node_down", &["moving", "stuck"]);
    stage
        .subcommand(&["remove-node", name, &last, "--force"])
        .succeeds();
    await_cause(stage, &cluster, "role_missing", &["stuck"]);
}
