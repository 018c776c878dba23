//! `rke2_node_group`, with a node for each of moto's instances. The rig asserts quorum and capacity
//! at every step.

use acceptance_tests::Tier::{Servers, Workers};
use acceptance_tests::{AwsFault, Boot, Groups, Reaction, Stage, Step, scenarios};
use serde_json::Value;

scenarios![a_roll_finishes_whatever_it_meets_and_wherever_it_is_killed];

fn a_roll_finishes_whatever_it_meets_and_wherever_it_is_killed(stage: &Stage) {
    stage.needs_nodes(16);
    let groups = Groups::named_by_id(stage, 3, 5);
    groups.apply().succeeds();
    let writes = groups.take_writes();
    assert!(
        writes.iter().all(|step| matches!(step, Step::Other(_))),
        "{writes:?}"
    );
    let old = groups.machine_nodes();

    meet_a_bad_image(&groups);
    let workers = groups.new_image(Workers, Boot::Joins);
    meet_a_blocked_drain(stage, &groups);
    let instances = groups.aws.instances_of(Workers.name());
    let oldest = instances.iter().find(|one| one.state == "InService");
    let dead = groups.node_of(oldest.expect("an instance in service"));
    groups.kill(&dead);
    groups.wait_until_unhealthy(&dead);

    let servers = groups.new_image(Servers, Boot::Joins);
    groups.set(Servers, "roll_servers", true);
    groups.set(Workers, "max_surge", 2);
    let mut faults = vec![
        AwsFault::Error(400, "Throttling"),
        AwsFault::Error(503, "ServiceUnavailable"),
        AwsFault::Disconnect,
    ];
    let seen = stage.events(&groups.cluster).len();
    let run = groups.apply_with_kills(|step| match step {
        Step::Standby(_) if faults.len() == 3 => faults.pop(),
        Step::Terminate(_) => faults.pop(),
        _ => None,
    });
    run.succeeds();

    assert!(faults.is_empty());
    let kills = groups.kills();
    for node in old.iter().filter(|node| **node != dead) {
        assert!(kills.contains(&Step::Terminate(node.clone())), "{node}");
    }
    assert_ne!(stage.nodes_that("snapshot", &groups.cluster, seen), [""; 0]);
    assert_eq!(groups.take_peak(Servers), 4);
    assert!(groups.take_peak(Workers) <= 7);
    groups.assert_group(Servers, 3, servers);
    groups.assert_group(Workers, 5, workers);
    groups.assert_nothing_is_left_over();
    groups.terraform.assert_empty_plan();
}

fn meet_a_bad_image(groups: &Groups) {
    let machines = groups.machine_nodes();
    groups.new_image(Workers, Boot::NeverRegisters);
    let run = groups.apply_with(|_| {
        groups.aws.age_activities(Workers.name());
        Reaction::Pass
    });
    let workers = groups.nodes(Workers);
    assert_eq!((workers.len(), groups.machine_nodes()), (6, machines));
    run.fails_with(&format!("{} (no machine) has not joined", workers[5]));
}

/// On the node that the bad image has left on standby.
fn meet_a_blocked_drain(stage: &Stage, groups: &Groups) {
    let instances = groups.aws.instances_of(Workers.name());
    let first = instances.iter().find(|one| one.state == "Standby");
    let blocked = groups.node_of(first.expect("an instance on standby"));
    stage.block_drain(&groups.cluster, &blocked, true);
    groups.set(Workers, "allow_unsafe_changes", ["blocked_drain"]);
    groups.set(Workers, "drain_timeout", stage.short_timeout());
    groups.apply().fails_with("The disruption budget guarded");
    assert!(groups.hosts().contains(&blocked));

    stage.block_drain(&groups.cluster, &blocked, false);
    groups.set(Workers, "allow_unsafe_changes", Value::Null);
    groups.set(Workers, "drain_timeout", Value::Null);
}
