//! What the provider cannot see, or sees in the wrong place, is never taken for gone.

use acceptance_tests::{Aws, AwsFault, Fault, Harm, On, Role};

use super::*;

const OTHER_ACCOUNT: &str = "210987654321";
const OTHER_REGION: &str = "eu-west-2";
const MACHINES: &str = "/v1/cluster.x-k8s.io.machines";

#[test]
fn a_wrong_region_a_wrong_account_and_an_outage_remove_nothing() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 2);
    let terraform = &groups.terraform;
    // Were its instance taken for gone, this machine would go at once.
    let silent = groups.nodes(Workers).remove(0);
    groups.harm(&silent, Harm::Terminate);
    groups.wait_until_unhealthy(&silent);
    let version = groups.new_image(Workers, Boot::Joins);
    groups
        .set(Workers, "dead_after", "1s")
        .set(Workers, "timeout", "30s");

    let other_region = groups.aws.elsewhere(Aws::ACCOUNT, OTHER_REGION);
    other_region.serve(terraform);
    groups.apply_without_writes().fails_with(OTHER_REGION);
    for (account, region, cause) in [
        (OTHER_ACCOUNT, Aws::REGION, "in the wrong AWS account"),
        (Aws::ACCOUNT, OTHER_REGION, "another account or region"),
    ] {
        let other_aws = groups.aws.elsewhere(account, region);
        other_aws.create_group(Workers.name(), 2, Aws::IMAGES[0], "theirs");
        other_aws.add_version(Workers.name(), Aws::IMAGES[1], "theirs");
        other_aws.serve(terraform);
        groups.apply_without_writes().fails_with(cause);
    }

    groups.aws.serve(terraform);
    terraform.env("AWS_MAX_ATTEMPTS", "1");
    let is_empty = "<DescribeAutoScalingGroupsResponse><DescribeAutoScalingGroupsResult/>\
                    </DescribeAutoScalingGroupsResponse>";
    for (fault, cause) in [
        (
            AwsFault::Error(503, "ServiceUnavailable"),
            "ServiceUnavailable",
        ),
        (AwsFault::Error(403, "AccessDenied"), "AccessDenied"),
        (AwsFault::Body("<html>".into()), "unreadable"),
        (AwsFault::Body(is_empty.into()), "no such group"),
    ] {
        let run = groups.apply_with(|_| Reaction::Fail(fault.clone()));
        run.fails_with(cause).never_says("not-a-real-secret-key");
    }
    assert_eq!(groups.take_writes(), []);

    // The same mistake in an argument, where the group of that name can only be waited for.
    groups
        .set(Workers, "region", OTHER_REGION)
        .set(Workers, "timeout", "1s");
    groups.apply().fails();
    assert_only_records(&groups);

    groups
        .set(Workers, "region", Value::Null)
        .set(Workers, "timeout", Value::Null);
    groups.kill(&silent);
    groups.apply().succeeds();
    assert_finished(&groups, Workers, 2, version);
}

#[test]
fn a_group_of_another_cluster_is_left_alone() {
    let stage = Stage::default();
    let groups = Groups::labelled(&stage, 1, 1);
    groups
        .aws
        .create_group("theirs", 2, Aws::IMAGES[0], "theirs");
    groups.set(Workers, "autoscaling_group_name", "theirs");
    groups.aws.age_activities("theirs");
    groups
        .apply()
        .fails_with("has ever been seen in this cluster");
    assert_only_records(&groups);
}

#[test]
fn an_instance_that_may_be_a_working_node_is_not_terminated() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 1);
    groups.botch_next_boot();
    groups.aws.resize(Workers.name(), 2);
    // For all that anyone can tell, this is that instance.
    stage.start_nodes(&groups.cluster, &[("nameless", &[Role::Worker])]);
    groups.set(Workers, "join_timeout", "1s");
    groups.aws.age_activities(Workers.name());
    groups
        .apply_without_writes()
        .fails_with("may be the host of");
}

#[test]
fn an_instance_that_somebody_has_put_on_standby_is_left_to_them() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 1);
    let theirs = groups.aws.instances_of(Workers.name()).remove(0);
    let parameters = [
        ("AutoScalingGroupName", Workers.name()),
        ("InstanceIds.member.1", &theirs.id),
        ("ShouldDecrementDesiredCapacity", "false"),
    ];
    groups.aws.call("autoscaling", "EnterStandby", &parameters);
    groups.wait_for_nodes(1, 2);
    groups.new_image(Workers, Boot::Joins);
    groups.apply().succeeds();
    assert_eq!(moves(&groups).len(), 3);
    assert!(groups.machine_nodes().contains(&groups.node_of(&theirs)));
}

#[test]
fn a_stale_list_does_not_make_a_killed_applys_standby_somebody_elses() {
    let stage = Stage::default();
    let (groups, rig) = (bound(&stage, 1, 1), stage.rig().unwrap());
    let stale = stage.request("GET", MACHINES, Value::Null);
    groups.new_image(Workers, Boot::Joins);
    let run = groups.apply_with(|step| match step {
        Step::Standby(_) => Reaction::Kill,
        _ => Reaction::Pass,
    });
    assert_eq!(run.code, None);
    stage.eventually("its replacement is launched", || groups.hosts().len() == 3);

    rig.inject(On::get(MACHINES), Fault::Reply(stale));
    let plan = groups.terraform.plan();
    plan.never_says("did not put these on standby");
    plan.warns("this replaces 1 outdated instance");
}

#[test]
fn an_apply_waits_for_a_list_that_has_no_machine_yet() {
    let stage = Stage::default();
    let rig = stage.rig().unwrap();
    let empty = stage.request("GET", MACHINES, Value::Null);
    let groups = Groups::labelled(&stage, 1, 1);
    rig.inject(On::get(MACHINES), Fault::Reply(empty));
    groups.set(Workers, "timeout", "1s");
    groups.set(Servers, "timeout", "1s");
    let run = groups.apply_without_writes();
    run.fails_with("it sees none of the machines");

    groups.set(Workers, "timeout", Value::Null);
    groups.set(Servers, "timeout", Value::Null);
    let mut looks = 0;
    let run = groups.apply_with(|_| {
        looks += 1;
        if looks == 10 {
            rig.clear_faults();
        }
        Reaction::Pass
    });
    run.succeeds();
}
