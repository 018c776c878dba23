//! The problems of a cluster as a whole.

use std::time::Duration;

use super::evidence::Evidence;
use super::problem::{Cause, Problem, age};
use crate::cluster::state::{Blockers, ChangedPaths};
use crate::rancher::{ControlPlane, Machine, PAUSED, Reachability, messages};
use crate::wording::{listed_if_any, sentence};

pub fn problems(seen: &Evidence) -> Vec<Problem> {
    let rules = match seen.state.cluster.is_terminating() {
        true => &[deletion as fn(&Evidence) -> Option<Problem>][..],
        false => &[
            etcd_lost,
            role_missing,
            paused,
            not_rendered,
            agent_down,
            operation,
        ],
    };
    let found = rules.iter().filter_map(|rule| rule(seen));
    found.chain(unreadable(seen)).collect()
}

/// For a cluster that is not rolled out, although nothing else explains why.
pub fn unexplained(seen: &Evidence) -> Option<Problem> {
    let lag = seen.lag.as_ref().ok()?.as_ref()?;
    let is_silent = seen.state.plane().is_some_and(|plane| {
        plane.is_behind()
            || (plane.is_ready() && !seen.state.unplanned(&ChangedPaths::Whole).is_empty())
    });
    let (cause, next_step) = match is_silent {
        true => (Cause::PlanNotRendered, FIND_THE_ERROR),
        false => (
            Cause::Rollout,
            "Ask an administrator to look in Rancher's log.",
        ),
    };
    let message = sentence(format!("the rollout has not finished: {lag}"));
    Some(Problem::new(
        cause,
        since_last_movement(seen),
        message,
        next_step,
    ))
}

const FIND_THE_ERROR: &str = "Create or correct each Secret and ConfigMap that the cluster names. \
    Any other error is only in Rancher's log, which an administrator can read.";

/// A condition's time stays while only its message changes, so the machines' times count too.
fn since_last_movement(seen: &Evidence) -> Option<Duration> {
    let state = &seen.state;
    let ready = state.plane().and_then(|plane| plane.condition("Ready"));
    let own = [
        state.cluster.text("/metadata/creationTimestamp"),
        state.cluster.written_at(),
    ];
    let others = state.listed().map(Machine::plan_changed_at);
    seen.age(others.chain(own).chain(ready.map(|ready| ready.since())))
}

fn deletion(seen: &Evidence) -> Option<Problem> {
    let cluster = &seen.state.cluster;
    let said = seen.state.with_node_names(&cluster.message());
    let problem = Problem::new(
        Cause::Deletion,
        seen.age([cluster.text("/metadata/deletionTimestamp")]),
        "Rancher is deleting the cluster.".into(),
        "Remove the machines that hold it up, since Rancher deletes those first.",
    );
    Some(problem.with_details((!said.is_empty()).then(|| sentence(said))))
}

fn etcd_lost(seen: &Evidence) -> Option<Problem> {
    let snapshots = listed_if_any(&seen.snapshots);
    let snapshots = snapshots.map(|names| format!("The newest snapshots in S3 are {names}."));
    messages::needs_restore(&seen.planner).then(|| {
        let message = "Every etcd node has been lost, and only a restore brings the cluster back.";
        let next_step = "Restore a snapshot onto one new etcd node. The data source \
                         rke2_etcd_snapshots lists them all.";
        Problem::new(
            Cause::EtcdLost,
            since_last_movement(seen),
            message.into(),
            next_step,
        )
        .with_details(snapshots)
    })
}

fn role_missing(seen: &Evidence) -> Option<Problem> {
    let roles = listed_if_any(Blockers::of(&seen.state).vacant_roles())?;
    let message = format!("Rancher changes no node, because these roles have none: {roles}.");
    let next_step = "Register a node with each of those roles.";
    let problem = Problem::new(
        Cause::RoleMissing,
        since_last_movement(seen),
        message,
        next_step,
    );
    Some(problem.stuck_if(seen.state.cluster.has_been_ready()))
}

fn paused(seen: &Evidence) -> Option<Problem> {
    let (cluster, age) = (seen.state.cluster.reference(), since_last_movement(seen));
    let command = format!("kubectl -n {}", cluster.namespace);
    if let Some(holder) = seen.state.plane().and_then(ControlPlane::paused_by) {
        let message = format!(
            "Rancher changes no node, because the control plane has the annotation \
             {PAUSED}={holder:.100}."
        );
        let next_step = format!(
            "Ask whoever set it. To end the pause, run `{command} annotate rkecontrolplane {} \
             {PAUSED}-` in Rancher's local cluster.",
            cluster.name
        );
        return Some(Problem::new(Cause::Paused, age, message, next_step));
    }
    (seen.state.is_paused() && seen.operation().is_none()).then(|| {
        let message = "Rancher changes no node, because the Cluster API cluster is paused. No \
                       restore or rotation is running, so a person or an abandoned rotation did that.";
        let next_step = format!(
            "To end the pause, run `{command} patch clusters.cluster.x-k8s.io {} --type merge -p \
             '{{\"spec\":{{\"paused\":false}}}}'` in Rancher's local cluster.",
            cluster.name
        );
        Problem::new(Cause::Paused, age, message.into(), next_step)
    })
}

fn not_rendered(seen: &Evidence) -> Option<Problem> {
    let state = &seen.state;
    let error = state
        .cluster
        .spec_error()
        .or_else(|| state.plane()?.error());
    let details = Vec::from_iter(seen.unusable.iter().cloned().chain(error.map(sentence)));
    (!details.is_empty()).then(|| {
        let message = "Rancher cannot turn the cluster's spec into plans for its nodes.";
        let age = seen.age([state.cluster.written_at()]);
        Problem::new(Cause::PlanNotRendered, age, message.into(), FIND_THE_ERROR)
            .stuck_if(!seen.unusable.is_empty())
            .with_details(details)
    })
}

fn agent_down(seen: &Evidence) -> Option<Problem> {
    let state = &seen.state;
    let is_awaited = messages::awaits_cluster_agent(&seen.planner);
    let is_cut_off =
        state.reachability() == Reachability::Disconnected && state.cluster.has_been_ready();
    (is_cut_off || is_awaited).then(|| {
        let age = match is_cut_off {
            true => age(seen.now, seen.disconnected_at),
            false => since_last_movement(seen),
        };
        // The agent restarts with the server that it runs on, and with the network.
        let is_changing = !state.unplanned(&ChangedPaths::Whole).is_empty()
            || seen.operation().is_some()
            || state
                .listed()
                .any(|one| one.has_work_left() || one.is_terminating());
        let message = "The cluster's agent is not connected to Rancher, so the health of its nodes \
                       is unknown.";
        let next_step = "On a server, read the log of the Deployment \
                         cattle-system/cattle-cluster-agent. Look for a taint that keeps its pod \
                         from starting, failing DNS, an untrusted certificate, or new keys of \
                         service accounts.";
        Problem::new(Cause::ClusterAgentDown, age, message.into(), next_step)
            .stuck_if(is_cut_off && !is_changing)
    })
}

fn operation(seen: &Evidence) -> Option<Problem> {
    let (operation, phase) = seen.operation()?;
    let phase = seen.state.with_node_names(&phase);
    let message = format!("A {operation} is running ({phase}).");
    let next_step = "Look for a node that does not answer, and ask \
                     an administrator for the error in Rancher's log.";
    Some(Problem::new(
        Cause::Operation,
        since_last_movement(seen),
        message,
        next_step,
    ))
}

fn unreadable(seen: &Evidence) -> Option<Problem> {
    let state = &seen.state;
    let unknown = || state.known_machines().err().map(|error| error.to_string());
    let (what, why) = match (
        state.counted().err().or_else(unknown),
        &seen.lag,
        &seen.inside,
    ) {
        (Some(reason), ..) => ("machines", reason),
        (_, Err(error), _) => ("pools", error.to_string()),
        (.., Some(Err(error))) => ("workloads", error.to_string()),
        _ if state.cluster.has_been_ready() && state.reachability() == Reachability::Unknown => {
            ("nodes", "Rancher cannot reach the cluster's API".into())
        }
        _ => return None,
    };
    let message = sentence(format!("the cluster's {what} cannot be read: {why}"));
    let next_step = "Try again. If this lasts, check that the token's user is an owner of the \
                     cluster, and that its API server is up.";
    Some(Problem::new(Cause::Unreadable, None, message, next_step))
}
