//! Machines whose instance is gone, and instances whose node is.

use acceptance_tests::{Harm, Kind, Operation};

use super::*;

#[test]
fn the_machines_of_terminated_instances_are_cleared_workers_first() {
    let stage = Stage::default();
    let groups = bound(&stage, 3, 3);
    let (servers, workers) = (groups.nodes(Servers), groups.nodes(Workers));
    for node in [&servers[1], &workers[0], &workers[1]] {
        groups.kill(node);
        groups.wait_until_unhealthy(node);
    }
    let plan = groups.terraform.plan();
    assert_eq!(counts(&plan, Servers), json!([0, 1, 0]));
    assert_eq!(counts(&plan, Workers), json!([0, 2, 0]));

    groups.apply().succeeds();
    let moves = moves(&groups);
    assert_eq!(moves.len(), 3, "{moves:?}");
    assert_eq!(moves[2], Step::Delete(servers[1].clone()));
    assert_finished(&groups, Workers, 3, 1);
}

#[test]
fn an_instance_whose_node_is_silent_is_replaced_after_dead_after() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 2);
    let silent = groups.nodes(Workers).remove(0);
    groups.harm(&silent, Harm::Terminate);
    groups.wait_until_unhealthy(&silent);
    groups.terraform.assert_empty_plan();

    // Every node falls silent when the servers do.
    groups.set(Workers, "dead_after", "1s");
    for tier in Tier::BOTH {
        groups.set(tier, "timeout", "1s");
    }
    let rig = stage.rig().unwrap();
    rig.set_down(&groups.cluster, true);
    groups.apply_without_writes().fails();

    rig.set_down(&groups.cluster, false);
    for tier in Tier::BOTH {
        groups.set(tier, "timeout", Value::Null);
    }
    stage.eventually("it is replaced", || {
        groups.apply().succeeds();
        !groups.hosts().contains(&silent)
    });
    let moves = moves(&groups);
    assert!(moves.ends_with(&[Step::Delete(silent.clone()), Step::Terminate(silent)]));
    assert_finished(&groups, Workers, 2, 1);
}

#[test]
fn a_roll_goes_on_when_the_instance_that_it_retires_or_its_canary_dies() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 3);
    let old = groups.nodes(Workers);
    let version = groups.new_image(Workers, Boot::Joins);
    let mut deaths = 0;
    let run = groups.apply_with(|step| {
        let victim = match (step, deaths) {
            (Step::Delete(retiring), 0) => retiring.clone(),
            (Step::Standby(_), 1) => groups.nodes(Workers).pop().unwrap(),
            _ => return Reaction::Pass,
        };
        assert_eq!(old.contains(&victim), deaths == 0);
        groups.kill(&victim);
        deaths += 1;
        Reaction::Pass
    });
    run.succeeds();
    assert_eq!(deaths, 2);
    groups.apply().succeeds();
    assert_finished(&groups, Workers, 3, version);
}

#[test]
fn a_rotation_is_withdrawn_only_by_a_plan_that_says_so() {
    let stage = Stage::default();
    let (groups, rig) = (bound(&stage, 1, 2), stage.rig().unwrap());
    let (cluster, dead) = (&groups.cluster, groups.nodes(Workers).remove(0));
    groups.kill(&dead);
    groups.wait_until_unhealthy(&dead);
    let unaware = groups.terraform.plan();
    let rotation = || rig.cluster(cluster)["spec"]["rkeConfig"]["rotateCertificates"].clone();
    let rotate = json!({"spec": {"rkeConfig": {"rotateCertificates": {"generation": 1}}}});
    rig.patch(Kind::Cluster, cluster, rotate);
    rig.settle(cluster);
    assert_eq!(rig.runs(cluster, Operation::CertificateRotation), 1);
    let run = groups.drive(|| unaware.spawn_apply(&[]), |_| Reaction::Pass);
    run.fails_with("more than the plan showed");
    assert_eq!((moves(&groups), rotation().is_null()), (vec![], false));

    let plan = groups.terraform.plan();
    plan.warns("is withdrawn, unfinished");
    let effects = &plan.change(&Groups::address(Workers))["after"]["change_effects"];
    assert_eq!(
        effects[0]["target"],
        "certificate rotation, which is withdrawn"
    );
    groups.apply().succeeds();
    assert_eq!(
        (moves(&groups), rotation()),
        (vec![Step::Delete(dead)], Value::Null)
    );
}
