//! `modules/ec2` with its add-ons, from an empty VPC to a new image and one group fewer.

use acceptance_tests::{Aws, Cli, Module, Plan, Stage, scenarios};
use serde_json::{Value, json};

scenarios![the_module_stands_a_cluster_up_rolls_an_image_and_removes_a_group];

fn the_module_stands_a_cluster_up_rolls_an_image_and_removes_a_group(stage: &Stage) {
    stage.needs_nodes(10);
    let mut module = Module::new(stage, Cli::Terraform);
    stage.attach_workload(&module.cluster);
    let subnets = module.inputs["subnet_ids"].clone();
    for (name, value) in [
        ("servers", json!({"count": 3})),
        ("service_accounts", json!({})),
        ("ebs_csi_driver", json!({})),
        ("cluster_autoscaler", json!({})),
        (
            "ingress",
            json!({"subnet_ids": subnets, "source_cidrs": ["10.0.0.0/8"]}),
        ),
        // Rancher's list gained this setting in late 2025, after those that the tests have.
        ("ingress_controller", json!("traefik")),
        ("allow_unsafe_changes", json!(["invalid_value"])),
    ] {
        module.inputs[name] = value;
    }
    module.inputs["worker_groups"]["batch"] = json!({
        "min_size": 1, "spot": true, "instance_types": ["c5.xlarge", "c5.2xlarge"],
        "labels": {"example.com/pool": "batch"}, "taints": ["dedicated=batch:NoSchedule"],
    });

    create(&module);
    module.inputs["ami_id"] = Aws::IMAGES[1].into();
    roll(&module);
    module.inputs["tags"] = json!({"cost": "42"});
    retag(&module);
    let batch = module.instances("batch");
    module.inputs["worker_groups"]
        .as_object_mut()
        .unwrap()
        .remove("batch");
    module.apply(|plan| _ = plan.warns("drains and removes 1 node"));
    module.assert_nodes(4, Aws::IMAGES[1]);
    assert!(!module.machines().contains_key(&batch[0]));
    assert_eq!(module.lost(), [""; 0], "ended before they were removed");
}

fn create(module: &Module) {
    module.apply(|_| ());
    module.assert_nodes(5, Aws::IMAGES[0]);
    module.plan().assert_empty();
    let machine = &module.machines()[&module.instances("batch")[0]];
    // A real Rancher's simulated nodes take only the roles from their command.
    if !module.stage.is_live() {
        assert_eq!(machine["metadata"]["labels"]["example.com/pool"], "batch");
    }
    let names = Vec::from_iter(
        module
            .manifest()
            .iter()
            .map(|one| one["metadata"]["name"].clone()),
    );
    let charts = [
        "aws-cloud-controller-manager",
        "aws-ebs-csi-driver",
        "cluster-autoscaler",
    ];
    assert_eq!(names, [&charts[..], &["ingress-load-balancer"]].concat());
    assert!(module.output("ingress_load_balancer")["dns_name"].is_string());

    let accounts = "/api/v1/namespaces/kube-system/serviceaccounts";
    let accounts = module.stage.inside(&module.cluster, accounts);
    let post = |path: &str, body| module.stage.request("POST", path, body).json();
    post(&accounts, json!({"metadata": {"name": "pod"}}));
    let reply = post(&format!("{accounts}/pod/token"), json!({"spec": {}}));
    let (issuer, token) = (module.output("oidc_issuer"), &reply["status"]["token"]);
    let claims =
        (module.aws).verify_token(issuer["url"].as_str().unwrap(), token.as_str().unwrap());
    assert_eq!(
        claims.unwrap()["sub"],
        "system:serviceaccount:kube-system:pod"
    );
}

fn roll(module: &Module) {
    module.apply(|plan| {
        assert_eq!(
            effects(plan, "server"),
            json!(["replace", ["snapshot", "rebuild", "restart"]])
        );
        assert_eq!(effects(plan, "batch"), json!(["replace", ["rebuild"]]));
        plan.warns("this replaces 3 outdated instances");
    });
    module.assert_nodes(5, Aws::IMAGES[1]);
}

/// It gives each launch template a new version, for the tags of volumes.
fn retag(module: &Module) {
    let instances = module.aws.instances();
    module.apply(|plan| {
        for group in ["server", "general", "batch"] {
            assert_eq!(effects(plan, group), json!(["none", []]));
        }
        plan.never_says("outdated instance");
    });
    assert_eq!(module.aws.instances(), instances);
    let group = module.terraform.resource(&Module::node_group("general"));
    assert_eq!(group["launch_template_version"], 3);
    // The driver's values have the tags too, and no Helm runs behind a real Rancher to confirm them.
    if !module.stage.is_live() {
        module.plan().assert_empty();
    }
}

/// As a policy reads them.
fn effects(plan: &Plan, group: &str) -> Value {
    let after = &plan.change(&Module::node_group(group))["after"];
    let kinds = after["change_effects"]
        .as_array()
        .expect("known effects")
        .iter();
    json!([
        after["change_impact"],
        Vec::from_iter(kinds.map(|one| &one["kind"]))
    ])
}
