//! Restores from a snapshot. A failure never shows: the phase just stops moving.
//!
//! Follows Rancher's `pkg/capr/planner/etcdrestore.go`.

use serde_json::Value;

use super::runs::{forget, next_phase};
use crate::rancher::controllers::machines::{Role, node_name};
use crate::rancher::controllers::plane_status::set_initialized;
use crate::rancher::controllers::step::{Step, Stop, wait};
use crate::rancher::controllers::{Pass, init_node, tiers};
use crate::rancher::json::{ConditionStatus, Json, set_condition};
use crate::rancher::kind::Kind;
use crate::rancher::profile::Behaviour;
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
const PHASES_WITHOUT_CLEANUP: [&str; 5] = [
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
    let phases: &[_] = if pass.state.profile.has(Behaviour::RestoreCleanup) {
        &PHASES
    } else {
        &PHASES_WITHOUT_CLEANUP
    };
    let Some(next) = next_phase(phases, &phase) else {
        return Ok(());
    };
    let name = request["name"].text();
    let snapshot = pass
        .state
        .cache
        .get(Kind::Snapshot, &pass.key.sibling(name));
    match phase.as_str() {
        "Started" => set_initialized(pass, status, false),
        "Shutdown" => {
            designate_init_node(pass, snapshot.as_deref())?;
            shut_down(pass)?;
        }
        "Restore" => reset_etcd(pass, snapshot.as_deref())?,
        "InitialRestartCluster" | "RestartCluster" => {
            pass.memory.paused = false;
            if !pass.world.frozen.contains_key(&Restore) || pass.may_leave(Restore, &phase) {
                tiers::reconcile_all(pass, plane, status, &Value::Null)?;
            }
        }
        _ => {}
    }
    if !pass.may_leave(Restore, &phase) {
        return wait(message(&phase, &pass.memory.init_node));
    }
    if phase == "Shutdown" {
        set_condition(status, "Bootstrapped", ConditionStatus::FALSE);
    }
    status[PHASE] = next.into();
    wait("refreshing etcd restore state")
}

/// A local snapshot is restored where it lies. An unknown name is taken for a file, which only a
/// lone etcd node could hold.
fn designate_init_node(pass: &mut Pass, snapshot: Option<&Value>) -> Step {
    match snapshot.map(|snapshot| &snapshot["metadata"]["ownerReferences"][0]) {
        Some(owner) if owner["kind"] == "Machine" => {
            pass.memory.init_node = owner["name"].text().to_owned();
        }
        None if pass.with_roles(&[Role::Etcd]).len() > 1 => return Err(Stop::HardError),
        _ => {}
    }
    Ok(())
}

/// Every machine that has a plan must stop, even one that never joined or is being deleted.
fn shut_down(pass: &mut Pass) -> Step {
    force_out_deleted_members(pass)?;
    let mut machines = pass.with_roles(&Role::ALL);
    machines.retain(|machine| pass.host(machine).is_some());
    let mut running = machines.clone();
    running.retain(|machine| pass.assign(machine, "shutdown", &["stopped"]).is_err());
    match running.first() {
        None => Ok(()),
        Some(machine) if pass.has_node(machine) => wait(format!(
            "waiting to stop rke2 services on node [{}]",
            node_name(machine)
        )),
        Some(machine) => wait(format!(
            "waiting to stop rke2 services on machine [{}]",
            machine.name()
        )),
    }
}

/// etcd starts again with one member, and the others join it anew.
fn reset_etcd(pass: &mut Pass, snapshot: Option<&Value>) -> Step {
    pass.memory.paused = true;
    let file = snapshot.map(|snapshot| &snapshot["snapshotFile"]);
    let file = file
        .filter(|file| file["status"] != "failed" && !pass.is_failing(Restore))
        .ok_or(Stop::HardError)?;
    let init = init_node::elect(pass)?;
    let event = format!("restored {}", file["name"].text());
    pass.assign(&init, "etcd restore", &[&event])?;
    pass.memory.orphaned_members = 0;
    for host in pass.memory.hosts.values_mut() {
        host.is_member = false;
    }
    Ok(())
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
        _ => "waiting for etcd restore".into(),
    }
}

/// Waives the drain and the hook of each etcd machine that is being deleted, and waits for it.
pub(in crate::rancher::controllers) fn force_out_deleted_members(pass: &mut Pass) -> Step {
    let mut deleted = pass.with_roles(&[Role::Etcd]);
    deleted.retain(|machine| machine.is_deleting());
    let names = deleted.iter().map(|machine| machine.name().to_owned());
    pass.memory.forced_out.extend(names);
    match deleted.len() {
        0 => Ok(()),
        count => wait(format!("waiting for {count} etcd machines to delete")),
    }
}
