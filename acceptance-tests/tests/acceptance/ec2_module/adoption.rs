//! The guide that brings upstream's cluster and its autoscaling groups under the module.

use acceptance_tests::shared;

use super::*;

#[test]
fn existing_groups_come_under_the_module_with_no_node_lost() {
    let stage = Stage::default();
    let mut module = Module::new(&stage, Cli::Terraform);
    let rig = stage.rig().unwrap();
    let old = include_str!("upstream.tf")
        .replace("UPSTREAM", "rancher/rancher2")
        .replace("CLUSTER", &module.cluster)
        .replace("IMAGE", Aws::IMAGES[0])
        .replace("SUBNETS", &module.inputs["subnet_ids"].to_string());
    module.terraform.login(&rig.admin().token).write(old);
    module.attend(module.terraform.spawn_apply()).succeeds();
    stage.wait_until_ready(&module.cluster);
    let (instances, machines) = (module.aws.instances(), rig.machine_uids(&module.cluster));
    assert_eq!(machines.len(), 3);

    let guide = std::fs::read_to_string(shared::checkout().join("docs/guides/ec2-adoption.md"));
    let guide = guide.unwrap();
    let mut blocks = guide
        .split("```terraform")
        .filter_map(|it| it.split("```").next());
    let moves = blocks
        .find(|block| block.trim().starts_with("moved"))
        .unwrap();
    module.terraform.write_file("moved.tf", moves);
    module.inputs["annotations"] = json!({});
    module.inputs["machine_global_config"] = json!({"cni": "cilium"});
    module.inputs["worker_groups"]["general"] = json!({"min_size": 2, "max_size": 4});
    module.inputs["node_replacement"]["paused"] = true.into();
    module.apply(|plan| {
        for change in plan.json()["resource_changes"].as_array().unwrap() {
            let actions = change["change"]["actions"].as_array().unwrap();
            assert!(!actions.contains(&"delete".into()), "{}", change["address"]);
        }
    });
    assert_eq!(module.aws.instances(), instances);
    assert_eq!(rig.machine_uids(&module.cluster), machines);
    assert_eq!(
        module.output("autoscaling_group_names")["server"],
        "old-servers"
    );
    let plan = module.plan();
    plan.assert_empty()
        .warns("is paused, and keeps 2 outdated instances");

    module.inputs["node_replacement"]["paused"] = false.into();
    module.apply(|plan| _ = plan.warns("this replaces 2 outdated instances"));
    module.assert_nodes(3, Aws::IMAGES[0]);
    assert!(
        instances
            .iter()
            .all(|old| !module.machines().contains_key(&old.id))
    );
    assert_eq!(module.lost(), [""; 0], "ended before they were removed");
    module.plan().assert_empty();
}
