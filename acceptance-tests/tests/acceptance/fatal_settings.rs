//! The plan refuses what would stop a node, and lets a cluster that is broken already be changed.

mod manifests;
mod others;

use acceptance_tests::{Kind, Rig, Workspace};
use serde_json::{Value, json};

use crate::nodes::CLUSTER;

const THIS: &str = "rke2_cluster_v2.this";
const NEXT: &str = "v1.33.5+rke2r1";
const FATAL: &str = "\"fatal_setting\"";
const HELD: &str = "Rancher holds this already";

/// Applies `fatal_settings/cluster.tf` with these settings, and joins a server and a worker.
fn running(rig: &Rig, settings: Value) -> Workspace {
    let terraform = rig.terraform();
    terraform.write(include_str!("fatal_settings/cluster.tf"));
    terraform.var("settings", settings).apply().succeeds();
    rig.join_nodes(CLUSTER, 1, 1);
    terraform
}

fn api_server(arguments: &[&str]) -> Value {
    json!({"kube-apiserver-arg": arguments})
}

#[test]
fn each_mistake_is_refused_at_its_argument_with_its_override() {
    let rig = Rig::new();
    let terraform = running(&rig, json!({}));
    let mark = rig.mark();
    #[rustfmt::skip]
    let cases = [
        (api_server(&["audit-log-maxag=90"]), "Did you mean audit-log-maxage?", FATAL),
        (api_server(&["--audit-log-maxage 90"]), "Write flag=value", FATAL),
        (api_server(&["enable-admission-plugins=PodSecurityPolicy,NodeRestriction"]), "removed in 1.25", FATAL),
        (json!({"kubelet-arg": ["network-plugin=cni"]}), "removed in 1.24", FATAL),
        (json!({"audit-policy-file": "/etc/rancher/rke2/audit-policy.yaml"}), "is a path", FATAL),
        (json!({"kube-apiserver-args": ["anonymous-auth=false"]}), "similar name is kube-apiserver-arg", "\"invalid_value\""),
        (json!({"profil": "cis"}), "similar name is profile", "\"invalid_value\""),
        (api_server(&["service-account-issuer=https://oidc.test"]), "drops the issuer", "\"token_loss\""),
    ];
    for (settings, cause, waiver) in cases {
        let plan = terraform.var("settings", settings).plan();
        plan.fails_with(cause).fails_with(waiver);
        plan.says("machine_global_config");
    }

    terraform.var("settings", json!({"profile": "cis"}));
    let selected = |is_set| json!({"protect-kernel-defaults": is_set});
    let plan = terraform.var("for_workers", selected(false)).plan();
    plan.fails_with("beside a CIS profile");
    let plan = terraform.var("for_workers", selected(true)).plan();
    plan.succeeds().warns("vm.overcommit_memory=1");

    let hardening = ["read-only-port=0", "streaming-connection-idle-timeout=5m"];
    terraform.var("settings", json!({"kubelet-arg": hardening}));
    let plan = terraform
        .var("for_workers", json!({"kubelet-arg": ["max-pods=250"]}))
        .plan();
    plan.succeeds()
        .warns("lose read-only-port and streaming-connection-idle-timeout");

    let plan = terraform.var("schedule", "daily").plan();
    plan.fails_with("no snapshot is taken")
        .says("snapshot_schedule_cron");
    rig.assert_no_writes_since(mark);
}

#[test]
fn an_upgrade_is_refused_a_flag_that_did_not_change_and_is_an_effect_of_its_own() {
    let rig = Rig::new();
    let terraform = running(
        &rig,
        api_server(&["audit-log-maxage=30", "cloud-provider=external"]),
    );
    let plan = terraform.var("kubernetes", NEXT).plan();
    plan.fails_with("the flag cloud-provider, which Kubernetes removed in 1.33");

    let plan = terraform
        .var("settings", api_server(&["audit-log-maxage=30"]))
        .plan();
    plan.succeeds()
        .warns("from v1.32.5+rke2r1 to v1.33.5+rke2r1");
    let effects = plan.change(THIS)["after"]["change_effects"]
        .as_array()
        .unwrap();
    let upgrade = json!({"kind": "upgrade", "target": "v1.32.5+rke2r1 to v1.33.5+rke2r1"});
    assert!(effects.contains(&upgrade), "{effects:?}");
    assert!(effects.iter().any(|effect| effect["kind"] == "restart"));
}

#[test]
fn a_value_that_was_unknown_is_refused_in_the_apply() {
    let rig = Rig::new();
    let fatal = api_server(&["audit-log-maxag=90"]);
    let terraform = rig.terraform();
    terraform.write(include_str!("fatal_settings/cluster.tf"));
    terraform
        .var("is_late", true)
        .var("settings", fatal.clone());
    let plan = terraform.plan();
    plan.succeeds();
    plan.apply().fails_with("audit-log-maxage");
    assert!(rig.find(Kind::Cluster, CLUSTER).is_none());

    let old = api_server(&["cloud-provider=external"]);
    terraform.var("settings", old).apply().succeeds();
    rig.join_nodes(CLUSTER, 1, 1);
    let mark = rig.mark();
    let plan = terraform.var("settings", fatal).plan();
    plan.succeeds();
    plan.apply().fails_with("audit-log-maxage");
    rig.assert_no_writes_since(mark);

    // The unknown settings may well drop the flag that the upgrade would be refused for.
    terraform.var("settings", json!({})).var("kubernetes", NEXT);
    terraform.apply().succeeds();
}

#[test]
fn a_broken_cluster_takes_a_label_a_restore_and_its_repair() {
    let rig = Rig::new();
    let terraform = running(&rig, json!({}));
    let snapshot = rig.add_snapshot(CLUSTER);
    // The snapshot's version lacks the first.
    let settings = api_server(&["emulation-forward-compatible=true", "audit-log-maxag=90"]);
    terraform.var("settings", settings).var("kubernetes", NEXT);
    let applied = terraform.var("allow", ["fatal_setting"]).apply();
    applied.succeeds().warns("allowed only because");

    terraform
        .var("allow", Value::Null)
        .var("labels", json!({"team": "a"}));
    terraform.apply().succeeds().warns(HELD);

    terraform
        .var("restore", snapshot)
        .var("kubernetes", "v1.32.5+rke2r1");
    terraform.apply().succeeds().warns("only from 1.33");
    terraform
        .var("settings", json!({}))
        .apply()
        .succeeds()
        .never_says(HELD);
    terraform.plan().assert_empty().has_no_warnings();
}
