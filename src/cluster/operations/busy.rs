//! Whether an operation can start now.
//!
//! An operation's plans carry the spec as it is, so they would deliver any change that is still
//! on its way: to all their nodes, and without a drain.

use super::Operation;
use crate::cluster::rollout;
use crate::kube::text;
use crate::rancher::{Cluster, ControlPlane, Health, Machine, Machines, Role};
use crate::wording::listed;

#[derive(Debug, PartialEq, Eq)]
pub enum Readiness {
    Free,
    /// The planner says that the servers have a change, but may not have seen the last one yet.
    LooksFree,
    Busy(String),
}

pub fn running(cluster: &Cluster, control_plane: &ControlPlane) -> Option<String> {
    Operation::ALL.iter().find_map(|operation| {
        let state = operation.under_way(cluster, control_plane)?;
        Some(format!("a {operation} is still running ({state})"))
    })
}

pub fn readiness(
    operation: Operation,
    cluster: &Cluster,
    control_plane: &ControlPlane,
    machines: &Machines,
) -> Readiness {
    // A restore is the way out of whatever has stalled, so it waits for nothing.
    if operation == Operation::Restore {
        return Readiness::Free;
    }
    let (version, said) = (cluster.kubernetes_version(), control_plane.message());
    let applied = text(&control_plane.applied_spec()["kubernetesVersion"]);
    let unapplied = rollout::unapplied(cluster, control_plane);
    let is_past_servers = said.contains("worker node(s)") || said.contains("machine(s)");
    let has_reached_its_nodes = operation == Operation::Snapshot && is_past_servers;
    let obstacles: Vec<_> = machines
        .staying()
        .filter(|machine| is_in_the_way(operation, machine))
        .collect();

    Readiness::Busy(if let Some(running) = running(cluster, control_plane) {
        running
    } else if !applied.is_empty() && applied != version {
        format!("the upgrade to {version} is still rolling out")
    } else if !unapplied.is_empty() && !has_reached_its_nodes {
        format!(
            "a change of {} is still rolling out, and the {operation} would deliver it without a \
             drain. {said}",
            listed(&unapplied)
        )
        .trim()
        .into()
    } else if !obstacles.is_empty() {
        format!(
            "machines are not ready for it: {}",
            Machine::describe(obstacles)
        )
    } else if operation == Operation::RotateKeys && !control_plane.is("Ready") {
        // Rancher would keep the request, and start it unattended whenever the cluster is ready.
        format!("keys are rotated only while the cluster is ready. {said}")
    } else if unapplied.is_empty() {
        return Readiness::Free;
    } else {
        return Readiness::LooksFree;
    })
}

fn is_in_the_way(operation: Operation, machine: &Machine) -> bool {
    let awaited = machine.condition("Reconciled").filter(|one| !one.is_true());
    let awaited = awaited.map(|one| one.message()).unwrap_or_default();
    let is_unjoined = machine.health() == Health::NotJoined;
    if operation == Operation::Snapshot {
        // A snapshot needs no tunnel.
        let has_work = !awaited.is_empty() && !awaited.contains("cluster agent");
        machine.roles().has(Role::Etcd) && (has_work || is_unjoined || machine.is_dead())
    } else {
        // Failing probes are no obstacle, since expired certificates cause them.
        is_unjoined || awaited.contains("drain")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kube::Object;
    use crate::rancher::machine::fixtures::machines;

    fn of(operation: Operation, is_applied: bool, said: &str, codes: &str) -> Readiness {
        let config = |debug: bool| json!({"machineGlobalConfig": {"debug": debug}});
        let cluster = Cluster(Object(json!({"spec": {"rkeConfig": config(true)}})));
        let status = if said.is_empty() { "True" } else { "Unknown" };
        let control_plane = ControlPlane(Object(json!({"status": {
            "appliedSpec": config(is_applied),
            "conditions": [{"type": "Ready", "status": status, "message": said}],
        }})));
        let machines = Machines {
            all: machines(codes),
            may_be_incomplete: false,
        };
        readiness(operation, &cluster, &control_plane, &machines)
    }

    #[test]
    fn only_a_restore_overtakes_a_change_that_has_not_reached_its_nodes() {
        for operation in Operation::ALL {
            for said in ["", "draining bootstrap node(s) a"] {
                let is_free = of(operation, false, said, "ec w") == Readiness::Free;
                assert_eq!(is_free, operation == Operation::Restore, "{operation}");
            }
            assert_eq!(of(operation, true, "", "ec w"), Readiness::Free);
        }
    }

    #[test]
    fn a_snapshot_needs_only_its_own_nodes() {
        let stuck = "configuring worker node(s) w";
        let snapshot = |is_applied, codes| of(Operation::Snapshot, is_applied, stuck, codes);
        assert_eq!(snapshot(true, "ec w!"), Readiness::Free);
        assert_eq!(snapshot(false, "ec w!"), Readiness::LooksFree);
        for codes in ["ec ec! w", "ec ecp w", "ec ec? w"] {
            assert!(
                matches!(snapshot(true, codes), Readiness::Busy(_)),
                "{codes}"
            );
        }
        let keys = of(Operation::RotateKeys, true, stuck, "ec w");
        assert!(matches!(keys, Readiness::Busy(_)));
    }
}
