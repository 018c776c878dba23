//! `rke2_registration_token`: one token, from its create to its revocation.

use std::time::Duration;

use acceptance_tests::{Fault, Hold, Kind, On, Profile, Rig};
use serde_json::json;

use crate::nodes::{CLUSTER, owned_cluster};

const TOKEN: &str = "rke2_registration_token.this";
const HCL: &str = r#"
variable "cluster_id" { default = "fleet-default/demo" }
variable "ttl" { default = null }

resource "rke2_registration_token" "this" {
  cluster_id = var.cluster_id
  ttl        = var.ttl
}
"#;

fn our_tokens(rig: &Rig) -> Vec<String> {
    let mut names = rig.registration_tokens(CLUSTER);
    names.retain(|name| name != "default-token");
    names
}

#[test]
fn a_token_survives_a_lost_reply_warns_before_it_expires_and_is_revoked() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.login(&owned_cluster(&rig).token).write(HCL);

    let lost = rig.inject(
        On::post("/clusterregistrationtokens").once(),
        Fault::LoseReply,
    );
    terraform.apply().succeeds().has_no_warnings();
    let (token, name) = (terraform.resource(TOKEN), our_tokens(&rig).remove(0));
    assert_eq!((lost.hits(), our_tokens(&rig).len()), (1, 1));
    assert_eq!(token["token"], rig.registration_secret(CLUSTER, &name));
    assert!(
        token["node_command"]
            .as_str()
            .unwrap()
            .contains(token["token"].as_str().unwrap())
    );
    let expires_at: jiff::Timestamp = token["expires_at"].as_str().unwrap().parse().unwrap();
    assert_eq!(
        (expires_at.duration_since(jiff::Timestamp::now()).as_hours() + 1) / 24,
        365
    );

    // Other spellings of the same cluster and lifetime are no change, and nor are blank commands.
    terraform
        .var("cluster_id", rig.management_id(CLUSTER))
        .var("ttl", "525600m");
    rig.hold(CLUSTER, Hold::RegistrationToken);
    terraform.apply().succeeds().says("No changes");
    assert_eq!(terraform.resource(TOKEN), token);
    rig.release(CLUSTER, Hold::RegistrationToken);

    let days = |days: u64| Duration::from_secs(days * 24 * 3600);
    rig.expire_registration_token_in(CLUSTER, &name, days(8));
    terraform.plan().assert_empty().has_no_warnings();
    rig.expire_registration_token_in(CLUSTER, &name, days(6));
    terraform.plan().assert_empty().warns("expires soon");

    terraform.var("ttl", "720h").apply().succeeds();
    assert_eq!(
        our_tokens(&rig),
        [terraform.resource(TOKEN)["name"].as_str().unwrap()]
    );
    assert_ne!(our_tokens(&rig), [name]);

    terraform.destroy().succeeds();
    assert_eq!(rig.registration_tokens(CLUSTER), ["default-token"]);
}

#[test]
fn a_token_is_imported_and_forgotten_only_with_its_cluster() {
    let rig = Rig::new();
    let (owner, tofu) = (owned_cluster(&rig), rig.tofu());
    let token = json!({"clusterId": rig.management_id(CLUSTER), "name": "nodes", "ttl": 43200});
    assert_eq!(
        rig.request(&owner.token, "POST", "/v3/clusterregistrationtokens", token)
            .status,
        201
    );
    tofu.login(&owner.token).write(HCL).var("ttl", "720h");

    tofu.import(TOKEN, "demo:default-token")
        .fails_with("Rancher's own token");
    tofu.import(TOKEN, &format!("{}:nodes", rig.management_id(CLUSTER)))
        .succeeds();
    tofu.assert_empty_plan();

    rig.hold(CLUSTER, Hold::Access);
    tofu.plan().fails_with("Cannot read registration token");
    rig.release(CLUSTER, Hold::Access);

    rig.delete(Kind::Cluster, CLUSTER);
    rig.settle(CLUSTER);
    tofu.plan()
        .succeeds()
        .says("rke2_registration_token.this will be created");
}

#[test]
fn a_create_that_is_never_confirmed_leaves_no_orphan() {
    let rig = Rig::with(Profile::V2_7);
    let terraform = rig.terraform();
    terraform
        .login(&owned_cluster(&rig).token)
        .write(HCL)
        .var("ttl", "720h");

    rig.inject(
        On::post("/clusterregistrationtokens"),
        Fault::LoseReplyBehind(504),
    );
    terraform
        .env("RANCHER_TIMEOUT", "2s")
        .apply()
        .fails_with("Cannot create a registration token");
    assert_eq!(our_tokens(&rig).len(), 1);

    rig.clear_faults();
    terraform
        .unset_env("RANCHER_TIMEOUT")
        .apply()
        .succeeds()
        .warns("ttl has no effect");
    assert_eq!(
        our_tokens(&rig),
        [terraform.resource(TOKEN)["name"].as_str().unwrap()]
    );
}
