//! A manifest is judged as RKE2 reads it, and its charts as `chart_values` are.

use acceptance_tests::{Rig, eventually};
use serde_json::json;

use super::*;

fn namespace(metadata: &str) -> String {
    format!("apiVersion: v1\nkind: Namespace\nmetadata: {{{metadata}}}\n")
}

#[test]
fn a_windows_or_an_old_mac_file_works_and_what_rke2_rejects_is_refused() {
    let rig = Rig::new();
    let terraform = running(&rig, json!({}));
    let inside = rig.attach_workload(CLUSTER);
    let file = |name| format!("# Add-ons\n---\n{}", namespace(&format!("name: {name}")));
    let windows = format!("\u{feff}{}", file("shop").replace('\n', "\r\n"));
    let both = format!("{windows}{}", file("old").replace('\n', "\r"));
    terraform.var("manifest", both.as_str()).apply().succeeds();
    for name in ["shop", "old"] {
        let path = format!("/api/v1/namespaces/{name}");
        eventually("RKE2 has applied it", || inside.find(&path).is_some());
    }
    terraform.plan().assert_empty().has_no_warnings();

    let plan = terraform
        .var("manifest", format!("%YAML 1.1\n{windows}"))
        .plan();
    plan.fails_with("at line 1")
        .fails_with("\"invalid_manifest\"");
}

#[test]
fn a_needless_namespace_may_go_and_a_chart_in_the_manifest_is_checked() {
    let rig = Rig::new();
    let terraform = running(&rig, json!({"cni": "cilium"}));
    terraform.var("manifest", namespace("name: shop, namespace: shop"));
    terraform.apply().succeeds();
    let plan = terraform.var("manifest", namespace("name: shop")).plan();
    plan.succeeds().warns("changes Namespace shop");
    terraform.var("manifest", "").plan().fails_with("data_loss");

    let with_config = |spec: Value| {
        let metadata = json!({"name": "rke2-cilium", "namespace": "kube-system"});
        let config = json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChartConfig", "metadata": metadata, "spec": spec});
        let manifest = format!("{}---\n{config}", namespace("name: shop"));
        terraform.var("manifest", manifest).plan()
    };
    let uninstalls = "would uninstall its network";
    with_config(json!({"valuesContent": "MTU: 1380"}))
        .succeeds()
        .warns(uninstalls);
    let aborting = json!({"valuesContent": "MTU: 1380", "failurePolicy": "abort"});
    with_config(aborting).succeeds().never_says(uninstalls);
    with_config(json!({"valuesContent": {"MTU": 1380}})).fails_with("not a string");
}
