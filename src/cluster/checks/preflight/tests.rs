//! The check's rules on made-up objects. The acceptance tests compare them with kubectl.

use serde_json::{Value as Json, json};

use super::drain::DrainSimulation;
use super::*;
use crate::cluster::checks::Finding;
use crate::cluster::plan::effects::{RancherInfo, effects_of};
use crate::cluster::plan::{
    AllowedChanges, ApplyOptions, DrainPlan, IgnoredBudgets, UnsafeChange, Upgrade,
};
use crate::cluster::spec::fixtures::{change, edited, pool_machines, with_version};
use crate::cluster::spec::{Change, manifest};
use crate::cluster::state::ClusterState;
use crate::kube::Object;
use crate::rancher::machine::EXCLUDE_DRAINING;
use crate::rancher::machine::fixtures::machines;
use crate::rancher::{Cluster, Machines};

fn state(rke_config: Json, codes: &str) -> ClusterState {
    let cluster = Cluster(with_version("v1.31.1+rke2r1", &rke_config));
    ClusterState::of_machines(cluster, machines(codes))
}

fn draining_workers(mut options: Json) -> ClusterState {
    options["enabled"] = true.into();
    let strategy = json!({"workerDrainOptions": options});
    state(json!({"upgradeStrategy": strategy}), "ec w")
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

fn findings(drain_plan: &DrainPlan, budgets: &[Object], pods: &[&Json]) -> Vec<PreflightFinding> {
    let ignored = IgnoredBudgets(vec!["shop/ignored".into()]);
    let mut simulation =
        DrainSimulation::new(&drain_plan.drains, &ignored, budgets, &[]).of_every_pod();
    for &pod in pods {
        simulation.take(&serde_json::from_value(pod.clone()).unwrap());
    }
    simulation.findings()
}

/// The ids, each with `!` if it blocks.
fn outcome(options: Json, budgets: &[Object], pods: &[&Json]) -> String {
    let drain_plan = DrainPlan::of_restart(&draining_workers(options), None);
    let word =
        |one: PreflightFinding| format!("{}{}", one.id.name(), if one.blocks { "!" } else { "" });
    findings(&drain_plan, budgets, pods)
        .into_iter()
        .map(word)
        .collect()
}

#[test]
fn only_a_budget_that_can_never_allow_an_eviction_blocks() {
    let full = |name| budget(name, [1, 1, 1]);
    let roomy = |name| budget(name, [1, 2, 2]);
    let running = pod(json!({}));
    let finished = pod(json!({"status": {"phase": "Succeeded"}}));
    #[rustfmt::skip]
    let cases: [(&[Object], &[&Json], &str); _] = [
        (&[], &[&running], ""),
        (&[roomy("a")], &[&running], ""),
        (&[full("a")], &[&running], "disruption_budget!"),
        (&[full("ignored")], &[&running], ""),
        (&[roomy("a"), roomy("b")], &[&running], "disruption_budget!"),
        (&[budget("a", [1, 1, 2])], &[&running], "budget_shortage"),
        (&[budget("a", [1, 1, 2])], &[&running, &finished], "disruption_budget!"),
        (&[full("a")], &[&pod(json!({"spec": {"nodeName": "ec"}}))], ""),
        (&[full("a")], &[&pod(json!({"metadata": {"namespace": "other"}}))], ""),
        (&[full("a")], &[&pod(json!({"status": {"conditions": []}}))], ""),
        (&[full("a")], &[&pod(json!({"spec": {"restartPolicy": "Never"}}))], "disruption_budget!"),
        (&[full("a")], &[&pod(json!({"spec": {"activeDeadlineSeconds": 60}}))], "disruption_budget"),
        (&[full("a")], &[&pod(owned_by("batch/v1", "Job"))], "disruption_budget"),
    ];
    for (row, (budgets, pods, expected)) in cases.into_iter().enumerate() {
        assert_eq!(outcome(json!({}), budgets, pods), expected, "row {row}");
    }
    assert_eq!(
        outcome(json!({"disableEviction": true}), &[full("a")], &[&running]),
        ""
    );
}

fn owned_by(api_version: &str, kind: &str) -> Json {
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": "db", "controller": true});
    json!({"metadata": {"ownerReferences": [owner]}})
}

#[test]
fn an_operators_budget_blocks_only_a_database_of_one_instance() {
    let postgres = owned_by("postgresql.cnpg.io/v1", "Cluster");
    let ceph = owned_by("ceph.rook.io/v1", "CephCluster");
    let zalando = owned_by("acid.zalan.do/v1", "postgresql");
    let longhorn = owned_by("longhorn.io/v1beta2", "InstanceManager");
    let [of_set, of_replicas] = ["StatefulSet", "ReplicaSet"].map(|it| owned_by("apps/v1", it));
    let nobodys = json!({});
    for (of_budget, of_pods, instances, expected) in [
        (&postgres, &postgres, 3, "budget_shortage"),
        (&postgres, &postgres, 1, "disruption_budget!"),
        (&zalando, &of_set, 2, "budget_shortage"),
        (&zalando, &of_set, 1, "disruption_budget!"),
        (&ceph, &of_replicas, 1, "budget_shortage"),
        (&nobodys, &longhorn, 1, "budget_shortage"),
        (&of_set, &of_set, 3, "disruption_budget!"),
    ] {
        let mut strict = budget("primary", [1, 1, 1]);
        json_patch::merge(&mut strict.0, of_budget);
        let mut pods = vec![pod(of_pods.clone()); instances];
        for replica in &mut pods[1..] {
            replica["metadata"]["labels"] = json!({});
            replica["spec"]["nodeName"] = "elsewhere".into();
        }
        let found = outcome(json!({}), &[strict], &Vec::from_iter(&pods));
        assert_eq!(found, expected, "{instances} of {of_pods}");
    }
}

#[test]
fn a_pod_that_never_restarts_and_never_ends_blocks_for_its_empty_dir() {
    let mut launcher = owned_by("kubevirt.io/v1", "VirtualMachineInstance");
    launcher["spec"] = json!({"restartPolicy": "Never", "volumes": [{"emptyDir": {}}]});
    assert_eq!(
        outcome(json!({}), &[], &[&pod(launcher)]),
        "undrainable_pod!"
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
        let pods = [&pod(changes)];
        assert_eq!(outcome(json!({}), &[], &pods), "undrainable_pod!");
        assert_eq!(outcome(json!({option: true}), &[], &pods), "");
    }
}

#[test]
fn only_nodes_that_restart_with_a_drain_are_drained() {
    let drained = |codes, setting: &str| {
        let on = json!({"enabled": true});
        let strategy = json!({"workerDrainOptions": on, "controlPlaneDrainOptions": on});
        let state = state(json!({"upgradeStrategy": strategy}), codes);
        let (before, path) = (&state.cluster.0, format!("machineGlobalConfig/{setting}"));
        let after = edited(before.clone(), &[(&path, json!(["a=b"]))]);
        let change = Change::new(before.clone(), after);
        let drain_plan = DrainPlan::of_edit(
            &change,
            &effects_of(&change),
            &state,
            &RancherInfo::default(),
        );
        let mut nodes = Vec::from_iter(drain_plan.drains.into_keys());
        nodes.sort();
        nodes.join(" ")
    };
    assert_eq!(drained("ec w", "kubelet-arg"), "ec w");
    assert_eq!(drained("ec w", "kube-apiserver-arg"), "ec");
    assert_eq!(drained("ecw", "kubelet-arg"), "");
}

#[test]
fn a_rebuild_drains_the_machines_that_would_drain_before_it_turned_that_off() {
    let rebuild = change(&[("machinePools/1/machineConfigRef/name", json!("b"))]);
    let drains = [false, true].map(|is_excluded| {
        let mut machines = pool_machines(&rebuild.before);
        for machine in machines.iter_mut().filter(|_| is_excluded) {
            machine.edit(|json| json["metadata"]["annotations"][EXCLUDE_DRAINING] = "true".into());
        }
        let state = ClusterState::of_machines(Cluster(rebuild.before.clone()), machines);
        let (effects, info) = (effects_of(&rebuild), RancherInfo::default());
        !DrainPlan::of_edit(&rebuild, &effects, &state, &info)
            .drains
            .is_empty()
    });
    assert_eq!(drains, [true, false]);
}

#[test]
fn a_cached_machine_without_its_node_leaves_the_drains_unknown() {
    let mut state = draining_workers(json!({}));
    let is_blind = [false, true].map(|may_be_incomplete| {
        state.machines = Ok(Machines {
            all: machines("ec w?"),
            may_be_incomplete,
        });
        DrainPlan::of_restart(&state, None).unknown_drains.is_some()
    });
    assert_eq!(is_blind, [false, true]);
}

#[test]
fn a_blocked_drain_is_refused_unless_it_is_allowed_or_under_way() {
    let mut drain_plan = DrainPlan::of_restart(&draining_workers(json!({})), None);
    let found = findings(&drain_plan, &[budget("db", [1, 1, 1])], &[&pod(json!({}))]);
    let resolved = |drain_plan: &DrainPlan, allowed| {
        let options = ApplyOptions {
            allowed: AllowedChanges(allowed),
            ..ApplyOptions::default()
        };
        let mut warnings = Vec::new();
        let preflight = Preflight {
            drain_plan: drain_plan.clone(),
            found: found.clone(),
        };
        Finding::resolve(preflight.findings(&options), &options, &mut warnings)
            .map(|mut used| (used.pop(), warnings.len()))
    };
    let refusal = resolved(&drain_plan, vec![]).unwrap_err();
    assert!(refusal.detail.contains("shop/db"));
    drain_plan.group = Some("workers".into());
    let summary = resolved(&drain_plan, vec![]).unwrap_err().summary;
    assert_eq!(summary, "Node group workers would get stuck draining");
    let allowed = UnsafeChange::BlockedDrain;
    assert_eq!(resolved(&drain_plan, vec![allowed]), Ok((Some(allowed), 1)));
    drain_plan.is_stuck_already = true;
    assert_eq!(resolved(&drain_plan, vec![]), Ok((None, 1)));
}

fn upgrade(from: &str, to: &str) -> Upgrade {
    let [from, to] = [from, to].map(|version| format!("v1.{version}+rke2r1"));
    Upgrade::between(&from, &to).unwrap()
}

fn subjects(findings: Vec<PreflightFinding>) -> String {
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
        let in_use = hazards::used_apis(metrics, &step);
        subjects([in_use, hazards::declared_apis(&ours, &step)].concat())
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
        let cluster = state(json!({"machineGlobalConfig": settings}), "").cluster;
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
    assert!(health::of_snapshots(&[]).is_some());
}
