//! A node leaves load balancers before it loses its pods.

use std::time::{Duration, Instant};

use acceptance_tests::{Fault, On, Pod};

use super::*;

const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

#[test]
fn a_node_is_taken_out_of_load_balancers_first_and_put_back_if_it_stays() {
    let stage = Stage::default();
    let (groups, rig) = (bound(&stage, 1, 1), stage.rig().unwrap());
    let (inside, old) = (
        rig.attach_workload(&groups.cluster),
        groups.nodes(Workers).remove(0),
    );
    inside.create(json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "default", "name": "shop"},
        "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]},
    }));
    let is_excluded =
        || inside.get(&format!("/api/v1/nodes/{old}"))["metadata"]["labels"][EXCLUDED] == "true";
    let version = groups.new_image(Workers, Boot::Joins);
    groups.set(Workers, "deregistration_delay", "2s");

    let refusal = rig.inject(On::delete("/machines/"), Fault::Status(422));
    groups.apply().fails_with("Cannot remove machine");
    assert!(!is_excluded());
    refusal.clear();

    let mut labelled_at = None;
    let run = groups.apply_with(|step| {
        match step {
            Step::Other(write) if write.contains("/nodes/") => labelled_at = Some(Instant::now()),
            Step::Delete(_) => {
                assert!(is_excluded());
                // The provider's clock started just before the write was seen here.
                assert!(labelled_at.unwrap().elapsed() > Duration::from_secs(1));
            }
            _ => {}
        }
        Reaction::Pass
    });
    run.succeeds();
    assert_finished(&groups, Workers, 1, version);
}

#[test]
fn a_roll_that_would_empty_the_groups_load_balancer_does_not_begin() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 1);
    let (aws, name) = (&groups.aws, ("AutoScalingGroupName", Workers.name()));
    let target_group = [("Name", "web"), ("TargetType", "lambda")];
    let created = aws.call("elasticloadbalancing", "CreateTargetGroup", &target_group);
    let arn = created.split(['<', '>']).find(|it| it.starts_with("arn:"));
    let attachment = [name, ("TargetGroupARNs.member.1", arn.unwrap())];
    aws.call("autoscaling", "AttachLoadBalancerTargetGroups", &attachment);
    let version = groups.new_image(Workers, Boot::Joins);
    groups.terraform.plan().warns("would currently be refused");
    groups
        .apply_without_writes()
        .fails_with("Raise min_size to 2");

    aws.resize(Workers.name(), 2);
    groups.wait_for_nodes(1, 2);
    groups
        .terraform
        .plan()
        .warns("keeps 1 target during the roll");
    groups.apply().succeeds();
    assert_finished(&groups, Workers, 2, version);
}

#[test]
fn workers_that_go_in_turn_stop_going_once_a_system_workload_suffers() {
    let stage = Stage::default();
    let groups = bound(&stage, 1, 4);
    let inside = stage.rig().unwrap().attach_workload(&groups.cluster);
    let server = groups.nodes(Servers).remove(0);
    inside.add_deployment(&Pod::new("kube-system/dns").on(&server), 1);
    inside.wait_for_ready_pods("dns", 1);
    groups.new_image(Workers, Boot::Joins);
    groups.set(Workers, "max_surge", 3);
    groups.set(
        Workers,
        "health_check",
        json!({"soak": "0s", "timeout": "1s"}),
    );

    let (mut deleted, dns) = (0, "/apis/apps/v1/namespaces/kube-system/deployments/dns");
    let run = groups.apply_with(|step| {
        deleted += usize::from(matches!(step, Step::Delete(_)));
        // The first of the three that follow the canary.
        if matches!(step, Step::Delete(_)) && deleted == 2 {
            let pod = inside
                .list("/api/v1/pods?labelSelector=app%3Ddns")
                .remove(0);
            inside.set_ready(
                &format!("kube-system/{}", pod["metadata"]["name"].as_str().unwrap()),
                false,
            );
            stage.eventually("it is missed", || {
                inside.get(dns)["status"]["readyReplicas"] != 1
            });
        }
        Reaction::Pass
    });
    run.fails_with("are no longer healthy");
    assert_eq!((deleted, groups.take_peak(Workers)), (2, 7));
}
