//! What `rke2_node` refuses and survives. Its whole life is among the portable tests.

use acceptance_tests::{Harm, Kind, Rack, Reaction, Stage, Step, Tier};
use serde_json::Value;

fn applied<'a>(stage: &'a Stage, nodes: &[&str]) -> Rack<'a> {
    let rack = Rack::new(stage);
    rack.declare(nodes).apply().succeeds();
    rack
}

#[test]
fn a_node_that_never_joins_leaves_no_state_and_costs_no_other() {
    let stage = Stage::default();
    let rack = Rack::new(&stage);
    rack.create_before_destroy().declare(&["s1a", "w1a"]);
    rack.apply().succeeds();

    rack.declare(&["s1a", "w1-broken", "w2-broken"]);
    for node in ["w1", "w2"] {
        rack.set(node, "timeout", "1s");
    }
    rack.apply().fails_with("w1-broken").fails_with("w2-broken");
    assert_eq!(rack.terraform.resource(&Rack::address("w2")), Value::Null);
    assert_eq!(rack.machine_nodes(), ["s1a", "w1a"]);

    rack.set("w1", "timeout", Value::Null);
    rack.declare(&["s1a", "w1b"]).apply().succeeds();
    assert_eq!([rack.hosts(), rack.machine_nodes()], [["s1a", "w1b"]; 2]);

    // To have registered is not enough.
    rack.declare(&["s1a", "w1-unready"])
        .set("w1", "timeout", "1s");
    rack.apply().fails();
    stage.eventually("it registers", || rack.machine_nodes().len() == 3);
    rack.apply().fails_with("w1-unready is ready");
    assert_eq!(rack.machine_nodes(), ["s1a", "w1-unready", "w1b"]);
}

#[test]
fn a_node_is_held_by_one_resource_until_that_releases_it() {
    let stage = Stage::default();
    let rack = applied(&stage, &["s1a", "w1a"]);
    let second = stage.tofu();
    second.write(format!(
        r#"resource "rke2_node" "again" {{
          cluster_id = "fleet-default/{}"
          node_name  = "w1a"
        }}"#,
        rack.cluster
    ));
    second.apply().fails_with("has another rke2_node");
    assert_eq!(second.resource("rke2_node.again"), Value::Null);

    rack.terraform.var("is_meant_to_go", true);
    rack.apply().succeeds();
    let target = format!("-target={}", Rack::address("w1a"));
    let release = ["destroy", "-auto-approve", &target];
    rack.terraform.run(&release).succeeds();
    assert_eq!(rack.machine_nodes(), ["s1a", "w1a"]);
    second.apply().succeeds();
    second.assert_empty_plan();
}

#[test]
fn servers_go_in_turn_down_to_the_floor_wherever_the_apply_is_killed() {
    let stage = Stage::default();
    let rack = applied(&stage, &["s1a", "s2a", "s3a", "s4a", "s5a", "w1a"]);
    rack.want(Tier::Servers, 3);
    rack.declare(&["s1a", "s2a", "s3a", "w1a"]);
    rack.apply_with_kills(|_| None).succeeds();
    // A delete that arrives while another write is being killed goes through.
    let deletes = ["s4a", "s5a"].map(|node| Step::Delete(node.into()));
    assert!(deletes.iter().any(|step| rack.kills().contains(step)));
    assert_eq!(rack.hosts(), rack.machine_nodes());

    // A destroy goes by the floor in state.
    rack.set("s1", "min_etcd_nodes", 2).apply().succeeds();
    rack.want(Tier::Servers, 2);
    let new = ["s1b", "s2a", "s3a", "w1a"];
    rack.declare(&new).apply().succeeds();
    assert_eq!([rack.hosts(), rack.machine_nodes()], [new; 2]);
}

#[test]
fn two_servers_can_be_replaced_again_and_again() {
    let stage = Stage::default();
    let rack = Rack::new(&stage);
    rack.create_before_destroy();
    for nodes in [
        ["s1a", "s2a", "w1a"],
        ["s1b", "s2b", "w1a"],
        ["s1c", "s2c", "w1a"],
    ] {
        rack.declare(&nodes).apply().succeeds();
        assert_eq!(rack.machine_nodes(), nodes);
    }
}

#[test]
fn a_dead_node_goes_and_one_that_is_removed_elsewhere_leaves_state() {
    let stage = Stage::default();
    let rack = applied(&stage, &["s1a", "s2a", "s3a", "w1a", "w2a"]);
    rack.harm("s2a", Harm::Terminate);
    rack.wait_until_unhealthy("s2a");
    let worker = rack.terraform.resource(&Rack::address("w2a"));
    stage.delete(Kind::Machine, worker["machine_name"].as_str().unwrap());
    stage.settle(&rack.cluster);
    let plan = rack.terraform.plan();
    assert_eq!(plan.actions(&Rack::address("w2a")), ["create"]);

    let new = ["s1a", "s2b", "s3a", "w1a"];
    rack.declare(&new).apply().succeeds();
    assert_eq!([rack.hosts(), rack.machine_nodes()], [new; 2]);
}

#[test]
fn a_host_stays_until_its_node_is_drained() {
    let stage = Stage::default();
    let rack = Rack::new(&stage);
    let inside = stage.rig().unwrap().attach_workload(&rack.cluster);
    rack.declare(&["s1a", "w1a", "w2a"]).apply().succeeds();
    stage.guard_pod(&rack.cluster, "w2a", 1);
    let plan = rack.declare(&["s1a", "w1a"]).terraform.plan();
    plan.fails_with("default/guarded");

    rack.declare(&["s1a", "w1a", "w2a"])
        .set("w2", "allow_unsafe_changes", ["blocked_drain"])
        .set("w2", "timeout", "4s");
    rack.apply().succeeds();
    let run = rack.declare(&["s1a", "w1a"]).apply();
    run.fails_with("disruption budget");
    assert_eq!(rack.hosts(), ["s1a", "w1a", "w2a"]);

    inside.delete_budget("guarded");
    stage.eventually("the drain ends", || rack.machine_nodes().len() == 2);
    rack.apply().succeeds();
    assert_eq!(rack.hosts(), ["s1a", "w1a"]);
}

/// The recipe of docs/guides/nodes.md. The Secret stands for a virtual machine.
#[test]
fn a_host_that_keeps_its_name_loses_its_node_before_it_is_rebuilt() {
    let stage = Stage::default();
    let rack = Rack::new(&stage);
    rack.terraform.write_file(
        "main_override.tf",
        r#"resource "rke2_node" "this" { node_name = each.value.name }"#,
    );
    let recipe = "create_before_destroy = false\n    replace_triggered_by  = [rke2_secret_v2.host[each.key].uid]";
    let hcl = rack.terraform.read_file("main.tf");
    rack.terraform
        .write(hcl.replace("create_before_destroy = false", recipe));
    rack.declare(&["s1a", "w1a", "w2a"]).apply().succeeds();
    let uid = || stage.machine_of(&rack.cluster, "w1a").unwrap()["metadata"]["uid"].clone();
    let old = uid();
    rack.take_writes();
    rack.want(Tier::Workers, 1);

    // The rig fails the test if a host ends while it has a machine.
    let rebuild = [
        "apply",
        "-auto-approve",
        r#"-replace=rke2_secret_v2.host["w1"]"#,
    ];
    let run = rack.drive(|| rack.terraform.spawn(&rebuild), |_| Reaction::Pass);
    run.succeeds();
    assert!(rack.take_writes().contains(&Step::Delete("w1a".into())));
    assert_ne!(uid(), old);
}
