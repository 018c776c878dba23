//! One cluster with a past: old states, values that the configuration no longer has, and the way
//! back.

use acceptance_tests::{Cli, Kind, Operation, Rig, Workspace};
use serde_json::{Value, json};

use super::{Fleet, address, written_since};

const NAME: &str = "prod";

const CLUSTER: &str = r#"
resource "rancher2_cluster_v2" "this" {
  name               = "prod"
  kubernetes_version = "v1.32.5+rke2r1"
  labels             = { team = "a", tier = "gold" }
  annotations        = { "example.com/owner" = "a" }

  rke_config {
    machine_global_config = "cni: calico"
    etcd { snapshot_retention = 7 }
    machine_selector_config { config = "profile: cis" }
    machine_pool_defaults { hostname_length_limit = 40 }
    etcd_snapshot_create { generation = 2 }
    rotate_certificates { generation = 3 }

    dynamic "machine_pools" {
      for_each = ["all", "spare"]
      content {
        name                         = machine_pools.value
        cloud_credential_secret_name = "cattle-global-data:cc-shared"
        etcd_role                    = machine_pools.value == "all"
        control_plane_role           = machine_pools.value == "all"
        worker_role                  = true
        machine_config {
          kind = "Amazonec2Config"
          name = "nc-all"
        }
      }
    }
  }
}
"#;

/// Upstream keeps the rest when it is left out.
const BARE: &str = r#"
resource "rancher2_cluster_v2" "this" {
  name               = "prod"
  kubernetes_version = "v1.32.5+rke2r1"
}
"#;

fn fleet(hcl: &str) -> Fleet {
    Fleet([(NAME.to_owned(), hcl.to_owned())].into())
}

#[test]
fn nothing_is_lost_on_the_way_here_or_back() {
    let rig = Rig::new();
    rig.seed_credential("cc-shared");
    rig.seed_machine_config("nc-all");
    let upstream = fleet(CLUSTER).with_upstream(&rig);
    upstream.apply().succeeds();
    let (state, machines) = (upstream.state(), rig.machine_uids(NAME));
    assert_eq!(machines.len(), 2);
    let operations = rig.operations(NAME);

    states_of_other_releases_move(&rig, &state);
    what_the_configuration_omits_stays(&rig, &state);
    assert_eq!(rig.operations(NAME), operations);
    upstream_takes_the_cluster_back(&rig, &state);
    assert_eq!(rig.machine_uids(NAME), machines);
}

fn states_of_other_releases_move(rig: &Rig, state: &Value) {
    let mut state = state.clone();
    let instance = &mut state["resources"][0]["instances"][0];
    instance["schema_version"] = 0.into();
    let attributes = &mut instance["attributes"];
    attributes["default_pod_security_policy_template_name"] = "".into();
    let remove = |object: &mut Value, names: &[&str]| {
        for name in names {
            object.as_object_mut().unwrap().remove(*name).unwrap();
        }
    };
    remove(
        attributes,
        &[
            "cluster_agent_deployment_customization",
            "default_pod_security_admission_configuration_template_name",
        ],
    );
    let rke_config = &mut attributes["rke_config"][0];
    rke_config["machine_selector_config"][0]["config"] = json!({"profile": "cis"});
    rke_config["from_the_future"] = json!([{"enabled": true}]);
    remove(
        rke_config,
        &["machine_selector_files", "data_directories", "networking"],
    );
    remove(
        &mut rke_config["machine_pools"][0],
        &["machine_labels", "machine_os", "hostname_length_limit"],
    );

    let mark = rig.mark();
    for cli in Cli::BOTH {
        let workspace = fleet(CLUSTER).moving(rig, cli, &state);
        let applied = workspace.apply();
        applied
            .succeeds()
            .warns_only("this update sends nothing")
            .says("0 added, 1 changed");
    }
    // Without a refresh, the plan rests on what the move made of the state.
    let (fleet, cli) = (fleet(CLUSTER), Cli::Terraform);
    let workspace = fleet.moving(rig, cli, &state);
    let plan = workspace.plan_with(&["-refresh=false"]);
    assert_eq!(fleet.changes(&plan), [].into());
    rig.assert_no_writes_since(mark);

    state["resources"][0]["instances"][0]["schema_version"] = 2.into();
    let workspace = fleet.moving(rig, cli, &state);
    workspace.plan().fails_with("schema version 2");
}

fn what_the_configuration_omits_stays(rig: &Rig, state: &Value) {
    let (mut expected, mark) = (rig.cluster(NAME), rig.mark());
    let mut bare = fleet(BARE);
    let mut partial = fleet(CLUSTER);
    partial.replace(NAME, r#"["all", "spare"]"#, r#"["all"]"#);
    partial.replace(NAME, r#", tier = "gold""#, "");
    partial.replace(NAME, r#""example.com/owner" = "a""#, "");
    partial.replace(NAME, "etcd { snapshot_retention = 7 }", "");
    partial.replace(NAME, "rotate_certificates { generation = 3 }", "");

    let moved = bare.moving(rig, Cli::Terraform, state);
    let imported = partial.importing(rig, Cli::OpenTofu, state);
    for workspace in [&moved, &imported] {
        let applied = workspace.apply();
        applied.succeeds();
        for kept in [
            "spare",
            "tier",
            "example.com/owner",
            "etcd.snapshot_retention",
        ] {
            applied.warns(kept);
        }
        assert_eq!(workspace.resource(&address(NAME))["change_impact"], "none");
    }
    assert_eq!(written_since(rig, mark), [""; 0]);

    let change = |fleet: &Fleet, workspace: &Workspace| {
        fleet.write_renamed(workspace, "");
        workspace.apply().succeeds();
        workspace.plan().assert_empty().warns("spare");
    };
    partial.replace(NAME, "cni: calico", r"cni: calico\ndebug: true");
    partial.replace(NAME, r#"team = "a""#, r#"team = "b""#);
    change(&partial, &imported);
    bare.replace(
        NAME,
        "\n}",
        "\n  labels = { new = 1 }\n  rke_config { chart_values = \"a: {}\" }\n}",
    );
    change(&bare, &moved);

    expected["metadata"]["labels"] = json!({"team": "b", "tier": "gold", "new": "1"});
    expected["spec"]["rkeConfig"]["machineGlobalConfig"]["debug"] = true.into();
    expected["spec"]["rkeConfig"]["chartValues"] = json!({"a": {}});
    let mut cluster = rig.cluster(NAME);
    let annotations = cluster["metadata"]["annotations"].as_object_mut().unwrap();
    assert!(
        annotations
            .remove("terraform-provider-rke2/awaited")
            .is_some()
    );
    for pointer in ["/spec", "/metadata/labels", "/metadata/annotations"] {
        assert_eq!(cluster.pointer(pointer), expected.pointer(pointer));
    }
}

/// The cluster as [`what_the_configuration_omits_stays`] leaves it.
fn changed_fleet() -> Fleet {
    let mut fleet = fleet(CLUSTER);
    fleet.replace(NAME, r#"team = "a""#, r#"team = "b", new = 1"#);
    fleet.replace(
        NAME,
        r#""cni: calico""#,
        "\"cni: calico\\ndebug: true\"\nchart_values = \"a: {}\"",
    );
    fleet
}

/// Follows the steps of the guide.
fn upstream_takes_the_cluster_back(rig: &Rig, state: &Value) {
    let (mut fleet, mark) = (changed_fleet(), rig.mark());
    let workspace = fleet.moving(rig, Cli::Terraform, state);
    workspace.apply().succeeds();
    rig.assert_no_writes_since(mark);

    // That apply recorded what the configuration sets, so it can now be removed.
    fleet.replace(NAME, r#", tier = "gold""#, "");
    fleet.replace(NAME, "generation = 2", "generation = 9");
    let snapshots = rig.runs(NAME, Operation::Snapshot);
    fleet.write_renamed(&workspace, "");
    workspace.apply().succeeds();
    assert_eq!(rig.cluster(NAME)["metadata"]["labels"]["tier"], Value::Null);
    assert_eq!(rig.runs(NAME, Operation::Snapshot), snapshots + 1);

    fleet.replace(NAME, "rke_config {", "timeouts {}\n  rke_config {");
    let ours = ["operations", "create-id", "awaited"]
        .map(|name| format!("terraform-provider-rke2/{name}"));
    let ours: Value = ours.into_iter().map(|key| (key, Value::Null)).collect();
    let cluster = rig.patch(
        Kind::Cluster,
        NAME,
        json!({"metadata": {"annotations": ours}}),
    );
    let counter = &cluster["spec"]["rkeConfig"]["etcdSnapshotCreate"]["generation"];
    fleet.replace(NAME, "generation = 9", &format!("generation = {counter}"));
    fleet.write(&workspace, str::to_owned);
    workspace.write_file(
        "back.tf",
        r#"
        removed {
          from = module.prod.rke2_cluster_v2.this
          lifecycle { destroy = false }
        }

        import {
          to = module.prod.rancher2_cluster_v2.this
          id = "fleet-default/prod"
        }
        "#,
    );
    let mark = rig.mark();
    workspace
        .apply()
        .succeeds()
        .says("1 imported, 0 added, 0 changed, 0 destroyed");
    workspace.assert_empty_plan();
    assert_eq!(written_since(rig, mark), [""; 0]);
}
