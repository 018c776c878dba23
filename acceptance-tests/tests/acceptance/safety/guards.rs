//! Changes that Rancher would accept, and the plan refuses.

use acceptance_tests::{Cli, Hold, Kind, Rig, Workspace};
use serde_json::{Value, json};

use super::{
    CLUSTER, DEMO, custom_cluster, live_settings, on_patch, pool_cluster, servers, workers,
};

#[test]
fn etcd_loss_is_refused_until_it_is_allowed() {
    let rig = Rig::new();
    let terraform = pool_cluster(&rig, json!({"main": servers(3), "web": workers(1)}));
    let mark = rig.mark();

    // Another entry of the set waives nothing.
    terraform.var("allow", json!(["network_change", "version_skew"]));
    let without_control_plane = json!({"etcd": true, "quantity": 3});
    for (pools, loss) in [
        (json!({"web": workers(1)}), "none of its 3 existing etcd"),
        (
            json!({"renamed": servers(3), "web": workers(1)}),
            "none of its 3 existing etcd",
        ),
        (
            json!({"main": without_control_plane, "web": workers(1)}),
            "none of its 3 existing control-plane",
        ),
        (
            json!({"main": servers(1), "web": workers(1)}),
            "removes 2 of its 3 etcd members",
        ),
    ] {
        terraform
            .var("pools", pools)
            .plan()
            .fails_with(loss)
            .fails_with("add \"etcd_loss\" to allow_unsafe_changes");
    }
    rig.assert_no_writes_since(mark);

    terraform.var("allow", json!(["etcd_loss"]));
    terraform.apply().succeeds();
    assert_eq!(rig.machine_uids(DEMO).len(), 2);
}

#[test]
fn etcd_loss_is_checked_again_before_every_write() {
    let rig = Rig::new();
    let pools = json!({"new": servers(1), "old": servers(1), "web": workers(1)});
    let terraform = pool_cluster(&rig, pools);
    let harmless = terraform
        .var("pools", json!({"new": servers(1), "web": workers(1)}))
        .plan();

    // After the apply's own checks, so that only the one after the conflict can see it.
    rig.before(on_patch().once(), |rancher| {
        let removal = json!([{"op": "remove", "path": "/spec/rkeConfig/machinePools/0"}]);
        rancher.patch(Kind::Cluster, DEMO, removal);
    });
    harmless.apply().fails_with("\"etcd_loss\"");
    assert_eq!(
        rig.cluster(DEMO)["spec"]["rkeConfig"]["machinePools"][0]["name"],
        "old"
    );
}

#[test]
fn a_new_network_is_refused_once_there_are_machines() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 0, 0);
    terraform.var("settings", "cni: cilium").apply().succeeds();

    let while_empty = terraform.var("settings", "cni: canal").plan();
    while_empty.succeeds();
    rig.join_nodes(DEMO, 1, 1);
    let mark = rig.mark();
    while_empty
        .apply()
        .fails_with("cni would change from cilium to canal")
        .fails_with("add \"network_change\" to allow_unsafe_changes");
    terraform
        .var("settings", Value::Null)
        .plan()
        .fails_with("cni would change from cilium to calico");
    rig.assert_no_writes_since(mark);

    let defaults = "cni: [cilium]\ncluster-cidr: 10.42.0.0/16\ncluster-dns: 10.43.0.10";
    terraform.var("settings", defaults).plan().succeeds();
    terraform.var("settings", "cni: canal");
    terraform.var("allow", json!(["network_change"]));
    terraform.apply().succeeds();
    assert_eq!(live_settings(&rig), json!({"cni": "canal"}));
}

#[test]
fn version_skew_is_measured_from_what_the_nodes_run() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 1, 1);
    let to = |version: &str| terraform.var("kubernetes_version", format!("{version}+rke2r1"));
    let live_version = || rig.cluster(DEMO)["spec"]["kubernetesVersion"].clone();

    to("v1.29.9")
        .plan()
        .fails_with("To go back a minor version, restore a snapshot")
        .fails_with("add \"version_skew\" to allow_unsafe_changes");

    let one_minor = to("v1.31.1").plan();
    one_minor.succeeds();
    let rollback = json!({"spec": {"kubernetesVersion": "v1.29.9+rke2r1"}});
    rig.patch(Kind::Cluster, DEMO, rollback);
    rig.settle(DEMO);
    one_minor.apply().fails_with("would skip a minor version");
    assert_eq!(live_version(), "v1.29.9+rke2r1");

    // The spec moves on to 1.30, and the nodes do not.
    rig.hold(DEMO, Hold::Rollout);
    to("v1.30.5")
        .var("wait", false)
        .var("snapshot_first", false);
    terraform.apply().succeeds();
    terraform.var("snapshot_first", Value::Null);
    to("v1.31.1")
        .plan()
        .fails_with("Nodes run v1.29.9+rke2r1, so v1.31.1+rke2r1 would skip a minor");

    terraform.var("allow", json!(["version_skew"]));
    terraform.apply().succeeds().warns("No snapshot was taken");
    assert_eq!(live_version(), "v1.31.1+rke2r1");
}

#[test]
fn no_allowance_switches_the_distribution_or_moves_the_data() {
    let rig = Rig::new();
    let terraform = custom_cluster(&rig, 0, 0);
    let everything = json!(["etcd_loss", "network_change", "version_skew"]);
    terraform.var("allow", everything);
    terraform
        .var("data_directory", "/data/rke2")
        .plan()
        .fails_with("Data directories cannot change");
    terraform.var("data_directory", Value::Null);
    terraform
        .var("kubernetes_version", "v1.30.5+k3s1")
        .plan()
        .fails_with("cannot switch between RKE2 and K3s");
}

#[test]
fn input_that_rancher_would_choke_on_does_not_validate() {
    let pool = |roles: &str| {
        format!(
            "machine_pools {{\nname = \"web\"\n{roles}\nmachine_config {{\nkind = \"Amazonec2Config\"\nname = \"nc\"\n}}\n}}\n"
        )
    };
    let strategy = |setting: &str| format!("upgrade_strategy {{ {setting} }}");
    let manifest = |text: &str| format!("additional_manifest = \"{text}\"");
    const GOOD: &str = "v1.30.5+rke2r1";
    let cases = [
        ("v1.30.5", String::new(), "must be a whole version"),
        (GOOD, manifest("kind: [Secret"), "is not valid YAML"),
        (GOOD, manifest("stray: text"), "not a Kubernetes object"),
        (
            GOOD,
            r#"machine_global_config = "kube-apiserver-arg: {v: 2}""#.into(),
            "as a list",
        ),
        (GOOD, strategy("worker_concurrency = \"two\""), "\"two\""),
        (GOOD, strategy("control_plane_concurrency = \"0%\""), "0%"),
        (GOOD, pool("worker_role = true").repeat(2), "Duplicate"),
        (GOOD, pool("worker_role = false"), "has no role"),
    ];
    let blocks = cases.iter().enumerate().map(|(index, (version, rke_config, _))| {
        format!(
            "resource \"rke2_cluster_v2\" \"c{index}\" {{\nname = \"demo\"\nkubernetes_version = \"{version}\"\n\
             rke_config {{\n{rke_config}\n}}\n}}\n"
        )
    });

    let terraform = Workspace::offline(Cli::Terraform);
    let run = terraform.write(blocks.collect::<String>()).validate();
    let errors = run.fails().errors();
    assert_eq!(errors.len(), cases.len(), "{run}");
    for (index, (.., expected)) in cases.iter().enumerate() {
        let is_reported =
            |error: &String| error.contains(&format!(".c{index},")) && error.contains(expected);
        assert!(errors.iter().any(is_reported), "no {expected:?}: {run}");
    }
}

#[test]
fn what_is_unknown_in_the_plan_is_checked_at_apply() {
    let rig = Rig::new();
    rig.seed_machine_config("nc-demo");
    let terraform = rig.terraform();
    terraform.write(
        r#"
        variable "values" {}
        resource "terraform_data" "late" { input = var.values }
        resource "rke2_cluster_v2" "this" {
          name               = "demo"
          kubernetes_version = terraform_data.late.output.version
          rke_config {
            machine_global_config = terraform_data.late.output.settings
            data_directories { k8s_distro = terraform_data.late.output.directory }
            machine_pools {
              name               = terraform_data.late.output.pool
              quantity           = terraform_data.late.output.quantity
              etcd_role          = terraform_data.late.output.etcd
              control_plane_role = true
              worker_role        = true
              machine_config {
                kind = "Amazonec2Config"
                name = "nc-demo"
              }
            }
          }
        }"#,
    );
    let mut values = json!({
        "version": "v1.30.5+k3s1", "settings": "cluster-cidr: 10.1.0.0/16", "directory": "/data",
        "pool": "all", "quantity": 3, "etcd": true,
    });
    terraform.var("values", values.clone()).apply().succeeds();
    let machines = rig.machine_uids(DEMO);

    values["pool"] = "renamed".into();
    let plan = terraform.var("values", values).plan();
    assert_eq!(plan.change(CLUSTER)["after_unknown"]["change_impact"], true);
    plan.warns("part of kubernetes_version and rke_config is unknown until apply")
        .never_says("deletes pool");
    plan.apply().fails_with("\"etcd_loss\"");
    assert_eq!(rig.machine_uids(DEMO), machines);
}
