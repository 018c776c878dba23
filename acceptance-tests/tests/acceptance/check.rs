//! The `check` subcommand reports on a Rancher, and only reads.

use acceptance_tests::{Hold, Kind, Profile, Rig};
use serde_json::json;

use crate::nodes::{CLUSTER, owned_cluster};
use crate::remove_node::subcommand;

#[test]
fn it_tells_each_user_their_routes() {
    let rig = Rig::new();
    let (owner, newcomer, admin) = (owned_cluster(&rig), rig.standard_user(), rig.admin());
    rig.join_nodes(CLUSTER, 1, 1);
    let check = |token: &str| subcommand(&rig, token, &["check"]).wait();

    let mark = rig.mark();
    check(&admin.token)
        .succeeds()
        .says("ok Version v2.15.0 ok Empty apply not affected")
        .says("ok Machines 2 in fleet-default/demo through /k8s/clusters/local")
        .never_says("note")
        .never_says(&admin.token)
        .never_says(&rig.registration_secret(CLUSTER, "default-token"));
    check(&owner.token)
        .succeeds()
        .says("ok Machines 2 in fleet-default/demo through /v1")
        .says("note Read secrets");
    check(&newcomer.token)
        .succeeds()
        .says("note Cluster routes not tried");
    check("token-wrong:secret")
        .fails()
        .says("Rancher rejected the token");
    assert!(
        rig.requests_since(mark)
            .iter()
            .all(|request| request.method == "GET")
    );
}

#[test]
fn it_finds_an_old_rancher_and_a_cluster_without_finalizers() {
    let rig = Rig::with(Profile::V2_7);
    let owner = owned_cluster(&rig);
    rig.hold(CLUSTER, Hold::Controllers);
    rig.patch(
        Kind::Cluster,
        CLUSTER,
        json!({"metadata": {"finalizers": null}}),
    );
    subcommand(&rig, &owner.token, &["check"])
        .wait()
        .fails()
        .says("note Empty apply affected")
        .says("FAIL Finalizers fleet-default/demo lacks")
        .says("1 check failed");
}

#[test]
fn it_says_what_is_hidden_and_what_keeps_nodes_out() {
    let rig = Rig::with(Profile::V2_12);
    let owner = owned_cluster(&rig);
    rig.hold(CLUSTER, Hold::MachineAccess);
    rig.join_nodes(CLUSTER, 1, 1);
    rig.set_setting("cacerts", "");
    let token = rig
        .request(
            &owner.token,
            "POST",
            "/apis/ext.cattle.io/v1/tokens",
            json!({}),
        )
        .json();
    let [name, secret] =
        [&token["metadata"]["name"], &token["status"]["value"]].map(|part| part.as_str().unwrap());
    let check = || subcommand(&rig, &format!("ext/{name}:{secret}"), &["check"]).wait();
    check()
        .fails()
        .says("FAIL Agent TLS agent-tls-mode is strict and cacerts is empty")
        .says("note API tokens /v3/tokens does not know an ext/ key")
        .says("note Machines 0 in fleet-default/demo")
        .says("leaves out 2 nodes")
        .says("1 check failed");

    rig.set_setting("agent-tls-mode", "system-store");
    check().succeeds().says("ok Agent TLS");
}
