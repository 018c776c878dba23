//! No token is minted that nothing would revoke.

use acceptance_tests::{Fault, Kind, On, Rig};
use serde_json::json;

const THIS: &str = "rke2_cluster_v2.this";
const MINT: &str = "action=generateKubeconfig";

fn cluster(arguments: &str) -> String {
    format!(
        r#"
        resource "rke2_cluster_v2" "this" {{
          name               = "demo"
          kubernetes_version = "v1.30.5+rke2r1"
          {arguments}
        }}
        "#
    )
}

#[test]
fn a_mint_is_repeated_only_if_it_was_refused() {
    let rig = Rig::new();
    rig.inject(On::post(MINT).once(), Fault::Status(503));
    let lost = rig.inject(On::post(MINT), Fault::LoseReplyBehind(504));
    let terraform = rig.terraform();
    terraform
        .write(cluster(""))
        .apply()
        .succeeds()
        .warns("may still have created a token");
    assert_eq!((lost.hits(), rig.kubeconfig_tokens().len()), (1, 1));
}

#[test]
fn an_import_mints_only_once_it_is_applied() {
    let rig = Rig::new();
    let spec = json!({"kubernetesVersion": "v1.30.5+rke2r1", "rkeConfig": {}});
    rig.create(
        Kind::Cluster,
        json!({"metadata": {"name": "demo"}, "spec": spec}),
    );
    rig.settle("demo");
    let import = format!("import {{\n to = {THIS}\n id = \"demo\"\n}}");
    let terraform = rig.terraform();
    let plan = terraform.write(cluster("") + &import).plan();
    assert_eq!(rig.kubeconfig_tokens(), [""; 0]);

    plan.apply().succeeds();
    terraform.assert_empty_plan();
    let [token] = rig.kubeconfig_tokens().try_into().unwrap();
    let kube_config = &terraform.resource(THIS)["kube_config"];
    assert!(kube_config.as_str().unwrap().contains(&token));
}
