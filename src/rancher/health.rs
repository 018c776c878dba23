//! The health of a machine's node, which never rests on an old reading.
//!
//! Cluster API stops updating a machine while its cluster is paused, and while the cluster's API is
//! out of reach: for five minutes in `v1beta2`, and indefinitely in `v1beta1`.

use NodeHealth::{NotJoined, NotReady, NotReporting, Unknown, Up};

use super::{ManagementNode, Reachability, messages};
use crate::kube::{Condition, Object};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeHealth {
    NotJoined,
    Up,
    /// Its kubelet reports trouble.
    NotReady,
    /// Its kubelet has stopped reporting, or its Node is deleted.
    NotReporting,
    Unknown,
}

/// What tells whether a machine's last reading still holds. By default nothing does, so no node is
/// taken to be up.
#[derive(Clone, Debug, Default)]
pub struct HealthEvidence {
    pub reachability: Reachability,
    /// A paused cluster deletes no machine.
    pub is_paused: bool,
    /// Rancher's own copies of the nodes, which follow them through a pause. Read only then.
    pub nodes: Option<Vec<ManagementNode>>,
}

impl HealthEvidence {
    /// The health of a machine's node, with the reason if that is not what the machine says.
    pub(super) fn health_of(&self, machine: &Object) -> (NodeHealth, Option<&'static str>) {
        let mirrored = self.nodes.as_ref().map(|nodes| {
            let mut nodes = nodes.iter();
            let node = nodes.find(|node| node.machine_name() == machine.name());
            node.map(ManagementNode::readiness)
        });
        let (reported, is_reachable) = (reported(machine), self.reachability.is_reachable());
        let (health, reason) = match (reported, mirrored) {
            (NotJoined, _) => (NotJoined, ""),
            (Up, _) if !is_reachable => (Unknown, "Rancher cannot reach its cluster"),
            (_, Some(Some("True"))) if is_reachable => (Up, ""),
            (_, Some(Some("False"))) => (NotReady, "its node is not ready"),
            (_, Some(Some("Unknown"))) => (NotReporting, "its node has stopped reporting"),
            (Up, Some(_)) => (Unknown, "its cluster is paused, and its node is not listed"),
            _ => (reported, ""),
        };
        (health, (health != reported).then_some(reason))
    }
}

/// `v1beta1` has only the second, which also sums up pressure on disk, memory and pids.
pub(super) fn node_condition(machine: &Object) -> Option<Condition<'_>> {
    (machine.condition("NodeReady")).or_else(|| machine.condition("NodeHealthy"))
}

/// What Cluster API last saw of the node.
fn reported(machine: &Object) -> NodeHealth {
    match node_condition(machine) {
        _ if machine.text("/status/nodeRef/name").is_empty() => NotJoined,
        None => Unknown,
        Some(node) if node.is_true() || messages::is_only_pressure(&node.message()) => Up,
        Some(node) => match node.reason() {
            "ConnectionDown" | "InternalError" | "InspectionFailed" => Unknown,
            "NodeDeleted" | "NodeNotFound" => NotReporting,
            _ if node.is_false() => NotReady,
            _ => NotReporting,
        },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Reachability::{Disconnected, Ready};
    use super::*;

    #[test]
    fn a_frozen_reading_is_never_taken_for_health() {
        for (frozen, reachability, mirrored, expected) in [
            ("True", Ready, None, Up),
            ("True", Disconnected, None, Unknown),
            ("True", Reachability::default(), None, Unknown),
            ("Unknown", Disconnected, None, NotReporting),
            ("True", Ready, Some(Some("Unknown")), NotReporting),
            ("True", Ready, Some(Some("False")), NotReady),
            ("True", Ready, Some(None), Unknown),
            ("Unknown", Ready, Some(Some("True")), Up),
            ("Unknown", Disconnected, Some(Some("True")), NotReporting),
        ] {
            let node = |status| {
                ManagementNode(json!({
                    "annotations": {"cluster.x-k8s.io/machine": "m"},
                    "conditions": [{"type": "Ready", "status": status}],
                }))
            };
            let evidence = HealthEvidence {
                reachability,
                is_paused: mirrored.is_some(),
                nodes: mirrored.map(|status| Vec::from_iter(status.map(node))),
            };
            let machine = Object(json!({"metadata": {"name": "m"}, "status": {
                "nodeRef": {"name": "n"}, "conditions": [{"type": "NodeHealthy", "status": frozen}],
            }}));
            let (health, _) = evidence.health_of(&machine);
            assert_eq!(health, expected, "{frozen} {reachability:?} {mirrored:?}");
        }
    }
}
