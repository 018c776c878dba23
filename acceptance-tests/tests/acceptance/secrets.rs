//! `rke2_secret_v2`.

use acceptance_tests::{Fault, Kind, On, Reply, Rig};
use serde_json::json;

const ADDRESS: &str = "rke2_secret_v2.this";
const AUTHORIZING: [&str; 2] = [
    "rke.cattle.io/object-authorized-for-clusters",
    "v2prov-secret-authorized-for-cluster",
];

fn secret(arguments: &str) -> String {
    format!(
        "resource \"rke2_secret_v2\" \"this\" {{\ncluster_id = \"local\"\nnamespace = \"fleet-default\"\nname = \"files\"\n{arguments}\n}}\n"
    )
}

#[test]
fn data_is_owned_whole_and_can_stay_out_of_state() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let stored = || rig.get(Kind::Secret, "files");
    let authorized =
        || json!(AUTHORIZING.map(|key| stored()["metadata"]["annotations"][key].clone()));
    terraform
        .write(secret(
            "data = { a = \"one\", b = null }\nauthorized_clusters = [\"test\", \"prod\"]",
        ))
        .apply()
        .succeeds();
    assert_eq!(authorized(), json!(["prod,test", "prod,test"]));
    let uid = stored()["metadata"]["uid"].clone();

    let annotations = json!({AUTHORIZING[1]: "other", "theirs": "x"});
    rig.patch(
        Kind::Secret,
        "files",
        json!({"data": {"extra": "eA=="}, "metadata": {"annotations": annotations}}),
    );
    terraform.apply().succeeds();
    assert_eq!(
        (&stored()["data"], authorized()),
        (&json!({"a": "b25l"}), json!(["prod,test", "prod,test"]))
    );

    let write_only = |version: u8| {
        secret(&format!(
            "data_wo = {{ c = \"hidden\" }}\ndata_wo_version = {version}\nimmutable = true"
        ))
    };
    terraform.write(write_only(1)).apply().succeeds();
    assert_eq!(
        (&stored()["data"], authorized()),
        (&json!({"c": "aGlkZGVu"}), json!([null, null]))
    );
    assert_eq!(
        [
            &stored()["metadata"]["uid"],
            &stored()["metadata"]["annotations"]["theirs"]
        ],
        [&uid, &json!("x")]
    );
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
    rig.delete(Kind::Secret, "files");
    rig.create(
        Kind::Secret,
        json!({"metadata": {"name": "files"}, "data": {"theirs": "eA=="}}),
    );
    terraform
        .apply()
        .fails_with("import it with the id \"local.fleet-default/files\"");
    assert_eq!(stored()["data"], json!({"theirs": "eA=="}));
}

#[test]
fn a_standard_user_who_cannot_read_it_back_is_told_so_and_loses_nothing() {
    let rig = Rig::new();
    let tofu = rig.tofu();
    tofu.login(&rig.standard_user().token);
    tofu.write(secret("data = { a = \"one\" }"))
        .apply()
        .succeeds()
        .warns("cannot be read back");
    tofu.plan().assert_empty().warns("cannot be read back");

    tofu.write(secret("data = { a = \"two\" }"))
        .apply()
        .fails_with("The Secret and its state are unchanged");
    tofu.destroy()
        .fails_with("The Secret stays in Rancher and in state");
    assert_eq!(tofu.resource(ADDRESS)["data"], json!({"a": "one"}));
    assert_eq!(rig.get(Kind::Secret, "files")["data"], json!({"a": "b25l"}));

    rig.delete(Kind::Secret, "files");
    tofu.apply().succeeds();
    assert_eq!(rig.get(Kind::Secret, "files")["data"], json!({"a": "dHdv"}));
}

#[test]
fn a_downstream_secret_is_gone_only_once_its_cluster_is() {
    let rig = Rig::new();
    rig.create_cluster("prod", "v1.31.1+rke2r1");
    let id = rig.management_id("prod");
    // The stand-in has no downstream API, so the Secret is a canned reply.
    let object = json!({"metadata": {"name": "files", "namespace": "fleet-default", "uid": "u", "resourceVersion": "1"}});
    let served = rig.inject(
        On::any(&format!(
            "/k8s/clusters/{id}/api/v1/namespaces/fleet-default/secrets"
        )),
        Fault::Reply(Reply::object(200, &object)),
    );
    let terraform = rig.terraform();
    for cluster_id in [&id, "fleet-default/prod"] {
        std::fs::write(terraform.state_file(), "").unwrap();
        terraform
            .write(secret("data = {}").replace("local", cluster_id))
            .apply()
            .succeeds();
        assert_eq!(
            terraform.resource(ADDRESS)["id"],
            format!("{id}.fleet-default/files")
        );
        terraform.assert_empty_plan();
    }

    served.clear();
    terraform
        .env("RANCHER_TIMEOUT", "1s")
        .plan()
        .fails_with("Cannot read Secret");
    rig.delete(Kind::Cluster, "prod");
    rig.settle("prod");
    terraform.plan().succeeds().says("1 to add");
}
