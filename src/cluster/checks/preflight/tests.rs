//! The check's rules on made-up objects. The acceptance tests hold them against kubectl.

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::disruption::Upgrade;
use super::drain::Rehearsal;
use super::*;
use crate::cluster::impact::Server;
use crate::cluster::spec::manifest;
use crate::cluster::{Census, Change, IgnoredBudgets, Terms, Waiver, Waivers};
use crate::kube::Object;
use crate::rancher::machine::fixtures::machines;
use crate::rancher::{Cluster, Machines, Version};

fn census(rke_config: Json, codes: &str) -> Census {
    let spec = json!({"kubernetesVersion": "v1.31.1+rke2r1", "rkeConfig": rke_config});
    let all = machines(codes);
    Census {
        machines: Ok(Machines {
            all,
            may_be_incomplete: false,
        }),
        ..Census::unseen(Cluster(Object(json!({"spec": spec}))))
    }
}

fn draining_workers(mut options: Json) -> Census {
    options["enabled"] = true.into();
    census(
        json!({"upgradeStrategy": {"workerDrainOptions": options}}),
        "ec w",
    )
}

/// A ready pod of a ReplicaSet on the worker, with this merged in.
fn pod(changes: Json) -> Json {
    let mut pod = json!({
        "metadata": {
            "namespace": "shop", "name": "db", "labels": {"app": "db"},
            "ownerReferences": [{"kind": "ReplicaSet", "controller": true}],
        },
        "spec": {"nodeName": "w"},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    });
    json_patch::merge(&mut pod, &changes);
    pod
}

fn budget(name: &str, [needed, healthy, expected]: [i64; 3]) -> Object {
    Object(json!({
        "metadata": {"namespace": "shop", "name": name, "generation": 1},
        "spec": {"selector": {"matchLabels": {"app": "db"}}, "minAvailable": needed},
        "status": {
            "observedGeneration": 1, "desiredHealthy": needed, "currentHealthy": healthy,
            "expectedPods": expected, "disruptionsAllowed": (healthy - needed).max(0),
        },
    }))
}

fn findings(disruption: &Disruption, budgets: &[Object], pods: &[Json]) -> Vec<Finding> {
    let ignored = IgnoredBudgets(vec!["shop/ignored".into()]);
    let mut rehearsal = Rehearsal::new(&disruption.drains, &ignored, [budgets, &[]]);
    for pod in pods {
        rehearsal.take(&serde_json::from_value(pod.clone()).unwrap());
    }
    rehearsal.findings()
}

/// The topics, each with `!` if it blocks.
fn verdict(options: Json, budgets: &[Object], pods: &[Json]) -> String {
    let disruption = Disruption::of_restart(&draining_workers(options), None);
    let word = |one: Finding| format!("{}{}", one.topic.name(), if one.blocks { "!" } else { "" });
    findings(&disruption, budgets, pods)
        .into_iter()
        .map(word)
        .collect()
}

#[test]
fn only_a_budget_that_can_never_give_way_blocks() {
    let (full, roomy) = (
        |name| budget(name, [1, 1, 1]),
        |name| budget(name, [1, 2, 2]),
    );
    let (running, finished) = (
        pod(json!({})),
        pod(json!({"status": {"phase": "Succeeded"}})),
    );
    #[rustfmt::skip]
    let cases = [
        (vec![], vec![running.clone()], ""),
        (vec![roomy("a")], vec![running.clone()], ""),
        (vec![full("a")], vec![running.clone()], "disruption_budget!"),
        (vec![full("ignored")], vec![running.clone()], ""),
        (vec![roomy("a"), roomy("b")], vec![running.clone()], "disruption_budget!"),
        (vec![budget("a", [1, 1, 2])], vec![running.clone()], "budget_shortage"),
        (vec![budget("a", [1, 1, 2])], vec![running.clone(), finished], "disruption_budget!"),
        (vec![full("a")], vec![pod(json!({"spec": {"nodeName": "ec"}}))], ""),
        (vec![full("a")], vec![pod(json!({"metadata": {"namespace": "other"}}))], ""),
        (vec![full("a")], vec![pod(json!({"status": {"conditions": []}}))], ""),
        (vec![full("a")], vec![pod(json!({"spec": {"restartPolicy": "Never"}}))], "disruption_budget"),
    ];
    for (row, (budgets, pods, expected)) in cases.into_iter().enumerate() {
        assert_eq!(verdict(json!({}), &budgets, &pods), expected, "row {row}");
    }
    assert_eq!(
        verdict(json!({"disableEviction": true}), &[full("a")], &[running]),
        ""
    );
}

#[test]
fn a_pod_is_rejected_unless_an_option_takes_it() {
    let daemon =
        json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "gone", "controller": true}]);
    for (changes, option) in [
        (
            json!({"spec": {"volumes": [{"emptyDir": {}}]}}),
            "deleteEmptyDirData",
        ),
        (json!({"metadata": {"ownerReferences": []}}), "force"),
        (json!({"metadata": {"ownerReferences": daemon}}), "force"),
    ] {
        let pods = [pod(changes)];
        assert_eq!(verdict(json!({}), &[], &pods), "undrainable_pod!");
        assert_eq!(verdict(json!({option: true}), &[], &pods), "");
    }
}

#[test]
fn only_nodes_that_restart_with_a_drain_are_drained() {
    let drained = |codes, setting: &str| {
        let on = json!({"enabled": true});
        let strategy = json!({"workerDrainOptions": on, "controlPlaneDrainOptions": on});
        let census = census(json!({"upgradeStrategy": strategy}), codes);
        let (before, mut after) = (census.cluster.0.clone(), census.cluster.0.clone());
        after.set(
            &["spec", "rkeConfig", "machineGlobalConfig", setting],
            Some(json!(["a=b"])),
        );
        let disruption =
            Disruption::of_edit(&Change { before, after }, &census, &Server::default());
        let mut nodes = Vec::from_iter(disruption.drains.into_keys());
        nodes.sort();
        nodes.join(" ")
    };
    assert_eq!(drained("ec w", "kubelet-arg"), "ec w");
    assert_eq!(drained("ec w", "kube-apiserver-arg"), "ec");
    assert_eq!(drained("ecw", "kubelet-arg"), "");
}

#[test]
fn a_machine_that_a_cached_list_shows_without_its_node_is_a_blind_spot() {
    let mut census = draining_workers(json!({}));
    let is_blind = [false, true].map(|may_be_incomplete| {
        census.machines = Ok(Machines {
            all: machines("ec w?"),
            may_be_incomplete,
        });
        Disruption::of_restart(&census, None).blind_spot.is_some()
    });
    assert_eq!(is_blind, [false, true]);
}

#[test]
fn a_blocked_drain_is_refused_unless_it_is_waived_or_under_way() {
    let mut disruption = Disruption::of_restart(&draining_workers(json!({})), None);
    let found = findings(&disruption, &[budget("db", [1, 1, 1])], &[pod(json!({}))]);
    let judged = |disruption: &Disruption, waivers| {
        let (terms, mut warnings) = (
            Terms {
                waivers: Waivers(waivers),
                ..Terms::default()
            },
            Vec::new(),
        );
        verdict::judge(&found, disruption, &terms, &mut warnings).map(|used| (used, warnings.len()))
    };
    assert!(
        judged(&disruption, vec![])
            .unwrap_err()
            .detail
            .contains("shop/db")
    );
    assert_eq!(
        judged(&disruption, vec![Waiver::BlockedDrain]),
        Ok((Some(Waiver::BlockedDrain), 1))
    );
    disruption.is_stuck_already = true;
    assert_eq!(judged(&disruption, vec![]), Ok((None, 1)));
}

fn upgrade(from: &str, to: &str) -> Upgrade {
    let [from, to] =
        [from, to].map(|version| Version::parse(&format!("v1.{version}+rke2r1")).unwrap());
    Upgrade {
        from,
        to,
        takes_snapshot: false,
    }
}

fn subjects(findings: Vec<Finding>) -> String {
    Vec::from_iter(findings.into_iter().map(|one| one.subject)).join(", ")
}

#[test]
fn an_api_counts_at_the_step_that_removes_it() {
    let metrics = "# TYPE apiserver_requested_deprecated_apis gauge\n\
        apiserver_requested_deprecated_apis{group=\"\",removed_release=\"\",resource=\"endpoints\",subresource=\"\",version=\"v1\"} 1\n\
        apiserver_requested_deprecated_apis{group=\"a.io\",removed_release=\"1.32\",resource=\"flows\",subresource=\"\",version=\"v1beta3\"} 1\n";
    let ours = manifest::contents(
        "apiVersion: flowcontrol.apiserver.k8s.io/v1beta3\nkind: FlowSchema\nmetadata: {name: a}",
    );
    let found = |step| {
        subjects(
            [
                removed_apis::in_use(metrics, &step),
                removed_apis::in_manifest(&ours, &step),
            ]
            .concat(),
        )
    };
    assert_eq!(
        found(upgrade("31.9", "32.5")),
        "flows in a.io/v1beta3, FlowSchema a"
    );
    assert_eq!(found(upgrade("30.5", "31.9")), "");
}

#[test]
fn a_hazard_is_named_once_on_the_way() {
    let charts = manifest::contents("kind: HelmChart");
    let met = |from, to, settings: Json| {
        let cluster = census(json!({"machineGlobalConfig": settings}), "").cluster;
        subjects(hazards::between(&upgrade(from, to), &cluster, &charts))
    };
    for (from, to, expected) in [
        ("31.5", "31.6", "containerd 2"),
        ("31.6", "32.5", ""),
        ("34.1", "35.1", "cgroup v1"),
        ("35.1", "36.0", "chart defaults"),
        ("36.0", "36.3", ""),
        ("36.3", "37.0", "ingress-nginx"),
    ] {
        assert_eq!(met(from, to, json!({})), expected, "{from} to {to}");
    }
    assert_eq!(
        met("36.3", "37.0", json!({"ingress-controller": "traefik"})),
        ""
    );
}

#[test]
fn a_node_that_is_not_known_to_be_ready_is_unhealthy() {
    let node =
        |status| Object(json!({"status": {"conditions": [{"type": "Ready", "status": status}]}}));
    assert_eq!(
        ["True", "False", "Unknown"].map(|status| health::of_node(&node(status)).is_some()),
        [false, true, true]
    );
    assert!(health::of_snapshots(&[], Timestamp::now()).is_some());
}
