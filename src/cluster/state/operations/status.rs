//! How far a request has got, which only the control plane says, and whether one can start.

use serde_json::Value as Json;

use crate::cluster::spec::{Operation, Record, Request, Trigger};
use crate::cluster::state::ChangedPaths;
use crate::kube::{Object, text};
use crate::rancher::{Cluster, ControlPlane, Machine, Machines, Role};
use crate::wording::listed;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OperationStatus {
    /// With its phase and Rancher's message.
    Running(String),
    Finished,
    Failed,
    /// Another request took its place, or it was taken out of the spec.
    Superseded,
}

impl Operation {
    /// The progress of the request with this number. Read the cluster before the control plane.
    pub fn progress(
        self,
        request: i64,
        cluster: &Object,
        control_plane: &ControlPlane,
    ) -> OperationStatus {
        let is_in_spec = self.is_requested(cluster) && self.counter(cluster) == request;
        // Another snapshot's name restores again, even under the same number.
        let in_status = &control_plane.at("/status")[self.member()];
        let is_renewed = self == Self::Restore
            && is_in_spec
            && !self.have_same_arguments(self.requested(cluster), in_status);
        // Status and phase are written together, so an old phase never pairs with a new number.
        let phase = if self.last_started(control_plane) == Some(request) && !is_renewed {
            self.phase(control_plane)
        } else {
            ""
        };
        match phase {
            "Finished" | "Done" => OperationStatus::Finished,
            "Failed" => OperationStatus::Failed,
            _ if !is_in_spec => OperationStatus::Superseded,
            _ => OperationStatus::Running(match (phase, control_plane.message().as_str()) {
                ("", "") => "Rancher has not started it yet".into(),
                ("", said) => said.into(),
                (phase, "") => format!("phase {phase}"),
                (phase, said) => format!("phase {phase}: {said}"),
            }),
        }
    }

    /// What is happening to the request in the spec, whoever made it, if it has not ended.
    pub fn under_way(self, cluster: &Object, control_plane: &ControlPlane) -> Option<String> {
        match self.progress(self.counter(cluster), cluster, control_plane) {
            OperationStatus::Running(state) => Some(state),
            _ => None,
        }
    }

    /// Each operation that is under way, with what is happening to it.
    pub fn running(cluster: &Object, plane: &ControlPlane) -> impl Iterator<Item = (Self, String)> {
        (Self::ALL.into_iter()).filter_map(|one| Some((one, one.under_way(cluster, plane)?)))
    }

    /// The number of the last request that the planner has started, or for certificates ended.
    pub fn last_started(self, control_plane: &ControlPlane) -> Option<i64> {
        let status = control_plane.at("/status");
        let generation = match (self, &status[self.member()]) {
            (Self::RotateCertificates, _) => &status["certificateRotationGeneration"],
            (_, Json::Null) => return None,
            (_, request) => &request["generation"],
        };
        Some(generation.as_i64().unwrap_or_default())
    }

    pub fn is_requested(self, cluster: &Object) -> bool {
        let request = self.requested(cluster);
        request.is_object() && (self != Self::Restore || !text(&request["name"]).is_empty())
    }

    pub fn phase(self, control_plane: &ControlPlane) -> &str {
        match self {
            Self::RotateCertificates => "Finished",
            _ => text(&control_plane.at("/status")[format!("{}Phase", self.member())]),
        }
    }
}

impl Request {
    /// Turns an action's request into a wait for the same one, if an earlier run left that going.
    pub fn or_resumed(mut self, cluster: &Object, control_plane: &ControlPlane) -> Self {
        let request = self.operation.counter(cluster);
        if Record::of(cluster).last_once(self.operation) == Some(request)
            && self.operation.under_way(cluster, control_plane).is_some()
            && self.has_arguments_of(cluster)
        {
            self.trigger = Trigger::Resume { request };
        }
        self
    }
}

impl Record {
    /// Whether a certificate rotation was taken out of the spec before it ended, which leaves the
    /// cluster paused.
    pub fn has_withdrawn_rotation(&self, cluster: &Object, control_plane: &ControlPlane) -> bool {
        let rotation = Operation::RotateCertificates;
        !rotation.is_requested(cluster)
            && Some(self.highest(rotation)) > rotation.last_started(control_plane)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum CanStart {
    Free,
    /// The planner says that the servers have a change, but may not have seen the last one yet.
    LooksFree,
    Busy(String),
}

pub fn running_operation(cluster: &Cluster, control_plane: &ControlPlane) -> Option<String> {
    let (operation, state) = Operation::running(cluster, control_plane).next()?;
    Some(format!("a {operation} is still running ({state})"))
}

/// An operation's plans carry the spec as it is, so they would deliver any change that is still
/// on its way: to all their nodes, and without a drain.
pub fn can_start(
    operation: Operation,
    cluster: &Cluster,
    control_plane: &ControlPlane,
    machines: &Machines,
) -> CanStart {
    // A restore is the way out of whatever has stalled, so it waits for nothing.
    if operation == Operation::Restore {
        return CanStart::Free;
    }
    let (version, said) = (cluster.kubernetes_version(), control_plane.message());
    let applied = text(&control_plane.applied_spec()["kubernetesVersion"]);
    // The arguments with which the planner has not been through every node.
    let unapplied = match control_plane.applied_spec() {
        Json::Null => Vec::new(),
        applied => ChangedPaths::Whole.missing_from_control_plane(applied, cluster.spec()),
    };

    let has_reached_its_nodes = operation == Operation::Snapshot && control_plane.is_past_servers();
    let obstacles: Vec<_> = machines
        .staying()
        .filter(|machine| is_in_the_way(operation, machine))
        .collect();

    if let Some(running) = running_operation(cluster, control_plane) {
        CanStart::Busy(running)
    } else if !applied.is_empty() && applied != version {
        CanStart::Busy(format!("the upgrade to {version} is still rolling out"))
    } else if !unapplied.is_empty() && !has_reached_its_nodes {
        let reason = format!(
            "a change of {} is still rolling out, and the {operation} would deliver it without a \
             drain. {said}",
            listed(&unapplied)
        );
        CanStart::Busy(reason.trim().into())
    } else if !obstacles.is_empty() {
        let obstacles = Machine::describe(obstacles);
        CanStart::Busy(format!("machines are not ready for it: {obstacles}"))
    } else if operation == Operation::RotateKeys && !control_plane.is_ready() {
        // Rancher would keep the request, and start it unattended whenever the cluster is ready.
        CanStart::Busy(format!(
            "keys are rotated only while the cluster is ready. {said}"
        ))
    } else if unapplied.is_empty() {
        CanStart::Free
    } else {
        CanStart::LooksFree
    }
}

fn is_in_the_way(operation: Operation, machine: &Machine) -> bool {
    if operation == Operation::Snapshot {
        // A snapshot needs no tunnel.
        machine.roles().has(Role::Etcd)
            && (machine.has_work_left() || !machine.has_joined() || machine.is_dead())
    } else {
        // Failing probes are no obstacle, since expired certificates cause them.
        !machine.has_joined() || machine.is_in_drain()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::{all_machines, with_config};
    use crate::kube::Object;

    #[test]
    fn only_this_requests_phase_counts() {
        use OperationStatus::{Failed, Finished, Running, Superseded};

        let unstarted = || Running("Rancher has not started it yet".into());
        for (in_spec, in_status, phase, expected) in [
            (2, 1, "Finished", unstarted()),
            (2, 1, "Failed", unstarted()),
            (2, 2, "Started", Running("phase Started".into())),
            (2, 2, "Failed", Failed),
            (3, 2, "Finished", Finished),
            (3, 3, "Finished", Superseded),
        ] {
            let cluster = with_config(json!({"etcdSnapshotCreate": {"generation": in_spec}}));
            let status = json!({"etcdSnapshotCreate": {"generation": in_status}, "etcdSnapshotCreatePhase": phase});
            let plane = ControlPlane(Object(json!({"status": status})));
            assert_eq!(Operation::Snapshot.progress(2, &cluster, &plane), expected);
        }
    }

    #[test]
    fn a_restore_has_finished_only_if_it_was_of_the_same_snapshot() {
        let restore = |name| json!({"name": name, "generation": 1});
        let cluster = with_config(json!({"etcdSnapshotRestore": restore("b")}));
        let after = |name| {
            let status = json!({"etcdSnapshotRestore": restore(name), "etcdSnapshotRestorePhase": "Finished"});
            let control_plane = ControlPlane(Object(json!({"status": status})));
            Operation::Restore.progress(1, &cluster, &control_plane)
        };
        assert!(matches!(after("a"), OperationStatus::Running(_)));
        assert_eq!(after("b"), OperationStatus::Finished);
    }

    fn of(operation: Operation, is_applied: bool, said: &str, codes: &str) -> CanStart {
        let config = |debug: bool| json!({"machineGlobalConfig": {"debug": debug}});
        let cluster = Cluster(with_config(config(true)));
        let status = if said.is_empty() { "True" } else { "Unknown" };
        let control_plane = ControlPlane(Object(json!({"status": {
            "appliedSpec": config(is_applied),
            "conditions": [{"type": "Ready", "status": status, "message": said}],
        }})));
        can_start(operation, &cluster, &control_plane, &all_machines(codes))
    }

    #[test]
    fn only_a_restore_overtakes_a_change_that_has_not_reached_its_nodes() {
        for operation in Operation::ALL {
            for said in ["", "draining bootstrap node(s) a"] {
                let is_free = of(operation, false, said, "ec w") == CanStart::Free;
                assert_eq!(is_free, operation == Operation::Restore, "{operation}");
            }
            assert_eq!(of(operation, true, "", "ec w"), CanStart::Free);
        }
    }

    #[test]
    fn a_snapshot_needs_only_its_own_nodes() {
        let stuck = "configuring worker node(s) w";
        let snapshot = |is_applied, codes| of(Operation::Snapshot, is_applied, stuck, codes);
        assert_eq!(snapshot(true, "ec w!"), CanStart::Free);
        assert_eq!(snapshot(false, "ec w!"), CanStart::LooksFree);
        for codes in ["ec ec! w", "ec ecp w", "ec ec? w"] {
            let found = snapshot(true, codes);
            assert!(matches!(found, CanStart::Busy(_)), "{codes}");
        }
        let keys = of(Operation::RotateKeys, true, stuck, "ec w");
        assert!(matches!(keys, CanStart::Busy(_)));
    }
}
