//! The input of the pre-flight check: which nodes a change drains and how, and any upgrade.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::effects::{self, Drain, Effect, NodeEffect, PoolChange, RancherInfo};
use crate::cluster::spec::pointer::VERSION;
use crate::cluster::spec::{Change, drain_options};
use crate::cluster::state::ClusterState;
use crate::kube::Object;
use crate::rancher::{Behaviour, Cluster, Machine, NodeHealth, Pool, ServerVersion, Version};

#[derive(Clone, Default)]
pub struct DrainPlan {
    /// As the change leaves it.
    pub cluster: Cluster,
    /// By node.
    pub drains: HashMap<String, NodeDrain>,
    /// Why there may be more drains than those.
    pub unknown_drains: Option<String>,
    pub upgrade: Option<Upgrade>,
    /// Whether the apply takes a snapshot before that upgrade.
    pub takes_snapshot: bool,
    /// A refusal could then only stand in the way of the revert or the fix.
    pub is_stuck_already: bool,
    /// Whether machines are deleted, to which the cluster's drain options do not apply.
    pub is_removal: bool,
    /// The node group whose machines those are.
    pub group: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Upgrade {
    pub from: Version,
    pub to: Version,
}

impl Upgrade {
    pub fn between(from: &str, to: &str) -> Option<Self> {
        let (from, to) = Version::parse(from).zip(Version::parse(to))?;
        (from < to).then_some(Self { from, to })
    }

    /// Whether it is the step to Kubernetes 1.`minor`, or past it.
    pub fn reaches(&self, minor: u32) -> bool {
        self.from.minor < minor && minor <= self.to.minor
    }
}

impl DrainPlan {
    pub fn of_edit(
        change: &Change,
        effects: &[Effect],
        state: &ClusterState,
        rancher_info: &RancherInfo,
    ) -> Self {
        let mut drain_plan = Self::new(&change.after, state);
        let machines = Vec::from_iter(state.seen());
        for (machine, effect) in effects::node_effects(effects, change, &machines, rancher_info) {
            if let NodeEffect::Restart(drain @ (Drain::Yes | Drain::OnOldRancher)) = effect {
                drain_plan.restart(state, machine, drain == Drain::Yes);
            }
        }
        for effect in effects {
            if let Effect::Pool(name, outcome) = effect
                && let Some(pool) =
                    Pool::find(&change.after, name).or(Pool::find(&change.before, name))
            {
                drain_plan.shrink(state, pool, *outcome);
            }
        }
        let (from, to) = change.texts(VERSION);
        drain_plan.upgrade = Upgrade::between(from, to);
        drain_plan
    }

    /// Of restarting every node, to give it this version.
    pub fn of_restart(state: &ClusterState, version: Option<&str>) -> Self {
        let mut drain_plan = Self::new(&state.cluster, state);
        for machine in state.seen() {
            drain_plan.restart(state, machine, true);
        }
        let from = state.cluster.kubernetes_version();
        drain_plan.upgrade = version.and_then(|to| Upgrade::between(from, to));
        drain_plan
    }

    pub fn of_removal<'a>(
        cluster: &Cluster,
        machines: impl IntoIterator<Item = &'a Machine>,
    ) -> Self {
        let mut drain_plan = Self {
            cluster: cluster.clone(),
            is_removal: true,
            ..Self::default()
        };
        for machine in machines {
            drain_plan.is_stuck_already |= machine.is_terminating();
            if machine.health() != NodeHealth::NotReporting && !machine.skips_drain() {
                drain_plan.drain(machine, DrainRules::DELETION, !machine.has_drain_timeout());
            }
        }
        drain_plan
    }

    /// Of the drain that a machine is in. Rancher goes on with it even once draining is turned off.
    pub fn of_running_drain(cluster: &Cluster, machine: &Machine) -> Self {
        if machine.is_terminating() {
            return Self::of_removal(cluster, [machine]);
        }
        let options = drain_options(cluster, machine.roles().is_server());
        let mut drain_plan = Self::default();
        drain_plan.drain(machine, DrainRules::of(options), true);
        drain_plan
    }

    /// With a rotation besides. An older Rancher drains for that, but not always every node.
    pub fn add_rotation(&mut self, state: &ClusterState, version: Option<&ServerVersion>) {
        if version.is_none_or(|version| version.has(Behaviour::OperationsDrain)) {
            (state.seen()).for_each(|machine| self.restart(state, machine, false));
        }
    }

    /// Whether any change to this cluster can drain a node.
    pub fn may_drain(cluster: &Object) -> bool {
        let is_on = |of_servers| drain_options(cluster, of_servers)["enabled"] == true;
        is_on(true) || is_on(false) || Pool::all(cluster).iter().any(Pool::drains_before_delete)
    }

    /// One that drains nothing yet.
    pub fn new(cluster: &Object, state: &ClusterState) -> Self {
        Self {
            cluster: Cluster(cluster.clone()),
            unknown_drains: unknown_drains(state).filter(|_| Self::may_drain(cluster)),
            is_stuck_already: state.cluster.is_draining() || state.seen().any(Machine::is_draining),
            ..Self::default()
        }
    }

    fn restart(&mut self, state: &ClusterState, machine: &Machine, is_certain: bool) {
        let options = drain_options(&self.cluster, machine.roles().is_server());
        // Rancher never drains a cluster's only machine.
        if options["enabled"] == true && state.seen().nth(1).is_some() {
            self.drain(machine, DrainRules::of(options), is_certain);
        }
    }

    fn shrink(&mut self, state: &ClusterState, pool: Pool, outcome: PoolChange) {
        if !outcome.deletes_machines() {
            return;
        }
        let mut members =
            Vec::from_iter(state.seen().filter(|one| one.pool() == Some(pool.name())));
        members.sort_by_key(|one| (!one.is_dead(), one.text("/metadata/creationTimestamp")));
        let (leaving, is_certain) = match outcome {
            PoolChange::Resized { to, .. } => (members.len().saturating_sub(to), !pool.is_paused()),
            PoolChange::Rebuilt => (members.len(), !pool.is_paused()),
            _ => (members.len(), matches!(outcome, PoolChange::Removed { .. })),
        };
        for machine in members.into_iter().take(leaving) {
            // Up to Rancher 2.13, the machines that a rebuild replaces keep the pool's old settings.
            let goes_by_its_own = outcome == PoolChange::Rebuilt && !machine.skips_drain();
            let has_timeout = match goes_by_its_own {
                true => machine.has_drain_timeout(),
                false => pool.has_drain_timeout(),
            };
            if goes_by_its_own || pool.drains_before_delete() {
                self.drain(machine, DrainRules::DELETION, is_certain && !has_timeout);
            }
        }
    }

    /// Of two drains of one node, the certain one counts, and else the first.
    fn drain(&mut self, machine: &Machine, rules: DrainRules, is_certain: bool) {
        let (node, drain) = (machine.node_name(), NodeDrain { rules, is_certain });
        let first = self.drains.get(node);
        if !node.is_empty() && first.is_none_or(|first| is_certain && !first.is_certain) {
            self.drains.insert(node.to_owned(), drain);
        }
    }
}

/// A standard user's list comes from a cache, which can be from before a machine joined.
fn unknown_drains(state: &ClusterState) -> Option<String> {
    match state.counted() {
        Err(reason) => Some(format!("its machines could not be listed: {reason}")),
        Ok(machines) => {
            let nodeless = machines.into_iter().find(|one| one.node_name().is_empty());
            let name = nodeless.filter(|_| state.may_be_incomplete())?.name();
            Some(format!(
                "the token's user sees no node for machine {name} yet"
            ))
        }
    }
}

#[derive(Clone)]
pub struct NodeDrain {
    pub rules: DrainRules,
    /// False if it may not happen, or is abandoned after a time.
    pub is_certain: bool,
}

#[derive(Clone, Copy)]
pub struct DrainRules {
    pub force: bool,
    pub ignores_daemon_sets: bool,
    pub deletes_empty_dirs: bool,
    pub evicts: bool,
    pub is_deletion: bool,
}

impl DrainRules {
    /// Cluster API's, when it deletes a machine. They reject no pod.
    const DELETION: Self = Self {
        force: true,
        ignores_daemon_sets: true,
        deletes_empty_dirs: true,
        evicts: true,
        is_deletion: true,
    };

    /// Rancher's, before a restart.
    pub fn of(options: &Json) -> Self {
        Self {
            force: options["force"] == true,
            ignores_daemon_sets: options["ignoreDaemonSets"] != false,
            deletes_empty_dirs: options["deleteEmptyDirData"] == true,
            evicts: options["disableEviction"] != true,
            is_deletion: false,
        }
    }
}
