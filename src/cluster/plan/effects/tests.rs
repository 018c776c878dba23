mod declared;
mod plans;
mod properties;

use serde_json::{Value as Json, json};

use super::*;
use crate::cluster::spec::fixtures::{change, cluster, edited, pool_machines};
use crate::cluster::spec::{Change, Impact};
use crate::rancher::{Machine, Role, ServerVersion};

const SERVERS: &str = "restarts rke2 on 3 servers, one at a time, without draining";
const WORKERS: &str = "restarts rke2 on 2 workers, one at a time, without draining";
const WORKER_LABEL: &str = "rke.cattle.io/worker-role";

fn summary(change: &Change, machines: &[Machine]) -> EffectSummary {
    let (effects, machines) = (effects_of(change), Vec::from_iter(machines));
    describe(&effects, change, Some(&machines), &RancherInfo::default())
}

fn said(change: &Change) -> String {
    let machines = pool_machines(&change.before);
    summary(change, &machines).clauses.join("; ")
}

fn impact_of(change: &Change) -> Impact {
    worst(&effects_of(change))
}

/// As the plan works it out: the version is read only if it matters.
fn impact_on(version: &str, change: &Change) -> Impact {
    let version = ServerVersion(version.into());
    let rancher_info = RancherInfo {
        version: depends_on_version(change).then_some(version),
        ..RancherInfo::default()
    };
    worst(&effects_on(change, &rancher_info))
}

#[test]
fn each_field_has_its_impact_and_its_sentence() {
    use Impact::{Reconfigure, Replace, Restart};
    const SERVERS_REFRESH: &str = "reconfigures 3 nodes in place, with rke2 left running";
    const ALL_REFRESH: &str = "reconfigures 5 nodes in place, with rke2 left running";
    let all = &format!("{SERVERS}; {WORKERS}");
    let on_workers = json!({"matchLabels": {WORKER_LABEL: "true"}});
    let file = |dynamic| {
        let source = json!({"secret": {"name": "s", "items": [{"key": "k", "dynamic": dynamic}]}});
        json!([{"machineLabelSelector": on_workers, "fileSources": [source]}])
    };
    let selected = json!([{"machineLabelSelector": on_workers, "config": {"selinux": true}}]);
    let variable = |name| json!([{"name": name, "value": "x"}]);
    let pools = cluster().at("/spec/rkeConfig/machinePools").clone();

    #[rustfmt::skip]
    let cases: &[(&str, Json, Impact, &str)] = &[
        ("/metadata/labels/team", json!("a"), Impact::None, ""),
        ("/metadata/annotations/note", json!("a"), Impact::None, ""),
        ("/spec/kubernetesVersion", json!("v1.31.1+rke2r1"), Restart, "moves the cluster from v1.30.5+rke2r1 to v1.31.1+rke2r1; restarts rke2 on 3 servers"),
        ("/spec/agentEnvVars", variable("https_proxy"), Restart, all),
        ("/spec/agentEnvVars", variable("CONTAINERD_LOG_LEVEL"), Restart, all),
        ("/spec/agentEnvVars", json!([{"name": "RKE2_X", "value": ""}]), Reconfigure, SERVERS_REFRESH),
        ("/spec/agentEnvVars", variable("COLOR"), Reconfigure, ALL_REFRESH),
        ("/spec/localClusterAuthEndpoint/enabled", json!(true), Restart, SERVERS),
        ("/spec/localClusterAuthEndpoint/fqdn", json!("api.test"), Reconfigure, SERVERS_REFRESH),
        ("/spec/defaultPodSecurityAdmissionConfigurationTemplateName", json!("a"), Restart, SERVERS),
        ("provisionGeneration", json!(1), Restart, all),
        ("registries/mirrors/a", json!({}), Restart, all),
        ("etcd/snapshotRetention", json!(9), Restart, SERVERS),
        ("networking/stackPreference", json!("dual"), Reconfigure, ALL_REFRESH),
        ("upgradeStrategy/workerConcurrency", json!("2"), Reconfigure, SERVERS_REFRESH),
        ("machineGlobalConfig/kubelet-arg", json!(["v=2"]), Restart, all),
        ("machineGlobalConfig/tls-san", json!(["a"]), Restart, SERVERS),
        ("machineGlobalConfig/a-newer-setting", json!("a"), Restart, all),
        ("machineGlobalConfig/cni", json!("calico"), Reconfigure, SERVERS_REFRESH),
        ("machineGlobalConfig/write-kubeconfig-mode", json!("0644"), Reconfigure, SERVERS_REFRESH),
        ("machineGlobalConfig/write-kubeconfig-group", json!(1000), Reconfigure, SERVERS_REFRESH),
        ("machineSelectorConfig", selected, Restart, WORKERS),
        ("machineSelectorFiles", file(false), Restart, WORKERS),
        ("machineSelectorFiles", file(true), Reconfigure, ALL_REFRESH),
        ("chartValues/rke2-calico", json!({"a": 1}), Reconfigure, "upgrades the charts rke2-calico"),
        ("additionalManifest", json!(""), Reconfigure, "deletes Namespace shop, which left the manifest"),
        ("machinePools", json!([pools[1], pools[0]]), Reconfigure, SERVERS_REFRESH),
        ("machinePools", json!([pools[0]]), Replace, "deletes pool web and its 2 machines"),
        ("machinePools/1/name", json!("app"), Replace, "deletes pool web and its 2 machines; adds pool app with 2 machines"),
        ("machinePools/1/quantity", json!(3), Reconfigure, "adds 1 machine to pool web"),
        ("machinePools/1/quantity", json!(1), Replace, "deletes 1 machine of pool web, the oldest first"),
        ("machinePools/1/machineConfigRef/name", json!("b"), Replace, "rebuilds the 2 machines of pool web"),
        ("machinePools/1/etcdRole", json!(true), Restart, "changes the roles of pool web in place"),
        ("machinePools/1/labels/tier", json!("a"), Restart, "changes the labels or taints of pool web"),
        ("machinePools/1/paused", json!(true), Reconfigure, SERVERS_REFRESH),
    ];
    for (path, value, expected, sentence) in cases {
        let change = change(&[(path, value.clone())]);
        assert_eq!(impact_of(&change), *expected, "{path} = {value}");
        let said = said(&change);
        let is_whole = sentence.is_empty() || sentence.starts_with("restarts");
        assert!(
            said == *sentence || (!is_whole && said.starts_with(sentence)),
            "{path} = {value}: {said}"
        );
    }
}

#[test]
fn the_strategy_sets_the_pace_and_the_drains() {
    let strategy = json!({
        "controlPlaneConcurrency": "3",
        "workerConcurrency": "50%",
        "workerDrainOptions": {"enabled": true},
    });
    let strategy = ("upgradeStrategy", strategy);
    let with = |path, value| said(&change(&[strategy.clone(), (path, value)]));
    assert_eq!(
        with("provisionGeneration", json!(1)),
        "restarts rke2 on 3 servers, one at a time, without draining; \
         restarts rke2 on 2 workers, 50% at a time, draining each first"
    );
    let variables = json!([{"name": "RKE2_X", "value": "x"}]);
    let by_a_variable = with("/spec/agentEnvVars", variables);
    assert!(by_a_variable.ends_with("50% at a time, without draining"));
}

#[test]
fn machines_that_cannot_be_counted_are_described() {
    let change = change(&[("etcd/snapshotRetention", json!(9))]);
    assert_eq!(
        describe(&effects_of(&change), &change, None, &RancherInfo::default()).clauses,
        ["restarts rke2 on the etcd nodes"]
    );
}

#[test]
fn losing_a_server_restarts_the_nodes_that_joined_through_it() {
    const SERVERS: &str = "restarts rke2 on the other servers if the init node goes";
    const WORKERS: &str = "restarts rke2 on the workers that joined through a control-plane node";
    let pools = cluster().at("/spec/rkeConfig/machinePools").clone();
    let cases = [
        ("machinePools/0/quantity", json!(2), true),
        ("machinePools/0/machineConfigRef/name", json!("b"), true),
        ("machinePools/0/etcdRole", json!(false), true),
        ("machinePools", json!([pools[1]]), true),
        ("machinePools/0/quantity", json!(5), false),
        ("machinePools/1/quantity", json!(1), false),
    ];
    for (path, value, expected) in cases {
        let said = said(&change(&[(path, value)]));
        let found = [SERVERS, WORKERS].map(|clause| said.contains(clause));
        assert_eq!(found, [expected; 2], "{path}: {said}");
    }

    let grown = change(&[("machinePools/0/quantity", json!(5))]);
    assert_eq!(impact_of(&grown), Impact::Restart);
    assert!(said(&grown).contains("before 2.7.5 may restart rke2 on every worker"));
    assert_eq!(impact_on("v2.7.4", &grown), Impact::Restart);
    assert_eq!(impact_on("v2.9.0", &grown), Impact::Reconfigure);
}

#[test]
fn a_restart_of_part_of_a_tier_names_its_nodes() {
    let selector = json!({"matchLabels": {"disk": "ssd"}});
    let entry = json!([{"machineLabelSelector": selector, "config": {"selinux": true}}]);
    let change = change(&[("machineSelectorConfig", entry)]);
    let mut machines = pool_machines(&change.before);
    let described = |machines: &[Machine]| {
        let found = summary(&change, machines);
        (found.impact, found.only)
    };
    // A node with that label may join before the apply, but none is sure to restart.
    assert_eq!(impact_of(&change), Impact::Restart);
    assert!(described(&machines) < (Impact::Restart, Vec::new()));

    machines[4].edit(|json| json["metadata"]["labels"]["disk"] = "ssd".into());
    machines[4].edit(|json| json["status"] = json!({"nodeRef": {"name": "w2"}}));
    assert_eq!(described(&machines), (Impact::Restart, vec!["w2".into()]));
}
