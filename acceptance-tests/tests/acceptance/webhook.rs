//! What Rancher's webhook refuses and rewrites.

mod files;

use acceptance_tests::{Behaviour, Kind, On, Profile, Rig};
use serde_json::{Value, json};

const CLUSTER: &str = r#"
variable "arguments" {
  type    = list(string)
  default = null
}
variable "template" { default = null }
variable "team" { default = "a" }

resource "rke2_cluster_v2" "this" {
  name               = "demo"
  kubernetes_version = "v1.30.5+rke2r1"
  labels             = { team = var.team }

  default_pod_security_admission_configuration_template_name = var.template
  rke_config {
    machine_global_config = yamlencode({ kube-apiserver-arg = var.arguments })
  }
}
"#;

fn stored_arguments(rig: &Rig) -> Value {
    rig.cluster("demo")["spec"]["rkeConfig"]["machineGlobalConfig"]["kube-apiserver-arg"].clone()
}

#[test]
fn an_empty_list_of_api_server_arguments_is_left_out() {
    for (profile, empty) in [(Profile::V2_15, json!([])), (Profile::V2_10, Value::Null)] {
        let rig = Rig::with(profile);
        let terraform = rig.terraform();
        terraform.write(CLUSTER);
        for (arguments, stored) in [
            (empty.clone(), Value::Null),
            (json!(["v=2"]), json!(["v=2"])),
            (empty.clone(), Value::Null),
        ] {
            terraform.var("arguments", arguments).apply().succeeds();
            assert_eq!(stored_arguments(&rig), stored);
            terraform.assert_empty_plan();
        }

        terraform
            .var("template", "rancher-restricted")
            .apply()
            .succeeds();
        assert_eq!(stored_arguments(&rig).as_array().unwrap().len(), 1);
        terraform.assert_empty_plan();
    }
}

#[test]
fn a_failure_of_the_webhook_is_retried_briefly_and_not_as_an_outage() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(CLUSTER).apply().succeeds();

    let mark = rig.mark();
    rig.fail_in_webhook(2);
    terraform.var("team", "b").apply().succeeds();
    assert_eq!(rig.matching_since(mark, &On::patch("/demo")).len(), 3);

    rig.fail_in_webhook(usize::MAX);
    terraform
        .var("team", "c")
        .apply()
        .fails_with("it is in the log of rancher-webhook")
        .never_says("raise the provider's timeout");
}

#[test]
fn a_write_that_may_shuffle_the_arguments_is_announced_as_a_restart() {
    for (profile, impact) in [(Profile::V2_7, "restart"), (Profile::V2_15, "none")] {
        let rig = Rig::with(profile);
        let terraform = rig.terraform();
        terraform
            .write(CLUSTER)
            .var("template", "rancher-restricted");
        terraform.var(
            "arguments",
            json!(["v=2", "event-ttl=2h", "profiling=false"]),
        );
        terraform.apply().succeeds();
        terraform.plan().assert_empty().has_no_warnings();

        let plan = terraform.var("team", "b").plan();
        assert_eq!(
            plan.change("rke2_cluster_v2.this")["after"]["change_impact"],
            impact
        );
        let warned = plan.text().contains("any write may restart its servers");
        assert_eq!(warned, profile.has(Behaviour::WebhookShufflesArguments));
        plan.apply().succeeds();
        terraform.assert_empty_plan();
    }
}

#[test]
fn arguments_that_this_rancher_drops_are_named_until_an_upgrade_lets_them_through() {
    let rig = Rig::with(Profile::V2_10);
    let terraform = rig.terraform();
    let arguments = json!(["api-audiences=a", "profiling", "v=2", "api-audiences=b"]);
    terraform.write(CLUSTER).var("arguments", arguments);
    terraform
        .apply()
        .succeeds()
        .warns("That affects api-audiences and profiling.");
    assert_eq!(stored_arguments(&rig), json!(["api-audiences=b", "v=2"]));
    terraform
        .plan()
        .assert_empty()
        .warns("drops part of kube-apiserver-arg");

    rig.set_setting("server-version", "v2.12.3");
    let plan = terraform.plan();
    assert_eq!(
        plan.change("rke2_cluster_v2.this")["after"]["change_impact"],
        "restart"
    );
    plan.never_says("drops part of");
}

#[test]
fn an_argument_that_another_writer_removed_is_drift() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let arguments = json!(["api-audiences=a", "profiling", "api-audiences=b"]);
    terraform.write(CLUSTER).var("arguments", arguments.clone());
    terraform.apply().succeeds().has_no_warnings();

    let config = json!({"machineGlobalConfig": {"kube-apiserver-arg": ["api-audiences=b"]}});
    rig.patch(
        Kind::Cluster,
        "demo",
        json!({"spec": {"rkeConfig": config}}),
    );
    terraform.apply().succeeds();
    assert_eq!(stored_arguments(&rig), arguments);
}
