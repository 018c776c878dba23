//! The order and the extent of a roll of workers.

use acceptance_tests::{Aws, AwsFault, Pod};

use super::*;

#[test]
fn a_roll_is_announced_tries_one_instance_first_and_keeps_within_its_surge() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 4);
    let (terraform, old) = (&groups.terraform, groups.nodes(Workers));
    let version = groups.new_image(Workers, Boot::Joins);
    groups.set(Workers, "max_surge", 2);
    groups.aws.set_lag(Workers.name(), 1);

    let (rig, calls) = (stage.rig().unwrap(), groups.aws.calls().len());
    let mark = rig.mark();
    let plan = terraform.plan();
    plan.warns("this replaces 4 outdated instances");
    assert_eq!(impact(&plan, Workers), "replace");
    assert_eq!(plan.actions(&Groups::address(Servers)), ["no-op"]);
    rig.assert_no_writes_since(mark);
    assert!(
        !groups.aws.calls()[calls..]
            .iter()
            .any(|call| call.is_write())
    );

    terraform.env("RKE2_PROGRESS", "progress.log");
    let (mut set_aside, mut has_lost_one) = (0, false);
    let run = groups.drive(
        || plan.spawn_apply(&[]),
        |step| match step {
            Step::Standby(_) => {
                set_aside += 1;
                let joined = groups.machine_nodes().into_iter();
                let new = joined.filter(|node| !old.contains(node)).count();
                assert!(set_aside == 1 || new > 1, "no canary came first");
                Reaction::Pass
            }
            Step::Terminate(_) if !std::mem::replace(&mut has_lost_one, true) => {
                Reaction::Fail(AwsFault::LoseReply)
            }
            _ => Reaction::Pass,
        },
    );
    run.succeeds();
    groups.aws.set_lag(Workers.name(), 0);
    assert_eq!(groups.take_peak(Workers), 6);
    let progress = terraform.read_file("progress.log");
    assert!(progress.contains("4 instances to go"), "{progress}");
    assert_finished(&groups, Workers, 4, version);
}

#[test]
fn a_new_version_replaces_no_more_than_its_plan_counted() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 1);
    let (aws, name) = (&groups.aws, Workers.name());
    let version = groups.new_image(Workers, Boot::Joins);
    let plan = groups.terraform.plan();
    plan.warns("this replaces 1 outdated instance");
    aws.use_version(name, 1);
    aws.resize(name, 2);
    aws.use_version(name, version);
    groups.wait_for_nodes(1, 2);
    let run = groups.drive(|| plan.spawn_apply(&[]), |_| Reaction::Pass);
    run.fails_with("more than the plan showed");
    assert_eq!(groups.take_writes(), []);
}

#[test]
fn a_mark_goes_when_aws_refuses_the_standby_or_the_roll_is_given_up() {
    const MARK: &str = "terraform-provider-rke2/retiring-since";
    let stage = Stage::default();
    let groups = bound(&stage, 1, 1);
    let node = groups.nodes(Workers).remove(0);
    let is_marked = || {
        let machine = stage.machine_of(&groups.cluster, &node).unwrap();
        !machine["metadata"]["annotations"][MARK].is_null()
    };
    let state = groups.terraform.read_file("terraform.tfstate");
    groups.new_image(Workers, Boot::Joins);
    let run = groups.apply_with(|step| match step {
        Step::Standby(_) => Reaction::Fail(AwsFault::Error(403, "AccessDenied")),
        _ => Reaction::Pass,
    });
    run.fails_with("AccessDenied");
    assert!(!is_marked());

    let killed = groups.apply_with(|step| match step {
        Step::Mark(..) => Reaction::Kill,
        _ => Reaction::Pass,
    });
    assert_eq!(killed.code, None);
    stage.eventually("the mark lands", is_marked);
    groups.terraform.write_file("terraform.tfstate", state);
    groups.aws.use_version(Workers.name(), 1);
    groups.set(Workers, "launch_template_version", 1);
    assert_eq!(impact(&groups.terraform.plan(), Workers), "none");
    groups.apply().succeeds();
    assert!(!is_marked());
    assert_eq!(moves(&groups), [Step::Standby(node)]);
    groups.terraform.assert_empty_plan();
}

#[test]
fn an_apply_replaces_no_more_than_its_plan_counted() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 1);
    let (aws, name) = (&groups.aws, Workers.name());
    let other = aws.add_version(name, Aws::IMAGES[1], "Joins");
    let add_an_outdated_one = |size| {
        aws.use_version(name, other);
        aws.resize(name, size);
        aws.use_version(name, 1);
        groups.wait_for_nodes(1, size);
    };
    add_an_outdated_one(2);
    let plan = groups.terraform.plan();
    assert_eq!(counts(&plan, Workers), json!([1, 0, 0]));
    add_an_outdated_one(3);
    let run = groups.drive(|| plan.spawn_apply(&[]), |_| Reaction::Pass);
    run.fails_with("more than the plan showed");
    assert_eq!(groups.take_writes(), []);

    groups.apply().succeeds();
    assert_eq!(moves(&groups).len(), 6);
    assert_finished(&groups, Workers, 3, 1);
}

#[test]
fn a_drain_that_would_stick_is_refused_before_anything_is_launched() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 1);
    let inside = stage.rig().unwrap().attach_workload(&groups.cluster);
    inside.add_pod(&Pod::new("db").on(&groups.nodes(Workers)[0]));
    inside.settle();
    let version = groups.new_image(Workers, Boot::Joins);
    let saved = groups.terraform.plan();

    inside.add_budget("db", "db", json!({"minAvailable": 1}));
    inside.wait_for_budget("db", json!({"currentHealthy": 1}));
    groups.terraform.plan().fails_with("default/db");
    let run = groups.drive(|| saved.spawn_apply(&[]), |_| Reaction::Pass);
    run.fails_with("default/db");
    assert_eq!(groups.take_writes(), []);

    // As Longhorn's does, this budget gives way once the drain begins.
    groups.set(Workers, "ignored_disruption_budgets", ["default/db"]);
    let run = groups.apply_with(|step| {
        if let Step::Delete(_) = step {
            inside.delete_budget("db");
        }
        Reaction::Pass
    });
    run.succeeds();
    assert_finished(&groups, Workers, 1, version);
}
