//! The `check` subcommand reports on a Rancher, and only reads.

use acceptance_tests::{Behaviour, Hold, Kind, Profile, Rig};
use serde_json::json;

use crate::nodes::{CLUSTER, owned_cluster};
use crate::remove_node::subcommand;

#[test]
fn it_tells_each_user_their_routes() {
    let rig = Rig::new();
    let (owner, newcomer, admin) = (owned_cluster(&rig), rig.standard_user(), rig.admin());
    rig.join_nodes(CLUSTER, 1, 1);
    let check = |token: &str| subcommand(&rig, token, &["check", "--verbose"]).wait();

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
        .never_says("ok Version")
        .says("Use --verbose")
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
    let check = || {
        subcommand(
            &rig,
            &format!("ext/{name}:{secret}"),
            &["check", "--verbose"],
        )
        .wait()
    };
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

/// The provider's table and the rig's share no code. One server gives each version's name in turn,
/// since nothing else decides these lines.
#[test]
fn it_says_which_behaviours_each_version_has() {
    let rig = Rig::new();
    for profile in Profile::ALL {
        rig.set_setting("server-version", profile.version());
        let report = subcommand(&rig, &rig.admin().token, &["check", "--verbose"]).wait();
        let has = |behaviour| profile.has(behaviour);
        let fault = if has(Behaviour::EmptyApply) {
            ""
        } else {
            "not "
        };
        report.says(&format!("Empty apply {fault}affected"));
        for (subject, holds) in [
            (
                "Shuffles arguments",
                has(Behaviour::WebhookShufflesArguments),
            ),
            ("Drops arguments", has(Behaviour::WebhookDropsArguments)),
            ("Refuses empty list", has(Behaviour::WebhookKeepsArguments)),
            ("Freezes health", !has(Behaviour::ClusterApiV1Beta2)),
            ("Operations drain", !has(Behaviour::DrainHash)),
            ("Late snapshots", has(Behaviour::Beacon)),
            ("Checks restores", has(Behaviour::WebhookChecksRestore)),
            ("Pool labels replace", !has(Behaviour::PoolLabelsInPlace)),
            ("Dual stack default", has(Behaviour::DualStackByDefault)),
            ("Keeps empty pools", has(Behaviour::KeepsEmptyPools)),
            ("Limits values", has(Behaviour::StaticCrds)),
            ("Agent scheduling", has(Behaviour::AgentScheduling)),
            ("Pool autoscaling", has(Behaviour::PoolAutoscaling)),
            ("S3 retention", has(Behaviour::S3Retention)),
            ("Token lifetimes", has(Behaviour::RegistrationTtl)),
            ("Rotates tokens", has(Behaviour::RegistrationRotation)),
            (
                "Hides ext/ keys",
                has(Behaviour::ExtTokens) && !has(Behaviour::ExtKeyOnV3Tokens),
            ),
            ("SQL cache", has(Behaviour::SqlCache)),
        ] {
            report.says(&format!("{subject} {}", if holds { "yes:" } else { "no" }));
        }
    }
}
