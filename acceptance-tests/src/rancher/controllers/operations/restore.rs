//! Restores from a snapshot. A failure never shows: the phase just stops moving.

use serde_json::Value;

use super::{forget, next_phase};
use crate::rancher::controllers::Pass;
use crate::rancher::controllers::machines::{Role, node_name};
use crate::rancher::controllers::planner::{Step, Stop, desired_plan, wait};
use crate::rancher::json::Json;
use crate::rancher::kind::Kind;
use crate::rancher::world::Operation::Restore;

const FIELD: &str = "etcdSnapshotRestore";
const PHASE: &str = "etcdSnapshotRestorePhase";
const PHASES: [&str; 8] = [
    "Started",
    "Shutdown",
    "Restore",
    "PostRestorePodCleanup",
    "InitialRestartCluster",
    "PostRestoreNodeCleanup",
    "RestartCluster",
    "Finished",
];
const PHASES_BEFORE_2_7_5: [&str; 5] = [
    "Started",
    "Shutdown",
    "Restore",
    "RestartCluster",
    "Finished",
];

pub(super) fn advance(pass: &mut Pass, plane: &Value, status: &mut Value) -> Step {
    let request = &plane["spec"][FIELD];
    if request["name"].text().is_empty() {
        return forget(status, FIELD);
    }
    if status[FIELD] != *request {
        pass.start(Restore);
        status[FIELD] = request.clone();
        status[PHASE] = "Started".into();
        return wait("refreshing etcd restore state");
    }
    let phase = status[PHASE].text().to_owned();
    let phases: &[_] = if pass.state.profile.is_old() {
        &PHASES_BEFORE_2_7_5
    } else {
        &PHASES
    };
    let Some(next) = next_phase(phases, &phase) else {
        return Ok(());
    };

    let members = pass.members();
    let etcd: Vec<_> = members
        .iter()
        .filter(|machine| Role::Etcd.is_held_by(machine))
        .collect();
    let snapshot = pass
        .state
        .cache
        .get(Kind::Snapshot, &pass.key.sibling(request["name"].text()));
    let usable = snapshot
        .as_ref()
        .is_some_and(|snapshot| snapshot["snapshotFile"]["status"] != "failed");
    let dead = pass
        .joined()
        .into_iter()
        .find(|machine| pass.is_dead(machine));
    match (phase.as_str(), dead) {
        // An unknown name is taken for a file, which only a lone etcd node could hold.
        ("Started", _) if snapshot.is_none() && etcd.len() > 1 => return Err(Stop::HardError),
        ("Shutdown", Some(dead)) => {
            return wait(format!(
                "waiting to stop rke2 services on node [{}]",
                node_name(&dead)
            ));
        }
        ("Restore", _) if !usable || pass.is_failing(Restore) => return Err(Stop::HardError),
        _ => {}
    }

    let current = if pass.may_leave(Restore, &phase) {
        next
    } else {
        &phase
    };
    match current {
        "Shutdown" => {
            pass.memory.paused = true;
            status.take_field("initialized");
            status.take_field("ready");
        }
        "Finished" => {
            pass.memory.paused = false;
            for machine in members
                .iter()
                .filter(|machine| !pass.is_dead(machine))
                .collect::<Vec<_>>()
            {
                pass.memory
                    .plans
                    .insert(machine.name().to_owned(), desired_plan(plane, machine));
            }
            status["initialized"] = true.into();
        }
        _ => {}
    }
    status[PHASE] = current.into();
    wait(message(
        current,
        etcd.first().map_or("", |machine| machine.name()),
    ))
}

fn message(phase: &str, init_node: &str) -> String {
    match phase {
        "Started" => "shutting down cluster".into(),
        "Shutdown" => "stopping rke2 services on control plane and etcd machines/nodes".into(),
        "PostRestorePodCleanup" => "waiting for etcd restore probes".into(),
        "InitialRestartCluster" | "RestartCluster" => {
            format!(
                "configuring bootstrap node(s) {init_node}: waiting for probes: calico, kube-controller-manager"
            )
        }
        "Finished" => "refreshing etcd restore state".into(),
        _ => "waiting for etcd restore".into(),
    }
}
