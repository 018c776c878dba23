//! A rollout that an apply did not see to its end is part of the next plan.

use acceptance_tests::{
    Fault, Health, Hold, Kind, On, Rancher, Reply, Rig, Running, Workspace, eventually,
};
use serde_json::{Value, json};

use super::{CLUSTER, DEMO, assert_max_pods, custom_cluster, max_pods};

/// Stands for a cluster that is to change only after this one has.
const NEXT: &str = r#"
resource "terraform_data" "next" {
  input      = var.settings
  depends_on = [rke2_cluster_v2.this]
}
"#;
const UNFINISHED: &str = "Cannot finish the rollout";

fn next_has(terraform: &Workspace) -> Value {
    terraform.resource("terraform_data.next")["input"]["value"].clone()
}

/// Starts an apply that cannot finish, and returns once it has written and is polling.
fn stuck_apply(rig: &Rancher, terraform: &Workspace) -> Running {
    rig.hold(DEMO, Hold::Rollout);
    let mark = rig.mark();
    let apply = terraform.spawn_apply();
    rig.wait_for_request(mark, &super::on_patch());
    rig.wait_for_request(rig.mark(), &On::get("/rkecontrolplanes/demo"));
    apply
}

#[test]
fn no_retry_or_kill_lets_what_depends_on_a_stuck_cluster_go_ahead() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 1, 1);
    terraform
        .write_file("next.tf", NEXT)
        .var("settings", max_pods(101));
    stuck_apply(&rig, &terraform).kill().fails();
    assert_eq!(terraform.plan().actions(CLUSTER), ["update"]);
    let importer = rig.terraform();
    importer.write(include_str!("cluster.tf"));
    importer.import(CLUSTER, DEMO).succeeds();
    assert_eq!(importer.resource(CLUSTER)["awaiting_rollout"], true);

    let mark = rig.mark();
    terraform.var("timeout", "1s");
    for refresh in ["-refresh=true", "-refresh=false"] {
        let retry = terraform.run(&["apply", "-auto-approve", refresh]);
        retry.fails_with(UNFINISHED);
        assert_eq!(next_has(&terraform), Value::Null);
    }
    let plan = terraform.var("timeout", Value::Null).plan();
    plan.warns("waits for the rollout that an earlier apply left unfinished");
    let effects = json!([{"kind": "await_rollout", "target": "nodes"}]);
    assert_eq!(plan.change(CLUSTER)["after"]["change_effects"], effects);

    rig.release(DEMO, Hold::Rollout);
    plan.apply().succeeds();
    assert!(rig.is_rolled_out(DEMO));
    assert_eq!(next_has(&terraform), max_pods(101));
    rig.assert_no_writes_since(mark);
    terraform.assert_empty_plan();
}

#[test]
fn a_stuck_rollout_can_be_corrected_or_given_up() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 1, 1);
    stuck_apply(&rig, terraform.var("settings", max_pods(101)))
        .interrupt()
        .fails_with(UNFINISHED);

    terraform.var("settings", max_pods(102));
    stuck_apply(&rig, &terraform)
        .interrupt()
        .fails_with(UNFINISHED);
    assert_max_pods(&rig, &terraform, 102);

    terraform.var("wait", false).apply().succeeds();
    terraform.assert_empty_plan();
}

#[test]
fn a_write_that_somebody_undoes_is_not_applied() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 1, 1);
    let version = |version: &str| json!({"spec": {"kubernetesVersion": version}});
    let apply = stuck_apply(&rig, terraform.var("kubernetes_version", "v1.30.9+rke2r1"));
    rig.patch(Kind::Cluster, DEMO, version("v1.30.5+rke2r1"));
    rig.release(DEMO, Hold::Rollout);
    apply
        .wait()
        .fails_with("Another writer has since changed kubernetes_version");
}

#[test]
fn a_saved_plan_that_is_applied_again_after_a_kill_waits_again() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 1, 1);
    terraform.write_file("next.tf", NEXT).apply().succeeds();
    let state = terraform.read_file("terraform.tfstate");
    let plan = terraform.var("settings", max_pods(101)).plan();

    rig.hold(DEMO, Hold::Rollout);
    let (mark, first) = (rig.mark(), plan.spawn_apply(&[]));
    rig.wait_for_request(mark, &super::on_patch());
    rig.wait_for_request(rig.mark(), &On::get("/rkecontrolplanes/demo"));
    first.kill().fails();

    terraform.write_file("terraform.tfstate", state);
    let (mark, mut again) = (rig.mark(), plan.spawn_apply(&[]));
    eventually("it polls", || {
        let polls = rig.matching_since(mark, &On::get("/rkecontrolplanes/demo"));
        polls.len() >= 10 || !again.is_running()
    });
    again.interrupt().fails_with(UNFINISHED);
    assert_eq!(next_has(&terraform), Value::Null);
    assert_eq!(terraform.resource(CLUSTER)["awaiting_rollout"], true);
}

#[test]
fn an_unhealthy_cluster_is_waited_for_like_any_other() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 0, 0);
    let [_, worker, _] = rig.join_nodes(DEMO, 1, 2).try_into().unwrap();
    terraform.write_file("next.tf", NEXT).var("timeout", "2s");

    rig.set_agent(DEMO, false);
    rig.settle(DEMO);
    let run = terraform.var("settings", max_pods(101)).apply();
    run.fails_with("waiting for cluster agent to connect");
    rig.set_agent(DEMO, true);
    terraform.var("wait", false).apply().succeeds();
    rig.settle(DEMO);

    rig.set_health(DEMO, &worker, Health::Dead);
    rig.settle(DEMO);
    terraform.var("wait", Value::Null);
    let remedy = format!("remove-node fleet-default/demo {worker}");
    let run = terraform.var("settings", max_pods(102)).apply();
    run.warns("cannot finish a rollout").fails_with(&remedy);
    // Nothing here can replace that worker, so no retry goes past it.
    terraform.apply().fails_with(&remedy);
    assert_eq!(next_has(&terraform), max_pods(101));
}

#[test]
fn a_removal_that_rancher_does_not_store_fails_and_is_planned_again() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 0, 0);
    terraform.var("concurrency", "2").apply().succeeds();

    let unchanged = Reply::object(200, &rig.cluster(DEMO));
    rig.inject(super::on_patch().once(), Fault::Reply(unchanged));
    let run = terraform.var("concurrency", Value::Null).apply();
    run.fails_with("removed rke_config.upgrade_strategy.worker_concurrency");
    terraform.apply().succeeds();
    let strategy = &rig.cluster(DEMO)["spec"]["rkeConfig"]["upgradeStrategy"];
    assert_eq!(strategy["workerConcurrency"], Value::Null);
}
