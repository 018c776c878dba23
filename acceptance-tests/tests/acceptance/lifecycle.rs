//! Create, update and destroy. Each ends on an empty plan.

use acceptance_tests::{Cli, Kind, On, Profile, Provider, Rig, Workspace, shared};
use serde_json::{Value, json};

const THIS: &str = "rke2_cluster_v2.this";

/// Where we store something other than upstream does, and why.
const DELIBERATE: [(&str, &str); 9] = [
    // Upstream loses -1.
    ("01", "/gracePeriod"),
    // A new pool drains its machines.
    ("04", "/drainBeforeDelete: expected nothing, found true"),
    ("05", "/drainBeforeDelete: expected nothing, found true"),
    // Counters are not sent at create.
    ("08", "/etcdSnapshotCreate"),
    ("08", "/rotateCertificates"),
    ("09", "/etcdSnapshotRestore"),
    ("09", "/rotateCertificates"),
    // Upstream rounds it.
    ("14", "/upstream-id"),
    ("", "/annotations/terraform-provider-rke2"),
];

fn apply_samples(samples: &[String]) -> Rig {
    let rig = Rig::new();
    let workspace = rig.terraform();
    let mut modules = String::new();
    for sample in samples {
        rig.seed_sample(sample);
        workspace.write_module(sample, &shared::creatable_sample(sample));
        // Outputs that moved would make the second plan non-empty.
        modules += &format!("module \"m{sample}\" {{ source = \"./{sample}\" }}\n");
        modules += &format!(
            "output \"m{sample}\" {{\n  value = module.m{sample}\n  sensitive = true\n}}\n"
        );
    }
    workspace.write(modules).run(&["get"]).succeeds();
    workspace.apply().succeeds();
    for sample in samples {
        rig.settle(&shared::cluster_name(sample));
    }
    let mark = rig.mark();
    workspace.assert_empty_plan();
    rig.assert_no_writes_since(mark);
    rig
}

#[test]
fn every_sample_stores_what_upstream_stores_and_then_plans_empty() {
    let rig = apply_samples(&shared::samples());
    assert_eq!(shared::samples().len(), 12);
    for sample in shared::samples()
        .iter()
        .filter(|sample| shared::stored(sample).is_some())
    {
        let mut differences =
            shared::differences_from_stored(sample, &rig.cluster(&shared::cluster_name(sample)));
        differences.retain(|line| {
            !DELIBERATE
                .iter()
                .any(|(number, path)| sample.starts_with(number) && line.contains(path))
        });
        assert!(differences.is_empty(), "{sample}: {differences:#?}");
    }

    let config = |name| rig.cluster(name)["spec"]["rkeConfig"].clone();
    assert_eq!(
        config("custom-ec2")["upgradeStrategy"]["workerDrainOptions"]["gracePeriod"],
        -1
    );
    assert_eq!(
        config("yaml-dialects")["chartValues"]["rke2-ingress-nginx"]["controller"]["config"]["upstream-id"],
        9_007_199_254_740_993_u64
    );
    assert_eq!(
        config("snapshot-restore")["etcdSnapshotRestore"],
        Value::Null
    );
    assert_eq!(
        config("empty-values")["machineSelectorConfig"][1]["config"],
        json!({})
    );
    assert!(config("minimal-outputs").is_object());
    assert_eq!(rig.kubeconfig_tokens().len(), 12);
}

#[test]
fn unknown_values_take_one_apply_and_leave_the_node_command_known() {
    for cli in Cli::BOTH {
        let rig = Rig::new();
        rig.seed_sample("17");
        rig.seed_machine_config("nc-late-workers-b");
        let workspace = rig.workspace(cli);
        workspace
            .write_sample("17", Provider::Ours)
            .apply()
            .succeeds();

        let plan = workspace.var("revision", "b").plan();
        assert_eq!(plan.actions(THIS), ["update"]);
        assert_eq!(plan.actions("terraform_data.launch_template"), ["no-op"]);
        assert_eq!(plan.change(THIS)["after_unknown"]["change_impact"], true);
        plan.apply().succeeds();

        assert_eq!(
            rig.cluster("unknown-until-apply")["spec"]["rkeConfig"]["etcd"]["s3"]["bucket"],
            "snapshots-b"
        );
        assert_eq!(workspace.resource(THIS)["change_impact"], "replace");
        workspace.assert_empty_plan();
    }
}

fn cluster(arguments: &str) -> String {
    format!(
        "resource \"rke2_cluster_v2\" \"this\" {{\n  name = \"demo\"\n  kubernetes_version = \"v1.30.5+rke2r1\"\n{arguments}\n}}\n"
    )
}

fn node_command(workspace: &Workspace) -> String {
    workspace.resource(THIS)["cluster_registration_token"][0]["node_command"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn only_agent_variables_and_rotation_change_the_node_command() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform
        .write(cluster(""))
        .apply()
        .succeeds()
        .has_no_warnings();
    assert!(node_command(&terraform).contains(&rig.registration_secret("demo", "default-token")));

    let plan = terraform
        .write(cluster(
            "labels = { a = \"b\" }\nenable_network_policy = true",
        ))
        .plan();
    let unknown = plan.change(THIS)["after_unknown"]
        .as_object()
        .unwrap()
        .clone();
    let unknown: Vec<_> = unknown
        .iter()
        .filter(|(_, is)| is.to_string().contains("true"))
        .map(|(name, _)| name)
        .collect();
    assert_eq!(unknown, ["awaiting_rollout", "resource_version"]);

    terraform
        .write(cluster(
            "agent_env_vars {\n name = \"HTTP_PROXY\"\n value = \"http://proxy:3128\"\n}",
        ))
        .apply()
        .succeeds();
    assert!(node_command(&terraform).contains("HTTP_PROXY=\"http://proxy:3128\""));
    terraform.assert_empty_plan();
    terraform.write(cluster("")).apply().succeeds();
    assert!(!node_command(&terraform).contains("HTTP_PROXY"));

    rig.rotate_registration_token("demo", "default-token");
    terraform.apply().succeeds();
    assert!(node_command(&terraform).contains(&rig.registration_secret("demo", "default-token")));
}

#[test]
fn the_kubeconfig_is_minted_once_renewed_when_it_expires_and_revoked() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let kube_config = || terraform.resource(THIS)["kube_config"].clone();
    terraform
        .write(cluster("generate_kube_config = false"))
        .apply()
        .succeeds();
    assert_eq!(
        (kube_config(), rig.kubeconfig_tokens().len()),
        (Value::Null, 0)
    );

    terraform
        .write(cluster("deletion_protection = false"))
        .apply()
        .succeeds();
    rig.join_nodes("demo", 1, 1);
    rig.set_down("demo", true);
    terraform.plan().assert_empty().has_no_warnings();
    let [first] = rig.kubeconfig_tokens().try_into().unwrap();
    assert!(kube_config().as_str().unwrap().contains(&first));

    rig.delete_token(&first);
    terraform.apply().succeeds();
    let [second] = rig.kubeconfig_tokens().try_into().unwrap();
    rig.expire_token(&second);
    let (mark, plan) = (rig.mark(), terraform.plan());
    plan.warns("is due for renewal");
    rig.assert_no_writes_since(mark);
    assert_eq!(plan.change(THIS)["after_unknown"]["kube_config"], true);
    plan.apply().succeeds();
    let [third] = rig.kubeconfig_tokens().try_into().unwrap();
    assert!(third != second && kube_config().as_str().unwrap().contains(&third));

    // As a release that did not scope its tokens has left it.
    let admin = rig.admin().token;
    let path = format!(
        "/v3/clusters/{}?action=generateKubeconfig",
        rig.management_id("demo")
    );
    rig.delete_token(&third);
    rig.request(&admin, "POST", &path, json!({}));
    let [unscoped] = rig.kubeconfig_tokens().try_into().unwrap();
    let state = terraform.read_file("terraform.tfstate");
    terraform.write_file("terraform.tfstate", state.replace(&third, &unscoped));
    terraform.apply().warns("opens more than this cluster");
    assert_ne!(rig.kubeconfig_tokens(), [unscoped]);
    terraform.plan().assert_empty().has_no_warnings();

    terraform.destroy().succeeds();
    assert_eq!(rig.find(Kind::Cluster, "demo"), None);
    assert_eq!(rig.kubeconfig_tokens(), [""; 0]);
}

const EVERYTHING_ELSE: &str = r#"
resource "rke2_cluster_v2" "this" {
  name               = "demo"
  kubernetes_version = "v1.30.5+k3s1"
  wait_for_rollout   = false

  fleet_agent_deployment_customization {
    override_affinity = jsonencode({ nodeAffinity = { preferredDuringSchedulingIgnoredDuringExecution = [
      { weight = 1, preference = { matchExpressions = [{ key = "zone", operator = "Exists", values = [] }] } },
    ] } })
    append_tolerations {
      key = "dedicated"
    }
    override_resource_requirements {
      cpu_limit    = "0.5"
      memory_limit = "1024Mi"
    }
    scheduling_customization {
      priority_class { value = 0 }
      pod_disruption_budget { min_available = 1 }
    }
  }

  rke_config {
    provision_generation = 2
    data_directories { k8s_distro = "/data/k3s" }
    networking { stack_preference = "dual" }
    etcd {
      s3_config {
        bucket    = "b"
        endpoint  = "s3.example.com"
        retention = 30
      }
    }
    registries {
      configs {
        hostname  = "registry.example.com:5000"
        ca_bundle = "证书\n"
      }
      mirrors {
        hostname = "*"
        rewrites = { "^a/(.*)~" = "b/$1" }
      }
    }
    machine_pools {
      name                 = "web"
      worker_role          = true
      autoscaling_min_size = 0
      autoscaling_max_size = 5
      machine_config {
        kind = "Amazonec2Config"
        name = "nc-web"
      }
    }
  }
}
"#;

#[test]
fn what_the_samples_leave_out_is_stored_too_and_respelling_is_no_drift() {
    let rig = Rig::new();
    rig.seed_machine_config("nc-web");
    rig.enable_agent_scheduling();
    let tofu = rig.tofu();
    tofu.write(EVERYTHING_ELSE).apply().succeeds();
    rig.settle("demo");

    let spec = rig.cluster("demo")["spec"].clone();
    for (pointer, expected) in [
        (
            "/fleetAgentDeploymentCustomization/overrideResourceRequirements/limits",
            json!({"cpu": "500m", "memory": "1Gi"}),
        ),
        (
            "/fleetAgentDeploymentCustomization/appendTolerations/0",
            json!({"key": "dedicated", "operator": "Equal", "effect": "NoSchedule"}),
        ),
        (
            "/fleetAgentDeploymentCustomization/schedulingCustomization/podDisruptionBudget/minAvailable",
            json!("1"),
        ),
        ("/rkeConfig/provisionGeneration", json!(2)),
        ("/rkeConfig/etcd/s3/retention", json!(30)),
        (
            "/rkeConfig/registries/configs/registry.example.com:5000/caBundle",
            json!("6K+B5LmmCg=="),
        ),
        (
            "/rkeConfig/registries/mirrors/*/rewrite",
            json!({"^a/(.*)~": "b/$1"}),
        ),
        ("/rkeConfig/machinePools/0/autoscalingMinSize", json!(0)),
    ] {
        assert_eq!(spec.pointer(pointer), Some(&expected), "{pointer}");
    }
    tofu.assert_empty_plan();
}

#[test]
fn a_field_that_this_rancher_would_prune_is_an_error() {
    let rig = Rig::with(Profile::V2_7);
    let terraform = rig.terraform();
    let too_new = cluster("rke_config {\n networking { stack_preference = \"ipv6\" }\n}");
    terraform
        .write(&too_new)
        .apply()
        .fails_with("does not know spec.rkeConfig.networking");
    assert_eq!(rig.find(Kind::Cluster, "demo"), None);

    terraform.write(cluster("")).apply().succeeds();
    terraform
        .write(&too_new)
        .apply()
        .fails_with("does not know spec.rkeConfig.networking");
    assert_eq!(terraform.resource(THIS)["rke_config"], json!([]));
}

#[test]
fn reformatted_yaml_is_no_change_and_bad_yaml_is_named_by_line() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let with = |yaml: &str| {
        terraform.write(cluster(&format!(
            "rke_config {{\n machine_global_config = {}\n}}",
            json!(yaml)
        )))
    };
    with("selinux: true\ntls-san: [a, b]\n").apply().succeeds();
    let mark = rig.mark();
    with("\u{feff}# 注释\r\ntls-san:\r\n  - a\r\n  - \"b\"\r\nselinux: yes").assert_empty_plan();
    assert!(rig.matching_since(mark, &On::write("")).is_empty());

    with("a: hunter2\nb: [\n")
        .validate()
        .fails_with("machine_global_config is not valid YAML: line");
    with("a: 1\n---\nb: 2\n")
        .validate()
        .fails_with("machine_global_config is not valid YAML: line 3");
}
