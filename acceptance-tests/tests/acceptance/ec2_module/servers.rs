//! No accident replaces or empties the servers' group, and groups shrink safely.

use acceptance_tests::Tier::Servers;
use acceptance_tests::{AwsFault, Groups, Profile};

use super::*;

const SERVERS: &str = r#"module.edge.aws_autoscaling_group.nodes["server"]"#;

/// On a Rancher that cannot pass on a retention for S3.
#[test]
fn the_servers_outlast_a_taint_a_replacement_and_new_limits() {
    let stage = Stage::stand_in(Profile::V2_13);
    let mut module = Module::new(&stage, Cli::Terraform);
    module.inputs["servers"]["count"] = 3.into();
    module.inputs["worker_groups"]["general"] = json!({"min_size": 2, "max_size": 2});
    create_with_a_tainted_group(&module);
    let servers = module.instances("server");
    assert_eq!(servers.len(), 3);
    for server in &servers {
        assert_eq!(module.read(server, S3_RETENTION), "etcd-s3-retention: 20\n");
    }

    let replacement = module.terraform.plan_with(&["-replace", SERVERS]);
    replacement.fails_with("terraform untaint");
    // What depends on the target goes with it, and the cluster is not among that.
    let target = "-target=module.edge.aws_security_group.nodes";
    let destroy = module.terraform.plan_with(&["-destroy", target]);
    destroy.fails_with("is protected from deletion");

    module.inputs["servers"]["count"] = 1.into();
    module.inputs["worker_groups"]["general"] = json!({"min_size": 1, "max_size": 1});
    module.apply(|_| ());
    assert_eq!(module.instances("general").len(), 1);
    assert_eq!(module.instances("server"), servers);
}

/// The module suspends `ReplaceUnhealthy`, and so leaves this to the provider.
#[test]
fn an_apply_replaces_a_dead_server_that_aws_leaves_in_its_group() {
    let stage = Stage::default();
    let groups = Groups::labelled(&stage, 3, 1);
    groups.set(Servers, "dead_after", "1s").apply().succeeds();
    let suspension = [
        ("AutoScalingGroupName", Servers.name()),
        ("ScalingProcesses.member.1", "ReplaceUnhealthy"),
    ];
    (groups.aws).call("autoscaling", "SuspendProcesses", &suspension);

    let servers = groups.nodes(Servers);
    groups.kill(&servers[1]);
    groups.wait_until_unhealthy(&servers[1]);
    assert_eq!(groups.nodes(Servers), servers);
    stage.eventually("it is replaced", || {
        groups.apply().succeeds();
        !groups.nodes(Servers).contains(&servers[1])
    });
    groups.assert_group(Servers, 3, 1);
    groups.assert_nothing_is_left_over();
}

/// The AWS provider fails after the group has launched its instances.
fn create_with_a_tainted_group(module: &Module) {
    module.aws.intercept(|call| {
        (call.action == "SuspendProcesses").then_some(AwsFault::Error(403, "AccessDenied"))
    });
    let first = module.attend(module.write().spawn_apply());
    first.fails_with("AccessDenied");
    module.aws.clear_faults();

    module.plan().fails_with("terraform untaint");
    module.terraform.run(&["untaint", SERVERS]).succeeds();
    module.apply(|plan| assert_eq!(plan.actions(SERVERS), ["update"]));

    let suspended = &module.terraform.resource(SERVERS)["suspended_processes"];
    let expected = ["AZRebalance", "InstanceRefresh", "ReplaceUnhealthy"];
    assert_eq!(*suspended, json!(expected));
}
