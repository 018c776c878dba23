//! "Applied" means rolled out.

use acceptance_tests::{Harm, Kind, Role, Stage, scenarios};
use serde_json::{Value, json};

use crate::portable::cluster::Cluster;

scenarios![
    every_kind_of_change_has_reached_the_node_when_the_apply_ends,
    a_minor_change_is_waited_for_on_every_server,
    a_timeout_names_its_cause_and_the_fix_is_waited_for,
    a_sync_doubts_a_cluster_that_has_only_just_been_written,
];

fn every_kind_of_change_has_reached_the_node_when_the_apply_ends(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    cluster.set("charts", "rke2-calico: {}\nrke2-coredns: {replicaCount: 1}");
    cluster.start(&[("s1", &Role::ALL)]);
    let [_, newer] = stage.patch_releases();

    for (variable, value, restarts) in [
        (
            "charts",
            "rke2-calico: {}\nrke2-coredns: {replicaCount: 2}",
            false,
        ),
        (
            "charts",
            "rke2-coredns: {replicaCount: 2, resources: null, hpa: {min: null}}",
            false,
        ),
        (
            "settings",
            "kubelet-arg: [max-pods=120]\nprofile: null",
            true,
        ),
        ("concurrency", "2", false),
        ("release", &newer, true),
    ] {
        let seen = cluster.events().len();
        cluster.set(variable, value).apply().succeeds();
        cluster.assert_at_rest();
        assert_eq!(cluster.nodes_that("ran install", seen), ["s1"], "{value}");
        let restarted = cluster.nodes_that("restarted", seen);
        assert_eq!(!restarted.is_empty(), restarts, "{value}");
    }
    assert_eq!(
        cluster.machine("s1")["status"]["nodeInfo"]["kubeletVersion"],
        newer
    );
    cluster.terraform.plan().assert_empty().has_no_warnings();

    // Both of Rancher's own edits were in play.
    let applied = &stage.control_plane(&cluster.name)["status"]["appliedSpec"];
    let global = json!({"cattle": {"clusterId": stage.management_id(&cluster.name)}});
    let values = json!({"rke2-coredns": {"replicaCount": 2, "hpa": {}, "global": global}});
    assert_eq!(applied["chartValues"], values);

    let sync = r#"resource "rke2_cluster_sync" "this" {
      cluster_id = rke2_cluster_v2.this.id
      timeouts { create = "1m" }
    }"#;
    cluster
        .terraform
        .write_file("sync.tf", sync)
        .apply()
        .succeeds();
    cluster.terraform.assert_empty_plan();
}

/// Rancher reports `Ready` in the very pass that hands such a change out, unless a node is in two
/// of its tiers: the second would find it behind.
fn a_minor_change_is_waited_for_on_every_server(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    cluster.start(&[("s1", &Role::ALL), ("s2", &[Role::ControlPlane])]);

    // Somebody else's change is passing through, which is no reason not to wait.
    let seen = cluster.events().len();
    let theirs = json!({"spec": {"rkeConfig": {"additionalManifest": "# theirs"}}});
    let plan = cluster
        .set("settings", "kubelet-arg: [max-pods=120]")
        .plan();
    stage.patch(Kind::Cluster, &cluster.name, theirs);
    cluster.wait_for_message("configuring");
    plan.apply().succeeds();
    assert_eq!(cluster.nodes_that("restarted", seen), ["s1", "s2"]);
    cluster.assert_at_rest();

    let seen = cluster.events().len();
    cluster.set("concurrency", "2").apply().succeeds();
    assert_eq!(cluster.nodes_that("ran install", seen), ["s1", "s2"]);
    cluster.assert_at_rest();

    stage.replan_slowly();
    stage.harm(&cluster.name, "s2", Harm::Install);
    let failing = cluster.set("concurrency", "3").spawn_apply();
    cluster.wait_for_message("error applying plan");
    failing.interrupt().fails();
    cluster.set("concurrency", "4");
    cluster
        .apply_briefly()
        .fails_with("error applying plan")
        .fails_with(&cluster.machine_name("s2"));
}

fn a_sync_doubts_a_cluster_that_has_only_just_been_written(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    cluster.start(&[("s1", &Role::ALL), ("s2", &[Role::ControlPlane])]);
    let sync = format!(
        r#"resource "rke2_cluster_sync" "this" {{
          cluster_id = rke2_cluster_v2.this.id
          timeouts {{ create = {:?} }}
        }}"#,
        stage.short_timeout()
    );
    cluster.terraform.write_file("sync.tf", sync);

    stage.replan_slowly();
    stage.harm(&cluster.name, "s2", Harm::Install);
    cluster.set("wait", false);
    let run = cluster.set("concurrency", "3").apply();
    run.fails_with("Cannot confirm that cluster");
}

fn a_timeout_names_its_cause_and_the_fix_is_waited_for(stage: &Stage) {
    let cluster = Cluster::declare(stage);
    cluster.start(&[("s1", &Role::ALL)]);

    cluster.set("file_secret", stage.name("missing"));
    cluster
        .apply_briefly()
        .fails_with(&format!("secrets {:?} not found", stage.name("missing")));

    let seen = cluster.events().len();
    cluster.set("file_secret", Value::Null);
    cluster.set("settings", "kubelet-arg: [max-pods=120]");
    cluster.terraform.apply().succeeds();
    assert_eq!(cluster.nodes_that("restarted", seen), ["s1"]);
    cluster.assert_at_rest();
}
