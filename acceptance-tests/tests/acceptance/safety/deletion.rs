//! Deletion protection.

use acceptance_tests::{Cli, Fault, Kind, On, Rig};
use serde_json::{Value, json};

use super::{CLUSTER, DEMO, configured, custom_cluster, pool_cluster, servers, workers};

const PROTECTED: &str = "Cluster fleet-default/demo is protected from deletion";

#[test]
fn the_plan_refuses_to_destroy_or_rename_before_dependents_go() {
    for cli in Cli::BOTH {
        let rig = Rig::new();
        let terraform = configured(&rig, cli);
        terraform.apply().succeeds();
        rig.join_nodes(DEMO, 1, 1);
        let (mark, dependent) = (rig.mark(), terraform.resource("terraform_data.dependent"));

        terraform
            .destroy()
            .fails_with(PROTECTED)
            .fails_with("would delete its 2 machines")
            .fails_with("add a moved block")
            .fails_with("set deletion_protection = false and apply that first")
            .fails_with("RKE2_ALLOW_DESTROY=fleet-default/demo");
        assert_eq!(terraform.resource("terraform_data.dependent"), dependent);

        // Lifting the protection in the same change does not count.
        terraform.var("name", "renamed").var("protection", false);
        terraform.plan().fails_with(PROTECTED);
        rig.assert_no_writes_since(mark);

        terraform.var("name", DEMO).apply().succeeds();
        // Switching it on counts at once.
        terraform.var("name", "renamed").var("protection", true);
        terraform.plan().fails_with(PROTECTED);
        terraform
            .var("protection", false)
            .apply()
            .succeeds()
            .warns("would delete its 2 machines");
        assert_eq!(rig.find(Kind::Cluster, DEMO), None);
        assert_eq!(terraform.resource(CLUSTER)["id"], "fleet-default/renamed");
    }
}

#[test]
fn delete_refuses_what_the_plan_cannot_see() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 0, 0);
    let while_empty = terraform.plan_with(&["-destroy"]);
    while_empty.succeeds();
    rig.join_nodes(DEMO, 1, 1);
    let (mark, machines) = (rig.mark(), rig.machine_uids(DEMO));

    while_empty.apply().fails_with(PROTECTED);
    terraform
        .run(&["apply", "-auto-approve", "-replace", CLUSTER])
        .fails_with(PROTECTED);
    let private = || {
        let resources = terraform.state()["resources"].as_array().cloned().unwrap();
        let cluster = resources
            .iter()
            .find(|one| one["type"] == "rke2_cluster_v2");
        cluster.unwrap()["instances"][0]["private"]
            .as_str()
            .map(str::to_owned)
    };
    let tracked = private();
    assert!(tracked.is_some());
    terraform.run(&["taint", CLUSTER]).succeeds();
    terraform
        .apply()
        .fails_with(PROTECTED)
        .fails_with("untaint");
    assert_eq!(private(), tracked);

    // With its block gone, the argument cannot be applied any more.
    terraform.write("provider \"rke2\" {}");
    terraform.env("RKE2_ALLOW_DESTROY", "other/demo");
    terraform.plan().fails_with(PROTECTED);
    rig.assert_no_writes_since(mark);
    assert_eq!(rig.machine_uids(DEMO), machines);

    terraform.env("RKE2_ALLOW_DESTROY", "fleet-default/demo");
    terraform.apply().succeeds();
    assert_eq!(rig.find(Kind::Cluster, DEMO), None);
}

#[test]
fn machines_that_cannot_be_listed_are_assumed_to_exist() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 0, 0);
    for fault in [Fault::Status(403), Fault::IngressNotFound, Fault::Html(400)] {
        let broken = rig.inject(On::get("machines"), fault);
        terraform
            .destroy()
            .fails_with(PROTECTED)
            .fails_with("could not be counted");
        broken.clear();
    }

    terraform.destroy().succeeds();
    assert_eq!(rig.find(Kind::Cluster, DEMO), None);
    assert_eq!(terraform.resource(CLUSTER), Value::Null);
}

#[test]
fn a_replacement_is_warned_of_the_machine_configs_that_go_with_the_old_cluster() {
    let rig = Rig::new();
    let terraform = pool_cluster(&rig, json!({"main": servers(1), "web": workers(1)}));
    terraform
        .env("RKE2_ALLOW_DESTROY", "fleet-default/demo")
        .var("name", "renamed");
    terraform
        .plan()
        .succeeds()
        .warns("Its pools still name nc-demo");
}
