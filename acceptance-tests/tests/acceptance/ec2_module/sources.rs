//! The module's add-ons, held against their own repositories: real Helm renders each chart with the
//! module's values, and each role allows the calls in its program's source.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use acceptance_tests::{Running, Tool, scratch_directory};
use serde::Deserialize;

use super::*;

struct Program {
    repository: &'static str,
    chart: &'static str,
    /// Each is followed by the version.
    chart_tag: &'static str,
    image_tag: &'static str,
    code: &'static str,
    policy: &'static str,
    /// Calls of features that the module leaves off.
    unused: &'static str,
}

const PROGRAMS: [Program; 3] = [
    Program {
        repository: "cloud-provider-aws",
        chart: "charts/aws-cloud-controller-manager",
        chart_tag: "helm-chart-aws-cloud-controller-manager-",
        image_tag: "v",
        code: "pkg",
        policy: r#"aws_iam_role_policy.nodes["server"]"#,
        // Routes, the tagging controller, and a key that only its own configuration names.
        unused: "CreateRoute DeleteRoute ModifyInstanceAttribute DeleteTags DescribeKey",
    },
    Program {
        repository: "aws-ebs-csi-driver",
        chart: "charts/aws-ebs-csi-driver",
        chart_tag: "helm-chart-aws-ebs-csi-driver-",
        image_tag: "v",
        code: "pkg/cloud",
        policy: r#"module.service_accounts[0].aws_iam_role_policy.this["ebs-csi-driver"]"#,
        // Editing tags would widen its own rights, and a lock cannot be undone.
        unused: "DeleteTags LockSnapshot",
    },
    Program {
        repository: "autoscaler",
        chart: "cluster-autoscaler/charts/cluster-autoscaler",
        chart_tag: "cluster-autoscaler-chart-",
        image_tag: "cluster-autoscaler-",
        code: "cluster-autoscaler/cloudprovider/aws",
        policy: r#"module.service_accounts[0].aws_iam_role_policy.this["cluster-autoscaler"]"#,
        // EKS, and groups without a launch template.
        unused: "DescribeNodegroup DescribeLaunchConfigurations",
    },
];

#[test]
#[ignore = "needs ADDON_SOURCES, a folder with clones of their repositories"]
fn each_chart_renders_and_each_policy_allows_its_programs_calls() {
    let sources = PathBuf::from(std::env::var_os("ADDON_SOURCES").expect("ADDON_SOURCES"));
    let stage = Stage::default();
    let mut module = Module::new(&stage, Cli::Terraform);
    stage.attach_workload(&module.cluster);
    stage.rig().unwrap().add_release("v1.35.2+rke2r1");
    module.inputs["kubernetes_version"] = "v1.35.2+rke2r1".into();
    module.inputs["cloud_controller"] = json!({"classic_load_balancers": true});
    module.inputs["tags"] = json!({"cost": "42"});
    for name in ["service_accounts", "ebs_csi_driver", "cluster_autoscaler"] {
        module.inputs[name] = json!({});
    }
    module.apply(|_| ());

    let mut rendered = Vec::new();
    for (program, chart) in PROGRAMS.iter().zip(module.manifest()) {
        let clone = sources.join(program.repository);
        let objects = render(&clone, program, &chart["spec"]);
        let has_pods = |one: &&Value| one["spec"]["template"].is_object();
        let mut pods = objects
            .iter()
            .filter(has_pods)
            .map(|one| &one["spec"]["template"]["spec"]);
        let is_controller = |pod: &&Value| pod["serviceAccountName"] != "ebs-csi-node-sa";
        let pod = pods.find(is_controller).unwrap().clone();
        let version = pod["containers"][0]["image"]
            .as_str()
            .unwrap()
            .rsplit(":v")
            .next()
            .unwrap();

        let policy = statements(&module, program.policy);
        let allowed = Vec::from_iter(policy.iter().flat_map(actions));
        let calls = calls(
            &clone,
            &format!("{}{version}", program.image_tag),
            program.code,
        );
        println!("{} {version} calls {calls:?}", program.repository);
        assert!(calls.len() > 5);
        let is_denied = |call: &&(String, String)| {
            let action = format!("{}:{}", call.0, call.1);
            let allows = |it: &&str| {
                **it == action
                    || it
                        .strip_suffix('*')
                        .is_some_and(|it| action.starts_with(it))
            };
            !allowed.iter().any(allows) && !program.unused.split(' ').any(|it| it == call.1)
        };
        assert_eq!(
            Vec::from_iter(calls.iter().filter(is_denied)),
            Vec::<&_>::new()
        );
        rendered.push((pod, objects));
    }

    let roles = module.output("service_account_roles");
    for (role, (pod, _)) in ["ebs-csi-driver", "cluster-autoscaler"]
        .iter()
        .zip(&rendered[1..])
    {
        let container = &pod["containers"][0];
        for (list, given) in [
            ("env", container),
            ("volumeMounts", container),
            ("volumes", pod),
        ] {
            let given = given[list].as_array().unwrap();
            assert!(
                roles[role][list]
                    .as_array()
                    .unwrap()
                    .iter()
                    .all(|it| given.contains(it))
            );
        }
        let address = format!("module.edge.module.service_accounts[0].aws_iam_role.this[{role:?}]");
        let trust = module.terraform.resource(&address)["assume_role_policy"].to_string();
        assert!(trust.contains(&format!(
            "kube-system:{}\\",
            pod["serviceAccountName"].as_str().unwrap()
        )));
    }
    let class = rendered[1]
        .1
        .iter()
        .find(|one| one["kind"] == "StorageClass")
        .unwrap();
    assert_eq!(class["parameters"]["encrypted"], "true");
    assert_eq!(
        class["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"],
        "true"
    );
    let tags = &module
        .terraform
        .resource(r#"module.edge.aws_autoscaling_group.nodes["general"]"#)["tag"];
    let command = rendered[2].0["containers"][0]["command"].to_string();
    let wanted = command
        .split("asg:tag=")
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap();
    for key in wanted.split(',') {
        assert!(
            tags.as_array().unwrap().iter().any(|tag| tag["key"] == key),
            "{key}"
        );
    }
}

#[test]
#[ignore = "needs ADDON_SOURCES, a folder with clones of their repositories"]
fn each_ingress_controller_publishes_the_balancer_and_reads_the_proxy_protocol() {
    let sources = PathBuf::from(std::env::var_os("ADDON_SOURCES").expect("ADDON_SOURCES"));
    let (stage, scratch) = (Stage::default(), scratch_directory());
    let mut module = Module::new(&stage, Cli::Terraform);
    module.inputs["allow_unsafe_changes"] = json!(["invalid_value"]);
    module.inputs["ingress"] =
        json!({"subnet_ids": ["subnet-1"], "source_cidrs": ["10.0.0.0/8"], "proxy_protocol": true});
    for (controller, version, proxy_protocol) in [
        ("traefik", "27.0.201", "websecure.proxyProtocol.trustedIPs"),
        ("traefik", "41.2.001", "websecure.proxyProtocol.trustedIPs"),
        (
            "ingress-nginx",
            "4.15.109",
            r#""use-proxy-protocol":"true""#,
        ),
    ] {
        module.inputs["ingress_controller"] = controller.into();
        let (plan, chart) = (module.plan(), format!("rke2-{controller}"));
        let config = &plan.change("module.edge.rke2_cluster_v2.this")["after"]["rke_config"][0];
        let values: Value =
            serde_yaml_ng::from_str(config["chart_values"].as_str().unwrap()).unwrap();
        let asset = format!("assets/{chart}/{chart}-{version}.tgz");
        let mut archive = git(&sources.join("rke2-charts"));
        let archive = archive.args(["show", &format!("main:{asset}")]).output();
        let path = scratch.path().join("chart.tgz");
        fs::write(&path, archive.unwrap().stdout).unwrap();
        let objects = json!(template(&chart, &path, &values[&chart].to_string())).to_string();
        for expected in ["service=kube-system/ingress-load-balancer", proxy_protocol] {
            assert!(objects.contains(expected), "{asset} lacks {expected}");
        }
    }
}

fn run(command: &mut Command) -> String {
    Running::spawn(command).wait().succeeds().stdout.clone()
}

fn git(clone: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(clone);
    git
}

fn render(clone: &Path, program: &Program, chart: &Value) -> Vec<Value> {
    let (scratch, text) = (scratch_directory(), |name| chart[name].as_str().unwrap());
    let archive = scratch.path().join("chart.tgz");
    let tree = format!("{}{}:{}", program.chart_tag, text("version"), program.chart);
    run(git(clone)
        .args(["archive", "--prefix=chart/", &tree, "-o"])
        .arg(&archive));
    template(text("chart"), &archive, text("valuesContent"))
}

fn template(release: &str, archive: &Path, values: &str) -> Vec<Value> {
    let file = archive.with_file_name("values.yaml");
    fs::write(&file, values).unwrap();
    let mut helm = Command::new(Tool::Helm.path());
    helm.args(["template", release]).arg(archive);
    helm.arg("--values").arg(file);
    let yaml = run(helm.args([
        "--namespace=kube-system",
        "--kube-version=1.35.2",
        "--skip-tests",
    ]));
    let documents = serde_yaml_ng::Deserializer::from_str(&yaml);
    documents
        .map(|one| Value::deserialize(one).unwrap())
        .collect()
}

/// Each call of AWS's SDK for Go takes a type such as `ec2.DescribeVpcsInput`.
fn calls(clone: &Path, tag: &str, code: &str) -> BTreeSet<(String, String)> {
    let pattern = r"&(ec2|elb|elbv2|autoscaling|kms|eks)\.[A-Za-z]+Input\{";
    let others = [":!*_test.go", ":!*aws-sdk-go*", ":!*smithy-go*", ":!*.md"];
    let found = run(git(clone)
        .args(["grep", "-hoE", pattern, tag, "--", code])
        .args(others));
    let call = |line: &str| {
        let (service, action) = line.trim_matches(['&', '{']).split_once('.').unwrap();
        let service = if service.starts_with("elb") {
            "elasticloadbalancing"
        } else {
            service
        };
        (
            service.to_owned(),
            action.trim_end_matches("Input").to_owned(),
        )
    };
    found.lines().map(call).collect()
}
