//! No accident replaces or empties the servers' group, and groups shrink and go safely.

use acceptance_tests::Tier::Servers;
use acceptance_tests::{AwsFault, Groups, Profile, Stage};

use super::*;

const SERVERS: &str = r#"module.edge.aws_autoscaling_group.nodes["server"]"#;

/// On a Rancher that cannot pass on a retention for S3.
#[test]
fn the_servers_outlast_a_taint_a_replacement_and_new_limits() {
    let (rig, aws) = (Rig::with(Profile::V2_13), Aws::start());
    let mut life = Life::new(&rig, &aws, Cli::Terraform);
    life.terraform
        .write_file("ec2/quick_override.tf", WITHOUT_EXPIRY)
        .var("general_size", [2, 2]);
    life.create_with_a_tainted_group();
    let servers = life.servers();
    assert_eq!(servers.len(), 3);
    for server in &servers {
        let file = life.hosts.read(server, S3_RETENTION);
        assert_eq!(file, "etcd-s3-retention: 20\n");
    }

    life.refuse_to_lose_the_servers();
    life.take_a_group_away();
    life.lower_the_limits();
    assert_eq!(life.servers(), servers);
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

impl Life<'_> {
    /// The AWS provider fails after the group has launched its instances.
    fn create_with_a_tainted_group(&mut self) {
        self.aws.intercept(|call| {
            (call.action == "SuspendProcesses").then_some(AwsFault::Error(403, "AccessDenied"))
        });
        let first = self.hosts.attend(self.terraform.spawn_apply());
        first.fails_with("AccessDenied");
        self.aws.clear_faults();
        self.hosts.follow();

        self.terraform.plan().fails_with("terraform untaint");
        self.terraform.run(&["untaint", SERVERS]).succeeds();
        self.apply(|plan| assert_eq!(plan.actions(SERVERS), ["update"]));

        let suspended = &self.terraform.resource(SERVERS)["suspended_processes"];
        let expected = ["AZRebalance", "InstanceRefresh", "ReplaceUnhealthy"];
        assert_eq!(*suspended, json!(expected));
    }

    fn refuse_to_lose_the_servers(&self) {
        let replacement = self.terraform.plan_with(&["-replace", SERVERS]);
        replacement.fails_with("terraform untaint");
        // What depends on the target goes with it, and the cluster is not among that.
        let target = "-target=module.edge.aws_security_group.nodes";
        let destroy = self.terraform.plan_with(&["-destroy", target]);
        destroy.fails_with("is protected from deletion");
    }

    fn take_a_group_away(&mut self) {
        let worker = self.instance_of("batch");
        self.terraform.var("has_batch", false);
        self.apply(|plan| {
            plan.warns("drains and removes 1 node");
        });
        self.hosts.follow();
        assert!(self.aws.instances().iter().all(|one| one.id != worker));
        assert!(!machines(self.rig).contains_key(&worker));
        assert_eq!(self.hosts.lost, [""; 0], "ended before they were removed");
    }

    fn lower_the_limits(&mut self) {
        self.terraform
            .var("general_size", [1, 1])
            .var("server_count", 1);
        self.apply(|_| ());
        let name = &self.terraform.output("edge")["autoscaling_group_names"]["general"];
        assert_eq!(self.aws.instances_of(name.as_str().unwrap()).len(), 1);
    }

    fn servers(&self) -> Vec<String> {
        let group = self.terraform.resource(SERVERS);
        let instances = self.aws.instances_of(group["name"].as_str().unwrap());
        Vec::from_iter(instances.into_iter().map(|one| one.id))
    }
}
