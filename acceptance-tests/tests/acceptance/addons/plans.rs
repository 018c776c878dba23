//! What the plan says of a manifest, and what it refuses.

use acceptance_tests::{Kind, Rig};
use serde_json::json;

use super::*;

#[test]
fn the_plan_lists_each_object_and_refuses_to_prune_data() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let object = |version, kind, name| {
        format!("apiVersion: {version}\nkind: {kind}\nmetadata:\n  name: {name}\n")
    };
    let precious = [
        object("v1", "Namespace", "shop"),
        object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "carts.example.com",
        ),
        object("v1", "PersistentVolumeClaim", "orders"),
        helm_chart("database"),
    ];
    let [kept, old, new] =
        ["untouched", "leaving", "arriving"].map(|name| config_map("default", name, "a"));
    let all_precious = precious.join("---\n");
    let before = documents(&[&all_precious, &kept, &old, &secret("first-password")]);
    create(&rig, terraform.var("manifest", before));

    let mark = rig.mark();
    let after = documents(&[&secret(PASSWORD), &new, &kept, &all_precious]);
    let plan = terraform.var("manifest", after).plan();
    plan.succeeds()
        .warns("adds ConfigMap arriving")
        .warns("changes Secret login")
        .warns("deletes ConfigMap leaving");
    plan.never_says("untouched")
        .never_says(PASSWORD)
        .never_says("first-password");

    let plan = terraform.var("manifest", kept).plan();
    for text in [
        "Namespace shop",
        "carts.example.com",
        "orders",
        "database",
        "data_loss",
    ] {
        plan.fails_with(text);
    }
    terraform.var("manifest", "").plan().fails_with("data_loss");
    rig.assert_no_writes_since(mark);
    terraform
        .var("allow", json!(["data_loss"]))
        .apply()
        .succeeds();
    assert_eq!(
        rig.cluster(CLUSTER)["spec"]["rkeConfig"]["additionalManifest"]
            .as_str()
            .unwrap_or_default(),
        ""
    );
}

#[test]
fn a_manifest_that_another_writer_broke_still_protects_its_data() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let shop = "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n";
    create(&rig, terraform.var("manifest", shop));
    let store = |text: &str| {
        let theirs = json!({"spec": {"rkeConfig": {"additionalManifest": text}}});
        rig.patch(Kind::Cluster, CLUSTER, theirs);
    };

    store(&documents(&[shop, "foo: bar\n"]));
    let plan = terraform
        .var("manifest", config_map("default", "x", "a"))
        .plan();
    plan.fails_with("Namespace shop").fails_with("data_loss");
    store("foo: bar\n");
    terraform
        .run(&["apply", "-auto-approve", "-refresh-only"])
        .succeeds();
    terraform.plan().fails_with("Namespace shop");
    terraform.var("manifest", shop).apply().succeeds();
}

#[test]
fn an_object_gets_no_second_owner_and_one_that_has_two_blocks_nothing_else() {
    const TWO_OWNERS: &str = "an object with two owners";
    let rig = Rig::new();
    let terraform = rig.terraform();
    let config = helm_chart("rke2-calico").replace("HelmChart", "HelmChartConfig");
    let values = json!({"rke2-calico": {}});
    terraform.write(include_str!("cluster.tf"));
    terraform
        .var("manifest", config)
        .var("values", values.clone());
    terraform.plan().fails_with(TWO_OWNERS);

    create(&rig, terraform.var("values", json!(null)));
    let plan = terraform.var("values", values.clone()).plan();
    plan.fails_with(TWO_OWNERS)
        .fails_with("HelmChartConfig kube-system/rke2-calico");

    let theirs = json!({"spec": {"rkeConfig": {"chartValues": values}}});
    rig.patch(Kind::Cluster, CLUSTER, theirs);
    let run = terraform.var("settings", "kubelet-arg: [v=2]").apply();
    run.succeeds().warns(TWO_OWNERS);
}

#[test]
fn a_setting_that_uninstalls_a_bundled_chart_is_refused_or_named() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    let disabling = |chart| terraform.var("settings", format!("disable: [{chart}]"));

    let plan = disabling("rke2-calico").plan();
    plan.fails_with("rke2-calico").fails_with("network_change");
    let plan = disabling("rke2-metrics-server").plan();
    plan.succeeds().warns("turn off rke2-metrics-server");
    disabling("rke2-snapshot-controller-crd")
        .var("allow", json!(["data_loss"]))
        .apply()
        .succeeds()
        .warns("turn off rke2-snapshot-controller-crd");
}
