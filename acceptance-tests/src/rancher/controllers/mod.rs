//! Rancher's and Cluster API's controllers. A change wakes its cluster, and one pass then runs
//! them all in order against the cache.

pub(crate) mod access;
mod capi_cluster;
mod control_plane;
mod deletion;
mod deployments;
mod finalizers;
mod hosts;
mod init_node;
mod machine_deletion;
mod machine_status;
pub(crate) mod machines;
mod management_cluster;
mod node_plan;
pub(crate) mod operations;
pub(crate) mod planner;
mod pools;
pub(crate) mod queue;
mod status;
mod tiers;
mod typed;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::State;
use super::cache::cluster_of;
use super::http::Outcome;
use super::json::{CREATOR, Json};
use super::kind::{Key, Kind};
use super::world::{Hold, Timing, World};

pub(super) fn on_change(state: &Arc<State>, kind: Kind, object: &Value) {
    if let Some(cluster) = cluster_of(kind, object) {
        state.wake(&cluster);
    }
    if matches!(kind, Kind::Secret | Kind::ConfigMap) {
        for cluster in object
            .annotation(node_plan::AUTHORIZED)
            .split_terminator(',')
        {
            state.wake(&Key::of(object).sibling(cluster));
        }
    }
    if matches!(kind, Kind::MachineConfig(_) | Kind::Secret) {
        state.wake_blocked();
        access::follow_creator(state, kind, object);
    }
}

/// What the controllers remember of one cluster, in place of Rancher's plan secrets and caches.
#[derive(Default)]
struct Memory {
    uid: String,
    creator: String,
    management_id: String,
    first_seen: Option<Instant>,
    /// The cluster generation that the control plane was last written from.
    copied_generation: Value,
    /// Why the control plane and pools could not be produced.
    error: Option<String>,
    /// The control plane's spec as it was last copied, from which the next patch is worked out.
    copied_spec: Value,
    /// The version of the control plane that the planner last looked at.
    planned: String,
    hosts: HashMap<String, hosts::Host>,
    last_handed_out: Option<Instant>,
    /// What the planner waits for on each machine that it has reached; empty if nothing.
    progress: HashMap<String, String>,
    init_node: String,
    /// Members of etcd whose machines went while nobody could drop them.
    orphaned_members: usize,
    /// The machines whose drain and etcd hook Rancher itself has waived.
    forced_out: HashSet<String>,
    /// The annotations of each machine whose deletion met a pause.
    asleep: HashMap<String, Value>,
    holds_beacon: bool,
    /// Whether the planner failed over something that the spec names, and so keeps retrying.
    lacks_source: bool,
    /// Whether the Cluster API cluster is paused, now and when the pass began.
    paused: bool,
    was_paused: bool,
    operations: operations::Progress,
    timers: HashMap<&'static str, (String, Instant)>,
}

impl Memory {
    /// Whether a new Secret or machine config could get the cluster going again.
    fn is_blocked(&self) -> bool {
        self.error.is_some() || self.lacks_source
    }
}

/// One run of the controllers for one cluster.
struct Pass<'a> {
    state: &'a Arc<State>,
    key: &'a Key,
    cluster: Arc<Value>,
    world: World,
    timing: Timing,
    memory: &'a mut Memory,
    /// Whether something is waiting only for time to go by.
    again: bool,
}

impl Pass<'_> {
    async fn run(&mut self) -> Outcome<()> {
        if self.world.holds(Hold::Controllers) {
            return Ok(());
        }
        let uid = self.cluster["metadata"]["uid"].text().to_owned();
        if uid != self.memory.uid {
            if !self.memory.uid.is_empty() && !deletion::collect_garbage(self).await? {
                return Ok(());
            }
            let creator = self.cluster.annotation(CREATOR).to_owned();
            *self.memory = Memory {
                uid,
                creator,
                first_seen: Some(Instant::now()),
                ..Memory::default()
            };
        }
        if self.cluster.is_null() {
            return Ok(());
        }
        if self.cluster.is_deleting() {
            return deletion::finalize(self).await;
        }
        control_plane::apply_empty_set(self).await?;
        finalizers::add(self).await?;
        management_cluster::create(self);
        control_plane::generate(self).await?;
        capi_cluster::load(self).await?;
        deployments::reconcile(self).await?;
        machines::add_bootstraps(self).await?;
        planner::reconcile(self).await?;
        machine_status::reconcile(self).await?;
        status::publish(self).await?;
        access::reconcile(self).await
    }

    fn owned(&self, kind: Kind) -> Vec<Arc<Value>> {
        self.state.cache.of_cluster(kind, self.key)
    }

    fn control_plane(&self) -> Option<Arc<Value>> {
        self.state.cache.get(Kind::ControlPlane, self.key)
    }

    /// The machines that are not being deleted.
    fn members(&self) -> Vec<Arc<Value>> {
        self.owned(Kind::Machine)
            .into_iter()
            .filter(|machine| !machine.is_deleting())
            .collect()
    }

    /// Saves the cluster as Rancher's controllers do: whole, and through its Go types.
    async fn save(&mut self, edit: impl FnOnce(&mut Value)) -> Outcome<()> {
        let mut cluster = Value::clone(&self.cluster);
        edit(&mut cluster);
        cluster["spec"] = typed::normalized(&cluster["spec"], self.state.profile);
        self.cluster = self.state.replace(Kind::Cluster, &cluster).await?;
        Ok(())
    }

    /// Whether `timer` has been running on this `subject` for `duration`. A new subject restarts
    /// it.
    fn has_waited(&mut self, timer: &'static str, subject: String, duration: Duration) -> bool {
        let started = match self.memory.timers.get(timer) {
            Some((current, started)) if *current == subject => *started,
            _ => Instant::now(),
        };
        self.memory.timers.insert(timer, (subject, started));
        let done = started.elapsed() >= duration;
        self.again |= !done;
        done
    }
}
