//! Blocks that are new to the configuration, and that Rancher already has.

use acceptance_tests::{Kind, Rig};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::{THIS, cluster};

#[test]
fn a_new_block_changes_what_it_sets_in_rancher_and_the_plan_knows_it() {
    let rig = Rig::new();
    rig.seed_machine_config("nc-theirs");
    let terraform = rig.terraform();
    terraform.write(cluster("")).apply().succeeds();
    let pool = json!({
        "name": "web", "quantity": 2, "workerRole": true, "drainBeforeDelete": true, "labels": {"a": "1"},
        "taints": [{"key": "k", "value": "old", "effect": "NoSchedule"}],
        "machineConfigRef": {"kind": "Amazonec2Config", "name": "nc-theirs"},
    });
    let theirs = json!({
        "localClusterAuthEndpoint": {"enabled": true, "fqdn": "api.test"},
        "rkeConfig": {
            "machinePools": [pool],
            "registries": {"configs": {"a.test": {"insecureSkipVerify": true}, "b.test": {"insecureSkipVerify": true}}},
        },
    });
    rig.patch(Kind::Cluster, "demo", json!({"spec": theirs}));
    rig.join_nodes("demo", 1, 0);
    let applies = |arguments: &str, impact: &str| {
        terraform.write(cluster(arguments)).apply().succeeds();
        assert_eq!(terraform.resource(THIS)["change_impact"], impact);
        rig.cluster("demo")["spec"].take()
    };

    let endpoint = "local_auth_endpoint { enabled = false }\n";
    let spec = applies(endpoint, "restart");
    assert_eq!(
        spec["localClusterAuthEndpoint"],
        json!({"fqdn": "api.test"})
    );
    terraform.assert_empty_plan();

    let with_pool = |arguments: &str| {
        format!(
            "{endpoint}rke_config {{\n machine_pools {{\n name = \"web\"\n worker_role = true\n {arguments}\n \
             machine_config {{\n kind = \"Amazonec2Config\"\n name = \"nc-theirs\"\n }}\n }}\n}}"
        )
    };
    // The diff has only the default quantity, and not the two machines.
    terraform
        .write(cluster(&with_pool("")))
        .plan()
        .fails_with("would shrink it to 1");
    let adopted = with_pool(
        "quantity = 2\n drain_before_delete = false\n machine_labels = { a = 2 }\n taints {\n key = \"k\"\n value = \"new\"\n }",
    );
    let pool = applies(&adopted, "restart")["rkeConfig"]["machinePools"][0].take();
    assert_eq!(pool["labels"], json!({"a": "2"}));
    assert_eq!(
        pool["taints"],
        json!([{"key": "k", "value": "new", "effect": "NoSchedule"}])
    );
    assert_ne!(pool["drainBeforeDelete"], true);
    terraform.assert_empty_plan();

    let registry = "rke_config {\n registries {\n configs {\n hostname = \"a.test\"\n insecure = false\n }\n }";
    let spec = applies(&adopted.replace("rke_config {", registry), "restart");
    let configs = &spec["rkeConfig"]["registries"]["configs"];
    assert_ne!(configs["a.test"]["insecureSkipVerify"], true);
    assert_eq!(configs["b.test"]["insecureSkipVerify"], true);
}

#[test]
fn a_harmless_plan_is_refused_once_it_would_reach_the_nodes() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(cluster("")).apply().succeeds();
    let set_cni = |cni: &str| {
        let config = json!({"rkeConfig": {"machineGlobalConfig": {"cni": cni}}});
        rig.patch(Kind::Cluster, "demo", json!({"spec": config}));
    };
    set_cni("canal");
    terraform.write(cluster(
        "labels = { a = 1 }\n rke_config { machine_global_config = \"cni: canal\" }",
    ));
    let plan = terraform.plan();
    assert_eq!(plan.change(THIS)["after"]["change_impact"], "none");

    set_cni("cilium");
    let mark = rig.mark();
    plan.apply().fails_with("showed no effect on nodes");
    rig.assert_no_writes_since(mark);
}

#[test]
fn writing_out_what_rancher_already_has_sends_nothing() {
    let rig = Rig::new();
    let spec = json!({"kubernetesVersion": "v1.30.5+rke2r1", "rkeConfig": {"dataDirectories": {"k8sDistro": "/data"}}});
    rig.create(
        Kind::Cluster,
        json!({"metadata": {"name": "demo"}, "spec": spec}),
    );
    rig.settle("demo");
    let terraform = rig.terraform();
    terraform.write(cluster("")).import(THIS, "demo").succeeds();
    terraform.apply().succeeds();

    let mark = rig.mark();
    terraform.write(cluster(
        "rke_config {\n data_directories { k8s_distro = \"/data\" }\n}",
    ));
    terraform.apply().succeeds();
    assert_eq!(terraform.resource(THIS)["change_impact"], "none");
    rig.assert_no_writes_since(mark);
}

#[test]
fn state_keeps_no_secret_of_a_block_that_others_wrote() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(cluster("")).apply().succeeds();
    let manifest =
        "kind: Secret\napiVersion: v1\nmetadata: {name: login}\nstringData: {k: hunter2}";
    let theirs = json!({
        "agentEnvVars": [{"name": "HTTPS_PROXY", "value": "http://me:hunter2@proxy.test"}],
        "rkeConfig": {"additionalManifest": manifest, "machineGlobalConfig": {"agent-token": "hunter2"}},
    });
    rig.patch(Kind::Cluster, "demo", json!({"spec": theirs}));
    terraform
        .run(&["apply", "-refresh-only", "-auto-approve"])
        .succeeds();
    let instance = terraform.state()["resources"][0]["instances"][0].take();
    let private = BASE64_STANDARD
        .decode(instance["private"].as_str().unwrap())
        .unwrap();
    let private = String::from_utf8(private).unwrap();
    assert!(
        private.contains("HTTPS_PROXY") && !private.contains("hunter2"),
        "{private}"
    );

    let planned = |argument: &str| {
        terraform.write(cluster(&format!("rke_config {{ {argument} }}")));
        terraform.plan().change(THIS)["after"]["change_effects"].clone()
    };
    assert_eq!(
        planned("machine_global_config = \"agent-token: hunter2\""),
        json!([])
    );
    assert_eq!(
        planned("machine_global_config = \"agent-token: hunter3\"")[0]["kind"],
        "restart"
    );
    assert_eq!(
        planned(&format!("additional_manifest = {manifest:?}")),
        json!([])
    );
    let replaced = planned("additional_manifest = \"kind: ConfigMap\"");
    let deletion = json!({"kind": "delete_object", "target": "Secret login"});
    assert!(
        replaced.as_array().unwrap().contains(&deletion),
        "{replaced}"
    );
}
