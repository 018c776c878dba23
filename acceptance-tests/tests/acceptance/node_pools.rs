//! A whole module of credential, machine configs, registry login and cluster.

mod upstream;

use acceptance_tests::{Kind, On, Rig};
use serde_json::json;

#[test]
fn the_example_applies_plans_empty_and_destroys_in_a_working_order() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let network =
        json!({"region": "eu-west-1", "zone": "a", "vpc_id": "vpc-1", "subnet_id": "subnet-1"});
    terraform
        .copy_from("examples/ec2-node-pools")
        .var("ami", "ami-1")
        .var("network", network)
        .var("security_group", "ec2-pools-nodes")
        .var("aws_access_key", "hidden-access-key")
        .var("aws_secret_key", "hidden-secret-key")
        .var("registry", "registry.example.com")
        .var("registry_username", "robot")
        .var("registry_password", "hidden-password");
    terraform.apply().succeeds().has_no_warnings();
    assert!(rig.is_rolled_out("ec2-pools"));
    assert_eq!(rig.machine_uids("ec2-pools").len(), 5);
    let state = terraform.read_file("terraform.tfstate");
    assert!(!state.contains("hidden-") && !state.contains("rancher2"));
    terraform.plan().assert_empty().has_no_warnings();

    let plan = terraform.var("security_group", "rancher-nodes").plan();
    plan.succeeds().says("\"rancher-nodes\"");
    terraform.var("security_group", "ec2-pools-nodes");

    // Rotation and the removal of a pool, with its config, leave the other machines alone.
    let servers = |machines: Vec<serde_json::Value>| {
        let servers = machines.into_iter().filter(|machine| {
            machine["metadata"]["name"]
                .as_str()
                .unwrap()
                .contains("servers")
        });
        Vec::from_iter(servers.map(|machine| machine["metadata"]["uid"].clone()))
    };
    let before = servers(rig.machines("ec2-pools"));
    let pools = json!({
        "servers": {"instance_type": "m6i.large", "quantity": 3, "servers": true},
        "batch": {"instance_type": "c6i.large", "quantity": 1},
    });
    terraform
        .var("pools", pools)
        .var("secrets_version", 2)
        .var("deletion_protection", false);
    terraform
        .apply()
        .succeeds()
        .warns("restarts rke2 on every node of cluster fleet-default/ec2-pools")
        .never_says("was in use");
    assert_eq!(
        (before.len(), servers(rig.machines("ec2-pools"))),
        (3, before)
    );

    let mark = rig.mark();
    terraform.destroy().succeeds();
    let deletes = rig.matching_since(mark, &On::delete(""));
    let position = |path: &str| {
        deletes
            .iter()
            .position(|request| request.path.contains(path))
            .unwrap()
    };
    assert!(position("/clusters/ec2-pools") < position("/cloudcredentials/"));
    for kind in [
        Kind::Cluster,
        Kind::Machine,
        Kind::Secret,
        Kind::MachineConfig("Amazonec2Config"),
    ] {
        assert_eq!(rig.list(kind).len(), 0, "{kind:?}");
    }
}
