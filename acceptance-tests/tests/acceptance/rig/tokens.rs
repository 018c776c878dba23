//! Kubeconfig tokens and registration tokens.

use acceptance_tests::{Rig, eventually};
use serde_json::{Value, json};

use super::{VERSION, running_cluster};

#[test]
fn every_kubeconfig_mints_a_token_that_can_expire_or_be_revoked() {
    let rig = Rig::new();
    running_cluster(&rig);
    let (id, admin) = (rig.management_id("demo"), rig.admin().token);
    let version = |token: &str| {
        rig.request(
            token,
            "GET",
            &format!("/k8s/clusters/{id}/version"),
            Value::Null,
        )
        .status
    };

    let generated = rig.request(
        &admin,
        "POST",
        &format!("/v3/clusters/{id}?action=generateKubeconfig"),
        Value::Null,
    );
    let [token] = &rig.kubeconfig_tokens()[..] else {
        panic!("expected one token")
    };
    assert!(generated.body.contains(token));
    assert_eq!(version(token), 200);
    rig.set_down("demo", true);
    assert_eq!(version(token), 500);
    rig.expire_token(token);
    assert_eq!(version(token), 403);

    let kubeconfigs = "/apis/ext.cattle.io/v1/kubeconfigs";
    let create = |ttl: u64| {
        rig.request(
            &admin,
            "POST",
            kubeconfigs,
            json!({"spec": {"clusters": [id], "ttl": ttl}}),
        )
    };
    assert_eq!(create(100_000_000).status, 400);
    let name = create(600).json()["metadata"]["name"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(rig.kubeconfig_tokens().len(), 2);
    rig.request(
        &admin,
        "DELETE",
        &format!("{kubeconfigs}/{name}"),
        Value::Null,
    );
    assert_eq!(rig.kubeconfig_tokens().len(), 1);
}

#[test]
fn a_registration_token_with_no_lifetime_lasts_half_an_hour() {
    let rig = Rig::new();
    rig.create_cluster("demo", VERSION);
    let (id, admin) = (rig.management_id("demo"), rig.admin().token);
    let created = rig.request(
        &admin,
        "POST",
        "/v3/clusterregistrationtokens",
        json!({"clusterId": id, "name": "extra", "ttl": 0}),
    );
    assert_eq!(created.status, 201);

    let path = format!("/v3/clusterregistrationtokens/{id}:extra");
    let time = |field: &str| {
        rig.request(&admin, "GET", &path, Value::Null).json()[field]
            .as_str()?
            .parse::<jiff::Timestamp>()
            .ok()
    };
    eventually("the token is filled in", || time("expiresAt").is_some());
    let lifetime = time("expiresAt")
        .unwrap()
        .duration_since(time("created").unwrap());
    assert!((1799..=1801).contains(&lifetime.as_secs()), "{lifetime:?}");

    assert_eq!(
        rig.request(&admin, "DELETE", &path, Value::Null).status,
        204
    );
    assert_eq!(rig.registration_tokens("demo"), ["default-token"]);
}
