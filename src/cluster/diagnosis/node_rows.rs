//! The list of a cluster's nodes.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::Display;

use super::evidence::Evidence;
use crate::cluster::state::Turn;
use crate::rancher::{Machine, Role};
use crate::wording::listed_up_to;

/// Those that need a look come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NodeState {
    Down,
    Updating,
    Deleting,
    Joining,
    Queued,
    Unknown,
    Ready,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NodeRow {
    name: String,
    instance_id: Option<String>,
    machine: String,
    roles: Vec<&'static str>,
    version: String,
    pub state: NodeState,
    #[serde(skip)]
    label: String,
}

impl NodeRow {
    pub fn of(seen: &Evidence, machine: &Machine) -> Self {
        let state = match seen.state.turn(machine, &seen.planner) {
            _ if machine.is_terminating() => NodeState::Deleting,
            _ if machine.is_dead() => NodeState::Down,
            _ if !machine.has_joined() => NodeState::Joining,
            _ if !machine.is_up() || seen.is_paused() => NodeState::Unknown,
            Turn::Current => NodeState::Updating,
            Turn::Queued => NodeState::Queued,
            Turn::Unknown => NodeState::Unknown,
            Turn::Done => NodeState::Ready,
        };
        Self {
            name: machine.host_name().into(),
            instance_id: machine.instance_id().map(Into::into),
            machine: machine.name().into(),
            roles: machine.roles().iter().map(Role::name).collect(),
            version: machine.kubelet_version().into(),
            state,
            label: machine.node_and_instance(),
        }
    }
}

/// One line for all nodes of a state, roles and version.
pub fn folded(rows: &[NodeRow]) -> Vec<String> {
    let mut alike = BTreeMap::<_, Vec<&str>>::new();
    for row in rows {
        let key = (row.state, row.roles.join(","), &row.version);
        alike.entry(key).or_default().push(&row.label);
    }
    let width = alike
        .keys()
        .map(|(_, roles, _)| roles.len())
        .max()
        .unwrap_or_default();
    let line = |((state, roles, version), mut names): ((NodeState, String, &String), Vec<&str>)| {
        names.sort_unstable();
        let (count, names) = (names.len(), listed_up_to(3, names));
        format!("{count:>5} {state:<8}  {roles:<width$}  {version:<15}  {names}")
    };
    alike.into_iter().map(line).collect()
}
