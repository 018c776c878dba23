mod declared;
mod plans;
mod properties;

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::*;
use crate::cluster::Change;
use crate::kube::Object;
use crate::rancher::{Audience, Machine, Role, ServerVersion};

const WORKER_LABEL: &str = "rke.cattle.io/worker-role";

/// Three servers in pool `main`, and two workers in pool `web`.
fn cluster() -> Object {
    let config = json!({"kind": "Amazonec2Config", "name": "a"});
    Object(json!({"spec": {
        "kubernetesVersion": "v1.30.5+rke2r1",
        "rkeConfig": {
            "additionalManifest": "kind: Namespace\nmetadata: {name: shop}",
            "machinePools": [
                {"name": "main", "quantity": 3, "etcdRole": true, "controlPlaneRole": true},
                {"name": "web", "quantity": 2, "workerRole": true, "machineConfigRef": config},
            ],
        },
    }}))
}

fn machines(cluster: &Object) -> Vec<Machine> {
    let pools = crate::rancher::Pool::all(cluster).into_iter();
    pools
        .flat_map(|pool| {
            let roles = pool.roles();
            let mut labels: Json = roles.iter().map(|role| (role.label(), "true")).collect();
            labels["rke.cattle.io/rke-machine-pool-name"] = pool.name().into();
            vec![Machine(Object(json!({"metadata": {"labels": labels}}))); pool.quantity()]
        })
        .collect()
}

/// [`cluster`], and the same with values set. Paths start at `rkeConfig` unless they start with
/// `/`.
fn change(edits: &[(&str, Json)]) -> Change {
    Change {
        before: cluster(),
        after: edited(cluster(), edits),
    }
}

fn edited(mut after: Object, edits: &[(&str, Json)]) -> Object {
    for (path, value) in edits {
        let path = match path.strip_prefix('/') {
            Some(absolute) => absolute.to_owned(),
            None => format!("spec/rkeConfig/{path}"),
        };
        let place = path
            .split('/')
            .fold(&mut after.0, |parent, key| match key.parse::<usize>() {
                Ok(index) => &mut parent[index],
                Err(_) => &mut parent[key],
            });
        *place = value.clone();
    }
    after
}

fn said(change: &Change) -> String {
    let machines = machines(&change.before);
    let machines: Vec<_> = machines.iter().collect();
    let description = describe(
        &effects(change),
        change,
        Some(&machines),
        &Server::default(),
    );
    description.clauses.join("; ")
}

/// As the plan works it out: the version is read only if it matters.
fn impact_on(version: &str, change: &Change) -> Impact {
    let version = ServerVersion(version.into());
    let server = Server {
        version: depends_on_version(change).then_some(version),
        ..Server::default()
    };
    worst(&effects_on(change, &server))
}

#[test]
fn chart_values_outside_a_chart_are_pointed_out_without_their_values() {
    let warned = |values| {
        let warnings = cautions(&change(&[("chartValues", values)]), "It", true);
        warnings
            .into_iter()
            .map(|warning| warning.detail)
            .collect::<String>()
    };
    assert_eq!(warned(json!({"a": {"b": 1}})), "");
    assert!(warned(json!({"replicaCount": 3})).contains("level: replicaCount."));
    assert!(warned(json!({"\u{a0}\u{a0}image": {"b": 1}})).contains("level: image."));
    assert!(warned(json!({"token:secret next": "a"})).contains("level: token…."));
}

#[test]
fn each_field_has_its_impact_and_its_sentence() {
    use Impact::{Reconfigure, Replace, Restart};
    const SERVERS: &str = "restarts rke2 on 3 servers, one at a time, without draining";
    const WORKERS: &str = "restarts rke2 on 2 workers, one at a time, without draining";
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
        ("/spec/kubernetesVersion", json!("v1.31.1+rke2r1"), Restart, all),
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
        assert_eq!(worst(&effects(&change)), *expected, "{path} = {value}");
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
    let with = |path, value| {
        said(&change(&[
            ("upgradeStrategy", strategy.clone()),
            (path, value),
        ]))
    };
    assert_eq!(
        with("provisionGeneration", json!(1)),
        "restarts rke2 on 3 servers, one at a time, without draining; \
         restarts rke2 on 2 workers, 50% at a time, draining each first"
    );
    let by_a_variable = with(
        "/spec/agentEnvVars",
        json!([{"name": "RKE2_X", "value": "x"}]),
    );
    assert!(by_a_variable.ends_with("50% at a time, without draining"));
}

#[test]
fn machines_that_cannot_be_counted_are_described() {
    let change = change(&[("etcd/snapshotRetention", json!(9))]);
    assert_eq!(
        describe(&effects(&change), &change, None, &Server::default()).clauses,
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
    assert_eq!(worst(&effects(&grown)), Impact::Restart);
    assert!(said(&grown).contains("before 2.7.5 may restart rke2 on every worker"));
    assert_eq!(impact_on("v2.7.4", &grown), Impact::Restart);
    assert_eq!(impact_on("v2.9.0", &grown), Impact::Reconfigure);
}

#[test]
fn a_restart_of_part_of_a_tier_names_its_nodes() {
    let selector = json!({"matchLabels": {"disk": "ssd"}});
    let entry = json!([{"machineLabelSelector": selector, "config": {"selinux": true}}]);
    let change = change(&[("machineSelectorConfig", entry)]);
    let mut machines = machines(&change.before);
    let described = |machines: &[Machine]| {
        let machines: Vec<_> = machines.iter().collect();
        let found = describe(
            &effects(&change),
            &change,
            Some(&machines),
            &Server::default(),
        );
        (found.impact, found.only)
    };
    // A node with that label may join before the apply, but none is sure to restart.
    assert_eq!(worst(&effects(&change)), Impact::Restart);
    assert!(described(&machines) < (Impact::Restart, Vec::new()));

    machines[4].0.0["metadata"]["labels"]["disk"] = "ssd".into();
    machines[4].0.0["status"] = json!({"nodeRef": {"name": "w2"}});
    assert_eq!(described(&machines), (Impact::Restart, vec!["w2".into()]));
}

/// The same cluster on both sides: what is already there must not be warned of again.
fn settled(change: Change) -> Change {
    Change {
        before: change.after.clone(),
        after: change.after,
    }
}

#[test]
fn risky_values_are_warned_of_once() {
    let large = format!("kind: List\n#{}", "x".repeat(201 << 10));
    #[rustfmt::skip]
    let cases = [
        ("upgradeStrategy/workerConcurrency", json!("0"), Some("has unlimited concurrency")),
        ("upgradeStrategy/controlPlaneConcurrency", json!("0"), Some("has unlimited concurrency")),
        ("upgradeStrategy/workerConcurrency", json!("10"), None),
        ("additionalManifest", json!(large), Some("has a large additional_manifest")),
        ("/spec/kubernetesVersion", json!("v1.30.4+rke2r1"), Some("goes back to an older patch")),
        ("machineGlobalConfig/disable-kube-proxy", json!(true), Some("changes a critical setting")),
        ("machineGlobalConfig/disable-kube-proxy", json!(false), None),
        ("machineGlobalConfig/cloud-provider-name", json!("aws"), Some("may rename its nodes")),
        ("chartValues/a", json!({"b": null}), Some("has a null in chart_values that has no effect")),
    ];
    for (path, value, expected) in cases {
        let change = change(&[(path, value)]);
        let warnings = cautions(&change, "It", true);
        assert_eq!(
            Vec::from_iter(warnings.into_iter().map(|warning| warning.summary)),
            Vec::from_iter(expected.map(|summary| format!("It {summary}"))),
            "{path}"
        );
        assert!(cautions(&settled(change), "It", true).is_empty(), "{path}");
    }
}

#[test]
fn dropped_settings_are_warned_of_once() {
    let known = BTreeMap::from(["cni", "kubelet-arg"].map(|key| (key.into(), Audience::AllNodes)));
    #[rustfmt::skip]
    let cases = [
        (json!({"kubelet-args": ["v=2"]}), Some("the nearest is kubelet-arg")),
        (json!({"kubelet-arg+": ["v=2"]}), Some("the nearest is kubelet-arg")),
        (json!({"write-kubeconfig-mode": "0644"}), Some("Rancher does not pass it on")),
        (json!({"etcd-s3-bucket": "b"}), Some("Rancher does not pass it on")),
        (json!({"cni": 1}), Some("is a number")),
        (json!({"cni": {"a": "b"}}), Some("is empty or a map")),
        (json!({"kubelet-arg": [{"v": 2}]}), Some("write key=value")),
        (json!({"kubelet-arg": ["v=2"], "cni": "calico"}), None),
    ];
    for (settings, expected) in cases {
        for edit in [
            ("machineGlobalConfig", settings.clone()),
            ("machineSelectorConfig", json!([{"config": settings}])),
        ] {
            let change = change(&[edit]);
            let warning = dropped_settings(&change, "It", Some(&known));
            assert_eq!(warning.is_some(), expected.is_some(), "{settings}");
            if let Some((warning, expected)) = warning.zip(expected) {
                assert!(warning.detail.contains(expected), "{warning:?}");
            }
            assert!(dropped_settings(&settled(change), "It", Some(&known)).is_none());
        }
    }
}
