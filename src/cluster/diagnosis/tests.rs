use jiff::{SignedDuration, Timestamp};
use serde_json::{Value as Json, json};
use strum::VariantNames;

use super::Verdict::{Healthy, Moving, Stuck};
use super::evidence::{Evidence, Inside};
use super::node_rows::NodeState;
use super::problem::Cause::{self, *};
use super::*;
use crate::cluster::health::tests::workloads;
use crate::cluster::state::{ChangedPaths, ClusterState};
use crate::kube::{Error, Object};
use crate::rancher::machine::INSTANCE_LABEL;
use crate::rancher::machine::fixtures::machines;
use crate::rancher::{Cluster, HealthEvidence, PAUSED, Reachability};

fn ago(minutes: i64) -> String {
    (Timestamp::now() - SignedDuration::from_mins(minutes)).to_string()
}

/// A cluster that has run, whose planner has said this for some minutes. Each machine with a `p`
/// in its code waits for `plan`.
fn evidence(codes: &str, planner: &str, plan: &str, minutes: i64) -> Evidence {
    let mut all = machines(codes);
    for machine in &mut all {
        machine.edit(|json| {
            json["metadata"]["creationTimestamp"] = ago(minutes).into();
            if json["metadata"]["deletionTimestamp"].is_string() {
                json["metadata"]["deletionTimestamp"] = ago(minutes).into();
            }
            for condition in json["status"]["conditions"].as_array_mut().unwrap() {
                condition["lastTransitionTime"] = ago(minutes).into();
                if condition["type"] == "Reconciled" {
                    condition["message"] = plan.into();
                }
            }
        });
    }
    let status = if planner.is_empty() {
        "True"
    } else {
        "Unknown"
    };
    let conditions = |kind| json!([{"type": kind, "status": status, "message": planner, "lastUpdateTime": ago(minutes)}]);
    let cluster = json!({
        "metadata": {"namespace": "fleet-default", "name": "prod"},
        "status": {"ready": true, "conditions": conditions("Updated")},
    });
    let plane = json!({"status": {"conditions": conditions("Ready")}});
    let mut state = ClusterState::of_machines(Cluster(Object(cluster)), all).with_plane(plane);
    connect(&mut state, Reachability::Ready);
    let lag = Ok(state.lag(&ChangedPaths::NONE));
    Evidence::of(state, lag)
}

fn connect(state: &mut ClusterState, reachability: Reachability) {
    state.evidence = Ok(HealthEvidence {
        reachability,
        ..HealthEvidence::default()
    });
}

fn with_workloads(mut seen: Evidence, codes: &str) -> Evidence {
    let workloads = workloads(codes);
    seen.inside = Some(Ok(Inside {
        workloads,
        ..Inside::default()
    }));
    seen
}

fn summary(seen: &Evidence) -> (Verdict, Vec<Cause>) {
    let diagnosis = Diagnosis::of(seen);
    (
        diagnosis.verdict(),
        diagnosis.problems.iter().map(|one| one.cause).collect(),
    )
}

const WORKER: &str = "configuring worker node(s) wp";

#[test]
fn what_is_normal_for_minutes_is_stuck_by_its_age() {
    for (codes, planner, plan, cause, normal_for) in [
        (
            "ec wp",
            WORKER,
            "waiting for plan to be applied",
            NodeAgentSilent,
            10,
        ),
        (
            "ec w wp?",
            WORKER,
            "waiting for agent to check in and apply initial plan",
            NodeAgentSilent,
            10,
        ),
        (
            "ec wp",
            WORKER,
            "waiting for probes: kubelet",
            ProbesFailing,
            5,
        ),
        (
            "ec wp-",
            WORKER,
            "waiting for probes: kubelet",
            ProbesFailing,
            5,
        ),
        (
            "ec wp",
            WORKER,
            "waiting for probes: calico",
            CalicoProbe,
            5,
        ),
        (
            "ec wp",
            "draining worker node(s) wp",
            "draining node",
            Drain,
            15,
        ),
        (
            "ec wp",
            "uncordoning worker node(s) wp",
            "waiting for uncordon to finish",
            Uncordon,
            10,
        ),
        (
            "ec wp",
            WORKER,
            "waiting for kubelet to update",
            KubeletVersion,
            10,
        ),
        ("ec wp", WORKER, "a message that is new", Rollout, 30),
        (
            "ec wp!",
            WORKER,
            "waiting for plan to be applied",
            NodeDown,
            1,
        ),
        ("ec w w!", "", "", NodeDown, 1),
        ("ec w wx", "", "", Deletion, 15),
        ("ec w w?", "non-ready worker machine(s) w?", "", Joining, 20),
        ("ec w", "waiting for viable init node", "", Rollout, 30),
    ] {
        for (minutes, verdict) in [(normal_for - 1, Moving), (normal_for + 1, Stuck)] {
            let found = summary(&evidence(codes, planner, plan, minutes));
            assert_eq!(
                found,
                (verdict, vec![cause]),
                "{codes}: {plan}, {minutes} min"
            );
        }
    }
}

#[test]
fn what_never_ends_by_itself_is_stuck_at_once() {
    let stuck = |seen: &Evidence, cause| assert_eq!(summary(seen), (Stuck, vec![cause]));
    stuck(
        &evidence("ec", "waiting for at least one", "", 0),
        RoleMissing,
    );
    stuck(
        &evidence(
            "ec? w",
            "Restoration from etcd snapshot is required.",
            "",
            0,
        ),
        EtcdLost,
    );

    let mut seen = evidence("ec wp", WORKER, "failure while applying plan", 0);
    let failed =
        json!({"type": "PlanApplied", "status": "False", "message": "error applying plan"});
    let worker = &mut seen.state.machines.as_mut().unwrap().all[1];
    worker.edit(|json| {
        json["status"]["conditions"]
            .as_array_mut()
            .unwrap()
            .push(failed)
    });
    stuck(&seen, InstallFailed);

    let mut seen = evidence("ec w", "ec", "", 0);
    seen.unusable = vec!["Secret a/b does not exist.".into()];
    stuck(&seen, PlanNotRendered);

    let mut seen = evidence("ec wp", "is paused", "waiting for plan to be applied", 0);
    seen.state = (seen.state).with_plane(json!({"metadata": {"annotations": {PAUSED: "ops"}}}));
    stuck(&seen, Paused);
    assert!(Diagnosis::of(&seen).to_string().contains("paused=ops"));
}

#[test]
fn the_cause_comes_first_and_stale_conditions_are_unknown() {
    let planner = "configuring bootstrap node(s) ecp: waiting for cluster agent to connect";
    let mut seen = evidence("ecp w", planner, "waiting for cluster agent to connect", 0);
    connect(&mut seen.state, Reachability::Disconnected);
    assert_eq!(summary(&seen), (Stuck, vec![ClusterAgentDown]));

    let mut seen = evidence(
        "ecp wp",
        "configuring etcd node(s) ecp",
        "waiting for probes: etcd",
        0,
    );
    connect(&mut seen.state, Reachability::Disconnected);
    assert_eq!(
        summary(&seen),
        (Moving, vec![ProbesFailing, ClusterAgentDown])
    );
    let diagnosis = Diagnosis::of(&seen);
    assert!(diagnosis.problems[0].message.contains("on node ecp ("));
    assert_eq!(diagnosis.nodes[1].state, NodeState::Unknown);
}

#[test]
fn only_probes_that_fail_beside_ready_pods_point_to_certificates() {
    let plan = "waiting for probes: kube-controller-manager, kube-scheduler";
    let causes = |pods| {
        let seen = evidence("ecp w", "configuring etcd node(s) ecp", plan, 6);
        summary(&with_workloads(
            seen,
            &format!("ecp | kube-controller-manager ecp | kube-scheduler {pods}"),
        ))
        .1
    };
    assert_eq!(causes("ecp"), [CertificatesExpired]);
    assert_eq!(causes("ecp-"), [ProbesFailing, WorkloadFailing]);
}

#[test]
fn a_cluster_is_healthy_only_if_its_workloads_are_seen_to_be() {
    let at_rest = || evidence("ec w", "", "", 60);
    let with = |codes| summary(&with_workloads(at_rest(), codes));
    assert_eq!(with("w | dns w"), (Healthy, vec![]));
    assert_eq!(with("w | dns w-"), (Moving, vec![WorkloadFailing]));
    assert_eq!(with("w | dns w+++++-"), (Stuck, vec![WorkloadFailing]));

    let mut seen = at_rest();
    seen.inside = Some(Err(Error::Forbidden("no".into())));
    assert_eq!(summary(&seen), (Verdict::Unreadable, vec![Unreadable]));

    let certificate_warnings = vec![Object(json!({"involvedObject": {"name": "ec"}}))];
    seen.inside = Some(Ok(Inside {
        certificate_warnings,
        ..Inside::default()
    }));
    assert_eq!(summary(&seen), (Healthy, vec![CertificatesExpiring]));
}

#[test]
fn nodes_go_by_name_and_instance_and_those_alike_are_folded() {
    let planner = "configuring worker node(s) w1p,w2p";
    let mut seen = evidence(
        "ec w1p w2p w3 w4 w5 w6",
        planner,
        "waiting for probes: kubelet",
        7,
    );
    for machine in &mut seen.state.machines.as_mut().unwrap().all {
        machine.edit(|json| {
            json["status"]["nodeInfo"]["kubeletVersion"] = "v1.31.1+rke2r1".into();
            if json["metadata"]["name"] == "w1p" {
                json["metadata"]["labels"][INSTANCE_LABEL] = "i-0123456789".into();
            }
        });
    }
    let diagnosis = Diagnosis::of(&seen);
    let expected = "\
Cluster fleet-default/prod is stuck, with workers 4 of 6 done.

[probes_failing] A component has not started on nodes w1p (i-0123456789) and w2p (waiting for probes: kubelet). This has lasted 7 min.
Next step: On the host, read `journalctl -u rke2-agent`. The usual cause is a flag that this version does not have. Revert or correct the change, and apply.

Nodes:
    2 updating  worker              v1.31.1+rke2r1   w1p (i-0123456789) and w2p
    1 ready     etcd,control-plane  v1.31.1+rke2r1   ec
    4 ready     worker              v1.31.1+rke2r1   w3, w4, w5 and 1 more
";
    assert_eq!(diagnosis.to_string(), expected);
    let node: Json = json!({
        "name": "w1p", "instance_id": "i-0123456789", "machine": "w1p", "roles": ["worker"],
        "version": "v1.31.1+rke2r1", "state": "updating",
    });
    assert_eq!(diagnosis.to_json()["nodes"][1], node);
}

#[test]
fn each_cause_has_an_entry_in_the_troubleshooting_guide() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/docs/guides/troubleshooting.md"
    );
    let guide = std::fs::read_to_string(path).unwrap();
    for name in Cause::VARIANTS {
        assert!(guide.contains(&format!("| `{name}` |")), "{name}");
    }
}
