//! "Applied" means rolled out.

use std::time::Duration;

use acceptance_tests::{
    Cli, Fault, Health, Hold, Kind, On, Profile, Rancher, Rig, Role, Running, Workspace, condition,
    eventually,
};
use serde_json::json;

use super::{
    CLUSTER, DEMO, DEMO_PATH, assert_max_pods, configured, custom_cluster, max_pods, pool_cluster,
    servers, status_in_state, workers,
};

/// Starts an apply, and returns once it has polled for long enough to have been fooled.
#[track_caller]
fn apply_until_it_waits(rig: &Rancher, terraform: &Workspace) -> Running {
    let mark = rig.mark();
    let mut apply = terraform.spawn_apply();
    eventually("the apply polls", || {
        let polls = rig.matching_since(mark, &On::get("/rkecontrolplanes/demo"));
        polls.len() >= 14 || !apply.is_running()
    });
    assert!(apply.is_running(), "it did not wait: {}", apply.printed());
    apply
}

#[track_caller]
fn assert_waits_out(rig: &Rancher, terraform: &Workspace, hold: Hold) {
    rig.hold(DEMO, hold);
    let apply = apply_until_it_waits(rig, terraform);
    rig.release(DEMO, hold);
    apply.wait().succeeds();
    assert!(rig.is_rolled_out(DEMO));
}

#[test]
fn a_stale_ready_does_not_end_the_wait_for_a_custom_cluster() {
    for profile in Profile::BOTH {
        let rig = Rig::with(profile);
        let terraform = custom_cluster(&rig, 1, 1);

        terraform.var("settings", max_pods(101));
        assert_waits_out(&rig, &terraform, Hold::Controllers);

        // Every generation is observed and every condition true, with no node touched yet.
        rig.set_timing(|timing| timing.stale = Duration::from_millis(1200));
        terraform.var("settings", max_pods(102)).apply().succeeds();
        assert!(rig.is_rolled_out(DEMO));
    }
}

#[test]
fn pools_are_waited_for_unless_paused() {
    for profile in Profile::BOTH {
        let rig = Rig::with(profile);
        let terraform = configured(&rig, Cli::Terraform);
        let paused = json!({"worker": true, "quantity": 2, "paused": true});
        let with_workers = |web| {
            let pools = json!({"idle": paused, "main": servers(1), "web": workers(web)});
            terraform.var("pools", pools).var("timeout", "2m")
        };
        assert_waits_out(&rig, with_workers(1), Hold::Rollout);

        // The control plane's spec has no pools, so it looks current throughout.
        assert_waits_out(&rig, with_workers(3), Hold::Controllers);
        assert_eq!(rig.machines(DEMO).len(), 4);

        rig.set_timing(|timing| timing.reaction = Duration::from_millis(150));
        with_workers(1).apply().succeeds();
        assert_eq!(rig.machines(DEMO).len(), 2);
    }
}

/// No count in the pool's deployment shows these, and they reach the planner after the spec does.
#[test]
fn a_pools_new_labels_have_restarted_its_nodes_when_the_apply_ends() {
    let rig = Rig::new();
    let terraform = pool_cluster(&rig, json!({"main": servers(1), "web": workers(1)}));
    let seen = rig.events(DEMO).len();
    rig.set_timing(|timing| timing.stale = Duration::from_millis(700));

    let labelled = json!({"worker": true, "quantity": 1, "labels": {"tier": "web"}});
    let pools = json!({"main": servers(1), "web": labelled});
    terraform.var("pools", pools).apply().succeeds();

    let events = rig.events(DEMO).split_off(seen);
    let mut restarted = events.iter().filter(|event| event.what == "restarted");
    assert!(
        restarted.any(|event| event.node.starts_with("demo-web")),
        "{events:?}"
    );
    assert!(rig.is_rolled_out(DEMO));
}

#[test]
fn a_timeout_on_a_difference_names_its_arguments_and_not_their_values() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 1, 1);
    terraform.var("timeout", "1s");
    for (hold, lag, secret) in [
        (Hold::Planner, "has not applied", "first-secret"),
        (
            Hold::Controllers,
            "has not passed the change of",
            "second-secret",
        ),
    ] {
        rig.hold(DEMO, hold);
        let run = terraform
            .var("settings", format!("datastore-endpoint: {secret}"))
            .apply();
        run.fails_with(&format!("{lag} rke_config.machine_global_config"));
        assert!(!run.errors().concat().contains(secret));
    }
}

#[test]
fn an_unfinished_wait_keeps_an_error_that_rancher_has_since_overwritten() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 1, 1);
    let mut machines = rig.machines(DEMO).into_iter();
    let server = machines
        .find(|machine| Role::Etcd.is_held_by(machine))
        .unwrap();
    let server = server["metadata"]["name"].as_str().unwrap();
    rig.set_health(DEMO, server, Health::FailingInstall);

    terraform.env("TF_LOG_PROVIDER", "info");
    let apply = terraform.var("settings", max_pods(101)).spawn_apply();
    let hears = |message| eventually(message, || apply.printed().contains(message));
    hears("failure while applying plan");
    // The Machine follows the control plane, and only the Machine holds the error.
    eventually("the machine shows the error", || {
        let machines = rig.machines(DEMO);
        let mut plans = machines.iter().map(|one| condition(one, "PlanApplied"));
        plans.any(|plan| plan["status"] == "False")
    });
    let mark = rig.mark();
    eventually("the apply has read the machines", || {
        rig.matching_since(mark, &On::get("/machines?")).len() >= 2
    });
    rig.set_health(DEMO, server, Health::FailingProbe);
    hears("waiting for probes: kubelet");

    apply
        .interrupt()
        .fails_with(&format!("last error was: {server}: error applying plan"));
}

/// The control plane is ready again long before that.
#[test]
fn a_removed_pool_is_waited_for_until_its_machines_are_gone() {
    let rig = Rig::new();
    let batch = json!({"worker": true, "quantity": 1, "drain": true});
    let terraform = pool_cluster(
        &rig,
        json!({"batch": batch, "main": servers(1), "web": workers(1)}),
    );
    let machines = rig.machines(DEMO);
    let mut names = machines
        .iter()
        .map(|machine| machine["metadata"]["name"].as_str().unwrap());
    let undrainable = names.find(|name| name.starts_with("demo-batch")).unwrap();
    rig.block_drain(DEMO, undrainable, true);

    terraform.var("pools", json!({"main": servers(1), "web": workers(1)}));
    let apply = apply_until_it_waits(&rig, &terraform);
    rig.block_drain(DEMO, undrainable, false);
    apply.wait().succeeds();
    assert_eq!(rig.machines(DEMO).len(), 2);
}

#[test]
fn wait_for_rollout_decides_and_its_default_cannot_deadlock() {
    let rig = Rig::new();
    let terraform = configured(&rig, Cli::Terraform);
    // A wait that should not happen would end in an error.
    terraform.var("timeout", "30s");

    // The only workers are in a paused pool, so the cluster needs nodes from elsewhere.
    let paused = json!({"worker": true, "quantity": 1, "paused": true});
    let pools = json!({"empty": workers(0), "idle": paused, "main": servers(1)});
    terraform.var("pools", pools).apply().succeeds();
    terraform.var("settings", max_pods(101)).apply().succeeds();

    terraform.var("wait", true).var("settings", max_pods(102));
    let forced = apply_until_it_waits(&rig, &terraform);
    rig.join_nodes(DEMO, 0, 1);
    forced.wait().succeeds();

    rig.hold(DEMO, Hold::Rollout);
    terraform.var("wait", false).var("settings", max_pods(103));
    terraform.apply().succeeds();
    terraform.var("wait", true).var("labels", json!({"a": "b"}));
    terraform.apply().succeeds();
    assert!(!rig.is_rolled_out(DEMO));
}

#[test]
fn a_timeout_says_what_rancher_waits_for_and_keeps_the_state() {
    let rig = Rig::new();
    let terraform = configured(&rig, Cli::Terraform);
    terraform.var("pools", json!({"main": servers(1), "web": workers(1)}));
    terraform.var("timeout", "4s").var("protection", false);
    let machine = |index: usize| {
        let name = &rig.machines(DEMO)[index]["metadata"]["name"];
        name.as_str().expect("a name").to_owned()
    };

    rig.hold(DEMO, Hold::Rollout);
    terraform
        .apply()
        .fails_with("waiting for agent to check in and apply initial plan")
        .fails_with(&format!("has not finished its plan on node {}", machine(0)))
        .fails_with("terraform untaint");
    assert_eq!(status_in_state(&terraform), "tainted");
    rig.release(DEMO, Hold::Rollout);
    terraform.run(&["untaint", CLUSTER]).succeeds();
    rig.settle(DEMO);
    let plan = terraform.plan();
    assert_eq!(plan.actions(CLUSTER), ["no-op"]);
    plan.apply().succeeds();

    rig.set_health(DEMO, &machine(1), Health::FailingProbe);
    terraform
        .var("timeout", "2s")
        .env("TF_LOG_PROVIDER", "info");
    terraform
        .var("settings", max_pods(101))
        .apply()
        .fails_with(&format!("{}: waiting for probes: kubelet", machine(1)))
        .fails_with(&format!("has not started on node {}", machine(1)))
        .says("the rollout of fleet-default/demo: Waiting:")
        .never_says("untaint");
    assert_max_pods(&rig, &terraform, 101);
    terraform
        .unset_env("TF_LOG_PROVIDER")
        .plan()
        .warns("is still rolling out the last apply");

    rig.hold(DEMO, Hold::Deletion);
    terraform
        .destroy()
        .fails_with("Rancher is still removing it");
    assert_eq!(terraform.resource(CLUSTER)["name"], DEMO);
    rig.release(DEMO, Hold::Deletion);
    terraform.destroy().succeeds();
    assert_eq!(rig.find(Kind::Cluster, DEMO), None);
}

#[test]
fn an_interrupt_ends_a_wait_and_keeps_the_state() {
    let rig = Rig::new();
    let terraform = configured(&rig, Cli::Terraform);
    terraform.var("pools", json!({"main": servers(1), "web": workers(1)}));
    rig.hold(DEMO, Hold::Rollout);
    apply_until_it_waits(&rig, &terraform)
        .interrupt()
        .fails_with("The run was interrupted")
        .fails_with("terraform untaint");
    assert_eq!(
        terraform.resource(CLUSTER)["cluster_v1_id"],
        rig.management_id(DEMO)
    );
}

#[test]
fn an_interrupt_does_not_wait_for_a_hung_request() {
    let rig = Rig::new();
    let terraform = pool_cluster(&rig, json!({"main": servers(1), "web": workers(1)}));
    rig.hold(DEMO, Hold::Rollout);
    let apply = apply_until_it_waits(&rig, terraform.var("settings", max_pods(101)));
    let hung = rig.inject(On::get(DEMO_PATH), Fault::Hang);
    hung.wait_for_hit();
    let run = apply.interrupt();
    run.fails_with("The run was interrupted")
        .fails_with("could not be diagnosed");
    assert_eq!(hung.hits(), 2, "the wait's, and the diagnosis'");
    assert_max_pods(&rig, &terraform, 101);
}
