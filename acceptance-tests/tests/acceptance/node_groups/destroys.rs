//! A group that goes is drained first. One that stays, or goes with its cluster, is not.

use acceptance_tests::{Operation, Pod, Role};

use super::*;

#[test]
fn a_removed_group_is_drained_once_the_cluster_has_other_workers() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 2);
    let mut old = groups.nodes(Workers);
    groups.take_out(Workers);
    let plan = groups.terraform.plan();
    plan.warns("this drains and removes 2 nodes")
        .warns("would currently be refused");
    groups
        .apply_without_writes()
        .fails_with("no working worker node left");

    stage.start_nodes(&groups.cluster, &[("other", &[Role::Worker])]);
    let run = groups.apply_with(|step| {
        assert!(!format!("{step:?}").contains("exclude-node-draining"));
        // As an autoscaler would, for the pods that have lost their node.
        if let (Step::Delete(_), 2) = (step, old.len()) {
            groups.aws.resize(Workers.name(), 3);
            old = groups.nodes(Workers);
        }
        Reaction::Pass
    });
    run.succeeds();
    let mut removed = moves(&groups);
    removed.sort();
    old.sort();
    assert_eq!(removed, Vec::from_iter(old.into_iter().map(Step::Delete)));
    assert_eq!(records(&stage, &groups.cluster), ["servers"]);
}

#[test]
fn a_group_that_stays_keeps_its_nodes_whatever_becomes_of_its_resource() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 1);
    stage.start_nodes(&groups.cluster, &[("other", &[Role::Worker])]);
    let (terraform, address) = (&groups.terraform, &Groups::address(Workers));
    let replace = || terraform.spawn(&["apply", "-auto-approve", "-replace", address]);
    groups.drive(replace, |_| Reaction::Pass).succeeds();
    terraform.run(&["taint", address]).succeeds();
    groups.apply().succeeds();
    let lifecycle =
        "resource \"rke2_node_group\" \"this\" {\n lifecycle { create_before_destroy = true }\n}";
    terraform.write_file("first_override.tf", lifecycle);
    groups.drive(replace, |_| Reaction::Pass).succeeds();
    assert_only_records(&groups);
    assert_eq!(records(&stage, &groups.cluster), ["servers", "workers"]);
    terraform.assert_empty_plan();

    let version = json!({"launch_template_version": 1});
    let renamed = json!({"launch_template_version": 1, "autoscaling_group_name": "workers"});
    terraform.var("groups", json!({"servers": version, "renamed": renamed}));
    terraform.plan().fails_with("moved block");
    // With name_prefix, a renamed resource gets an autoscaling group of another name.
    terraform.var("groups", json!({"masters": version, "workers": version}));
    terraform.plan().fails_with("takes the last etcd members");

    groups
        .set(Workers, "remove_on_destroy", false)
        .apply()
        .succeeds();
    groups.take_out(Workers);
    groups.apply().succeeds();
    assert_only_records(&groups);
    assert_eq!(records(&stage, &groups.cluster), ["servers"]);
}

#[test]
fn a_budget_refuses_the_destroy_of_a_group_and_not_that_of_them_all() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 1);
    stage.start_nodes(&groups.cluster, &[("other", &[Role::Worker])]);
    let inside = stage.rig().unwrap().attach_workload(&groups.cluster);
    inside.add_pod(&Pod::new("db").on(&groups.nodes(Workers)[0]));
    inside.add_budget("db", "db", json!({"minAvailable": 1}));
    inside.wait_for_budget("db", json!({"currentHealthy": 1}));

    let target = format!("-target={}", Groups::address(Workers));
    let plan = groups.terraform.plan_with(&["-destroy", &target]);
    plan.fails_with("default/db")
        .fails_with("remove_on_destroy");

    let plan = groups.terraform.plan_with(&["-destroy"]);
    plan.fails_with("Node group servers is protected from deletion");
    groups.set(Servers, "deletion_protection", false);
    groups.apply().succeeds();
    groups.destroy().succeeds().warns("undrained");
    assert_only_records(&groups);
    assert_eq!(records(&stage, &groups.cluster), [""; 0]);
}

#[test]
fn a_group_of_servers_is_destroyed_only_if_other_servers_stay() {
    let stage = Stage::default();
    let (groups, rig) = (bound(&stage, 1, 1), stage.rig().unwrap());
    let old = groups.nodes(Servers).remove(0);
    groups.set(Servers, "autoscaling_group_name", "next");
    groups.terraform.plan().fails_with("has every etcd member");
    let late = format!("${{substr(uuid(), 0, 0)}}fleet-default/{}", groups.cluster);
    let late = format!("resource \"rke2_node_group\" \"this\" {{\n cluster_id = \"{late}\"\n}}");
    groups.terraform.write_file("late_override.tf", late);
    groups.terraform.plan().fails_with("has every etcd member");
    groups.terraform.write_file("late_override.tf", "");

    stage.start_nodes(&groups.cluster, &[("other", &Role::SERVER)]);
    groups.set(Workers, "autoscaling_group_name", "more");
    let plan = groups.terraform.plan();
    assert_eq!(
        plan.actions(&Groups::address(Workers)),
        ["delete", "create"]
    );
    plan.warns("Node group workers: this drains and removes 1 node");

    groups.set(Workers, "autoscaling_group_name", Workers.name());
    groups.take_out(Servers);
    groups.abandon();
    groups.apply().succeeds();
    assert_eq!(moves(&groups), [Step::Delete(old)]);
    assert_eq!(rig.runs(&groups.cluster, Operation::Snapshot), 1);
}
