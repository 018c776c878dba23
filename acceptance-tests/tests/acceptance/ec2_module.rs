//! `modules/ec2`, applied to moto by the real AWS provider.

mod hosts;
mod pages;
mod servers;

use std::collections::BTreeSet;
use std::env;
use std::time::Duration;

use acceptance_tests::{Aws, Cli, Kind, Operation, Plan, Rig, Running, Workspace};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use hosts::{Hosts, machines};

const CLUSTER: &str = "edge";
const VERSION: &str = "v1.36.3+rke2r1";
const TOKEN: &str = "module.edge.rke2_registration_token.nodes";
const PARAMETER: &str = "module.edge.aws_ssm_parameter.token";
const S3_RETENTION: &str = "etc/rancher/rke2/config.yaml.d/40-s3-retention.yaml";

/// The AWS provider watches a new lifecycle rule for 55 seconds.
const WITHOUT_EXPIRY: &str = r#"
resource "aws_s3_bucket_lifecycle_configuration" "snapshots" { count = 0 }
"#;

/// `WHOLE_MODULE=1` keeps the bucket's lifecycle rule, and runs OpenTofu too.
#[test]
fn a_cluster_is_created_rolled_healed_renewed_and_destroyed() {
    let is_whole = env::var_os("WHOLE_MODULE").is_some();
    for &cli in &Cli::BOTH[..if is_whole { 2 } else { 1 }] {
        let (rig, aws) = (Rig::new(), Aws::start());
        let mut life = Life::new(&rig, &aws, cli);
        if !is_whole {
            life.terraform
                .write_file("ec2/quick_override.tf", WITHOUT_EXPIRY);
        }
        life.create();
        life.plan_an_upgrade();
        life.roll();
        life.renew();
        life.lose_an_instance();
        life.assert_no_token_was_seen();
        life.destroy();
    }
}

struct Life<'a> {
    rig: &'a Rig,
    aws: &'a Aws,
    _aws_provider: Running,
    terraform: Workspace,
    hosts: Hosts<'a>,
    /// The secret of each token that the cluster has had.
    secrets: BTreeSet<String>,
    /// Every plan, state and output so far, and each instance's user data.
    seen: String,
}

impl<'a> Life<'a> {
    fn new(rig: &'a Rig, aws: &'a Aws, cli: Cli) -> Self {
        rig.add_release(VERSION);
        // Rancher's list gained this setting in late 2025, after the one that the rig starts from.
        let setting = json!({"type": "array", "options": ["ingress-nginx", "traefik", "none"]});
        rig.edit_releases(|all| {
            all.last_mut().unwrap()["serverArgs"]["ingress-controller"] = setting
        });
        let (terraform, subnets) = (rig.workspace(cli), aws.call("ec2", "DescribeSubnets", &[]));
        let first = |element: &str| {
            let (_, rest) = subnets.split_once(&format!("<{element}>")).unwrap();
            rest.split_once('<').unwrap().0
        };
        aws.serve(&terraform);
        terraform
            .login(&rig.standard_user().token)
            .copy_from("modules")
            .write_file(
                "ec2/moto_override.tf",
                include_str!("ec2_module/moto_override.tf"),
            )
            .write(include_str!("ec2_module/root.tf"))
            .var("kubernetes_version", VERSION)
            .var("ami_id", Aws::IMAGES[0])
            .var("vpc_id", first("vpcId"))
            .var("subnet_id", first("subnetId"));
        terraform.run(&["get"]).succeeds();
        Self {
            rig,
            aws,
            _aws_provider: aws.attach_provider(&terraform),
            terraform,
            hosts: Hosts::new(rig, aws),
            secrets: BTreeSet::new(),
            seen: String::new(),
        }
    }

    fn create(&mut self) {
        self.apply(|plan| {
            plan.has_no_warnings();
        });
        self.assert_nodes_have(Aws::IMAGES[0]);
        self.terraform.plan().assert_empty().has_no_warnings();

        let outputs = self.terraform.output("edge");
        assert_eq!(outputs["cluster_v1_id"], self.rig.management_id(CLUSTER));
        let labels = &machines(self.rig)[&self.instance_of("general")]["metadata"]["labels"];
        assert_eq!(labels["example.com/pool"], "general");

        let config = &self.rig.cluster(CLUSTER)["spec"]["rkeConfig"];
        for tier in ["controlPlaneDrainOptions", "workerDrainOptions"] {
            assert_eq!(config["upgradeStrategy"][tier]["enabled"], true, "{tier}");
        }
        assert_eq!(config["etcd"]["s3"]["bucket"], outputs["snapshot_bucket"]);
        assert_eq!(config["etcd"]["s3"]["retention"], 20);
        assert_eq!(
            self.hosts.read(&self.instance_of("server"), S3_RETENTION),
            ""
        );
        let controller = config["machineGlobalConfig"]["ingress-controller"].as_str();
        let manifest = config["additionalManifest"].as_str().unwrap();
        assert!(manifest.contains(&format!("\"rke2-{}\"", controller.unwrap())));
    }

    /// A change of the cluster leaves the user data alone, and so every instance.
    fn plan_an_upgrade(&self) {
        let upgrade = "-var=kubernetes_version=v1.36.4+rke2r1";
        let plan = self.terraform.plan_with(&[upgrade, "-var=team=edge"]);
        assert_eq!(changed(&plan), ["module.edge.rke2_cluster_v2.this"]);
    }

    fn roll(&mut self) {
        self.terraform.var("ami_id", Aws::IMAGES[1]);
        let groups = self.terraform.output("edge")["autoscaling_group_names"].clone();
        self.apply(|plan| {
            for group in ["server", "general", "batch"] {
                let name = groups[group].as_str().unwrap();
                plan.warns(&format!("Node group {name}: this replaces"));
            }
        });
        self.assert_nodes_have(Aws::IMAGES[1]);
        assert_eq!(self.hosts.lost, [""; 0], "ended before they were removed");
        assert_eq!(self.rig.runs(CLUSTER, Operation::Snapshot), 1);
    }

    fn renew(&mut self) {
        let (old, instances) = (self.token_name(), self.aws.instances());
        let days = Duration::from_secs(89 * 24 * 3600);
        self.rig.expire_registration_token_in(CLUSTER, &old, days);
        self.apply(|plan| assert_eq!(changed(plan), [PARAMETER, TOKEN]));
        assert_ne!(self.token_name(), old);
        assert_eq!(self.aws.instances(), instances);

        let name = &self.terraform.resource(PARAMETER)["name"];
        let request = json!({"Name": name, "WithDecryption": true});
        assert_eq!(
            self.aws.call_ssm("GetParameter", &request)["Parameter"]["Value"],
            self.rig.registration_secret(CLUSTER, &self.token_name())
        );
    }

    /// Its successor joins with the renewed token, from a template that is older.
    fn lose_an_instance(&mut self) {
        let dead = self.instance_of("batch");
        self.aws.kill(&dead);
        self.hosts.follow();
        self.rig.settle(CLUSTER);
        assert!(machines(self.rig).contains_key(&dead));

        self.terraform.var("deletion_protection", false);
        self.apply(|plan| {
            let before = &plan.change(&node_group("batch"))["before"];
            assert_eq!(before["dead_instances"], 1);
        });
        self.assert_nodes_have(Aws::IMAGES[1]);
        assert_eq!(self.hosts.lost, [dead]);
        self.terraform.assert_empty_plan();
    }

    fn assert_no_token_was_seen(&self) {
        // Rancher's own, the first and its successor.
        assert_eq!(self.secrets.len(), 3);
        for secret in &self.secrets {
            assert!(!self.seen.contains(secret), "a token is stored or shown");
        }
        // The search reaches into launch templates, and into private state.
        let state = decoded(&self.terraform.state());
        assert!(state.contains("AmazonSSM.GetParameter") && state.contains("\"retired\""));
    }

    fn destroy(&mut self) {
        self.terraform.destroy().succeeds();
        assert_eq!(self.terraform.state()["resources"], json!([]));
        assert_eq!(self.aws.instances(), []);
        let parameters = self.aws.call_ssm("DescribeParameters", &json!({}));
        assert_eq!(parameters["Parameters"], json!([]));
        for kind in [Kind::Cluster, Kind::Machine] {
            assert_eq!(self.rig.list(kind).len(), 0, "{kind:?}");
        }
    }

    fn apply(&mut self, review: impl FnOnce(&Plan)) {
        let plan = self.terraform.plan();
        review(&plan);
        let run = self.hosts.attend(plan.spawn_apply(&[]));
        run.succeeds();

        let state = self.terraform.state();
        for resource in state["resources"].as_array().unwrap() {
            if ["rke2_cluster_v2", "rke2_node_group"]
                .map(Value::from)
                .contains(&resource["type"])
            {
                let check = &resource["instances"][0]["attributes"]["health_check"];
                assert_eq!(check["namespaces"], json!(["shop"]));
            }
        }
        self.seen.extend([
            decoded(plan.json()),
            decoded(&state),
            plan.text(),
            run.text(),
        ]);
        let instances = self.aws.instances();
        self.seen
            .extend(instances.iter().map(|one| one.user_data()));
        for name in self.rig.registration_tokens(CLUSTER) {
            self.secrets
                .insert(self.rig.registration_secret(CLUSTER, &name));
        }
    }

    /// Three servers and two workers, each an instance with a machine, and nothing besides.
    #[track_caller]
    fn assert_nodes_have(&self, image: &str) {
        let instances = self.aws.instances();
        let found = instances.iter().map(|one| (&*one.state, &*one.image));
        assert_eq!(Vec::from_iter(found), [("InService", image); 5]);
        let ids = BTreeSet::from_iter(instances.into_iter().map(|one| one.id));
        assert_eq!(BTreeSet::from_iter(machines(self.rig).into_keys()), ids);
    }

    fn instance_of(&self, group: &str) -> String {
        let name = &self.terraform.output("edge")["autoscaling_group_names"][group];
        self.aws.instances_of(name.as_str().unwrap()).remove(0).id
    }

    fn token_name(&self) -> String {
        let name = &self.terraform.output("edge")["token_name"];
        name.as_str().unwrap().to_owned()
    }
}

fn node_group(name: &str) -> String {
    format!("module.edge.rke2_node_group.this[{name:?}]")
}

fn changed<'a>(plan: &'a Plan) -> Vec<&'a str> {
    let changes = plan.json()["resource_changes"].as_array().unwrap().iter();
    let changes = changes
        .filter(|one| one["mode"] == "managed" && one["change"]["actions"] != json!(["no-op"]));
    Vec::from_iter(changes.map(|one| one["address"].as_str().unwrap()))
}

/// Every string in a document, followed by what it holds if it is base64.
fn decoded(document: &Value) -> String {
    match document {
        Value::String(text) => {
            let bytes = BASE64_STANDARD.decode(text).unwrap_or_default();
            format!("{text}\n{}\n", String::from_utf8_lossy(&bytes))
        }
        Value::Array(items) => items.iter().map(decoded).collect(),
        Value::Object(members) => members.values().map(decoded).collect(),
        _ => String::new(),
    }
}
