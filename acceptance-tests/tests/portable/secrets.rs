//! `rke2_secret_v2`, in Rancher's own cluster and in a downstream one.

use acceptance_tests::{Kind, Role, Stage, scenarios};
use serde_json::{Value, json};

scenarios![
    data_is_owned_whole_and_can_stay_out_of_state,
    what_kubernetes_adds_to_a_service_accounts_token_stays,
    a_downstream_secret_is_gone_only_once_its_cluster_is,
];

const ADDRESS: &str = "rke2_secret_v2.this";
const AUTHORIZING: [&str; 2] = [
    "rke.cattle.io/object-authorized-for-clusters",
    "v2prov-secret-authorized-for-cluster",
];

fn local(name: &str, arguments: &str) -> String {
    format!(
        r#"
        resource "rke2_secret_v2" "this" {{
          cluster_id = "local"
          namespace  = "fleet-default"
          name       = "{name}"
          {arguments}
        }}"#
    )
}

fn data_is_owned_whole_and_can_stay_out_of_state(stage: &Stage) {
    let (name, terraform) = (stage.name("files"), stage.terraform());
    let stored = || stage.get(Kind::Secret, &name);
    let authorized =
        || json!(AUTHORIZING.map(|key| stored()["metadata"]["annotations"][key].clone()));
    let plain = "data = { a = \"one\", b = null }\nauthorized_clusters = [\"test\", \"prod\"]";
    terraform.write(local(&name, plain)).apply().succeeds();
    assert_eq!(authorized(), json!(["prod,test", "prod,test"]));
    let uid = stored()["metadata"]["uid"].clone();

    let annotations = json!({AUTHORIZING[1]: "other", "theirs": "x"});
    let drift = json!({"data": {"extra": "eA=="}, "metadata": {"annotations": annotations}});
    stage.patch(Kind::Secret, &name, drift);
    terraform.apply().succeeds();
    assert_eq!(stored()["data"], json!({"a": "b25l"}));
    assert_eq!(authorized(), json!(["prod,test", "prod,test"]));

    let write_only = |version: u8| {
        let data = "data_wo = { c = \"hidden\" }\nimmutable = true";
        local(&name, &format!("{data}\ndata_wo_version = {version}"))
    };
    terraform.write(write_only(1)).apply().succeeds();
    assert_eq!(stored()["data"], json!({"c": "aGlkZGVu"}));
    assert_eq!(authorized(), json!([null, null]));
    assert_eq!(stored()["metadata"]["uid"], uid);
    assert_eq!(stored()["metadata"]["annotations"]["theirs"], "x");
    terraform
        .run(&["apply", "-auto-approve", "-refresh-only"])
        .succeeds();
    assert!(!terraform.read_file("terraform.tfstate").contains("hidden"));

    terraform
        .write(write_only(2))
        .apply()
        .succeeds()
        .says("1 added, 0 changed, 1 destroyed");

    // A Secret that took the name is somebody else's.
    stage.delete(Kind::Secret, &name);
    stage.create(
        Kind::Secret,
        json!({"metadata": {"name": name}, "data": {"theirs": "eA=="}}),
    );
    terraform.apply().fails_with(&format!(
        "import it with the id \"local.fleet-default/{name}\""
    ));
    assert_eq!(stored()["data"], json!({"theirs": "eA=="}));
}

fn what_kubernetes_adds_to_a_service_accounts_token_stays(stage: &Stage) {
    let (name, tofu) = (stage.name("account"), stage.tofu());
    let arguments = r#"
        type        = "kubernetes.io/service-account-token"
        annotations = { "kubernetes.io/service-account.name" = "default" }
        data        = { note = var.note }"#;
    tofu.write(local(&name, arguments) + "\nvariable \"note\" {}");
    tofu.var("note", "a").apply().succeeds();
    // Kubernetes' controller does the same where it runs, and keeps a token that is there.
    let filled_in = json!({"data": {"token": "eA==", "namespace": "eA==", "ca.crt": "eA=="}});
    stage.patch(Kind::Secret, &name, filled_in);
    tofu.assert_empty_plan();

    tofu.var("note", "b").apply().succeeds();
    let data = &stage.get(Kind::Secret, &name)["data"];
    assert_eq!([&data["note"], &data["token"]], ["Yg==", "eA=="]);
}

fn a_downstream_secret_is_gone_only_once_its_cluster_is(stage: &Stage) {
    let name = stage.name("holder");
    let owner = stage.owned_cluster(&name);
    stage.start_nodes(&name, &[("s1", &Role::ALL)]);
    let id = stage.management_id(&name);
    let secrets = format!("/k8s/clusters/{id}/api/v1/namespaces/default/secrets");
    let configuration = |cluster_id: &str, secret: &str| {
        format!(
            r#"
            variable "value" {{ default = "one" }}
            resource "rke2_secret_v2" "this" {{
              cluster_id = "{cluster_id}"
              name       = "{secret}"
              data       = {{ a = var.value }}
            }}"#
        )
    };
    let (administrator, terraform) = (stage.tofu(), stage.terraform());
    administrator
        .write(configuration(&name, "theirs"))
        .apply()
        .succeeds();
    assert_eq!(
        administrator.resource(ADDRESS)["id"],
        format!("{id}.default/theirs")
    );
    terraform
        .login(&owner.token)
        .write(configuration(&id, "ours"));
    terraform.apply().succeeds().has_no_warnings();

    let path = format!("{secrets}/ours");
    let stored = || stage.request("GET", &path, Value::Null).json()["data"].clone();
    assert_eq!(
        stage
            .request("PATCH", &path, json!({"data": {"a": "eA=="}}))
            .status,
        200
    );
    terraform.apply().succeeds().says("1 changed");
    assert_eq!(stored(), json!({"a": "b25l"}));

    let expired = stage.expired_key(&owner);
    terraform
        .login(&expired)
        .plan()
        .fails_with("Rancher rejected the token");
    terraform.login(&owner.token);

    stage.set_agent(&name, false);
    terraform
        .plan()
        .assert_empty()
        .warns("is not connected to Rancher");
    terraform.env("RANCHER_TIMEOUT", "3s").var("value", "two");
    terraform.apply().fails_with("is not connected to Rancher");
    terraform.destroy().fails_with("The Secret stays in state");
    stage.set_agent(&name, true);
    terraform.unset_env("RANCHER_TIMEOUT").apply().succeeds();
    assert_eq!(stored(), json!({"a": "dHdv"}));

    stage.delete(Kind::Cluster, &name);
    stage.eventually("the cluster is gone", || {
        let management_cluster = stage.request("GET", &format!("/v3/clusters/{id}"), Value::Null);
        management_cluster.status == 404 && stage.find(Kind::Cluster, &name).is_none()
    });
    administrator.plan().succeeds().says("1 to add");
    terraform
        .run(&["destroy", "-auto-approve", "-refresh=false"])
        .succeeds();
    assert_eq!(terraform.resource(ADDRESS), Value::Null);
}
