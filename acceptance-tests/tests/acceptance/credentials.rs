//! `rke2_cloud_credential` and its data source.

use acceptance_tests::{Fault, Health, Hold, Kind, On, Rig, Workspace};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

const ADDRESS: &str = "rke2_cloud_credential.this";

fn credential(secret: &str) -> String {
    format!(
        r#"
        resource "rke2_cloud_credential" "this" {{
          name   = "aws"
          labels = {{ team = "a" }}
          amazonec2_credential_config {{
            access_key = "AKIA"
            {secret}
          }}
        }}"#
    )
}

fn write_only(value: &str, version: u8) -> String {
    credential(&format!(
        "secret_key_wo = \"{value}\"\nsecret_key_wo_version = {version}"
    ))
}

fn id_in(workspace: &Workspace) -> String {
    workspace.resource(ADDRESS)["id"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn secret_key(rig: &Rig, id: &str) -> String {
    let stored = &rig.get(Kind::Secret, id)["data"]["amazonec2credentialConfig-secretKey"];
    String::from_utf8(BASE64_STANDARD.decode(stored.as_str().unwrap()).unwrap()).unwrap()
}

#[test]
fn a_standard_user_rotates_a_secret_in_place_and_out_of_state() {
    let rig = Rig::new();
    let tofu = rig.tofu();
    tofu.login(&rig.standard_user().token);
    let lost = rig.inject(
        On::post("/v3/cloudcredentials").once(),
        Fault::LoseReplyBehind(504),
    );
    tofu.write(credential("secret_key = \"hidden-1\""))
        .apply()
        .succeeds()
        .never_says("hidden-1");
    assert_eq!((lost.hits(), rig.list(Kind::Secret).len()), (1, 1));
    let id = id_in(&tofu);

    let data = json!({"amazonec2credentialConfig-secretKey": BASE64_STANDARD.encode("tampered")});
    rig.patch(
        Kind::Secret,
        &id,
        json!({"data": data, "metadata": {"labels": {"theirs": "x"}}}),
    );
    tofu.apply().succeeds();
    assert_eq!(secret_key(&rig, &id), "hidden-1");

    let mark = rig.mark();
    tofu.write(write_only("hidden-1", 1)).apply().succeeds();
    tofu.write(write_only("hidden-2", 1)).assert_empty_plan();
    rig.assert_no_writes_since(mark);

    tofu.write(write_only("hidden-2", 2))
        .env("TF_LOG_PROVIDER", "trace");
    tofu.apply()
        .succeeds()
        .says("patching Secret")
        .never_says("hidden-")
        .never_says(&BASE64_STANDARD.encode("hidden"));
    assert_eq!(
        (id_in(&tofu), secret_key(&rig, &id)),
        (id.clone(), "hidden-2".into())
    );
    assert_eq!(
        rig.get(Kind::Secret, &id)["metadata"]["labels"]["theirs"],
        "x"
    );
    assert!(!tofu.read_file("terraform.tfstate").contains("hidden-"));

    tofu.unset_env("TF_LOG_PROVIDER").destroy().succeeds();
    assert!(rig.list(Kind::Secret).is_empty());
}

#[test]
fn a_secret_that_was_renewed_in_rancher_stays_out_of_state_and_is_not_silently_undone() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform
        .write(credential("secret_key = \"expired\""))
        .apply()
        .succeeds();
    let data = json!({"amazonec2credentialConfig-secretKey": BASE64_STANDARD.encode("renewed")});
    rig.patch(Kind::Secret, &id_in(&terraform), json!({"data": data}));

    terraform
        .run(&["apply", "-refresh-only", "-auto-approve"])
        .succeeds();
    assert!(!terraform.read_file("terraform.tfstate").contains("renewed"));
    terraform.plan().warns("secret_key in Rancher differs");

    let mark = rig.mark();
    let ignored = "lifecycle { ignore_changes = [amazonec2_credential_config] }\nlabels =";
    terraform.write(credential("secret_key = \"expired\"").replace("labels =", ignored));
    terraform.plan().assert_empty().has_no_warnings();
    terraform.write(credential("secret_key = \"renewed\\n\""));
    terraform.apply().succeeds().has_no_warnings();
    assert_eq!(terraform.resource(ADDRESS)["change_effects"], json!([]));
    terraform.assert_empty_plan();
    rig.assert_no_writes_since(mark);
}

#[test]
fn a_rotation_that_cannot_be_seen_through_says_so() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(write_only("hidden", 1)).apply().succeeds();
    let s3 = json!({"bucket": "b", "endpoint": "e", "cloudCredentialName": id_in(&terraform)});
    let spec = json!({"kubernetesVersion": "v1.31.1+rke2r1", "rkeConfig": {"etcd": {"s3": s3}}});
    rig.create(
        Kind::Cluster,
        json!({"metadata": {"name": "prod"}, "spec": spec}),
    );
    rig.wait_for_cluster("prod");
    let [_, worker] = rig.join_nodes("prod", 1, 1).try_into().unwrap();
    let rotate = |version: u8| {
        let hcl = write_only(&format!("hidden-{version}"), version);
        terraform
            .write(hcl.replace("labels =", "timeouts { update = \"4s\" }\nlabels ="))
            .apply()
    };

    rig.hold("prod", Hold::Rollout);
    rotate(2).fails_with("Cannot finish the rollout of cluster fleet-default/prod");
    terraform
        .apply()
        .fails_with("Cannot finish the rollout")
        .warns("is still rolling out");
    rig.release("prod", Hold::Rollout);
    rig.settle("prod");
    terraform.plan().assert_empty().has_no_warnings();

    let refusal = rig.inject(On::patch("/rkecontrolplanes/prod"), Fault::Status(403));
    rotate(3).fails_with("has not received it");
    refusal.clear();
    let (seen, plan) = (rig.events("prod").len(), terraform.plan());
    assert_eq!(plan.actions(ADDRESS), ["update"]);
    terraform.write(write_only("hidden-3", 3));
    terraform.apply().succeeds();
    let events = rig.events("prod").split_off(seen);
    assert!(events.iter().any(|event| event.what == "restarted"));

    rig.set_health("prod", &worker, Health::Dead);
    let mark = rig.mark();
    rotate(4)
        .warns("Cluster fleet-default/prod cannot finish a rollout")
        .fails_with(&worker);
    assert_eq!(
        rig.matching_since(mark, &On::patch("/rkecontrolplanes/prod"))
            .len(),
        1
    );
}

#[test]
fn deleting_one_that_is_in_use_names_its_users() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(write_only("hidden", 1)).apply().succeeds();
    let id = id_in(&terraform);
    rig.seed_machine_config("nc-web");
    let pool = json!({"name": "web", "workerRole": true, "quantity": 0, "cloudCredentialSecretName": id,
        "machineConfigRef": {"kind": "Amazonec2Config", "name": "nc-web"}});
    let snapshots =
        json!({"etcd": {"s3": {"bucket": "b", "endpoint": "e", "cloudCredentialName": id}}});
    for (name, mut spec) in [
        (
            "prod",
            json!({"cloudCredentialSecretName": id, "rkeConfig": {"machinePools": [pool]}}),
        ),
        ("test", json!({"rkeConfig": snapshots})),
    ] {
        spec["kubernetesVersion"] = "v1.31.1+rke2r1".into();
        rig.create(
            Kind::Cluster,
            json!({"metadata": {"name": name}, "spec": spec}),
        );
    }

    terraform.destroy().fails_with(
        "used by cluster fleet-default/prod, pool web of cluster fleet-default/prod and the etcd snapshots of cluster fleet-default/test",
    );
    assert_eq!(
        (id_in(&terraform), secret_key(&rig, &id)),
        (id, "hidden".into())
    );
}

#[test]
fn a_create_that_cannot_be_confirmed_is_found_by_the_next_run() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    rig.inject(On::post("/v3/cloudcredentials"), Fault::LoseReply);
    rig.inject(On::get("/v3/cloudcredentials"), Fault::Status(401));
    terraform
        .write(write_only("hidden", 1))
        .apply()
        .fails_with("may have been created");

    rig.clear_faults();
    terraform.apply().succeeds();
    let [secret] = &rig.list(Kind::Secret)[..] else {
        panic!("one credential")
    };
    assert!(id_in(&terraform).ends_with(secret["metadata"]["name"].as_str().unwrap()));
}

#[test]
fn the_data_source_needs_exactly_one_match() {
    let rig = Rig::new();
    let create = |name: &str| {
        let body = json!({"name": name, "linodecredentialConfig": {"token": "hidden"}});
        rig.request(&rig.admin().token, "POST", "/v3/cloudcredentials", body)
            .json()["id"]
            .clone()
    };
    let [id, ..] = ["a&b", "same", "same"].map(create);
    let lookup = |label: &str, name: &str| {
        format!("data \"rke2_cloud_credential\" \"{label}\" {{ name = \"{name}\" }}\n")
    };
    let terraform = rig.terraform();
    terraform.write(lookup("this", "a&b")).apply().succeeds();
    assert_eq!(
        terraform.resource("data.rke2_cloud_credential.this")["id"],
        id
    );

    terraform.write(lookup("none", "a") + &lookup("two", "same"));
    terraform
        .plan()
        .fails_with("Cloud credential not found")
        .fails_with("have the same name");
}
