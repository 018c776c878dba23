//! `rke2_node`, on hosts that Terraform creates and destroys. The rig asserts quorum and capacity at
//! every step.

use acceptance_tests::{Kind, Rack, Stage, Tier, scenarios};
use serde_json::{Value, json};

scenarios![nodes_are_awaited_marked_imported_replaced_and_destroyed];

fn nodes_are_awaited_marked_imported_replaced_and_destroyed(stage: &Stage) {
    stage.needs_nodes(7);
    let rack = Rack::new(stage);
    stage.attach_workload(&rack.cluster);
    rack.want(Tier::Servers, 3);
    rack.want(Tier::Workers, 1);
    rack.declare(&["s1a", "s2a", "s3a", "w1a"])
        .set("w1a", "labels", json!({"team": "a", "zone": "1"}))
        .set("w1a", "taints", ["gpu=yes:NoSchedule"]);
    rack.apply().succeeds();
    for node in rack.hosts() {
        let machine = stage.machine_of(&rack.cluster, &node).expect("a machine");
        let state = rack.terraform.resource(&Rack::address(&node));
        assert_eq!(state["machine_name"], machine["metadata"]["name"]);
    }

    own_labels_and_taints_key_by_key(stage, &rack);
    import(stage, &rack);
    replace_the_servers(&rack);
    destroy_the_cluster(stage, &rack);
}

fn own_labels_and_taints_key_by_key(stage: &Stage, rack: &Rack) {
    let path = stage.inside(&rack.cluster, "/api/v1/nodes/w1a");
    let node = || stage.request("GET", &path, Value::Null).json();
    let ours = json!({"key": "gpu", "value": "yes", "effect": "NoSchedule"});
    let theirs = json!({"key": "theirs", "effect": "PreferNoSchedule"});
    let has = |taint: &Value| node()["spec"]["taints"].as_array().unwrap().contains(taint);
    assert_eq!(node()["metadata"]["labels"]["zone"], "1");
    assert!(has(&ours));

    let meddling = json!({
        "metadata": {"labels": {"team": "b", "theirs": "kept"}},
        "spec": {"taints": [theirs, ours]},
    });
    assert_eq!(stage.request("PATCH", &path, meddling).status, 200);
    rack.set("w1a", "labels", json!({"team": "a"})).set(
        "w1a",
        "taints",
        ["spot=true:PreferNoSchedule"],
    );
    rack.apply().succeeds();
    let labels = node()["metadata"]["labels"].clone();
    assert_eq!(
        json!([labels["team"], labels["zone"], labels["theirs"]]),
        json!(["a", null, "kept"])
    );
    let new = json!({"key": "spot", "value": "true", "effect": "PreferNoSchedule"});
    assert_eq!([&theirs, &ours, &new].map(has), [true, false, true]);
}

fn import(stage: &Stage, rack: &Rack) {
    const HELD: &str = "terraform-provider-rke2/held";
    let (terraform, address) = (&rack.terraform, Rack::address("s1a"));
    let before = terraform.resource(&address);
    terraform.run(&["state", "rm", &address]).succeeds();
    let id = format!("fleet-default/{}:s1a", rack.cluster);
    terraform.import(&address, &id).succeeds();
    for attribute in ["id", "cluster_id", "node_name", "machine_name", "roles"] {
        assert_eq!(terraform.resource(&address)[attribute], before[attribute]);
    }

    // As on a machine that never had a resource.
    let machine = before["machine_name"].as_str().unwrap();
    let unmarked = json!({"metadata": {"annotations": {HELD: null}}});
    stage.patch(Kind::Machine, machine, unmarked);
    let replace = || terraform.plan_with(&["-replace", &address]);
    replace().fails_with("cannot be replaced yet");
    rack.apply().succeeds();
    assert_eq!(
        stage.get(Kind::Machine, machine)["metadata"]["annotations"][HELD],
        "true"
    );
    replace().says("The node is drained and removed from its cluster.");

    let renamed = format!(
        "resource \"rke2_node\" \"renamed\" {{\ncluster_id = {:?}\nnode_name = \"s1a\"\n}}",
        rack.cluster
    );
    let plan = terraform.write_file("renamed.tf", renamed).plan();
    plan.fails_with("Node s1a has another rke2_node");
    terraform.write_file("renamed.tf", "");
}

fn replace_the_servers(rack: &Rack) {
    let old = rack.hosts();
    rack.declare(&["s1b", "s2b", "s3b", "w1a"]);
    rack.apply().fails_with("create_before_destroy");
    assert_eq!([rack.hosts(), rack.machine_nodes()], [&old[..], &old[..]]);

    rack.create_before_destroy().apply().succeeds();
    let new = ["s1b", "s2b", "s3b", "w1a"];
    assert_eq!([rack.hosts(), rack.machine_nodes()], [new, new]);
    rack.terraform.assert_empty_plan();
}

fn destroy_the_cluster(stage: &Stage, rack: &Rack) {
    let hosts = rack.hosts();
    let id = format!("fleet-default/{}", rack.cluster);
    rack.terraform.env("RKE2_ALLOW_DESTROY", id);
    rack.destroy().fails_with("remove_on_destroy");
    assert_eq!(
        [rack.hosts(), rack.machine_nodes()],
        [&hosts[..], &hosts[..]]
    );

    rack.terraform.unset_env("RKE2_ALLOW_DESTROY");
    rack.terraform.var("is_meant_to_go", true);
    rack.apply().succeeds();
    rack.abandon();
    rack.destroy().succeeds();
    assert_eq!(rack.hosts(), [""; 0]);
    assert_eq!(stage.find(Kind::Cluster, &rack.cluster), None);
}
