//! `modules/ec2`, applied to moto by the real AWS provider, as `module.edge`.

mod cloud_controller;
mod hosts;
mod token_issuer;

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use self::hosts::Hosts;
pub use self::token_issuer::TokenIssuer;
use crate::aws::{Aws, element};
use crate::harness::plan::Plan;
use crate::harness::run::{Run, Running};
use crate::harness::workspace::{Cli, Workspace};
use crate::rancher::json::Json;
use crate::stage::Stage;

const LONGEST_RUN: Duration = Duration::from_mins(30);
const LONGEST_RUN_ON_THE_STAND_IN: Duration = Duration::from_mins(8);

/// The AWS provider watches a new lifecycle rule for 55 seconds. `WHOLE_MODULE=1` keeps it.
const WITHOUT_EXPIRY: &str =
    r#"resource "aws_s3_bucket_lifecycle_configuration" "snapshots" { count = 0 }"#;

pub struct Module<'a> {
    pub stage: &'a Stage,
    pub aws: Aws,
    pub terraform: Workspace,
    pub cluster: String,
    /// At first they give one server and one worker, in the group `general`.
    pub inputs: Value,
    hosts: Hosts<'a>,
    _aws_provider: Running,
}

impl<'a> Module<'a> {
    /// The workspace is logged in as a standard user.
    pub fn new(stage: &'a Stage, cli: Cli) -> Self {
        let (aws, terraform, cluster) = (Aws::start(), stage.workspace(cli), stage.name("edge"));
        let subnets = aws.call("ec2", "DescribeSubnets", &[]);
        let owner = stage.standard_user();
        aws.serve(terraform.login(&owner.token));
        terraform
            .copy_from("modules")
            .write_file("ec2/moto_override.tf", include_str!("moto_override.tf"));
        if std::env::var_os("WHOLE_MODULE").is_none() {
            terraform.write_file("ec2/quick_override.tf", WITHOUT_EXPIRY);
        }
        let module = Self {
            inputs: json!({
                "name": cluster, "kubernetes_version": "v1.32.5+rke2r1", "ami_id": Aws::IMAGES[0],
                "vpc_id": element(&subnets, "vpcId"), "subnet_ids": [element(&subnets, "subnetId")],
                "servers": {"count": 1}, "worker_groups": {"general": {"min_size": 1}},
                "ingress_controller": null, "node_replacement": {"deregistration_seconds": 1},
                "health_check": {"soak": "0s"}, "annotations": owner.as_creator(),
            }),
            hosts: Hosts::new(stage, &aws, &cluster),
            _aws_provider: aws.attach_provider(&terraform),
            stage,
            aws,
            terraform,
            cluster,
        };
        module.write().run(&["get"]).succeeds();
        module
    }

    /// Writes the configuration for the present inputs.
    pub fn write(&self) -> &Workspace {
        let inputs = self
            .inputs
            .fields()
            .map(|(name, value)| format!("{name} = {value}\n"));
        let call = format!(
            "module \"edge\" {{\nsource = \"./ec2\"\n{}}}\n",
            String::from_iter(inputs)
        );
        self.terraform
            .write(format!("{}{call}", include_str!("root.tf")))
    }

    pub fn plan(&self) -> Plan<'_> {
        self.write().plan()
    }

    /// Applies a saved plan, once `review` has seen it. Gives what the apply has printed.
    #[track_caller]
    pub fn apply(&self, review: impl FnOnce(&Plan)) -> String {
        let plan = self.plan();
        plan.succeeds();
        review(&plan);
        self.attend(plan.spawn_apply(&[])).succeeds().text()
    }

    /// Plays the instances and the cloud controller until a run has ended.
    pub fn attend(&self, mut run: Running) -> Run {
        let longest = match self.stage.is_live() {
            true => LONGEST_RUN,
            false => LONGEST_RUN_ON_THE_STAND_IN,
        };
        let started = Instant::now();
        while run.is_running() {
            if started.elapsed() > longest {
                return run.interrupt();
            }
            self.follow();
            sleep(Duration::from_millis(500));
        }
        self.follow();
        run.wait()
    }

    pub fn follow(&self) {
        self.hosts.follow();
        if !self.inputs["ingress"].is_null() {
            cloud_controller::reconcile(self.stage, &self.aws, &self.cluster);
        }
    }

    pub fn output(&self, name: &str) -> Value {
        self.terraform.output("edge")[name].take()
    }

    /// The cluster's `rkeConfig` in Rancher.
    pub fn config(&self) -> Value {
        self.stage.cluster(&self.cluster)["spec"]["rkeConfig"].take()
    }

    /// The objects of its manifest.
    pub fn manifest(&self) -> Vec<Value> {
        let config = self.config();
        let documents = serde_yaml_ng::Deserializer::from_str(config["additionalManifest"].text());
        let parse = |document| serde::Deserialize::deserialize(document).expect("YAML");
        documents.map(parse).filter(Value::is_object).collect()
    }

    /// The ids of a group's instances, oldest first.
    pub fn instances(&self, group: &str) -> Vec<String> {
        let instances = self
            .aws
            .instances_of(self.output("autoscaling_group_names")[group].text());
        instances.into_iter().map(|one| one.id).collect()
    }

    /// The cluster's machines, by the name of their node, which is its instance's id.
    pub fn machines(&self) -> BTreeMap<String, Value> {
        self.hosts.machines()
    }

    /// The nodes whose instance ended while they had a machine.
    pub fn lost(&self) -> Vec<String> {
        self.hosts.lost.borrow().clone()
    }

    /// A file on an instance of the stand-in; empty if there is none.
    pub fn read(&self, instance: &str, path: &str) -> String {
        self.hosts.read(instance, path)
    }

    /// So many instances, each in service with this image and a machine, and no machine besides.
    #[track_caller]
    pub fn assert_nodes(&self, count: usize, image: &str) {
        let instances = self.aws.instances();
        let found = instances.iter().map(|one| (&*one.state, &*one.image));
        assert_eq!(Vec::from_iter(found), vec![("InService", image); count]);
        let ids = BTreeSet::from_iter(instances.into_iter().map(|one| one.id));
        assert_eq!(BTreeSet::from_iter(self.machines().into_keys()), ids);
    }

    pub fn node_group(name: &str) -> String {
        format!("module.edge.rke2_node_group.this[{name:?}]")
    }
}
