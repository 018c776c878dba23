//! Deleting a machine: the drain, the hook that takes it out of etcd, and then its Node.
//!
//! Follows `reconcileDelete` in Cluster API's `machine_controller.go`, and
//! `reconcileMachinePreTerminateAnnotation` in Rancher's `pkg/controllers/capr/bootstrap`.

use serde_json::Value;

use super::Pass;
use super::machines::{EXCLUDE_DRAINING, Role, node_name};
use crate::rancher::http::Outcome;
use crate::rancher::json::{ConditionStatus, Json, set_capi_condition};
use crate::rancher::kind::{Key, Kind};
use crate::rancher::profile::Behaviour;
use crate::rancher::world::Health;
use crate::workload::drain::{Drain, Progress};

const FORCE_REMOVE: &str = "rke.cattle.io/etcd-force-remove";

/// Unpausing a cluster wakes no machine, so a deletion stays paused until its machine is written.
pub(super) fn is_paused(pass: &mut Pass, machine: &Value) -> bool {
    let (asleep, metadata) = (&mut pass.memory.asleep, &machine["metadata"]);
    if pass.memory.paused && machine.is_deleting() {
        asleep.insert(machine.name().to_owned(), metadata["annotations"].clone());
    }
    pass.memory.paused || asleep.get(machine.name()) == Some(&metadata["annotations"])
}

/// Says whether the machine is gone, and otherwise puts the reason in its status.
pub(super) async fn advance(
    pass: &mut Pass<'_>,
    machine: &Value,
    status: &mut Value,
) -> Outcome<bool> {
    let is_v1beta2 = pass.state.profile.has(Behaviour::ClusterApiV1Beta2);
    let progress = drain(pass, machine);
    let (v1beta1, reason, message) = if progress != Progress::Done {
        let message = match &progress {
            Progress::Stuck(message) => message,
            _ => "Drain not completed yet",
        };
        ("DrainingSucceeded", "DrainingNode", message)
    } else if is_held_by_etcd_hook(pass, machine) {
        (
            "PreTerminateDeleteHookSucceeded",
            "WaitingForPreTerminateHook",
            "Waiting for pre-terminate hooks to succeed",
        )
    } else if machine["status"]["phase"] == "Deleting" {
        return remove(pass, machine).await.map(|()| true);
    } else {
        return Ok(false);
    };
    if is_v1beta2 {
        set_capi_condition(status, "Deleting", ConditionStatus("True", reason, message));
    } else {
        set_capi_condition(status, v1beta1, ConditionStatus("False", reason, message));
    }
    Ok(false)
}

/// Custom machines have no drain timeout.
fn drain(pass: &mut Pass, machine: &Value) -> Progress {
    if !pass.has_node(machine)
        || !machine["metadata"]["annotations"][EXCLUDE_DRAINING].is_null()
        || pass.memory.forced_out.contains(machine.name())
    {
        pass.stop_draining(machine);
        return Progress::Done;
    }
    let is_node_dead = pass.health(machine) == Health::Dead;
    pass.drain(machine, Drain::Deletion { is_node_dead })
}

fn is_held_by_etcd_hook(pass: &Pass, machine: &Value) -> bool {
    let bootstrap = pass.state.cache.get(Kind::Bootstrap, &Key::of(machine));
    let is_forced = pass.memory.forced_out.contains(machine.name())
        || bootstrap.is_some_and(|bootstrap| bootstrap.annotation(FORCE_REMOVE) == "true");
    let mut hosts = pass.memory.hosts.values();
    let is_joined_to = hosts.any(|host| host.joined_to == machine.name());
    Role::Etcd.is_held_by(machine)
        && pass.has_node(machine)
        && !is_forced
        && (is_joined_to || !pass.is_reachable())
}

/// Lets the machine go, and with it the snapshots on its disk.
async fn remove(pass: &mut Pass<'_>, machine: &Value) -> Outcome<()> {
    for snapshot in pass.owned(Kind::Snapshot) {
        if snapshot["metadata"]["ownerReferences"][0]["uid"] == machine["metadata"]["uid"] {
            pass.state.purge(Kind::Snapshot, &snapshot).await?;
        }
    }
    if let Some(bootstrap) = pass.state.cache.get(Kind::Bootstrap, &Key::of(machine)) {
        pass.state.purge(Kind::Bootstrap, &bootstrap).await?;
    }
    if pass.is_reachable() {
        delete_node(pass, machine);
    }
    pass.state.purge(Kind::Machine, machine).await?;
    let host = pass.memory.hosts.remove(machine.name());
    pass.memory.orphaned_members += usize::from(host.is_some_and(|host| host.is_member));
    Ok(())
}

/// The Node and its etcd member go by name, whichever host has that name now.
fn delete_node(pass: &mut Pass, machine: &Value) {
    if !pass.has_node(machine) {
        return;
    }
    for other in pass.owned(Kind::Machine) {
        if node_name(&other) == node_name(machine)
            && let Some(host) = pass.host_mut(&other)
        {
            (host.lost_node, host.is_member) = (true, false);
        }
    }
}
