//! An apply waits until RKE2 has applied the manifest.

use acceptance_tests::{Controller, Rig, Workload};
use serde_json::{Value, json};

use super::*;
use crate::preflight::sent_downstream;

const ADDON: &str = "/apis/k3s.cattle.io/v1/namespaces/kube-system/addons/addons";
const SETTINGS: &str = "/api/v1/namespaces/default/configmaps/settings";

fn settings(value: &str) -> String {
    config_map("default", "settings", value)
}

fn live_value(inside: &Workload) -> Value {
    inside.get(SETTINGS)["data"]["value"].clone()
}

#[test]
fn an_apply_waits_for_the_manifest_and_fails_with_its_event() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    let inside = rig.attach_workload(CLUSTER);

    inside.pause(Controller::Deploy);
    terraform.var("manifest", settings("one"));
    let run = apply_once_released(&rig, &terraform, ADDON, || {
        inside.resume(Controller::Deploy)
    });
    run.succeeds().never_says(UNCONFIRMED);
    assert_eq!(live_value(&inside), "one");

    // The API server quotes the invalid label, which is also the Secret's value.
    let password = format!("{PASSWORD}!");
    let labelled = secret(&password).replace(
        "metadata:\n",
        &format!("metadata:\n  labels: {{copy: {password}}}\n"),
    );
    terraform.var("manifest", documents(&[&settings("two"), &labelled]));
    let unsaved = terraform.read_file("terraform.tfstate");
    for _attempt in 0..2 {
        let run = terraform.apply();
        run.fails_with(FAILED)
            .fails_with("failed to create default/login")
            .never_says(PASSWORD);
    }
    // A killed apply saves no state, and a further edit must not hide its manifest.
    terraform
        .write_file("terraform.tfstate", unsaved)
        .var("settings", "kubelet-arg: [max-pods=150]")
        .run(&["apply", "-auto-approve", "-refresh=false"])
        .fails_with("failed to create default/login");
    let events = inside.list("/api/v1/events?fieldSelector=reason%3DApplyManifestFailed");
    assert!(events[0]["message"].as_str().unwrap().contains(PASSWORD));

    // The old failure's event is still there.
    terraform.var(
        "manifest",
        documents(&[&settings("three"), &secret(&password)]),
    );
    terraform.apply().succeeds().never_says(UNCONFIRMED);
    assert_eq!(live_value(&inside), "three");
    terraform.assert_empty_plan();

    let mark = rig.mark();
    terraform.var("manifest", config_map("absent", "lost", "a"));
    terraform.var("wait", false).apply().succeeds();
    let sent = sent_downstream(&rig, mark);
    assert!(!sent.iter().any(|request| request.path.contains("/addons")));

    // The manifest still fails, but these applies do not touch it.
    terraform
        .var("wait", Value::Null)
        .var("labels", json!({"team": "a"}))
        .apply()
        .succeeds();
    terraform
        .var("settings", "kubelet-arg: [max-pods=200]")
        .apply()
        .succeeds();
    terraform
        .var("values", json!({"rke2-ingress-nginx": {"replicas": 2}}))
        .apply()
        .succeeds();
}

#[test]
fn the_revert_of_a_failed_manifest_restores_its_objects() {
    const ROUTES: &str = "/api/v1/namespaces/default/configmaps/routes";
    let rig = Rig::new();
    let terraform = rig.terraform();
    create(&rig, &terraform);
    let inside = rig.attach_workload(CLUSTER);
    let good = documents(&[&settings("one"), &config_map("default", "routes", "a")]);
    let bad = documents(&[&settings("two"), &config_map("default", "In_Valid", "a")]);
    let stored = || rig.cluster(CLUSTER)["spec"]["rkeConfig"]["additionalManifest"].clone();
    let is_restored = || live_value(&inside) == "one" && inside.find(ROUTES).is_some();
    let set = |text: &str, wait: Option<bool>| terraform.var("manifest", text).var("wait", wait);

    set(&good, None).apply().succeeds();
    assert_eq!(stored(), good);
    set(&bad, None).apply().fails_with(FAILED);
    assert!(!is_restored());
    set(&good, None).apply().succeeds().never_says(UNCONFIRMED);
    assert!(is_restored());
    terraform.assert_empty_plan();

    // The comment that made RKE2 apply it stays through other changes, and goes with the text.
    let reverted = stored();
    terraform
        .var("labels", json!({"a": "b"}))
        .apply()
        .succeeds();
    assert_eq!(stored(), reverted);
    let good = good + "# again\n";
    set(&good, None).apply().succeeds();
    assert_eq!(stored(), good);

    set(&bad, Some(false)).apply().succeeds();
    eventually("the failed text does its harm", || {
        inside.find(ROUTES).is_none()
    });
    set(&good, Some(false)).apply().succeeds();
    eventually("the revert arrives", is_restored);
    terraform.assert_empty_plan();

    // RKE2 forgets a kind that only a failed text had.
    set(&documents(&[&bad, &secret("a")]), None)
        .apply()
        .fails_with(FAILED);
    let run = set(&good, None).apply();
    run.succeeds().warns("will not delete Secret login");
}

#[test]
fn moving_to_manifests_prunes_nothing_and_a_rewritten_file_is_still_confirmed() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let chart = helm_chart("shop");
    create(
        &rig,
        terraform.var("manifest", documents(&[&settings("one"), &chart])),
    );
    let inside = rig.attach_workload(CLUSTER);
    let chart_path = "/apis/helm.cattle.io/v1/namespaces/kube-system/helmcharts/shop";
    let uids = || [SETTINGS, chart_path].map(|path| inside.get(path)["metadata"]["uid"].clone());
    let before = uids();

    terraform.var("manifest", Value::Null);
    terraform.var(
        "manifests",
        json!({"chart": chart, "settings": settings("one")}),
    );
    terraform
        .apply()
        .succeeds()
        .never_says(UNCONFIRMED)
        .never_says("ConfigMap settings");
    assert_eq!(uids(), before);
    terraform.assert_empty_plan();

    // At the restart RKE2 rewrites the file, so the checksum never becomes that of our text.
    inside.pause(Controller::Deploy);
    terraform.var("settings", "kubelet-arg: [max-pods=200]");
    terraform.var(
        "manifests",
        json!({"chart": chart, "settings": settings("two")}),
    );
    let run = apply_once_released(&rig, &terraform, ADDON, || {
        inside.resume(Controller::Deploy)
    });
    run.succeeds().never_says(UNCONFIRMED);
    assert_eq!((live_value(&inside), uids()), (json!("two"), before));
    assert!(inside.get(chart_path)["spec"]["set"].is_object());
    terraform.assert_empty_plan();

    terraform
        .var("manifests", json!({"chart": chart}))
        .apply()
        .succeeds();
    assert_eq!(inside.find(SETTINGS), None);

    // Where objects are compared, a Secret's `stringData` counts too.
    let with_password = |password| {
        terraform.var(
            "manifests",
            json!({"chart": chart, "login": secret(password)}),
        )
    };
    with_password("first").apply().succeeds();
    inside.pause(Controller::Deploy);
    let resume = || inside.resume(Controller::Deploy);
    apply_once_released(&rig, with_password(PASSWORD), ADDON, resume).succeeds();
}
