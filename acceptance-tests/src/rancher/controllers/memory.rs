//! What outlasts a pass, and is in no object.
//!
//! A host stands for a plan secret of Rancher's `pkg/capr/planner/store.go`, and for its machine.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use serde_json::Value;

use super::node_plan::Plan;
use crate::rancher::world::Operation;
use crate::workload::disk::Disk;
use crate::workload::drain::Drain;

/// What the controllers remember of one cluster, in place of Rancher's plan secrets and caches.
#[derive(Default)]
pub(super) struct InMemoryState {
    pub uid: String,
    pub creator: String,
    pub management_id: String,
    pub first_seen: Option<Instant>,
    /// The cluster generation that the control plane was last written from.
    pub copied_generation: Value,
    /// Why the control plane and pools could not be produced.
    pub error: Option<String>,
    /// The control plane's spec as it was last copied, from which the next patch is worked out.
    pub copied_spec: Value,
    /// The version of the control plane that the planner last looked at.
    pub planned: String,
    pub hosts: HashMap<String, Host>,
    pub disk: Disk,
    pub last_handed_out: Option<Instant>,
    /// What the planner waits for on each machine that it has reached; empty if nothing.
    pub progress: HashMap<String, String>,
    pub init_node: String,
    /// Members of etcd whose machines went while nobody could drop them.
    pub orphaned_members: usize,
    /// The machines whose drain and etcd hook Rancher itself has waived.
    pub forced_out: HashSet<String>,
    /// The annotations of each machine whose deletion met a pause.
    pub asleep: HashMap<String, Value>,
    pub holds_beacon: bool,
    /// Whether the planner failed over something that the spec names, and so keeps retrying.
    pub lacks_source: bool,
    /// Whether the Cluster API cluster is paused, now and when the pass began.
    pub paused: bool,
    pub was_paused: bool,
    pub operations: Progress,
    pub timers: HashMap<&'static str, (String, Instant)>,
}

impl InMemoryState {
    /// Whether a new Secret or machine config could get the cluster going again.
    pub fn is_blocked(&self) -> bool {
        self.error.is_some() || self.lacks_source
    }
}

/// What a plan secret can hold.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Assignment {
    Ordinary(Plan),
    /// An operation's plan, which has neither a restart stamp nor a drain hash.
    Task {
        id: String,
        events: Vec<String>,
    },
}

/// A machine has one from its first plan on.
pub(super) struct Host {
    pub assigned: Assignment,
    pub applied: Option<Assignment>,
    pub handed_at: Instant,
    /// Whether the assigned plan has been tried, and has failed.
    pub failed: bool,
    /// Whether the probes have passed since the plan was applied.
    pub was_healthy: bool,
    /// The machine whose address is in its config; empty for the init node.
    pub joined_to: String,
    /// From the start of a drain until the node is uncordoned.
    pub cordoned: bool,
    pub drain: Option<Drain>,
    /// The plan that RKE2 last started with. From then on there is a Node.
    pub started_with: Option<Plan>,
    pub running: bool,
    pub is_member: bool,
    /// Whether its Node was deleted, or given to another host.
    pub lost_node: bool,
}

impl Host {
    pub fn is_in_sync(&self) -> bool {
        self.applied.as_ref() == Some(&self.assigned)
    }
}

/// What the nodes know about operations, and the API does not show.
#[derive(Default)]
pub(super) struct Progress {
    /// Operations whose current run is going to fail.
    pub failing: HashSet<Operation>,
    /// Snapshots that are on disk, but have no object yet.
    pub unpublished: Vec<Value>,
    pub rotating_certificates: Option<i64>,
    pub used_key_generations: HashSet<i64>,
    pub started: usize,
}
