//! Released nodes and node groups, with the marks that they left on their machines.

use acceptance_tests::{Kind, Rig, node_name};
use jiff::Timestamp;
use serde_json::json;

use super::{NAME, for_each_release, histories, private, unchanged};

fn nodes(rig: &Rig) -> Vec<String> {
    let machines = rig.machines(NAME);
    let mut nodes = Vec::from_iter(machines.iter().map(|one| node_name(one).to_owned()));
    nodes.sort();
    nodes
}

#[test]
fn released_nodes_keep_their_machines_and_their_count_of_etcd_members() {
    for_each_release(histories::NODES, |rig, workspace| {
        unchanged::assert_no_attribute_is_lost(workspace);
        let second = rig.terraform();
        second.write(
            r#"resource "rke2_node" "again" {
              cluster_id = "fleet-default/pinned"
              node_name  = "worker-1"
            }"#,
        );
        second.apply().fails_with("has another rke2_node");
        unchanged::assert_nothing_reaches_nodes(rig, workspace);

        let destroy = |address| workspace.run(&["destroy", "-auto-approve", "-target", address]);
        destroy("rke2_node.worker").succeeds();
        let rest = ["server-1", "server-2", "server-3", "worker-2"];
        assert_eq!(nodes(rig), rest);

        // Only private state knows that there were three members, and so that three must stay.
        let mut machines = rig.machines(NAME).into_iter();
        let third = machines.find(|one| node_name(one) == "server-3").unwrap();
        rig.delete(Kind::Machine, third["metadata"]["name"].as_str().unwrap());
        rig.settle(NAME);
        destroy("rke2_node.server").fails_with("min_etcd_nodes");
        assert!(nodes(rig).contains(&"server-1".to_owned()));
    });
}

#[test]
fn the_unfinished_roll_of_a_released_group_is_finished() {
    const WORKERS: &str = "rke2_node_group.workers";
    const MARK: &str = "terraform-provider-rke2/retiring-since";
    for_each_release(histories::GROUPS, |rig, workspace| {
        // The replay has only now put the instance on Standby, which a roll does right after its mark.
        for machine in rig.machines(NAME) {
            if machine["metadata"]["annotations"][MARK].is_string() {
                let now =
                    json!({"metadata": {"annotations": {MARK: Timestamp::now().to_string()}}});
                rig.patch(
                    Kind::Machine,
                    machine["metadata"]["name"].as_str().unwrap(),
                    now,
                );
            }
        }
        let released = private::paths(&workspace.state());
        let refresh = workspace.run(&["apply", "-auto-approve", "-refresh-only"]);
        refresh.succeeds();
        let lost = &released - &private::paths(&workspace.state());
        assert!(lost.is_empty(), "{lost:#?}");

        // Without its annotation, the instance on Standby would be somebody else's to keep.
        assert_eq!(workspace.resource(WORKERS)["outdated_instances"], 1);
        workspace.apply().succeeds();
        assert_eq!(nodes(rig), ["server-1", "worker-2"]);
        workspace.assert_empty_plan();
    });
}
