//! `NodeGroupState`: each instance of a group, with its machine and its phase.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::num::NonZeroUsize;

use jiff::Timestamp;

use super::RollPolicy;
use super::history::{InstanceHistory, Living, Seen};
use super::instance::InstancePhase::{NeverJoined, Removed};
use super::instance::{GroupInstance, InstancePhase, has_lasted};
use super::limit::{InstanceCounts, ReplacementCause};
use crate::aws::{Group, History, Instance, Lifecycle};
use crate::cluster::state::PauseEffect;
use crate::rancher::{Machine, ManagementNode, NodeHealth};

/// What AWS and Rancher report of a group and its cluster.
#[derive(Clone, Debug, Default)]
pub struct NodeGroupReading {
    pub group: Group,
    pub activity: History,
    /// All of the cluster's, whoever launched them.
    pub machines: Vec<Machine>,
    /// Those of other clusters, each with its cluster's name. Read only before a termination.
    pub elsewhere: Vec<(String, Machine)>,
    pub nodes: Vec<ManagementNode>,
    pub is_reachable: bool,
    /// A snapshot, restore or rotation that is running, in words.
    pub operation: Option<String>,
    pub pause: PauseEffect,
    pub now: Timestamp,
}

/// The machines of each instance.
struct MachineIndex<'a>(HashMap<&'a str, Vec<&'a Machine>>);

impl<'a> MachineIndex<'a> {
    fn new(machines: &'a [Machine]) -> Self {
        let mut index = HashMap::<_, Vec<_>>::new();
        for (id, machine) in machines
            .iter()
            .filter_map(|one| one.instance_id().zip(Some(one)))
        {
            index.entry(id).or_default().push(machine);
        }
        Self(index)
    }

    fn of(&self, id: &str) -> &[&'a Machine] {
        self.0.get(id).map_or(&[], Vec::as_slice)
    }
}

pub struct NodeGroupState {
    pub reading: NodeGroupReading,
    pub policy: RollPolicy,
    pub instances: Vec<GroupInstance>,
    /// The machines of instances that have ended.
    pub orphaned_machines: Vec<Machine>,
    pub history: InstanceHistory,
}

impl NodeGroupState {
    pub fn of(reading: NodeGroupReading, policy: &RollPolicy, before: &InstanceHistory) -> Self {
        let mut state = Self {
            policy: policy.clone(),
            instances: Vec::new(),
            orphaned_machines: Vec::new(),
            history: InstanceHistory {
                instances: seen_instances(&reading, before),
                ..before.clone()
            },
            reading,
        };
        let (instances, machines) = (&state.reading.group.instances, &state.reading.machines);
        let index = MachineIndex::new(machines);
        let listed = instances
            .iter()
            .map(|one| state.instance(one, index.of(&one.id)));
        let listed = Vec::from_iter(listed);
        let orphaned_machines = machines.iter().filter(|one| state.is_orphaned(one));
        (state.instances, state.orphaned_machines) = (listed, orphaned_machines.cloned().collect());

        state.note_surge();
        state.update_history();
        state
    }

    /// The same reading, with the machines of other clusters.
    pub(super) fn with_elsewhere(mut self, elsewhere: Vec<(String, Machine)>) -> Self {
        self.reading.elsewhere = elsewhere;
        Self::of(self.reading, &self.policy, &self.history)
    }

    fn note_surge(&mut self) {
        let marks = self.on_standby().filter_map(GroupInstance::marked_at);
        let Some(start) = marks.min() else {
            return;
        };
        for instance in (self.instances.iter_mut()).filter(|one| !one.aws.is_on_standby()) {
            let registered = instance.machine.as_ref().and_then(Machine::registered_at);
            let seen = self.history.instances.get(instance.id());
            let came = registered.map(|at| at.as_second());
            let came = came.or(seen.map(|seen| seen.since));
            instance.is_surge = came.is_none_or(|at| at >= start.as_second());
        }
    }

    fn update_history(&mut self) {
        for instance in self.instances.iter().filter(|one| !one.is_outdated) {
            if let Some(seen) = self.history.instances.get_mut(instance.id()) {
                seen.hash.clone_from(&self.policy.hash);
            }
        }
        self.history.orphaned = NonZeroUsize::new(self.orphaned_machines.len());
        let running = self.instances.iter().filter_map(|one| one.machine.as_ref());
        let own = Vec::from_iter(running.clone().chain(&self.orphaned_machines));
        if !own.is_empty() {
            self.history.has_servers = own.iter().any(|one| one.roles().is_server());
        }
        let activity = &self.reading.activity;
        let mut ids = self
            .orphaned_machines
            .iter()
            .filter_map(Machine::instance_id);
        if running.count() > 0 || ids.any(|id| activity.has_had(id)) {
            self.history.proven.clone_from(&self.reading.group.arn);
        }
        // One that was attached says nothing of the group's own user data.
        let launch = |id: &str| match self.history.instances.get(id) {
            _ if activity.ran_before.contains(id) => None,
            Some(seen) => Some(seen.launched_at.unwrap_or(seen.since)),
            None => activity.launch(id).map(|at| at.as_second()),
        };
        let launches = own.iter().filter_map(|one| launch(one.instance_id()?));
        self.history.serves_since = launches.chain(self.history.serves_since).min();
        let living = self.instances.iter().filter(|one| one.is_living());
        self.history.living = living.map(|one| self.living(one)).collect();
        self.history.pause = self.reading.pause;
    }

    fn living(&self, instance: &GroupInstance) -> Living {
        Living {
            version: self.reading.group.version_of(&instance.aws),
            is_outdated: instance.is_outdated,
            is_on_standby: instance.is_on_standby(),
            is_surge: instance.is_surge,
            hash: (self.history.instances.get(instance.id()))
                .map_or_else(String::new, |seen| seen.hash.clone()),
        }
    }

    pub fn arn(&self) -> &str {
        &self.reading.group.arn
    }

    pub(super) fn in_phase(&self, phase: InstancePhase) -> impl Iterator<Item = &GroupInstance> {
        self.instances.iter().filter(move |one| one.is(phase))
    }

    pub(super) fn on_standby(&self) -> impl Iterator<Item = &GroupInstance> {
        self.instances.iter().filter(|one| one.is_on_standby())
    }

    pub(super) fn instance_machines(&self) -> impl Iterator<Item = &Machine> {
        self.instances.iter().filter_map(|one| one.machine.as_ref())
    }

    pub fn is_proven(&self) -> bool {
        !self.arn().is_empty() && self.history.proven == self.arn()
    }

    /// Whether it has nodes whose health cannot be told.
    pub fn is_blind(&self) -> bool {
        !self.reading.is_reachable && self.instance_machines().any(Machine::has_joined)
    }

    pub fn counts(&self) -> InstanceCounts {
        self.counts_of(self.instances.iter())
    }

    pub(super) fn counts_of<'a>(
        &self,
        instances: impl Iterator<Item = &'a GroupInstance>,
    ) -> InstanceCounts {
        let mut counts = InstanceCounts {
            dead: self.orphaned_machines.len(),
            ..InstanceCounts::default()
        };
        for cause in instances.filter_map(GroupInstance::reason) {
            *counts.count(cause) += 1;
        }
        counts
    }

    /// The instances that an apply would replace.
    pub fn due(&self) -> impl Iterator<Item = &GroupInstance> {
        let rolls = self.policy.rolls_servers || !self.history.has_servers;
        (self.instances.iter()).filter(move |one| match one.reason() {
            _ if self.policy.is_paused => false,
            Some(ReplacementCause::Outdated) => self.living(one).is_due(rolls),
            reason => reason.is_some(),
        })
    }

    /// Those that have no machine, and whose next step is their termination.
    pub fn unused(&self) -> impl Iterator<Item = &GroupInstance> {
        let is_unused = |one: &&GroupInstance| matches!(one.phase, NeverJoined | Removed);
        (self.instances.iter().filter(is_unused)).filter(|one| one.machine.is_none())
    }

    pub fn has_stale_marks(&self) -> bool {
        self.instances.iter().any(|one| one.stale_mark().is_some())
    }

    fn instance(&self, instance: &Instance, machines: &[&Machine]) -> GroupInstance {
        // A host that has registered twice has a stale machine too, which can only go second.
        let machine =
            (machines.iter().copied()).max_by_key(|one| (one.is_up(), one.registered_at()));
        let seen = self.history.instances.get(&instance.id).cloned();
        let seen = seen.unwrap_or_default();
        GroupInstance {
            phase: InstancePhase::of(instance, machine, &seen, &self.reading, &self.policy),
            aws: instance.clone(),
            machine: machine.cloned(),
            is_outdated: self
                .reading
                .group
                .is_outdated(instance, self.policy.version),
            has_ready_machine: machine.is_some_and(Machine::is_ready),
            is_surge: false,
        }
    }

    /// Absence alone proves nothing: the instance may have been detached, and run on.
    fn is_orphaned(&self, machine: &Machine) -> bool {
        let (activity, now) = (&self.reading.activity, self.reading.now);
        let Some(id) = machine.instance_id() else {
            return false;
        };
        if let Some(listed) = self.reading.group.instance(id) {
            return listed.lifecycle == Lifecycle::Terminating && is_not_reporting(machine);
        }
        let has_long_stopped_reporting = match machine.health() {
            NodeHealth::NotReporting => {
                has_lasted(machine.health_since(), self.policy.dead_after, now)
            }
            NodeHealth::NotJoined => {
                has_lasted(machine.registered_at(), self.policy.join_timeout, now)
            }
            _ => false,
        };
        let was_ours = self.history.instances.contains_key(id) || activity.has_had(id);
        activity.terminated.contains(id)
            || (was_ours && has_long_stopped_reporting && !activity.detached.contains(id))
    }
}

pub fn is_not_reporting(machine: &Machine) -> bool {
    matches!(
        machine.health(),
        NodeHealth::NotReporting | NodeHealth::NotJoined
    )
}

fn seen_instances(reading: &NodeGroupReading, before: &InstanceHistory) -> BTreeMap<String, Seen> {
    let listed = reading.group.instances.iter().map(|one| one.id.as_str());
    // From another region or account, every instance would look gone.
    let is_same_place = before.proven.is_empty()
        || reading.group.arn.is_empty()
        || Group::place(&before.proven) == Group::place(&reading.group.arn);
    let lingering = (reading.machines.iter().filter_map(Machine::instance_id)).filter(|id| {
        is_same_place
            && before.instances.contains_key(*id)
            && !reading.activity.detached.contains(*id)
    });
    let index = MachineIndex::new(&reading.machines);
    let seen = |id| seen(reading, id, index.of(id), before.instances.get(id));
    let ids = BTreeSet::from_iter(listed.chain(lingering));
    ids.into_iter().map(|id| (id.into(), seen(id))).collect()
}

fn seen(reading: &NodeGroupReading, id: &str, its: &[&Machine], earlier: Option<&Seen>) -> Seen {
    let activity = &reading.activity;
    let signs = its.iter().filter_map(|one| one.registered_at());
    let signs = signs.chain(activity.entered.get(id).copied());
    let signs = signs
        .map(|at| at.as_second())
        .chain(earlier.map(|seen| seen.since));
    let launch = activity.launch(id).map(|at| at.as_second());
    let has_joined =
        earlier.is_some_and(|seen| seen.has_joined) || its.iter().any(|one| one.has_joined());

    // A host that has moved here can leave behind a machine that does not report.
    let runs_there = |(_, one): &&(String, Machine)| {
        one.instance_id() == Some(id) && !(has_joined && one.health() == NodeHealth::NotReporting)
    };
    let elsewhere = reading.elsewhere.iter().find(runs_there);
    let other_cluster = elsewhere.map(|(name, _)| name);
    let other_cluster = other_cluster.or(earlier.map(|seen| &seen.other_cluster));
    let works_here = its.iter().any(|one| one.is_up());
    Seen {
        since: signs.fold(reading.now.as_second(), i64::min),
        launched_at: (launch.or(earlier.and_then(|seen| seen.launched_at)))
            .filter(|_| !activity.ran_before.contains(id)),
        has_joined,
        other_cluster: (other_cluster.filter(|_| !works_here).cloned()).unwrap_or_default(),
        hash: earlier.map_or_else(String::new, |seen| seen.hash.clone()),
    }
}
