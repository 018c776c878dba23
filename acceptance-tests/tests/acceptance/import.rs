//! Finding clusters that exist: import, generated configuration, `terraform query`, the data
//! source.

use acceptance_tests::{Cli, Kind, On, Rig, eventually};
use serde_json::{Value, json};

const VERSION: &str = "v1.32.5+rke2r1";

fn assert_no_cluster_was_written(rig: &Rig) {
    let mut writes = rig.requests();
    writes.retain(|request| request.is_write() && !request.is_for_a_kubeconfig());
    assert!(writes.is_empty(), "{writes:#?}");
}

/// A cluster as Rancher's dashboard saves one, after a snapshot and a rotation.
fn create_in_dashboard(rig: &Rig, name: &str) {
    rig.seed_credential("cc-shared");
    rig.seed_machine_config("nc-pool1");
    let drain = json!({
        "deleteEmptyDirData": true, "disableEviction": false, "enabled": false, "force": false, "gracePeriod": -1,
        "ignoreDaemonSets": true, "skipWaitForDeleteTimeoutSeconds": 0, "timeout": 120,
    });
    let rke_config = json!({
        "chartValues": {"rke2-calico": {}},
        "additionalManifest": "# ${not_a_template} %{ nor_this }\n",
        "dataDirectories": {"systemAgent": "", "provisioning": "", "k8sDistro": ""},
        "etcd": {"disableSnapshots": false, "snapshotRetention": 5, "snapshotScheduleCron": "0 */5 * * *"},
        "etcdSnapshotCreate": {"generation": 4},
        "rotateCertificates": {"generation": 1},
        "machineGlobalConfig": {"cni": "calico", "disable-kube-proxy": false, "write-kubeconfig-mode": "0644", "node-label": ["on"]},
        "machineSelectorConfig": [{"config": {"protect-kernel-defaults": false}}, {}],
        "machinePools": [{
            "name": "pool1", "etcdRole": true, "controlPlaneRole": true, "workerRole": true, "quantity": 1,
            "drainBeforeDelete": true, "unhealthyNodeTimeout": "0m", "labels": {},
            "taints": [{"key": "dedicated", "effect": "PreferNoSchedule"}],
            "machineConfigRef": {"kind": "Amazonec2Config", "name": "nc-pool1"},
        }],
        "networking": {},
        "registries": {"configs": {}, "mirrors": {"docker.io": {"endpoint": ["https://cache.example.com"]}}},
        "upgradeStrategy": {
            "controlPlaneConcurrency": "1", "controlPlaneDrainOptions": drain,
            "workerConcurrency": "1", "workerDrainOptions": drain,
        },
    });
    let agent = json!({
        "appendTolerations": [{"key": "dedicated", "operator": "Exists"}],
        "overrideAffinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
            {"matchExpressions": [{"key": "tier", "operator": "Exists"}]},
        ]}}},
        "overrideResourceRequirements": {},
    });
    let spec = json!({
        "kubernetesVersion": VERSION, "cloudCredentialSecretName": "cattle-global-data:cc-shared",
        "defaultPodSecurityAdmissionConfigurationTemplateName": "rancher-restricted",
        "localClusterAuthEndpoint": {"caCerts": "", "enabled": false, "fqdn": ""},
        "agentEnvVars": [{"name": "EMPTY"}],
        "clusterAgentDeploymentCustomization": agent, "fleetAgentDeploymentCustomization": {},
        "rkeConfig": rke_config,
    });
    let annotations = json!({"field.cattle.io/description": "Made by hand"});
    let metadata = json!({"name": name, "annotations": annotations, "labels": {"env": "prod"}});
    rig.create(Kind::Cluster, json!({"metadata": metadata, "spec": spec}));
    rig.settle(name);
}

#[test]
fn every_form_of_id_imports_and_a_miss_shows_them() {
    let rig = Rig::new();
    rig.add_namespace("team");
    for name in [
        "team/full",
        "bare",
        "team/managed",
        "team/identified",
        "defaulted",
    ] {
        rig.create_cluster(name, VERSION);
    }
    let managed = format!("id = {:?}", rig.management_id("team/managed"));
    let declare = |(namespace, name, target): (&str, &str, &str)| {
        format!(
            "resource \"rke2_cluster_v2\" \"{name}\" {{\n  name = \"{name}\"\n  fleet_namespace = {namespace}\n  \
             kubernetes_version = \"{VERSION}\"\n}}\nimport {{\n  to = rke2_cluster_v2.{name}\n  {target}\n}}\n"
        )
    };
    let imports = [
        (r#""team""#, "full", r#"id = "team/full""#),
        ("null", "bare", r#"id = "bare""#),
        (r#""team""#, "managed", &managed),
        (
            r#""team""#,
            "identified",
            r#"identity = { fleet_namespace = "team", name = "identified" }"#,
        ),
        (
            "null",
            "defaulted",
            r#"identity = { fleet_namespace = "fleet-default", name = "defaulted" }"#,
        ),
    ];
    let terraform = rig.terraform();
    terraform.write(imports.map(declare).concat());
    let applied = terraform.apply();
    applied.succeeds().says("5 imported, 0 added, 5 changed");
    terraform.plan().assert_empty().has_no_warnings();
    assert_no_cluster_was_written(&rig);
    assert_eq!(rig.kubeconfig_tokens().len(), imports.len());

    let imported = terraform.resource("rke2_cluster_v2.managed");
    assert_eq!(imported["id"], "team/managed");
    assert_eq!(
        imported["cluster_registration_token"][0]["token"],
        rig.registration_secret("team/managed", "default-token")
    );

    let misses = [
        ("null", "one", r#"id = "full""#),
        ("null", "two", r#"id = "c-m-00000000""#),
        ("null", "three", r#"id = "a/b/c""#),
    ];
    let tofu = rig.tofu();
    let errors = tofu.write(misses.map(declare).concat()).plan().errors();
    assert_eq!(errors.len(), misses.len(), "{errors:#?}");
    for error in errors {
        for text in ["not found", "namespace/name", "bare name", "c-m-"] {
            assert!(error.contains(text), "{error}");
        }
    }
}

#[test]
fn generated_configuration_plans_no_change() {
    let rig = Rig::new();
    rig.create_cluster("plain", VERSION);
    create_in_dashboard(&rig, "dashboard");
    let import =
        |name| format!("import {{\n  to = rke2_cluster_v2.{name}\n  id = \"{name}\"\n}}\n");
    for cli in Cli::BOTH {
        let workspace = rig.workspace(cli);
        workspace.write(["plain", "dashboard"].map(import).concat() + "provider \"rke2\" {}");
        workspace
            .run(&["plan", "-generate-config-out=generated.tf"])
            .succeeds();
        let generated = workspace.read_file("generated.tf");
        assert!(generated.contains("nc-pool1"), "{generated}");
        for ranchers_own in ["psact", "creatorId", "management-cluster-display-name"] {
            assert!(!generated.contains(ranchers_own), "{generated}");
        }
        let applied = workspace.apply();
        applied.succeeds().says("2 imported, 0 added, 2 changed");
        workspace.plan().assert_empty().has_no_warnings();
    }
    assert_no_cluster_was_written(&rig);
}

#[test]
fn a_query_finds_the_fleet_and_imports_it() {
    let rig = Rig::new();
    rig.add_namespace("team");
    rig.create_cluster("team/edge", VERSION);
    create_in_dashboard(&rig, "dashboard");
    rig.create(
        Kind::Cluster,
        json!({"metadata": {"name": "hosted"}, "spec": {}}),
    );

    let terraform = rig.terraform();
    terraform.write("provider \"rke2\" {}");
    let query = |config: &str| {
        let list =
            format!("list \"rke2_cluster_v2\" \"fleet\" {{\n  provider = rke2\n  {config}\n}}\n");
        terraform.write_file("fleet.tfquery.hcl", list)
    };
    let found = query("config { fleet_namespace = \"team\" }").run(&["query"]);
    found.succeeds().says("team/edge").never_says("dashboard");
    let found = query("").run(&["query", "-generate-config-out=generated.tf"]);
    found
        .succeeds()
        .says("fleet-default/dashboard")
        .never_says("hosted");
    assert!(rig.requests().iter().all(|request| !request.is_write()));

    let applied = terraform.apply();
    applied.succeeds().says("2 imported, 0 added, 2 changed");
    terraform.assert_empty_plan();
    assert_no_cluster_was_written(&rig);
}

#[test]
fn the_data_source_reports_a_cluster_and_mints_only_when_asked() {
    let rig = Rig::new();
    rig.add_namespace("team");
    rig.create_cluster("team/waiting", VERSION);
    create_in_dashboard(&rig, "running");
    let read = |name: &str, more: &str| {
        format!("data \"rke2_cluster_v2\" \"{name}\" {{\n  name = \"{name}\"\n  {more}\n}}\n")
    };
    let (tofu, mark) = (rig.tofu(), rig.mark());
    tofu.write(read("running", "") + &read("waiting", "fleet_namespace = \"team\""));
    tofu.apply().succeeds().has_no_warnings();
    rig.assert_no_writes_since(mark);

    let running = tofu.resource("data.rke2_cluster_v2.running");
    for (pointer, expected) in [
        ("/id", json!("fleet-default/running")),
        ("/fleet_namespace", json!("fleet-default")),
        ("/cluster_v1_id", json!(rig.management_id("running"))),
        ("/kubernetes_version", json!(VERSION)),
        ("/labels/env", json!("prod")),
        ("/rke_config/0/machine_pools/0/name", json!("pool1")),
        (
            "/cluster_registration_token/0/token",
            json!(rig.registration_secret("running", "default-token")),
        ),
        ("/finalizers", json!(rig.finalizers("running"))),
        ("/ready", json!(true)),
        ("/message", json!("")),
        ("/kube_config", Value::Null),
    ] {
        assert_eq!(running.pointer(pointer), Some(&expected), "{pointer}");
    }
    let waiting = tofu.resource("data.rke2_cluster_v2.waiting");
    assert_eq!(waiting["ready"], false);
    let message = waiting["message"].as_str().unwrap();
    assert!(message.contains("waiting for at least one"), "{message}");

    let terraform = rig.terraform();
    let output = "output \"leak\" { value = data.rke2_cluster_v2.running.kube_config }";
    terraform.write(read("running", "generate_kube_config = true") + output);
    terraform
        .plan()
        .fails_with("Output refers to sensitive values");
    assert_eq!(rig.kubeconfig_tokens().len(), 1);

    terraform.write(read("waiting", ""));
    terraform
        .plan()
        .fails_with("\"fleet-default/waiting\" was not found");
}

/// This is how upstream's users get the login of a Harvester cluster.
#[test]
fn an_imported_cluster_can_be_read_but_not_managed() {
    let rig = Rig::new();
    rig.create(
        Kind::Cluster,
        json!({"metadata": {"name": "harvester", "labels": {"provider.cattle.io": "harvester"}}, "spec": {}}),
    );
    eventually("the cluster has an id", || {
        rig.cluster("harvester")["status"]["clusterName"].is_string()
    });
    let (terraform, mark) = (rig.terraform(), rig.mark());
    terraform.write(
        r#"
        data "rke2_cluster_v2" "this" {
          name                 = "harvester"
          generate_kube_config = true
        }
        ephemeral "rke2_kubeconfig" "this" { cluster_id = "harvester" }
        resource "rke2_cloud_credential" "this" {
          name = "harvester"
          harvester_credential_config {
            cluster_id         = data.rke2_cluster_v2.this.cluster_v1_id
            cluster_type       = "imported"
            kubeconfig_content = data.rke2_cluster_v2.this.kube_config
          }
        }"#,
    );
    terraform.apply().succeeds();
    let (read, id) = (
        terraform.resource("data.rke2_cluster_v2.this"),
        rig.management_id("harvester"),
    );
    assert_eq!(read["cluster_v1_id"], id);
    assert_eq!(read["rke_config"], json!([]));
    let kube_config = read["kube_config"].as_str().unwrap();
    // Rancher keeps only such a token from expiring.
    assert!(kube_config.contains(&id) && kube_config.contains("kubeconfig-user-"));
    assert!(
        !rig.matching_since(mark, &On::delete("/v3/tokens/"))
            .is_empty()
    );

    terraform.write(format!(
        "resource \"rke2_cluster_v2\" \"this\" {{\n name = \"harvester\"\n kubernetes_version = \"{VERSION}\"\n}}\n"
    ));
    terraform
        .import("rke2_cluster_v2.this", "harvester")
        .fails_with("is not provisioned by Rancher");
}
