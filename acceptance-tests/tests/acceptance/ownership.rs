//! A write changes only what the plan showed, and other writers' values are not drift.

mod new_blocks;
mod unknowns;

use acceptance_tests::{Kind, On, Profile, Provider, Rig, shared};
use serde_json::{Value, json};

const THIS: &str = "rke2_cluster_v2.this";

fn cluster(arguments: &str) -> String {
    format!(
        "resource \"rke2_cluster_v2\" \"this\" {{\n  name = \"demo\"\n  kubernetes_version = \"v1.30.5+rke2r1\"\n{arguments}\n}}\n"
    )
}

#[test]
fn labels_are_owned_key_by_key() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform
        .write(cluster(
            r#"labels = { "provider.cattle.io" = "rke2", team = "a", unset = null }"#,
        ))
        .apply()
        .succeeds();
    rig.patch(
        Kind::Cluster,
        "demo",
        json!({"metadata": {"labels": {"theirs": "x"}, "annotations": {"note": "y"}}}),
    );
    terraform.plan().assert_empty().has_no_warnings();

    let mark = rig.mark();
    terraform
        .write(cluster(r#"labels = { team = "b" }"#))
        .apply()
        .succeeds()
        .has_no_warnings();
    let [patch] = rig.writes_since(mark).try_into().ok().unwrap();
    let operations: Vec<_> = patch
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|step| format!("{} {}", step["op"], step["path"]).replace('"', ""))
        .collect();
    assert_eq!(
        operations,
        [
            "replace /metadata/resourceVersion",
            "test /metadata/uid",
            "remove /metadata/labels/provider.cattle.io",
            "add /metadata/labels/team"
        ]
    );
    assert_eq!(terraform.resource(THIS)["labels"], json!({"team": "b"}));

    terraform.write(cluster("")).apply().succeeds();
    let metadata = &rig.cluster("demo")["metadata"];
    assert_eq!(
        (&metadata["labels"], &metadata["annotations"]["note"]),
        (&json!({"theirs": "x"}), &json!("y"))
    );
    terraform.assert_empty_plan();
}

#[test]
fn a_configured_value_is_owned_whole_and_any_other_is_left_alone() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let configured = r#"
        rke_config {
          machine_global_config = "selinux: true"
          etcd { snapshot_retention = 5 }
          upgrade_strategy {
            worker_drain_options { force = true }
          }
        }"#;
    terraform.write(cluster(configured)).apply().succeeds();
    let theirs = json!({
        "defaultClusterRoleForProjectMembers": "user",
        "redeploySystemAgentGeneration": 3,
        "rkeConfig": {
            "chartValues": {"rke2-coredns": {"replicas": 3}},
            "etcd": {"snapshotScheduleCron": "@daily"},
            "registries": {"mirrors": {"docker.io": {"endpoint": ["https://m"]}}},
            "upgradeStrategy": {"workerDrainOptions": {"preDrainHooks": [{"annotation": "a"}]}},
        },
    });
    let keeps_theirs = || {
        let mut differences = shared::differences(&theirs, &rig.cluster("demo")["spec"]);
        differences.retain(|line| !line.contains("expected nothing"));
        assert!(differences.is_empty(), "{differences:#?}");
    };
    rig.patch(Kind::Cluster, "demo", json!({"spec": theirs}));
    terraform.plan().assert_empty().has_no_warnings();

    rig.patch(
        Kind::Cluster,
        "demo",
        json!({"spec": {"rkeConfig": {"machineGlobalConfig": {"debug": false}}}}),
    );
    assert!(terraform.plan().has_changes());
    terraform.apply().succeeds();
    assert_eq!(
        rig.cluster("demo")["spec"]["rkeConfig"]["machineGlobalConfig"],
        json!({"selinux": true})
    );
    keeps_theirs();

    terraform
        .write(cluster(""))
        .apply()
        .warns("rke_config.chart_values");
    let config = rig.cluster("demo")["spec"]["rkeConfig"].clone();
    let drain = &config["upgradeStrategy"]["workerDrainOptions"];
    assert_eq!(config["etcd"], json!({"snapshotScheduleCron": "@daily"}));
    assert!(
        config["machineGlobalConfig"]["selinux"].is_null()
            && drain["enabled"] != true
            && drain["force"] != true
    );
    keeps_theirs();
    terraform.plan().assert_empty().has_no_warnings();
}

fn pools(rig: &Rig) -> Vec<Value> {
    rig.cluster("pools-from-map")["spec"]["rkeConfig"]["machinePools"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn pools_are_matched_by_name_beside_the_dashboard_and_the_autoscaler() {
    for profile in Profile::BOTH {
        let rig = Rig::with(profile);
        rig.seed_sample("05");
        rig.seed_machine_config("nc-map-cache");
        rig.seed_machine_config("nc-theirs");
        let terraform = rig.terraform();
        let sample = shared::sample("05", Provider::Ours);
        terraform.write(&sample).apply().succeeds();

        rig.update(Kind::Cluster, "pools-from-map", |cluster| {
            let pools = cluster["spec"]["rkeConfig"]["machinePools"].as_array_mut().unwrap();
            pools[4]["quantity"] = json!(6);
            pools[2]["drainBeforeDelete"] = json!(true);
            pools.reverse();
            pools.push(json!({"name": "theirs", "quantity": 1, "workerRole": true, "machineConfigRef": {"kind": "Amazonec2Config", "name": "nc-theirs"}}));
        });
        rig.settle("pools-from-map");
        let (mut before, machines) = (pools(&rig), rig.machine_uids("pools-from-map"));
        terraform.plan().assert_empty().warns("left alone: theirs");

        // The new pool takes the position of the one that goes, and `web` gets a new starting size.
        let changed = sample
            .replace(
                "batch   = { roles = [\"worker\"], size = 0, autoscale = { min = 0, max = 12 } }",
                "",
            )
            .replace(
                "legacy =",
                "cache = { roles = [\"worker\"], size = 0 }\n legacy =",
            )
            .replace("size = 4, autoscale", "size = 5, autoscale");
        terraform.write(changed).apply().succeeds();

        before.retain(|pool| pool["name"] != "batch");
        let mut after = pools(&rig);
        assert_eq!(after.pop().unwrap()["name"], "cache");
        assert_eq!(after, before);
        assert_eq!(rig.machine_uids("pools-from-map"), machines);
        terraform.assert_empty_plan();
    }
}

#[test]
fn the_webhooks_entries_survive_a_change_to_the_lists_that_hold_them() {
    for profile in Profile::BOTH {
        let rig = Rig::with(profile);
        let terraform = rig.terraform();
        let sample = shared::sample("12", Provider::Ours);
        terraform.write(&sample).apply().succeeds();
        let mark = rig.mark();
        terraform
            .write(
                sample
                    .replace("VersionTLS13", "VersionTLS12")
                    .replace("sink-ca.pem", "ca.pem"),
            )
            .apply()
            .succeeds();
        assert_eq!(rig.matching_since(mark, &On::write("")).len(), 1);

        let config = rig.cluster("cis-psact")["spec"]["rkeConfig"].to_string();
        for expected in [
            "VersionTLS12",
            "audit/ca.pem",
            "admission-control-config-file",
            "cis-psact-admission-configuration-psact",
        ] {
            assert_eq!(
                config.matches(expected).count(),
                1,
                "{expected} in {config}"
            );
        }
        terraform.assert_empty_plan();
    }
}

#[test]
fn what_others_have_set_is_reported_on_request_and_a_lost_cluster_leaves_no_token() {
    const CLUSTER: &str = r#"
    resource "rke2_cluster_v2" "this" {
      name                 = "demo"
      kubernetes_version   = "v1.30.5+rke2r1"
      labels               = { team = "a" }
      report_set_by_others = true
    }
    "#;
    let rig = Rig::new();
    let terraform = rig.terraform();
    let report = || {
        let plan = terraform.plan();
        plan.assert_empty();
        plan.change("rke2_cluster_v2.this")["after"]["set_by_others"].clone()
    };
    terraform.write(CLUSTER).apply().succeeds();
    assert_eq!(report(), json!([]));

    let selected = json!([{"config": {"kube-apiserver-arg": ["anonymous-auth=true"]}}]);
    let config = json!({"etcd": {"disableSnapshots": true}, "machineSelectorConfig": selected});
    let spec = json!({"agentEnvVars": [{"name": "HTTP_PROXY", "value": "a"}], "rkeConfig": config});
    rig.patch(Kind::Cluster, "demo", json!({"spec": spec}));
    let paths = [
        "agent_env_vars[\"HTTP_PROXY\"]",
        "rke_config.machine_selector_config",
        "rke_config.etcd.disable_snapshots",
    ];
    assert_eq!(report(), json!(paths));

    assert_eq!(rig.kubeconfig_tokens().len(), 1);
    rig.delete(Kind::Cluster, "demo");
    rig.settle("demo");
    terraform.destroy().succeeds();
    assert_eq!(rig.kubeconfig_tokens(), [""; 0]);
}
