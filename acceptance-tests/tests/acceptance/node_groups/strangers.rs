//! An instance that may be another cluster's node is never taken for one that has not joined.

use acceptance_tests::Role;

use super::*;

fn forget_private_state(groups: &Groups) {
    let mut state = groups.terraform.state();
    for instance in state["resources"][0]["instances"].as_array_mut().unwrap() {
        instance.as_object_mut().unwrap().remove("private");
    }
    groups
        .terraform
        .write_file("terraform.tfstate", state.to_string());
}

#[test]
fn a_group_that_is_pointed_at_another_cluster_leaves_the_old_ones_nodes_alone() {
    let stage = Stage::default();
    let (groups, green) = (bound(&stage, 1, 2), "green");
    let (aws, rig, old) = (&groups.aws, stage.rig().unwrap(), groups.nodes(Workers));
    groups.terraform.login(&rig.admin().token);
    stage.owned_cluster(green);
    let version = groups.new_image(Workers, Boot::NeverRegisters);
    aws.resize(Workers.name(), 3);
    let new = aws.instances_of(Workers.name()).remove(2).id;
    stage.start_nodes(
        green,
        &[
            ("i-0000000000000000a", &Role::SERVER),
            (&new, &[Role::Worker]),
        ],
    );
    aws.age_activities(Workers.name());

    groups.set(Workers, "cluster", green);
    groups.terraform.plan().warns("will not terminate");
    for _ in 0..2 {
        groups.apply().fails_with("is or was a node of cluster");
    }
    assert_eq!(records(&stage, &groups.cluster), ["servers"]);
    assert_eq!(records(&stage, green), ["workers"]);

    // Rancher knows it too.
    forget_private_state(&groups);
    assert_eq!(counts(&groups.terraform.plan(), Workers), json!([0, 0, 0]));
    groups.apply().fails_with("is or was a node of cluster");
    assert_eq!((moves(&groups), version), (vec![], 2));
    assert!(old.iter().all(|node| groups.machine_nodes().contains(node)));
}

#[test]
fn a_create_replaces_nothing_and_leaves_that_to_a_plan_that_shows_it() {
    let stage = Stage::default();
    let groups = Groups::labelled(&stage, 1, 1);
    groups.botch_next_boot();
    groups.aws.resize(Workers.name(), 2);
    groups.aws.age_activities(Workers.name());
    groups
        .apply()
        .succeeds()
        .warns("has 1 never-joined instance");
    assert_only_records(&groups);
    assert_eq!(impact(&groups.terraform.plan(), Workers), "replace");
}
