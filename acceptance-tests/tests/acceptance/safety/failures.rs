//! Each fault ends in success or a clear error, with state true to Rancher.

use acceptance_tests::{Cli, Fault, Kind, On, Reply, Request, Rig, Run};
use serde_json::{Value, json};

use super::{
    CLUSTER, DEMO, DEMO_PATH, assert_max_pods, configured, custom_cluster, live_settings, max_pods,
    on_patch, status_in_state,
};

#[test]
fn passing_faults_are_retried() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 1, 1);
    let machines = rig.machine_uids(DEMO);
    // A request is given up after a quarter of this.
    terraform.env("RANCHER_TIMEOUT", "12s");

    let rounds = [
        vec![Fault::Status(409), Fault::RetryAfter(429, 1)],
        vec![Fault::Html(502), Fault::Html(503), Fault::Html(504)],
        vec![Fault::Disconnect, Fault::Hang],
        vec![Fault::LoseReply],
        vec![Fault::LoseReplyBehind(504)],
    ];
    for (count, faults) in (101..).zip(rounds) {
        let mut injected = Vec::new();
        for fault in faults {
            if !matches!(fault, Fault::Hang) {
                injected.push(rig.inject(On::get(DEMO_PATH).once(), fault.clone()));
            }
            injected.push(rig.inject(on_patch().once(), fault));
        }
        let generation = || rig.cluster(DEMO)["metadata"]["generation"].as_u64();
        let before = generation();
        terraform
            .var("settings", max_pods(count))
            .apply()
            .succeeds();

        assert!(rig.is_rolled_out(DEMO));
        assert!(injected.iter().all(|fault| fault.hits() == 1));
        assert_eq!(generation(), before.map(|generation| generation + 1));
        assert_max_pods(&rig, &terraform, count);
    }

    rig.set_webhook_outage(true);
    rig.before(on_patch().after(2).once(), |rancher| {
        rancher.set_webhook_outage(false);
    });
    terraform.var("settings", max_pods(110)).apply().succeeds();
    assert_max_pods(&rig, &terraform, 110);
    assert_eq!(rig.machine_uids(DEMO), machines);
}

#[test]
fn lasting_faults_end_in_a_clear_error() {
    let rig = Rig::new();
    let terraform = configured(&rig, Cli::Terraform);
    terraform.var("settings", max_pods(100)).apply().succeeds();
    terraform.var("settings", max_pods(101));
    terraform.env("RANCHER_TIMEOUT", "1s");

    let elsewhere = format!("{}/elsewhere", rig.url());
    for (fault, message) in [
        (Fault::Html(503), "answered 503 Service Unavailable"),
        (Fault::Status(409), "Other writers kept changing the object"),
        (Fault::Redirect(elsewhere), "answered with a redirect"),
    ] {
        let broken = rig.inject(on_patch(), fault);
        terraform.apply().fails_with(message).never_says("<html>");
        broken.clear();
    }
    let is_followed = |request: &Request| request.path == "/elsewhere";
    assert!(!rig.requests().iter().any(is_followed));

    rig.set_webhook_outage(true);
    terraform.apply().fails_with("calling webhook");
    rig.clear_faults();

    terraform.env("RANCHER_TIMEOUT", "20s");
    let throttled = rig.inject(on_patch(), Fault::RetryAfter(429, 3600));
    terraform.apply().fails_with("Too Many Requests");
    assert_eq!(throttled.hits(), 1, "it must not retry before it is told");
    assert_max_pods(&rig, &terraform, 100);
}

#[test]
fn a_lost_reply_to_create_or_delete_leaves_no_orphan() {
    let rig = Rig::new();
    let terraform = configured(&rig, Cli::Terraform);
    let lost = rig.inject(On::create_cluster().once(), Fault::LoseReply);
    terraform.apply().succeeds();
    assert_eq!(lost.hits(), 1);
    terraform.assert_empty_plan();

    rig.inject(On::delete(DEMO_PATH).once(), Fault::LoseReply);
    terraform.destroy().succeeds();
    assert_eq!(rig.find(Kind::Cluster, DEMO), None);

    // Rancher goes away with the reply, so the apply cannot find out what happened.
    rig.inject(On::create_cluster().once(), Fault::LoseReplyBehind(504));
    // The first two reads are those of the plans.
    rig.inject(On::any(DEMO_PATH).after(2), Fault::Html(503));
    rig.inject(On::create_cluster(), Fault::Html(503));
    terraform
        .env("RANCHER_TIMEOUT", "1s")
        .apply()
        .fails_with("may have been created");
    assert_eq!(status_in_state(&terraform), "tainted");

    rig.clear_faults();
    let uid = rig.cluster(DEMO)["metadata"]["uid"].clone();
    terraform.unset_env("RANCHER_TIMEOUT");
    terraform.run(&["untaint", CLUSTER]).succeeds();
    terraform.apply().succeeds();
    assert_eq!(rig.cluster(DEMO)["metadata"]["uid"], uid);
    let state = terraform.resource(CLUSTER);
    assert_eq!(state["cluster_v1_id"], rig.management_id(DEMO));
    assert!(state["cluster_registration_token"][0]["node_command"].is_string());
}

#[test]
fn somebody_elses_cluster_is_never_adopted() {
    let rig = Rig::new();
    let terraform = configured(&rig, Cli::Terraform);
    // Made while the name is free, since the plan would refuse.
    let saved = terraform.plan();
    saved.succeeds();
    rig.create_cluster(DEMO, "v1.29.9+rke2r1");
    let theirs = rig.cluster(DEMO);
    let points_to_import = |run: Run| {
        run.fails_with("already exists")
            .fails_with("import it with the id \"fleet-default/demo\"");
        assert_eq!(terraform.resource(CLUSTER), Value::Null);
    };

    points_to_import(saved.apply());
    points_to_import(terraform.apply());

    // A Rancher that cannot be asked does not make the name free.
    let outage = rig.inject(On::any(DEMO_PATH), Fault::Html(503));
    let plan = terraform.env("RANCHER_TIMEOUT", "1s").plan();
    plan.fails_with("Cannot tell whether cluster fleet-default/demo exists");
    terraform.unset_env("RANCHER_TIMEOUT");
    outage.clear();

    // As if it were created just after the two plans of an apply had looked.
    let unseen_by_plans = || {
        let status = json!({"kind": "Status", "details": {"name": DEMO}});
        let reply = Reply::new(404, "application/json", status.to_string());
        rig.inject(On::get(DEMO_PATH).times(2), Fault::Reply(reply));
    };
    unseen_by_plans();
    let lost = rig.inject(On::create_cluster().once(), Fault::LoseReply);
    points_to_import(terraform.apply());
    assert_eq!(lost.hits(), 1);

    // In state as "may have been created", it is still not theirs that gets replaced.
    unseen_by_plans();
    rig.inject(On::any("/fleet-default/clusters"), Fault::Html(503));
    terraform.env("RANCHER_TIMEOUT", "1s").apply().fails();
    assert_eq!(status_in_state(&terraform), "tainted");
    rig.clear_faults();
    terraform.unset_env("RANCHER_TIMEOUT");
    terraform.apply().fails_with("already exists");
    assert_eq!(rig.cluster(DEMO), theirs);
}

#[test]
fn a_racing_writers_change_survives() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 1, 1);
    let mut races = 0;
    let racer = rig.before(on_patch().times(2), move |rancher| {
        races += 1;
        let theirs = json!({
            "metadata": {"labels": {format!("theirs-{races}"): "kept"}},
            "spec": {"rkeConfig": {"etcd": {"snapshotRetention": 9}}},
        });
        rancher.patch(Kind::Cluster, DEMO, theirs);
    });
    terraform.var("labels", json!({"ours": "set"}));
    terraform.var("settings", max_pods(101)).apply().succeeds();

    let cluster = rig.cluster(DEMO);
    assert_eq!(racer.hits(), 2);
    for (label, value) in [("ours", "set"), ("theirs-1", "kept"), ("theirs-2", "kept")] {
        assert_eq!(cluster["metadata"]["labels"][label], value);
    }
    assert_eq!(cluster["spec"]["rkeConfig"]["etcd"]["snapshotRetention"], 9);
    assert_max_pods(&rig, &terraform, 101);
    terraform.assert_empty_plan();
}

#[test]
fn a_recreated_cluster_is_neither_written_to_nor_deleted() {
    const REPLACED: &str = "another object now has its name";
    let rig = Rig::new();
    let terraform = configured(&rig, Cli::Terraform);
    terraform.var("protection", false).apply().succeeds();

    rig.before(on_patch().once(), |rancher| {
        rancher.delete(Kind::Cluster, DEMO);
        rancher.settle(DEMO);
        rancher.create_cluster(DEMO, "v1.30.5+rke2r1");
    });
    terraform.var("settings", max_pods(101));
    terraform.apply().fails_with(REPLACED).fails_with("import");
    assert_eq!(live_settings(&rig)["kubelet-arg"], Value::Null);

    let mark = rig.mark();
    terraform.apply().fails_with(REPLACED);
    for command in ["apply", "destroy"] {
        terraform
            .run(&[command, "-auto-approve", "-refresh=false"])
            .fails_with(REPLACED);
    }
    rig.assert_no_writes_since(mark);
}

#[test]
fn only_a_definite_not_found_removes_a_cluster_from_state() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 0, 0);
    let refresh = || terraform.run(&["apply", "-auto-approve", "-refresh-only"]);
    terraform.env("RANCHER_TIMEOUT", "1s");

    let gateway = Reply::new(404, "application/json", r#"{"message":"no Route matched"}"#);
    for (fault, message) in [
        (Fault::Status(401), "Rancher rejected the token"),
        (Fault::Status(403), "lacks permission"),
        (Fault::IngressNotFound, "something other than Rancher's API"),
        (Fault::Reply(gateway), "something other than Rancher's API"),
    ] {
        let broken = rig.inject(On::get(DEMO_PATH), fault);
        refresh().fails_with(message).fails_with("stays in state");
        assert_eq!(terraform.resource(CLUSTER)["name"], DEMO);
        broken.clear();
    }

    rig.delete(Kind::Cluster, DEMO);
    rig.settle(DEMO);
    refresh().succeeds();
    assert_eq!(terraform.resource(CLUSTER), Value::Null);
}

#[test]
fn no_secret_reaches_a_trace_log_or_an_error() {
    let rig = Rig::new();
    let terraform = configured(&rig, Cli::Terraform);
    let manifest = |revision: u8| {
        format!(
            "kind: Secret\nmetadata: {{name: db}}\nstringData: {{password: hunter2-{revision}}}"
        )
    };
    terraform.env("TF_LOG", "trace");
    // The plan's diff, on standard output, is the one place where the manifest belongs.
    let created = terraform.var("manifest", manifest(1)).apply();
    let mut log = created.succeeds().stderr.clone();

    let object = json!({"spec": {"rkeConfig": {"additionalManifest": manifest(2)}}});
    let token = rig.admin().token;
    terraform.var("manifest", manifest(2));
    for (quotation, explanation) in [
        (
            format!(
                "{:?}: strict decoding error: unknown field \"spec.x\"",
                object.to_string()
            ),
            "does not know spec.x",
        ),
        (format!("{object}: not for {token}"), "not for token-"),
    ] {
        let message = format!(" \"\" is invalid: patch: Invalid value: {quotation}");
        let status = json!({"kind": "Status", "reason": "Invalid", "message": message});
        let reply = Reply::new(422, "application/json", status.to_string());
        rig.inject(on_patch().once(), Fault::Reply(reply));
        log += &terraform.apply().fails_with(explanation).stderr;
    }

    let mut secrets = rig.kubeconfig_tokens();
    secrets.extend([token, rig.registration_secret(DEMO, "default-token")]);
    secrets.push("hunter2".into());
    log += &terraform.destroy().succeeds().stderr;

    assert!(log.contains("patching Cluster fleet-default/demo"));
    assert_eq!(secrets.len(), 4);
    for secret in secrets.iter().filter_map(|key| key.rsplit(':').next()) {
        assert_eq!(log.lines().find(|line| line.contains(secret)), None);
    }
}
