//! A node that dies during an upgrade fails that apply, and locks nobody out of the next.

use acceptance_tests::Tier::Workers;
use acceptance_tests::{Groups, Harm, Rack, Stage, scenarios};

scenarios![
    a_plain_apply_replaces_the_instance_and_finishes_the_upgrade,
    a_node_resource_fails_the_apply_until_its_host_is_replaced,
];

const CLUSTER: &str = "rke2_cluster_v2.this";
const TURN: &str = "will then replace the nodes";

/// The groups depend on the cluster, as they do in `modules/ec2`.
const GROUPS_CLUSTER: &str = r#"
variable "release" {}
variable "timeout" { default = null }

import {
  to = rke2_cluster_v2.this
  id = var.cluster
}

resource "rke2_cluster_v2" "this" {
  name                 = var.cluster
  kubernetes_version   = var.release
  generate_kube_config = false

  timeouts { update = var.timeout }
}"#;
const DEPENDENCY: &str = r#"
resource "rke2_node_group" "this" { cluster_id = rke2_cluster_v2.this.id }"#;

fn a_plain_apply_replaces_the_instance_and_finishes_the_upgrade(stage: &Stage) {
    let groups = Groups::named_by_id(stage, 1, 2);
    let (terraform, cluster) = (&groups.terraform, stage.cluster(&groups.cluster));
    let current = cluster["spec"]["kubernetesVersion"].as_str().unwrap();
    let mut releases = stage.patch_releases().into_iter();
    let other = releases.find(|release| release != current).unwrap();
    terraform
        .write_file("cluster.tf", GROUPS_CLUSTER)
        .write_file("groups_override.tf", DEPENDENCY)
        .var("release", current);
    groups.set(Workers, "dead_after", "1s").apply().succeeds();

    // Its instance goes on running, so AWS replaces nothing.
    let dead = groups.nodes(Workers).remove(0);
    terraform.var("release", other.as_str());
    let plan = terraform.var("timeout", "20s").plan();
    groups.harm(&dead, Harm::Terminate);
    groups.wait_until_unhealthy(&dead);
    plan.apply().fails_with(TURN);

    terraform.var("timeout", "10m");
    groups.apply().succeeds();
    assert!(!groups.machine_nodes().contains(&dead));
    let applied = &stage.control_plane(&groups.cluster)["status"]["appliedSpec"];
    assert_eq!(applied["kubernetesVersion"], other);
    groups.assert_group(Workers, 2, 1);
    terraform.assert_empty_plan();
}

fn a_node_resource_fails_the_apply_until_its_host_is_replaced(stage: &Stage) {
    stage.needs_nodes(4);
    let (rack, [old, new]) = (Rack::new(stage), stage.patch_releases());
    let terraform = &rack.terraform;
    terraform.var("release", old);
    rack.create_before_destroy().declare(&["s1a", "w1a", "w2a"]);
    rack.apply().succeeds();
    rack.harm("w1a", Harm::Terminate);
    rack.wait_until_unhealthy("w1a");

    terraform.var("release", new.as_str());
    rack.apply().fails_with(TURN);
    // The cluster gives way, and nothing here replaces that host.
    let run = rack.apply();
    run.warns("waits for nodes to be replaced")
        .fails_with("Cannot finish the rollout");
    assert_eq!(terraform.resource(CLUSTER)["awaiting_rollout"], true);

    rack.declare(&["s1a", "w1b", "w2a"]).apply().succeeds();
    let applied = &stage.control_plane(&rack.cluster)["status"]["appliedSpec"];
    assert_eq!(applied["kubernetesVersion"], new);
    terraform.assert_empty_plan();
}
