//! Removing nodes, with the `remove-node` subcommand.

use acceptance_tests::{Kind, Role, Run, Stage, scenarios};
use serde_json::json;

use crate::portable::cluster::Cluster;

scenarios![
    a_dead_node_is_removed_from_under_the_rotation_that_it_stalls,
    a_stale_machine_does_not_take_the_node_of_its_successor,
    a_blocked_drain_is_named_and_a_cluster_out_of_reach_is_left_alone,
    removing_the_init_node_restarts_the_others_as_announced,
];

const WORKER: &[Role] = &[Role::Worker];

fn remove(stage: &Stage, cluster: &Cluster, machine: &str, flags: &[&str]) -> Run {
    stage.subcommand(&[&["remove-node", &cluster.name, machine], flags].concat())
}

fn a_dead_node_is_removed_from_under_the_rotation_that_it_stalls(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    cluster.start(&[("s1", &Role::ALL), ("w1", WORKER), ("w2", WORKER)]);
    let [dead, alive] = ["w1", "w2"].map(|node| cluster.machine_name(node));
    stage.kill(&cluster.name, "w1");

    for (rotation, off) in [("keys", true), ("certificates", false)] {
        let plan = cluster.set(rotation, 1).plan();
        plan.fails_with(&format!("dead machines: {dead}"));
        if off {
            cluster.set(rotation, json!(null));
        }
    }
    let rotation = cluster
        .set("allow", json!(["rotate_with_dead_nodes"]))
        .spawn_apply();
    cluster.wait_for_message(&format!("waiting for [{dead}] certificate rotation"));
    rotation.interrupt().fails();

    remove(stage, &cluster, &alive, &[])
        .fails()
        .says("A certificate rotation has paused the cluster");
    remove(stage, &cluster, &dead, &[])
        .succeeds()
        .says("is withdrawn");
    assert_eq!(stage.find(Kind::Machine, &dead), None);

    let seen = cluster.events().len();
    cluster.set("allow", json!(null));
    cluster.set("certificates", 2).apply().succeeds();
    assert_eq!(cluster.nodes_that("restarted", seen), ["s1", "w2"]);
    stage.wait_until_ready(&cluster.name);
}

fn a_stale_machine_does_not_take_the_node_of_its_successor(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    cluster.start(&[("s1", &Role::ALL), ("w1", WORKER)]);
    let stale = cluster.machine_name("w1");
    stage.replace_host(&cluster.name, "w1", WORKER);

    for flags in [&[][..], &["--force"]] {
        let refused = remove(stage, &cluster, &stale, flags);
        refused.fails().says("has the same node name, w1");
    }
    let machines = stage.machines_of(&cluster.name, "w1");
    let is_staying =
        |machine: &&serde_json::Value| machine["metadata"]["deletionTimestamp"].is_null();
    assert_eq!(machines.iter().filter(is_staying).count(), 2);

    // The way out that the refusal gives.
    let mut names = machines
        .iter()
        .filter_map(|one| one["metadata"]["name"].as_str());
    let successor = names.find(|name| *name != stale).expect("a successor");
    for machine in [successor, &stale] {
        remove(stage, &cluster, machine, &[]).succeeds();
    }
}

fn a_blocked_drain_is_named_and_a_cluster_out_of_reach_is_left_alone(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    cluster.start(&[("s1", &Role::ALL), ("w1", WORKER)]);
    let worker = cluster.machine_name("w1");

    stage.set_agent(&cluster.name, false);
    remove(stage, &cluster, &worker, &[])
        .fails()
        .says("cannot reach the cluster's API");
    stage.set_agent(&cluster.name, true);
    stage.wait_until_ready(&cluster.name);

    stage.block_drain(&cluster.name, "w1", true);
    remove(
        stage,
        &cluster,
        &worker,
        &["--allow-blocked-drain", "--timeout", stage.short_timeout()],
    )
    .fails()
    .says("Pod default/guarded")
    .says("The disruption budget guarded");
    remove(stage, &cluster, &worker, &["--force"]).succeeds();
    assert_eq!(stage.find(Kind::Machine, &worker), None);
}

fn removing_the_init_node_restarts_the_others_as_announced(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    stage.needs_nodes(3);
    cluster.start(&[("s1", &Role::ALL)]);
    stage.start_nodes(&cluster.name, &[("s2", &Role::ALL), ("s3", &Role::ALL)]);

    let seen = cluster.events().len();
    remove(stage, &cluster, &cluster.machine_name("s1"), &[])
        .succeeds()
        .says("all other servers if this is the init node");
    stage.wait_until_ready(&cluster.name);
    assert_eq!(cluster.nodes_that("restarted", seen), ["s2", "s3"]);
}
