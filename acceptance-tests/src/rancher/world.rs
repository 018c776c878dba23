//! What a test controls: how fast Rancher is, and what is wrong with a cluster.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use crate::workload::cluster::Cluster;

/// How long things take. The defaults are tens of milliseconds, to keep tests fast.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// Added to every request.
    pub latency: Duration,
    /// From a change to the controllers' reaction.
    pub reaction: Duration,
    /// How long the control plane keeps its old `Ready` after it has observed a new spec.
    pub stale: Duration,
    /// How long a `Ready` outlasts the pass that hands out a minor change.
    pub recheck: Duration,
    /// How long a node takes to apply a plan.
    pub plan: Duration,
    /// From a snapshot's file to its object, not counting the time that the Beacon is held.
    pub listing: Duration,
    /// How long `v1beta2` keeps a machine's health once its cluster is out of reach.
    pub connection_grace: Duration,
    /// How long each phase of a snapshot, restore or rotation lasts.
    pub phase: Duration,
    /// From a standard user's create until they may read the object.
    pub access: Duration,
    /// How long a request to a workload cluster hangs while its agent is gone. Rancher takes 30 s.
    pub dial: Duration,
    /// Whether Steve answers a cluster's create only once the controllers are idle. It spares
    /// the upstream provider a five-second sleep; a benchmark must turn it off.
    pub settle_steve_creates: bool,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            latency: Duration::ZERO,
            reaction: Duration::from_millis(15),
            stale: Duration::from_millis(60),
            recheck: Duration::from_millis(300),
            plan: Duration::from_millis(15),
            listing: Duration::from_millis(100),
            connection_grace: Duration::from_millis(50),
            phase: Duration::from_millis(30),
            access: Duration::from_millis(150),
            dial: Duration::from_millis(50),
            settle_steve_creates: true,
        }
    }
}

/// The state of the host behind a machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Healthy,
    /// It takes plans, but its node is not ready and its kubelet probe fails.
    Unhealthy,
    /// Its node is ready, but its kubelet probe fails.
    FailingProbe,
    /// Its node is ready, but its etcd probe fails.
    FailingEtcd,
    /// Every plan that it is handed fails.
    FailingInstall,
    /// Its node is ready, but short of disk space.
    UnderPressure,
    /// It is gone: it takes no plan, and its node has stopped reporting.
    Dead,
}

/// Something that a test can hold up for one cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hold {
    /// No node applies a plan: `Ready` is `Unknown`, with `waiting for plan to be applied`.
    Rollout,
    /// The planner meets a hard error: the control plane's status freezes, even at `Ready`.
    Planner,
    /// No controller touches the cluster at all.
    Controllers,
    /// A deleted cluster keeps its machines and finalizers.
    Deletion,
    /// Registration tokens exist, but their commands are empty.
    RegistrationToken,
    /// The standard user who created the cluster has no access to it: revoked, or not yet given.
    Access,
    /// That user's role lacks the machines, so their filtered list is wrongly empty.
    MachineAccess,
    /// That user's role lacks the control plane, as a cluster member's does.
    ControlPlaneAccess,
    /// Inside the cluster, that user may read only what a member may: nodes and `/readyz`.
    WorkloadAccess,
    /// The agent is gone, and Rancher has yet to notice: `Connected` holds, and requests hang.
    Tunnel,
}

/// An operation that a counter in the spec requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Snapshot,
    Restore,
    CertificateRotation,
    KeyRotation,
}

/// Something that a node did: `started`, `restarted`, `cordoned` (just before a restart that was
/// drained), `snapshot`, `stopped`, `restored FILE`, `keys STAGE`, or `ran STEPS` after each plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub node: String,
    pub what: String,
}

impl Event {
    pub(crate) fn new(node: &str, what: &str) -> Self {
        Self {
            node: node.into(),
            what: what.into(),
        }
    }
}

/// One cluster's circumstances, kept by name: they may precede the cluster and outlast it.
#[derive(Clone, Default)]
pub(crate) struct World {
    pub holds: HashSet<Hold>,
    pub down: bool,
    pub agent_down: bool,
    pub events: Vec<Event>,
    pub has_unapplied_plans: bool,
    pub init_node: String,
    /// The nodes that a disruption budget keeps from being drained.
    pub undrainable: HashSet<String>,
    /// The nodes that the planner has begun to drain, in order.
    pub drained: Vec<String>,
    /// The `Ready` of each machine's node, as Rancher mirrors it.
    pub nodes: HashMap<String, &'static str>,
    pub health: HashMap<String, Health>,
    pub frozen: HashMap<Operation, String>,
    pub doomed: HashSet<Operation>,
    pub operations: Vec<Operation>,
    pub empty_applies: usize,
    pub workload: Option<Arc<Cluster>>,
}

impl World {
    pub fn holds(&self, hold: Hold) -> bool {
        self.holds.contains(&hold)
    }

    pub fn health_of(&self, machine: &str) -> Health {
        if self.down {
            Health::Dead
        } else {
            self.health.get(machine).copied().unwrap_or_default()
        }
    }
}
