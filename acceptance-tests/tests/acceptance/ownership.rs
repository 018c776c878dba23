//! A write changes only what the plan showed, and other writers' values are not drift.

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
fn a_new_block_changes_what_it_sets_in_rancher_and_the_plan_knows_it() {
    let rig = Rig::new();
    rig.seed_machine_config("nc-theirs");
    let terraform = rig.terraform();
    terraform.write(cluster("")).apply().succeeds();
    let pool = json!({
        "name": "web", "quantity": 2, "workerRole": true, "drainBeforeDelete": true, "labels": {"a": "1"},
        "taints": [{"key": "k", "value": "old", "effect": "NoSchedule"}],
        "machineConfigRef": {"kind": "Amazonec2Config", "name": "nc-theirs"},
    });
    let theirs = json!({
        "localClusterAuthEndpoint": {"enabled": true, "fqdn": "api.test"},
        "rkeConfig": {
            "machinePools": [pool],
            "registries": {"configs": {"a.test": {"insecureSkipVerify": true}, "b.test": {"insecureSkipVerify": true}}},
        },
    });
    rig.patch(Kind::Cluster, "demo", json!({"spec": theirs}));
    rig.join_nodes("demo", 1, 0);
    let applies = |arguments: &str, impact: &str| {
        terraform.write(cluster(arguments)).apply().succeeds();
        assert_eq!(terraform.resource(THIS)["change_impact"], impact);
        rig.cluster("demo")["spec"].take()
    };

    let endpoint = "local_auth_endpoint { enabled = false }\n";
    let spec = applies(endpoint, "restart");
    assert_eq!(
        spec["localClusterAuthEndpoint"],
        json!({"fqdn": "api.test"})
    );
    terraform.assert_empty_plan();

    let with_pool = |arguments: &str| {
        format!(
            "{endpoint}rke_config {{\n machine_pools {{\n name = \"web\"\n worker_role = true\n {arguments}\n \
             machine_config {{\n kind = \"Amazonec2Config\"\n name = \"nc-theirs\"\n }}\n }}\n}}"
        )
    };
    // The diff has only the default quantity, and not the two machines.
    terraform
        .write(cluster(&with_pool("")))
        .plan()
        .fails_with("would shrink it to 1");
    let adopted = with_pool(
        "quantity = 2\n drain_before_delete = false\n machine_labels = { a = 2 }\n taints {\n key = \"k\"\n value = \"new\"\n }",
    );
    let pool = applies(&adopted, "restart")["rkeConfig"]["machinePools"][0].take();
    assert_eq!(pool["labels"], json!({"a": "2"}));
    assert_eq!(
        pool["taints"],
        json!([{"key": "k", "value": "new", "effect": "NoSchedule"}])
    );
    assert_ne!(pool["drainBeforeDelete"], true);
    terraform.assert_empty_plan();

    let registry = "rke_config {\n registries {\n configs {\n hostname = \"a.test\"\n insecure = false\n }\n }";
    let spec = applies(&adopted.replace("rke_config {", registry), "restart");
    let configs = &spec["rkeConfig"]["registries"]["configs"];
    assert_ne!(configs["a.test"]["insecureSkipVerify"], true);
    assert_eq!(configs["b.test"]["insecureSkipVerify"], true);
}

#[test]
fn a_harmless_plan_is_refused_once_it_would_reach_the_nodes() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(cluster("")).apply().succeeds();
    let set_cni = |cni: &str| {
        let config = json!({"rkeConfig": {"machineGlobalConfig": {"cni": cni}}});
        rig.patch(Kind::Cluster, "demo", json!({"spec": config}));
    };
    set_cni("canal");
    terraform.write(cluster(
        "labels = { a = 1 }\n rke_config { machine_global_config = \"cni: canal\" }",
    ));
    let plan = terraform.plan();
    assert_eq!(plan.change(THIS)["after"]["change_impact"], "none");

    set_cni("cilium");
    let mark = rig.mark();
    plan.apply().fails_with("The plan reaches no node");
    rig.assert_no_writes_since(mark);
}

#[test]
fn writing_out_what_rancher_already_has_sends_nothing() {
    let rig = Rig::new();
    let spec = json!({"kubernetesVersion": "v1.30.5+rke2r1", "rkeConfig": {"dataDirectories": {"k8sDistro": "/data"}}});
    rig.create(
        Kind::Cluster,
        json!({"metadata": {"name": "demo"}, "spec": spec}),
    );
    rig.settle("demo");
    let terraform = rig.terraform();
    terraform.write(cluster("")).import(THIS, "demo").succeeds();
    terraform.apply().succeeds();

    let mark = rig.mark();
    terraform.write(cluster(
        "rke_config {\n data_directories { k8s_distro = \"/data\" }\n}",
    ));
    terraform.apply().succeeds();
    assert_eq!(terraform.resource(THIS)["change_impact"], "none");
    rig.assert_no_writes_since(mark);
}

#[test]
fn reordering_blocks_and_unknowns_that_stay_the_same_send_nothing() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let late = r#"
        variable "order" { default = ["A", "B"] }
        variable "revision" { default = 1 }
        resource "terraform_data" "late" {
          input            = "same"
          triggers_replace = var.revision
        }"#;
    let arguments = r#"
        labels = { late = terraform_data.late.output }
        dynamic "agent_env_vars" {
          for_each = var.order
          content {
            name  = agent_env_vars.value
            value = { A = "plain", B = sensitive("hunter2") }[agent_env_vars.value]
          }
        }
        rke_config {
          registries {
            dynamic "mirrors" {
              for_each = var.order
              content { hostname = mirrors.value }
            }
          }
        }"#;
    terraform
        .write(cluster(arguments) + late)
        .apply()
        .succeeds();

    let mark = rig.mark();
    terraform.var("order", json!(["B", "A"])).var("revision", 2);
    terraform.apply().succeeds();
    terraform.run(&["show"]).succeeds().never_says("hunter2");
    terraform.var("revision", 3).apply().succeeds();
    rig.assert_no_writes_since(mark);
}

#[test]
fn what_an_unknown_may_remove_is_not_called_left_alone() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let late =
        "variable \"labels\" {}\nresource \"terraform_data\" \"late\" { input = var.labels }";
    terraform.write(cluster("labels = terraform_data.late.output") + late);
    terraform
        .var("labels", json!({"a": "1"}))
        .apply()
        .succeeds();

    let plan = terraform.var("labels", json!({})).plan();
    plan.has_no_warnings();
    plan.apply().succeeds();
    assert!(rig.cluster("demo")["metadata"]["labels"]["a"].is_null());
}
