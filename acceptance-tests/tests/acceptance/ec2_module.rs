//! `modules/ec2`. Its create, its roll and the removal of a group are among the portable tests.

mod adoption;
mod hardened;
mod inputs;
mod pages;
mod proxy;
mod servers;
mod sources;

use std::collections::BTreeSet;
use std::io::read_to_string;
use std::time::Duration;

use acceptance_tests::{Aws, Cli, Kind, Module, Plan, Stage};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::GzDecoder;
use serde_json::{Value, json};

const TOKEN: &str = "module.edge.rke2_registration_token.nodes";
const PARAMETER: &str = "module.edge.aws_ssm_parameter.token";
const S3_RETENTION: &str = "etc/rancher/rke2/config.yaml.d/40-s3-retention.yaml";

#[test]
fn a_cluster_is_created_renewed_healed_and_destroyed_with_no_token_in_sight() {
    let stage = Stage::default();
    stage.rig().unwrap().add_release("v1.36.3+rke2r1");
    let mut life = Life {
        module: Module::new(&stage, Cli::Terraform),
        secrets: BTreeSet::new(),
        seen: String::new(),
    };
    let inputs = &mut life.module.inputs;
    inputs["kubernetes_version"] = "v1.36.3+rke2r1".into();
    inputs["node_replacement"]["dead_after"] = "1s".into();
    inputs["health_check"]["namespaces"] = json!(["shop"]);
    inputs["worker_groups"]["general"]["min_size"] = 2.into();
    inputs["snapshots"] = json!({"force_destroy": true});
    life.create();
    life.plan_an_upgrade();
    life.renew();
    life.lose_an_instance();
    life.assert_no_token_was_seen();
    life.destroy();
}

struct Life<'a> {
    module: Module<'a>,
    /// The secret of each token that the cluster has had.
    secrets: BTreeSet<String>,
    /// Every plan, state and output so far, and each instance's user data.
    seen: String,
}

impl Life<'_> {
    fn create(&mut self) {
        self.apply(|plan| _ = plan.has_no_warnings());
        let module = &self.module;
        module.assert_nodes(3, Aws::IMAGES[0]);
        module.plan().assert_empty().has_no_warnings();
        assert_eq!(
            module.output("cluster_v1_id"),
            module.stage.management_id(&module.cluster)
        );

        let config = module.config();
        for tier in ["controlPlaneDrainOptions", "workerDrainOptions"] {
            assert_eq!(config["upgradeStrategy"][tier]["enabled"], true, "{tier}");
        }
        assert_eq!(
            config["etcd"]["s3"]["bucket"],
            module.output("snapshot_bucket")
        );
        assert_eq!(config["etcd"]["s3"]["retention"], 20);
        assert_eq!(
            module.read(&module.instances("server")[0], S3_RETENTION),
            ""
        );
        for address in [
            "module.edge.rke2_cluster_v2.this",
            &Module::node_group("general"),
        ] {
            let check = &module.terraform.resource(address)["health_check"];
            assert_eq!(check["namespaces"], json!(["shop"]));
        }
    }

    /// A change of the cluster leaves the user data alone, and so every instance.
    fn plan_an_upgrade(&mut self) {
        let inputs = self.module.inputs.clone();
        self.module.inputs["kubernetes_version"] = "v1.36.4+rke2r1".into();
        self.module.inputs["labels"] = json!({"team": "edge"});
        assert_eq!(
            changed(&self.module.plan()),
            ["module.edge.rke2_cluster_v2.this"]
        );
        self.module.inputs = inputs;
    }

    fn renew(&mut self) {
        let (rig, cluster) = (
            self.module.stage.rig().unwrap(),
            self.module.cluster.clone(),
        );
        let (old, instances) = (self.token_name(), self.module.aws.instances());
        rig.expire_registration_token_in(&cluster, &old, Duration::from_hours(89 * 24));
        self.apply(|plan| assert_eq!(changed(plan), [PARAMETER, TOKEN]));
        assert_ne!(self.token_name(), old);
        assert_eq!(self.module.aws.instances(), instances);

        let name = &self.module.terraform.resource(PARAMETER)["name"];
        let request = json!({"Name": name, "WithDecryption": true});
        assert_eq!(
            self.module.aws.call_ssm("GetParameter", &request)["Parameter"]["Value"],
            rig.registration_secret(&cluster, &self.token_name())
        );
    }

    /// Its successor joins with the renewed token, from a template that is older.
    fn lose_an_instance(&mut self) {
        let dead = self.module.instances("general").remove(0);
        self.module.aws.kill(&dead);
        self.module.follow();
        self.module.stage.settle(&self.module.cluster);
        assert!(self.module.machines().contains_key(&dead));

        self.module.inputs["deletion_protection"] = false.into();
        self.apply(|plan| {
            let before = &plan.change(&Module::node_group("general"))["before"];
            assert_eq!(before["dead_instances"], 1);
        });
        self.module.assert_nodes(3, Aws::IMAGES[0]);
        assert_eq!(self.module.lost(), [dead]);
        self.module.plan().assert_empty();
    }

    fn assert_no_token_was_seen(&self) {
        // Rancher's own, the first and its successor.
        assert_eq!(self.secrets.len(), 3);
        for secret in &self.secrets {
            assert!(!self.seen.contains(secret), "a token is stored or shown");
        }
        // The search reaches into launch templates, and into private state.
        let state = decoded(&self.module.terraform.state());
        assert!(state.contains("AmazonSSM.GetParameter") && state.contains("\"retired\""));
    }

    fn destroy(&self) {
        let Module {
            aws,
            terraform,
            stage,
            ..
        } = &self.module;
        terraform.destroy().succeeds();
        assert_eq!(terraform.state()["resources"], json!([]));
        assert_eq!(aws.instances(), []);
        assert_eq!(
            aws.call_ssm("DescribeParameters", &json!({}))["Parameters"],
            json!([])
        );
        for kind in [Kind::Cluster, Kind::Machine] {
            assert_eq!(stage.rig().unwrap().list(kind).len(), 0, "{kind:?}");
        }
    }

    fn apply(&mut self, review: impl FnOnce(&Plan)) {
        let (module, seen) = (&self.module, &mut self.seen);
        let printed = module.apply(|plan| {
            review(plan);
            seen.extend([decoded(plan.json()), plan.text()]);
        });
        seen.extend([decoded(&module.terraform.state()), printed]);
        seen.extend(module.aws.instances().iter().map(|one| one.user_data()));
        let rig = module.stage.rig().unwrap();
        for name in rig.registration_tokens(&module.cluster) {
            (self.secrets).insert(rig.registration_secret(&module.cluster, &name));
        }
    }

    fn token_name(&self) -> String {
        self.module.output("token_name").as_str().unwrap().into()
    }
}

fn changed<'a>(plan: &'a Plan) -> Vec<&'a str> {
    let changes = plan.json()["resource_changes"].as_array().unwrap().iter();
    let changes = changes
        .filter(|one| one["mode"] == "managed" && one["change"]["actions"] != json!(["no-op"]));
    Vec::from_iter(changes.map(|one| one["address"].as_str().unwrap()))
}

/// Every string in a document, followed by what it holds if it is base64, gzipped or not.
fn decoded(document: &Value) -> String {
    match document {
        Value::String(text) => {
            let bytes = BASE64_STANDARD.decode(text).unwrap_or_default();
            let unpacked = read_to_string(GzDecoder::new(&bytes[..])).unwrap_or_default();
            format!("{text}\n{}\n{unpacked}\n", String::from_utf8_lossy(&bytes))
        }
        Value::Array(items) => items.iter().map(decoded).collect(),
        Value::Object(members) => members.values().map(decoded).collect(),
        _ => String::new(),
    }
}

/// The statements of the inline policy that state has at this address.
fn statements(module: &Module, address: &str) -> Vec<Value> {
    let policy = &module.terraform.resource(&format!("module.edge.{address}"))["policy"];
    let policy: Value = serde_json::from_str(policy.as_str().expect(address)).unwrap();
    policy["Statement"].as_array().unwrap().clone()
}

fn actions(statement: &Value) -> impl Iterator<Item = &str> {
    let actions = statement["Action"].as_array().into_iter().flatten();
    actions
        .chain([&statement["Action"]])
        .filter_map(Value::as_str)
}
