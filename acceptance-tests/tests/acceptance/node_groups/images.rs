//! New instances that do not work cost no old one.

use acceptance_tests::Aws;

use super::*;

#[test]
fn a_node_that_is_never_ready_removes_nothing_and_the_old_image_can_be_put_back() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 3);
    groups.new_image(Workers, Boot::NeverReady);
    groups.set(Workers, "max_surge", 3);
    groups.set(Workers, "dead_after", "1s");
    let run = groups.apply();
    run.fails_with(&groups.aws.instances_of(Workers.name())[3].id);
    let first = moves(&groups);
    assert!(matches!(first[..], [Step::Standby(_)]), "{first:?}");

    // Trying again costs at most the canary.
    let canary = groups.nodes(Workers).remove(3);
    groups.apply().fails();
    let of_canary = [Step::Delete(canary.clone()), Step::Terminate(canary)];
    let second = moves(&groups);
    assert!(
        second.iter().all(|step| of_canary.contains(step)),
        "{second:?}"
    );

    groups.aws.use_version(Workers.name(), 1);
    groups.set(Workers, "launch_template_version", 1);
    groups.apply().succeeds();
    assert_finished(&groups, Workers, 3, 1);
}

#[test]
fn a_group_that_cannot_launch_the_wanted_version_loses_nothing() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 2);
    let version = groups.new_image(Workers, Boot::Joins);
    groups.aws.use_version(Workers.name(), 1);
    groups.set(Workers, "join_timeout", "1s");
    groups
        .apply_without_writes()
        .fails_with("launches version 1");

    groups.aws.use_version(Workers.name(), version);
    groups.aws.set_shortage(Workers.name(), true);
    groups.set(Workers, "drain_timeout", "1s");
    groups.apply().fails_with("do not have sufficient capacity");
    assert!(matches!(moves(&groups)[..], [Step::Standby(_)]));

    groups.aws.set_shortage(Workers.name(), false);
    groups.set(Workers, "join_timeout", Value::Null);
    groups.set(Workers, "drain_timeout", Value::Null);
    groups.apply().succeeds();
    assert_finished(&groups, Workers, 2, version);
}

#[test]
fn an_instance_that_never_joined_is_replaced_once_its_time_is_up() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 1);
    groups.botch_next_boot();
    groups.aws.resize(Workers.name(), 2);
    let stray = groups.nodes(Workers).remove(1);
    groups.terraform.assert_empty_plan();

    groups.aws.age_activities(Workers.name());
    assert_eq!(counts(&groups.terraform.plan(), Workers), json!([0, 0, 1]));
    groups.apply().succeeds();
    assert_eq!(moves(&groups), [Step::Terminate(stray)]);
    assert_finished(&groups, Workers, 2, 1);
}

#[test]
fn a_bad_image_can_be_paused_and_its_revert_replaces_no_healthy_node() {
    pause_and_revert(false);
}

#[test]
fn a_revert_that_is_killed_between_its_two_writes_is_finished_by_the_next_apply() {
    pause_and_revert(true);
}

fn pause_and_revert(is_killed: bool) {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 2);
    let (aws, old) = (&groups.aws, groups.nodes(Workers));
    groups.set(Workers, "launch_template_hash", "good");
    groups.apply_without_writes().succeeds();
    groups.new_image(Workers, Boot::NeverRegisters);
    groups.set(Workers, "launch_template_hash", "bad");
    groups.set(Workers, "join_timeout", "2s");
    groups.apply().fails_with("has not joined");
    let [Step::Standby(waiting)] = &moves(&groups)[..] else {
        panic!("one instance goes on standby");
    };

    groups.set(Workers, "paused", true);
    let kept = "is paused, and keeps 2 outdated instances and 1 never-joined instance";
    groups.apply_without_writes().succeeds().warns(kept);
    groups.terraform.plan().assert_empty().warns(kept);

    let (canary, reverted) = (
        groups.nodes(Workers).remove(2),
        format!("{:?}", Boot::Joins),
    );
    let version = aws.add_version(Workers.name(), Aws::IMAGES[0], &reverted);
    groups.set(Workers, "launch_template_version", version);
    groups.set(Workers, "launch_template_hash", "good");
    groups.set(Workers, "paused", Value::Null);
    if is_killed {
        let run = groups.apply_with(|step| match step {
            Step::Terminate(_) => Reaction::Kill,
            _ => Reaction::Pass,
        });
        run.fails();
    }
    let plan = groups.terraform.plan();
    plan.warns("takes 1 instance off standby");
    groups.apply().succeeds();
    assert_eq!(
        moves(&groups),
        [Step::Terminate(canary), Step::ExitStandby(waiting.clone())]
    );
    let described = aws.call("autoscaling", "DescribeAutoScalingGroups", &[]);
    assert_eq!(described.contains("<MinSize>2<"), !is_killed);
    assert_eq!(groups.nodes(Workers), old);
    assert_finished(&groups, Workers, 2, 1);
}
