//! What Rancher's webhook refuses and rewrites.

use acceptance_tests::{On, Profile, Rig};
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
    for (profile, empty) in [(Profile::V2_15, json!([])), (Profile::V2_15, Value::Null)] {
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
