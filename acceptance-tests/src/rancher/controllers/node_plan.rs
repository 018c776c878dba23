//! The plan that a machine should have, reduced to what the planner and the node compare.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::Pass;
use super::control_plane::CLUSTER_SPEC;
use super::machines::Role;
use super::planner::Stop;
use crate::rancher::json::Json;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Plan {
    pub version: String,
    /// RKE2 restarts when this differs from the one that it runs with.
    pub restart_stamp: u64,
    /// Where Rancher has one, a node is drained when this changes.
    pub drain_hash: u64,
    /// Covers everything but the minor files. A change of it waits for a concurrency slot.
    pub major: u64,
    /// Covers the minor files, which are handed out at once and without a message.
    pub minor: u64,
}

/// `server` is the machine that this one joins, and empty for the init node.
pub(super) fn desired(
    _: &Pass,
    plane: &Value,
    machine: &Value,
    server: &str,
) -> Result<Plan, Stop> {
    let spec = &plane["spec"];
    let for_role = |held: bool, fields: &[&str]| -> Vec<Value> {
        let fields = fields.iter().filter(|_| held);
        fields.map(|field| spec[field].clone()).collect()
    };
    let is_server = Role::SERVER.iter().any(|role| role.is_held_by(machine));
    let is_control_plane = Role::ControlPlane.is_held_by(machine);
    let everywhere = [
        "agentEnvVars",
        "kubernetesVersion",
        "machineGlobalConfig",
        "machineSelectorConfig",
        "machineSelectorFiles",
        "provisionGeneration",
        "registries",
    ];
    let drain_hash = digest((
        for_role(true, &everywhere),
        for_role(Role::Etcd.is_held_by(machine), &["etcd"]),
        is_server && spec["localClusterAuthEndpoint"]["enabled"] == true,
        machine.annotation("rke.cattle.io/labels"),
        machine.annotation("rke.cattle.io/taints"),
    ));
    let restart_stamp = digest((drain_hash, server));
    Ok(Plan {
        version: spec["kubernetesVersion"].text().to_owned(),
        restart_stamp,
        drain_hash,
        major: digest((
            restart_stamp,
            for_role(is_server, &["chartValues"]),
            for_role(is_control_plane, &["additionalManifest"]),
        )),
        minor: digest(is_control_plane.then(|| plane.annotation(CLUSTER_SPEC))),
    })
}

fn digest(content: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    hasher.finish()
}
