//! Which server each node joins.
//!
//! Follows Rancher's `pkg/capr/planner/initnode.go`, and `determineJoinURL` in `planner.go`.

use std::sync::Arc;

use serde_json::Value;

use super::Pass;
use super::machines::Role;
use super::step::Stop;
use crate::rancher::json::{Json, sha256};

const CHOSEN: &str = "rke.cattle.io/init-node-machine-id";

/// The init node stays until its machine is deleted, dead or not.
pub(super) fn elect(pass: &mut Pass) -> Result<Arc<Value>, Stop> {
    let mut candidates = pass.members();
    candidates.retain(|machine| Role::Etcd.is_held_by(machine));
    let find = |test: &dyn Fn(&Value) -> bool| candidates.iter().find(|machine| test(machine));
    let elected = match pass.cluster.label(CHOSEN) {
        "" => find(&|machine| machine.name() == pass.memory.init_node)
            .or_else(|| find(&|machine| pass.has_node(machine)))
            .or(candidates.first())
            .ok_or("waiting for viable init node".to_owned()),
        id => find(&|machine| machine.label("rke.cattle.io/machine-id") == id).ok_or(format!(
            "unable to find designated init node matching machine ID {id}"
        )),
    };
    let elected = elected.map_err(Stop::Waiting)?.clone();
    pass.memory.init_node = elected.name().to_owned();
    Ok(elected)
}

/// The control-plane machines that a worker could join.
pub(super) fn control_planes(pass: &Pass) -> Vec<Arc<Value>> {
    let mut machines = pass.members();
    machines.retain(|machine| Role::ControlPlane.is_held_by(machine) && pass.has_node(machine));
    machines
}

/// Servers join the init node. A worker keeps its server for as long as that one stays.
pub(super) fn server_of(pass: &Pass, machine: &Value) -> String {
    if machine.name() == pass.memory.init_node {
        return String::new();
    }
    if Role::SERVER.iter().any(|role| role.is_held_by(machine)) {
        return pass.memory.init_node.clone();
    }
    let servers = control_planes(pass);
    let current = pass.host(machine).map(|host| host.joined_to.as_str());
    let by_uid = usize::from(sha256(machine["metadata"]["uid"].text())[0]) * servers.len() / 256;
    let kept = servers.iter().find(|server| Some(server.name()) == current);
    kept.or(servers.get(by_uid))
        .map_or("", |server| server.name())
        .to_owned()
}
