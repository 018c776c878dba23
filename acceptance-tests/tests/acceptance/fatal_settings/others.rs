//! Pools, the webhook's rules, and what Rancher uses without a spec naming it.

use acceptance_tests::{Fault, On, Reply};

use super::*;

fn cluster(arguments: &str) -> String {
    format!(
        r#"resource "rke2_cluster_v2" "this" {{
          name               = "demo"
          kubernetes_version = "v1.32.5+rke2r1"
          {arguments}
        }}"#
    )
}

fn pools(of_workers: &str) -> String {
    let pool = |name: &str, arguments: &str| {
        format!(
            "machine_pools {{\nname = \"{name}\"\n{arguments}\n\
             machine_config {{\nkind = \"Amazonec2Config\"\nname = \"small\"\n}}\n}}\n"
        )
    };
    let servers = pool("servers", "etcd_role = true\ncontrol_plane_role = true");
    let workers = pool("web", &format!("worker_role = true\n{of_workers}"));
    cluster(&format!("rke_config {{\n{servers}{workers}}}"))
}

#[test]
fn a_no_break_space_and_a_reserved_label_are_named() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let pasted = r#"rke_config { machine_global_config = "cni:\u00A0canal\nprofile: cis\n" }"#;
    let validated = terraform.write(cluster(pasted)).validate();
    validated.fails_with("line 1, column 5: this is a no-break space");

    let labelled = |key| pools(&format!("machine_labels = {{ \"{key}\" = \"true\" }}"));
    terraform
        .write(labelled("example.com/storage"))
        .plan()
        .succeeds();
    let plan = terraform
        .write(labelled("node-role.kubernetes.io/storage"))
        .plan();
    plan.fails_with("a kubelet refuses to start")
        .fails_with(FATAL);
}

#[test]
fn the_first_plan_without_the_autoscaler_shows_the_return_to_quantity() {
    let rig = Rig::new();
    rig.seed_machine_config("small");
    let terraform = rig.terraform();
    let autoscaled = "quantity = 1\nautoscaling_min_size = 1\nautoscaling_max_size = 5";
    terraform.write(pools(autoscaled)).apply().succeeds();
    let grow = |size: usize| {
        rig.update(Kind::Cluster, CLUSTER, |cluster| {
            cluster["spec"]["rkeConfig"]["machinePools"][1]["quantity"] = size.into();
        });
        rig.settle(CLUSTER);
    };
    grow(2);
    terraform.assert_empty_plan();

    let stale = terraform.write(pools("quantity = 1")).plan();
    grow(3);
    stale.apply().fails_with("is not as the plan assumes");
    let plan = terraform.plan();
    plan.warns("deletes 2 machines of pool web");
    let effect = json!({"kind": "delete_machines", "target": "pool web"});
    let effects = plan.change(THIS)["after"]["change_effects"]
        .as_array()
        .unwrap();
    assert!(effects.contains(&effect), "{effects:?}");
    plan.apply().succeeds();
    assert_eq!(rig.machines(CLUSTER).len(), 2);
    terraform.assert_empty_plan();
}

#[test]
fn the_plan_refuses_just_what_the_webhook_does() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let agent = |inner: &str| format!("cluster_agent_deployment_customization {{\n{inner}\n}}");
    let budget = |limits: &str| {
        agent(&format!(
            "scheduling_customization {{\npod_disruption_budget {{\n{limits}\n}}\n}}"
        ))
    };
    let affinity = r#"override_affinity = jsonencode({ nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution = {
      nodeSelectorTerms = [{ matchExpressions = [{ key = "no key", operator = "Exists" }] }] } } })"#;
    let refuse = |arguments: &str, cause: &str| {
        terraform.write(cluster(arguments)).plan().fails_with(cause);
        let allowed = format!("{arguments}\nallow_unsafe_changes = [\"invalid_value\"]");
        let applied = terraform.write(cluster(&allowed)).apply();
        applied.fails_with("Cannot create cluster");
    };
    refuse(
        "agent_env_vars {\nname = \"CATTLE_AGENT_VAR_DIR\"\nvalue = \"/data\"\n}",
        "data_directories.system_agent",
    );
    refuse(
        "rke_config {\ndata_directories {\nk8s_distro = \"/data\"\nprovisioning = \"/data/p\"\n}\n}",
        "inside it",
    );
    refuse(&agent(affinity), "has a selector that is not valid");
    refuse(&budget("min_available = 1"), "which is off");
    rig.enable_agent_scheduling();
    refuse(
        &budget("min_available = 1\nmax_unavailable = 1"),
        "needs either",
    );

    let unprotected = format!(
        "{}\ndeletion_protection = false",
        budget("min_available = 1")
    );
    terraform.write(cluster(&unprotected)).apply().succeeds();
    rig.fail_in_webhook(1);
    terraform.destroy().succeeds();
    assert!(rig.find(Kind::Cluster, CLUSTER).is_none());
}

#[test]
fn the_clusters_own_ca_is_planned_once_there_is_one_and_goes_with_the_flag() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let endpoint = |more: &str| {
        cluster(&format!(
            "local_auth_endpoint {{\nenabled = true\nfqdn = \"api.test\"\n{more}\n}}"
        ))
    };
    let stored = || rig.cluster(CLUSTER)["spec"]["localClusterAuthEndpoint"].clone();
    let internal = "use_internal_ca_certs = true";
    let both = terraform
        .write(endpoint(&format!("{internal}\nca_certs = \"a\"")))
        .validate();
    both.fails_with("Set only one");

    terraform
        .write(endpoint(internal))
        .apply()
        .succeeds()
        .warns("second apply");
    terraform.assert_empty_plan();
    rig.join_nodes(CLUSTER, 1, 1);
    let plan = terraform.plan();
    let planned = plan.change(THIS)["after"]["local_auth_endpoint"][0]["ca_certs"].clone();
    assert!(planned.as_str().unwrap().contains("BEGIN CERTIFICATE"));
    plan.apply().succeeds();
    assert_eq!(
        stored(),
        json!({"enabled": true, "fqdn": "api.test", "caCerts": planned})
    );
    terraform.plan().assert_empty().has_no_warnings();

    terraform.write(endpoint("")).apply().succeeds();
    assert_eq!(stored(), json!({"enabled": true, "fqdn": "api.test"}));
    terraform.plan().assert_empty().has_no_warnings();
}

#[test]
fn a_global_pull_secret_names_the_clusters_on_the_default_registry() {
    let rig = Rig::new();
    rig.add_namespace("cattle-system");
    for name in ["default", "own"] {
        rig.create_cluster(name, "v1.32.5+rke2r1");
        rig.join_nodes(name, 1, 1);
    }
    let own = json!({"machineGlobalConfig": {"system-default-registry": "own.test"}});
    rig.patch(Kind::Cluster, "own", json!({"spec": {"rkeConfig": own}}));
    let terraform = rig.terraform();
    terraform.write(
        r#"variable "login" { default = "one" }
        resource "rke2_secret_v2" "this" {
          cluster_id = "local"
          namespace  = "cattle-system"
          name       = "pull"
          data       = { login = var.login }
        }"#,
    );
    terraform.apply().succeeds();
    terraform.var("login", "two").plan().has_no_warnings();

    rig.set_setting("system-default-registry", "registry.test");
    rig.set_setting("system-default-registry-pull-secrets", "other, pull");
    let applied = terraform.apply();
    applied.succeeds().never_says("fleet-default/own");
    applied.warns("restarts rke2 on every node of cluster fleet-default/default");
}

#[test]
fn an_inactive_driver_is_named_in_the_plan_and_alone_in_the_apply() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.env("RANCHER_TIMEOUT", "1s").write(
        r#"resource "rke2_machine_config_v2" "this" {
          generate_name = "web"
          linode_config { region = "eu-west" }
        }"#,
    );
    terraform.plan().succeeds().has_no_warnings();

    let resources = json!({"kind": "APIResourceList", "resources": [{"name": "amazonec2configs"}]});
    rig.inject(On::any("/linodeconfigs"), Fault::IngressNotFound);
    rig.inject(
        On::get("/apis/rke-machine-config.cattle.io/v1"),
        Fault::Reply(Reply::object(200, &resources)),
    );
    terraform
        .plan()
        .succeeds()
        .warns("Linode node driver is not active");
    terraform
        .apply()
        .fails_with("Activate the driver")
        .never_says("api_url");
}
