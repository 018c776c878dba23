//! What the plan says that a change does.

use acceptance_tests::{Cli, Fault, Health, On, Plan, Rig, Workspace};
use serde_json::{Value, json};

use super::{CLUSTER, DEMO, configured, custom_cluster, max_pods, servers, workers};

const SHOP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop}\n";

/// Asserts the plan's `change_impact`, and that its only warning has `sentence`.
#[track_caller]
fn assert_announces(plan: &Plan, impact: &str, sentence: &str) {
    assert_eq!(plan.change(CLUSTER)["after"]["change_impact"], impact);
    plan.warns(sentence);
    assert_eq!(plan.warnings().len(), 1, "{}", **plan);
}

#[test]
fn the_plan_says_what_happens_to_which_nodes() {
    let rig = Rig::new();
    let terraform = configured(&rig, Cli::Terraform);
    let pools = json!({"batch": workers(2), "main": servers(3), "web": workers(1)});
    terraform.var("pools", pools.clone()).var("manifest", SHOP);
    // No workload cluster is attached, so nothing confirms the manifest.
    assert_eq!(
        terraform
            .apply()
            .succeeds()
            .warns("were not confirmed")
            .warnings()
            .len(),
        1
    );

    let plan = terraform.var("labels", json!({"team": "a"})).plan();
    assert_eq!(plan.change(CLUSTER)["after"]["change_impact"], "none");
    plan.has_no_warnings();

    assert_announces(
        &terraform.var("manifest", "").plan(),
        "reconfigure",
        "deletes ConfigMap shop, which left the manifest",
    );
    terraform.var("manifest", SHOP);

    let fewer = json!({"main": servers(3), "web": workers(1)});
    assert_announces(
        &terraform.var("pools", fewer).plan(),
        "replace",
        "This change deletes pool batch and its 2 machines.",
    );
    let fewer = json!({"batch": workers(2), "main": servers(2), "web": workers(1)});
    assert_announces(
        &terraform.var("pools", fewer).plan(),
        "replace",
        "leaving 2; restarts rke2 on the other servers if the init node goes",
    );
    terraform.var("pools", pools);

    assert_announces(
        &terraform.var("snapshot", 1).plan(),
        "reconfigure",
        "snapshot",
    );
    terraform.var("snapshot", Value::Null);

    let plan = terraform.var("settings", "tls-san: [api.test]").plan();
    assert_announces(
        &plan,
        "restart",
        "This change restarts rke2 on 3 servers, one at a time, without draining.",
    );

    // The value describes the latest change, and does not cause another.
    plan.apply().succeeds();
    terraform.plan().assert_empty().has_no_warnings();
    assert_eq!(terraform.resource(CLUSTER)["change_impact"], "restart");
    terraform.var("labels", Value::Null).apply().succeeds();
    assert_eq!(terraform.resource(CLUSTER)["change_impact"], "none");
}

#[test]
fn the_plan_names_values_that_will_not_work() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 1, 0);
    let worker = rig.join_nodes(DEMO, 0, 1).remove(0);

    let dropped =
        "kubelet-args: [v=2]\nwrite-kubeconfig-group: 1000\nwrite-kubeconfig-mode: '0644'\n";
    terraform.var("settings", dropped).var("concurrency", "0");
    let plan = terraform.plan();
    plan.fails_with("kubelet-args in machine_global_config is not a setting")
        .fails_with("similar name is kubelet-arg.")
        .fails_with("write-kubeconfig-group in machine_global_config is a number")
        .fails_with("write-kubeconfig-mode in machine_global_config is valid in RKE2, but Rancher");
    let plan = terraform.var("allow", ["invalid_value"]).plan();
    plan.warns("drops silently")
        .warns("A worker_concurrency of \"0\" means no limit")
        .never_says("restarts rke2");
    plan.apply().succeeds();
    terraform.var("allow", Value::Null).apply().succeeds();

    rig.set_health(DEMO, &worker, Health::Unhealthy);
    terraform.plan().assert_empty().has_no_warnings();
    terraform.var("settings", format!("{dropped}{}", max_pods(200)));
    terraform
        .plan()
        .warns("has machines that are not ready, which can stall the rollout")
        .warns(&worker)
        .warns("restarts rke2 on 1 worker, all at once")
        .warns("Rancher holds this already")
        .never_says("no limit");

    rig.inject(On::get("-release/"), Fault::Status(403));
    rig.inject(On::get("machines"), Fault::Status(403));
    let blind = terraform.plan();
    blind
        .warns("could not be checked against Rancher's release list")
        .warns("The machines could not be counted, or checked for health");
    assert_eq!(blind.change(CLUSTER)["after"]["change_impact"], "restart");
}

#[test]
fn an_entry_that_would_stop_the_planner_is_an_error() {
    let expressions = [
        (
            r#"key = "a"|operator = "In""#,
            "values must not be empty for In",
        ),
        (
            r#"key = "a"|operator = "NotIn"|values = []"#,
            "values must not be empty for NotIn",
        ),
        (
            r#"key = "a"|operator = "Exists"|values = ["b"]"#,
            "values must be empty for Exists",
        ),
        (
            r#"key = "a"|operator = "In"|values = ["b c"]"#,
            r#"values has "b c""#,
        ),
        (
            r#"key = "a b"|operator = "Exists""#,
            "key must be a label's key",
        ),
        (r#"operator = "Exists""#, "key must be a label's key"),
        (r#"key = "a""#, "operator must be one of In, NotIn"),
    ];
    let terraform = Workspace::offline(Cli::Terraform);
    let validate = |block: &str, body: &str| {
        let hcl = format!(
            r#"resource "rke2_cluster_v2" "this" {{
              name               = "demo"
              kubernetes_version = "v1.30.5+rke2r1"
              rke_config {{|{block} {{|{body}|}}|}}
            }}"#
        );
        terraform.write(hcl.replace('|', "\n")).validate()
    };
    let blocks = ["machine_selector_config", "machine_selector_files"];
    for ((expression, problem), block) in expressions.into_iter().zip(blocks.iter().cycle()) {
        let selector = format!("machine_label_selector {{|match_expressions {{|{expression}|}}|}}");
        validate(block, &selector).fails_with(&format!(
            "{block}[0].machine_label_selector[0].match_expressions[0].{problem}"
        ));
    }
    let both = r#"file_sources {|secret { name = "a" }|configmap { name = "b" }|}"#;
    validate(blocks[1], both).fails_with("configmap cannot share a file_sources block");
}
