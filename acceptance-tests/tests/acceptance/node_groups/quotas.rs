//! AWS's limits on calls, its pages, and the settings under which a group cannot roll.

use acceptance_tests::AwsFault;

use super::*;

#[test]
fn a_look_takes_three_calls_at_most_and_outlasts_throttling_and_an_empty_page() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 1);
    let (aws, terraform) = (&groups.aws, &groups.terraform);
    aws.watch_every_call(terraform);
    aws.add_activities(Workers.name(), 1_000);
    // A machine that is not up, and that no activity of this group explains.
    let command = format!(
        "{} --node-name i-0123456789abcdef0 --worker",
        stage.node_command(&groups.cluster)
    );
    stage
        .rig()
        .unwrap()
        .hold(&groups.cluster, acceptance_tests::Hold::Rollout);
    stage.rig().unwrap().run_node_command(&command);
    let calls_of_a_refresh = || {
        let (seen, target) = (aws.calls().len(), Groups::address(Workers));
        let plan = terraform.plan_with(&["-refresh-only", "-target", &target]);
        plan.succeeds().never_says("Cannot count");
        Vec::from_iter(
            aws.calls()[seen..]
                .iter()
                .map(|call| call.action.replace("Describe", "")),
        )
    };
    let (group, activities) = ("AutoScalingGroups", "ScalingActivities");
    assert_eq!(calls_of_a_refresh(), [group, activities, activities]);

    groups.new_image(Workers, Boot::Joins);
    groups.set(Workers, "paused", true).apply().succeeds();
    assert_eq!(
        calls_of_a_refresh(),
        [group, activities, "LaunchTemplateVersions"]
    );

    let empty_page = "<DescribeAutoScalingGroupsResponse><DescribeAutoScalingGroupsResult>\
        <NextToken>0</NextToken></DescribeAutoScalingGroupsResult></DescribeAutoScalingGroupsResponse>";
    let named = [("AutoScalingGroupNames.member.1", Workers.name())];
    let full_page = aws.call("autoscaling", "DescribeAutoScalingGroups", &named);
    let mut faults = vec![AwsFault::Body(full_page), AwsFault::Body(empty_page.into())];
    faults.extend(vec![AwsFault::Error(400, "Throttling"); 8]);
    terraform.env("AWS_MAX_ATTEMPTS", "1");
    aws.intercept(move |_| faults.pop());
    assert_eq!(calls_of_a_refresh().len(), 12);

    aws.intercept(|call| {
        (call.action == "DescribeLaunchTemplateVersions")
            .then_some(AwsFault::Error(403, "UnauthorizedOperation"))
    });
    terraform
        .plan()
        .warns("needs ec2:DescribeLaunchTemplateVersions");
}

#[test]
fn a_suspended_launch_or_a_warm_pool_is_refused_by_name_before_any_write() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 1);
    let name = ("AutoScalingGroupName", Workers.name());
    let call = |action, more: &[_]| {
        groups
            .aws
            .call("autoscaling", action, &[&[name], more].concat())
    };
    groups.new_image(Workers, Boot::Joins);
    call(
        "SuspendProcesses",
        &[("ScalingProcesses.member.1", "Launch")],
    );
    groups.terraform.plan().warns("has Launch suspended");
    groups
        .apply_without_writes()
        .fails_with("has Launch suspended");

    call("ResumeProcesses", &[]);
    call("PutWarmPool", &[("MinSize", "1")]);
    groups.terraform.plan().warns("has a warm pool");
    groups.apply_without_writes().fails_with("has a warm pool");
}
