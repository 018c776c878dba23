use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use serde_json::{Value as Json, from_value, json};

use super::*;
use crate::cluster::spec::fixtures::with_config;
use crate::kube::Object;
use crate::kube::strategies::seeded;
use crate::rancher::ControlPlane;
use crate::rancher::workload::{Pod, WorkloadKind};

fn pod(kind: WorkloadKind, workload: &str, code: &str) -> Json {
    let node = code.trim_end_matches(['-', '+']);
    let name = format!("{workload}-{node}");
    let owner = match kind {
        WorkloadKind::Deployment => json!({"kind": "ReplicaSet", "name": format!("{workload}-0a")}),
        _ => json!({"kind": kind, "name": workload}),
    };
    let ready = if code.ends_with('-') { "False" } else { "True" };
    let waiting = code
        .ends_with('-')
        .then(|| json!({"reason": "CrashLoopBackOff"}));
    let container =
        json!({"restartCount": code.matches('+').count(), "state": {"waiting": waiting}});
    let mut pod = json!({
        "metadata": {
            "namespace": "kube-system", "name": name, "uid": name,
            "labels": {"pod-template-hash": "0a"}, "ownerReferences": [owner],
        },
        "spec": {"nodeName": node},
        "status": {"conditions": [{"type": "Ready", "status": ready}], "containerStatuses": [container]},
    });
    pod["metadata"]["ownerReferences"][0]["controller"] = true.into();
    if kind == WorkloadKind::StaticPod {
        pod["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "0"});
    }
    pod
}

/// Reads "a b! | cni a b- | dns/2 a": first the nodes, with `!` if one is down and `#` if it has a
/// taint of its own. Then each workload, with the nodes of its pods: `-` if one is not ready, and a
/// `+` for each restart. `cni` is a DaemonSet, `dns` a Deployment, and any other a static pod. `/2`
/// wants two pods, and `/2/1` has updated one of them.
pub fn workloads(codes: &str) -> Workloads {
    let (mut parts, mut all) = (codes.split('|'), Workloads::default());
    for code in parts.next().unwrap().split_whitespace() {
        let ready = if code.ends_with('!') {
            "Unknown"
        } else {
            "True"
        };
        let node = json!({
            "metadata": {"name": code.trim_end_matches(['!', '#'])},
            "spec": {"taints": Vec::from_iter(code.ends_with('#').then(|| json!({"key": "gpu"})))},
            "status": {"conditions": [{"type": "Ready", "status": ready}]},
        });
        all.add_node(from_value(node).unwrap());
    }
    for part in parts {
        let mut words = part.split_whitespace();
        let mut head = words.next().unwrap().split('/');
        let (name, pods) = (head.next().unwrap(), Vec::from_iter(words));
        let mut count = |default| head.next().map_or(default, |n| n.parse().unwrap());
        let desired: usize = count(pods.len());
        let status = json!({"observedGeneration": 1, "updatedReplicas": count(desired), "desiredNumberScheduled": desired});
        let kind = match name {
            "cni" => WorkloadKind::DaemonSet,
            "dns" => WorkloadKind::Deployment,
            _ => WorkloadKind::StaticPod,
        };
        if kind != WorkloadKind::StaticPod {
            let metadata = json!({"namespace": "kube-system", "name": name, "generation": 1});
            let controller = json!({"metadata": metadata, "status": status});
            all.add_controller(kind, from_value(controller).unwrap());
        }
        for code in pods {
            all.add_pod(
                &from_value(pod(kind, name, code)).unwrap(),
                Timestamp::now(),
            );
        }
    }
    all
}

fn names(names: &str) -> BTreeSet<String> {
    names.split_whitespace().map(Into::into).collect()
}

fn regressions(before: &str, after: &str, change: &NodeChange, cluster: &Object) -> String {
    let baseline = Baseline::of(&workloads(before), &change.joining);
    let found = baseline.regressions(&workloads(after), change, cluster);
    let clauses = Vec::from_iter(found.iter().map(Failure::to_string));
    clauses.join("; ").replace("kube-system/", "")
}

const CNI_ON_B: &str = "DaemonSet cni: pod cni-b on node b is not ready (CrashLoopBackOff)";
const DNS_ON_B: &str = "Deployment dns: pod dns-b on node b is not ready (CrashLoopBackOff)";

#[test]
fn only_what_was_healthy_can_regress() {
    for (before, after, expected) in [
        ("a b | cni a b", "a b | cni a b-", CNI_ON_B),
        ("a b | dns a b", "a b | dns a b-", DNS_ON_B),
        (
            "a b | dns a b",
            "a b | dns/2 a",
            "Deployment dns has 1 of 2 pods",
        ),
        (
            "a b | cni a b",
            "a b | cni/2 a",
            "DaemonSet cni has 1 of 2 pods",
        ),
        (
            "a b | cni a b",
            "a b | cni/2/1 a b",
            "DaemonSet cni has updated 1 of 2 pods",
        ),
        (
            "a b | etcd a b",
            "a b | etcd a",
            "Static pod etcd has no pod on node b",
        ),
        (
            "a | kube-proxy a",
            "a",
            "Static pod kube-proxy has no pod on node a",
        ),
        // It was failing before, there or altogether.
        ("a b | cni a b-", "a b | cni a b-", ""),
        ("a b | cni a- b", "a b | cni a- b-", CNI_ON_B),
        ("a b | dns a b-", "a b | dns a- b-", ""),
        ("a b | cni/2/1 a b", "a b | cni/2/1 a b", ""),
        ("a b! | cni a b-", "a b | cni a b-", ""),
        // It has gone, is new, or no longer belongs on that node.
        ("a | dns a | cni a | etcd a", "a", ""),
        ("a | dns a", "a | dns/0 a-", ""),
        ("a", "a | dns a-", ""),
        ("a b | cni a b", "a b | cni a", ""),
        ("a b | cni a b | etcd a b", "a | cni/1 a b- | etcd a", ""),
        // A node that has died counts, and one that has come counts once it is ready.
        ("a b | cni a b", "a b! | cni a b-", CNI_ON_B),
        ("a | cni a", "a b | cni a b-", CNI_ON_B),
        ("a | cni a", "a b! | cni a b-", ""),
    ] {
        let found = regressions(before, after, &NodeChange::default(), &Object::default());
        assert_eq!(found, expected, "{before} -> {after}");
    }
}

#[test]
fn kube_proxy_may_go_once_it_is_disabled() {
    let cluster = with_config(json!({"machineGlobalConfig": {"disable-kube-proxy": true}}));
    assert_eq!(
        regressions("a | kube-proxy a", "a", &NodeChange::default(), &cluster),
        ""
    );
}

#[test]
fn a_new_node_must_run_what_its_peers_ran() {
    let change = NodeChange {
        joining: names("b"),
        peers: names("a"),
        leaving: names("a"),
    };
    for (before, after, expected) in [
        ("a s | cni a s", "a b s | cni a b s", ""),
        ("a s | cni a s", "a b s | cni a b- s", CNI_ON_B),
        ("a s | cni a s-", "a b s | cni a b- s-", CNI_ON_B),
        ("a b s | cni a b- s", "a b s | cni a b- s", CNI_ON_B),
        (
            "a s | cni a s",
            "a b s | cni a s",
            "DaemonSet cni has no pod on node b",
        ),
        ("a s | cni a s", "a b# s | cni a s", ""),
        ("a s | cni a- s", "a b s | cni a- b- s", ""),
        ("a s | etcd s", "a b s | etcd s", ""),
        ("a s | cni a s", "a b s | cni a- b s", ""),
    ] {
        let found = regressions(before, after, &change, &Object::default());
        assert_eq!(found, expected, "{before} -> {after}");
    }
}

#[test]
fn what_fails_on_a_bad_new_node_does_not_keep_that_node() {
    let change = NodeChange {
        leaving: names("b"),
        ..NodeChange::default()
    };
    let found = |before| regressions(before, "a b | dns a b-", &change, &Object::default());
    assert_eq!(
        [found("a | dns a a"), found("a b | dns a b")],
        ["", DNS_ON_B]
    );
}

#[test]
fn a_pod_that_is_ready_between_crashes_is_not_healthy() {
    let now = Timestamp::now();
    let ago = |seconds| (now - SignedDuration::from_secs(seconds)).to_string();
    let trouble = |last_run: i64, uptime: i64| {
        let last = json!({"startedAt": ago(uptime + last_run), "finishedAt": ago(uptime)});
        let mut pod = pod(WorkloadKind::DaemonSet, "cni", "a");
        pod["status"]["containerStatuses"] = json!([{
            "state": {"running": {"startedAt": ago(uptime)}}, "lastState": {"terminated": last},
        }]);
        from_value::<Pod>(pod).unwrap().trouble(now)
    };
    assert_eq!(trouble(40, 30).as_deref(), Some("keeps restarting"));
    assert_eq!([trouble(40, 90), trouble(86_400, 1)], [None, None]);
}

fn kept(owner: &BaselineOwner, packed: &str) -> Option<Baseline> {
    let mut plane = ControlPlane::default();
    plane.0.set_annotation(&owner.annotation(), packed);
    Baseline::kept_on(&plane, owner)
}

#[test]
fn the_stored_form_does_not_change() {
    let stored = json!({"version": "3", "nodes": ["a"], "down": ["b"], "workloads": [
        {"kind": "DaemonSet", "namespace": "kube-system", "name": "cni", "nodes": [0], "whole": true},
    ]});
    let mut baseline = Baseline::of(&workloads("a b! | cni a b-"), &names(""));
    baseline.version = "3".into();
    let owner = BaselineOwner::NodeGroup("workers".into());
    assert_eq!(kept(&owner, &crate::rancher::pack(&stored)), Some(baseline));
    assert_eq!(
        owner.annotation(),
        "terraform-provider-rke2/baseline-c095457ace80fdc5"
    );
}

fn clusters() -> impl Strategy<Value = String> {
    let pods = "( a-?)?( b-?)?( c-?)?";
    let pattern =
        format!("a!? b!? c!? \\| cni(/3(/1)?)?{pods} \\| dns(/[0-3])?{pods} \\| kube-proxy{pods}");
    proptest::string::string_regex(&pattern).unwrap()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_cluster_that_has_not_changed_has_no_regression(codes in clusters()) {
        prop_assert_eq!(regressions(&codes, &codes, &NodeChange::default(), &Object::default()), "");
    }

    #[test]
    fn a_baseline_is_read_as_it_was_stored(codes in clusters()) {
        let baseline = Baseline::of(&workloads(&codes), &names(""));
        prop_assert_eq!(kept(&BaselineOwner::Nodes, &baseline.packed()), Some(baseline));
    }
}
