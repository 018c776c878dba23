//! Configurations as users write them: each gets nodes, takes a change, and is destroyed.

use acceptance_tests::{Behaviour, Cli, Kind, Role, Stage, condition, scenarios, shared};
use serde_json::{Value, json};

macro_rules! samples {
    ($($name:ident: $number:literal with $cli:ident,)*) => {
        $(fn $name(stage: &Stage) {
            lives_and_changes(stage, $number, Cli::$cli);
        })*
        scenarios![$($name),*];
    };
}

samples! {
    custom_ec2: "01" with Terraform,
    hundred_configmaps: "02" with OpenTofu,
    minimal_outputs: "03" with Terraform,
    ec2_split_pools: "04" with OpenTofu,
    pools_from_map: "05" with Terraform,
    snapshot_rotate: "08" with OpenTofu,
    snapshot_restore: "09" with Terraform,
    authorized_endpoint: "11" with OpenTofu,
    cis_psact: "12" with Terraform,
    yaml_dialects: "14" with OpenTofu,
    empty_values: "15" with Terraform,
    unknown_until_apply: "17" with OpenTofu,
}

/// Each text that a sample may have, and what takes its place to add a setting. The first counts.
const NEW_SETTING: [(&str, &str); 4] = [
    (
        "global_config = yamlencode({",
        "global_config = yamlencode({ etcd-arg = [\"log-level=warn\"],",
    ),
    (
        "global_config = <<EOF\n",
        "global_config = <<EOF\netcd-arg: [log-level=warn]\n",
    ),
    (
        "    debug: off\n",
        "    debug: off\n    etcd-arg: [log-level=warn]\n",
    ),
    (
        "rke_config {",
        "rke_config {\nmachine_global_config = \"etcd-arg: [log-level=warn]\"",
    ),
];

/// Likewise for a chart's value.
const NEW_CHART_VALUE: [(&str, &str); 3] = [
    (
        "      rke2-coredns:\n",
        "      rke2-coredns:\n        replicaCount: 3\n",
    ),
    (
        "chart_values          = \"\"",
        "chart_values = \"rke2-coredns: {replicaCount: 3}\"",
    ),
    (
        "rke_config {",
        "rke_config {\nchart_values = \"rke2-coredns: {replicaCount: 3}\"",
    ),
];

fn lives_and_changes(stage: &Stage, number: &str, cli: Cli) {
    assert_eq!(
        SCENARIOS.len(),
        shared::samples().len(),
        "a sample is not listed"
    );
    let name = stage.name(&shared::cluster_name(number));
    let hcl = renamed(stage, number, &name);
    let has_pools = hcl.contains("machine_pools");
    if has_pools {
        stage.needs_pools();
    } else {
        stage.needs_nodes(1);
    }
    create_what_it_names(stage, &hcl, &name);
    let terraform = stage.workspace(cli);
    terraform.write(&hcl).apply().succeeds();
    if has_pools {
        stage.wait_until_ready(&name);
    } else {
        stage.start_nodes(&name, &[("s1", &Role::ALL)]);
    }
    terraform.assert_empty_plan();
    let seen = stage.events(&name).len();

    terraform.write(changed(&hcl)).apply().succeeds();

    let plane = stage.control_plane(&name);
    let applied = &plane["status"]["appliedSpec"];
    assert_eq!(
        applied["machineGlobalConfig"]["etcd-arg"],
        json!(["log-level=warn"])
    );
    assert_eq!(applied["chartValues"]["rke2-coredns"]["replicaCount"], 3);
    assert_eq!(condition(&plane, "Ready")["status"], "True");
    assert_ne!(stage.nodes_that("restarted", &name, seen), [""; 0]);
    terraform.assert_empty_plan();

    terraform.env("RKE2_ALLOW_DESTROY", format!("fleet-default/{name}"));
    terraform.destroy().succeeds();
    assert_eq!(stage.find(Kind::Cluster, &name), None);
}

/// The sample, with this test's own names for its cluster, credentials and machine configs.
fn renamed(stage: &Stage, number: &str, name: &str) -> String {
    let hcl = shared::creatable_sample(number)
        .replace(&shared::cluster_name(number), name)
        .replace(":cc-", &format!(":{}-", stage.name("cc")))
        .replace("\"nc-", &format!("\"{}-", stage.name("nc")));
    // The oldest Rancher cannot limit host names, which leaves `machine_pool_defaults` empty.
    let can_limit = stage.profile().has(Behaviour::AgentCustomization);
    let lines = hcl.split_inclusive('\n');
    lines
        .filter(|line| can_limit || !line.contains("hostname_length_limit"))
        .collect()
}

fn changed(hcl: &str) -> String {
    let mut hcl = hcl.to_owned();
    if !hcl.contains("rke_config {") {
        hcl = hcl.replacen(
            "  kubernetes_version",
            "rke_config {\n}\nkubernetes_version",
            1,
        );
    }
    for choices in [&NEW_SETTING[..], &NEW_CHART_VALUE] {
        let found = choices.iter().find(|(old, _)| hcl.contains(old));
        let (old, new) = found.expect("a place for the change");
        hcl = hcl.replacen(old, new, 1);
    }
    hcl
}

fn create_what_it_names(stage: &Stage, hcl: &str, cluster: &str) {
    for name in shared::credentials_in(hcl) {
        let data = json!({
            "amazonec2credentialConfig-accessKey": "example",
            "amazonec2credentialConfig-secretKey": "example",
        });
        let (namespace, name) = name.split_once(':').expect("a credential's id");
        let metadata = json!({"namespace": namespace, "name": name});
        stage.create(
            Kind::Secret,
            json!({"metadata": metadata, "stringData": data}),
        );
    }
    for name in shared::machine_configs_in(hcl) {
        let config = json!({"metadata": {"name": name}, "ami": "ami-0123456789abcdef0"});
        stage.create(Kind::MachineConfig("Amazonec2Config"), config);
    }
    if hcl.contains("machine_selector_files") {
        create_audit_files(stage, cluster);
    }
}

/// The sample holds the hashes of the first two.
fn create_audit_files(stage: &Stage, cluster: &str) {
    let policy = "\"apiVersion\": \"audit.k8s.io/v1\"\n\"kind\": \"Policy\"\n\"rules\":\n- \"level\": \"Metadata\"\n";
    let metadata = |ending: &str| -> Value {
        let annotations = json!({"rke.cattle.io/object-authorized-for-clusters": cluster});
        json!({"name": format!("{cluster}-{ending}"), "annotations": annotations})
    };
    stage.create(
        Kind::ConfigMap,
        json!({"metadata": metadata("audit"), "data": {"policy": policy}}),
    );
    let data = json!({"sink": "placeholder", "sink-ca": "placeholder"});
    stage.create(
        Kind::Secret,
        json!({"metadata": metadata("audit-sink"), "stringData": data}),
    );
}
