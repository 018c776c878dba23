//! The next step of a destroy, which removes a group's nodes before AWS ends their instances.
//!
//! It terminates nothing, so the group has no cause to launch replacements.

use std::collections::BTreeSet;

use super::NodeGroupState;
use super::instance::InstancePhase;
use super::step::{Planner, RollProgress, RollStep, refusal, wait};
use crate::cluster::state::Etcd;
use crate::kube::{Reason, WaitFor};
use crate::rancher::{Machine, Role};
use crate::wording::counted;

const REMEDY: &str = "Add replacement nodes in one apply, and remove this group in the next";

pub struct DestroyPlanner {
    /// The instances of every group that this run destroys.
    leaving: BTreeSet<String>,
    /// Whether this run creates a group, whose nodes may yet come.
    expects_nodes: bool,
    /// Past this many removals, something is replacing the nodes that go.
    most: usize,
}

pub fn holds_etcd(machines: &[Machine], instances: &BTreeSet<String>) -> bool {
    (machines.iter()).any(|one| one.roles().has(Role::Etcd) && is_among(one, instances))
}

/// Whether the `leaving` instances are all that etcd has, but for members that are lost anyway.
pub fn takes_etcd(machines: &[Machine], leaving: &BTreeSet<String>, counts_dead: bool) -> bool {
    let mut etcd = machines.iter().filter(|one| one.roles().has(Role::Etcd));
    let is_lost = |one: &Machine| one.is_terminating() || (one.is_dead() && !counts_dead);
    holds_etcd(machines, leaving) && etcd.all(|one| is_among(one, leaving) || is_lost(one))
}

fn is_among(machine: &Machine, instances: &BTreeSet<String>) -> bool {
    machine
        .instance_id()
        .is_some_and(|id| instances.contains(id))
}

impl NodeGroupState {
    /// The machines of its instances, whether those run or not.
    pub fn machines(&self) -> Vec<&Machine> {
        let running = self.instance_machines();
        let running = running.filter(|one| !self.orphaned_machines.contains(one));
        running.chain(&self.orphaned_machines).collect()
    }
}

impl DestroyPlanner {
    pub fn new(state: &NodeGroupState, mut leaving: BTreeSet<String>, expects_nodes: bool) -> Self {
        leaving.extend(state.history.instances.keys().cloned());
        Self {
            leaving,
            expects_nodes,
            most: 2 * (state.instances.len() + state.orphaned_machines.len()),
        }
    }

    /// What the cluster would lack in the end. This comes first, so that a refusal costs no node.
    pub fn shortfall(&self, state: &NodeGroupState) -> Option<String> {
        let (own, staying) = (state.machines(), self.staying(state));
        let is_lost = |role: &Role| {
            own.iter().any(|one| one.roles().has(*role))
                && !staying.iter().any(|one| one.serves(*role))
        };
        if let Some(role) = Role::ALL.into_iter().find(is_lost) {
            return Some(format!(
                "the cluster would have no working {role} node left. {REMEDY}"
            ));
        }
        let left = Etcd::of(staying.iter().copied()).working;
        (own.iter().any(|one| one.is_etcd_member()) && left < min_etcd_nodes(state)).then(|| {
            let left = counted(left, "working etcd member");
            format!("the cluster would have {left} left, and needs three. {REMEDY}")
        })
    }

    fn staying<'a>(&self, state: &'a NodeGroupState) -> Vec<&'a Machine> {
        let (own, machines) = (state.machines(), state.reading.machines.iter());
        let goes = |one: &Machine| {
            one.is_terminating()
                || is_among(one, &self.leaving)
                || own.iter().any(|it| it.instance_id() == one.instance_id())
        };
        machines.filter(|one| !goes(one)).collect()
    }

    fn obstacle<'a>(&self, state: &NodeGroupState, run: &RollProgress) -> Option<RollStep<'a>> {
        if !state.reading.is_reachable {
            let blind = "Rancher cannot reach the cluster's API, so no node can be drained";
            return Some(run.hold(Reason::new(WaitFor::Connection, blind)));
        }
        if run.removed.len() >= self.most.max(1) {
            return Some(RollStep::Stop(
                "the group keeps launching instances in place of those that are drained. Stop what \
                 scales it, or suspend its Launch process"
                    .into(),
            ));
        }
        let shortfall = self.shortfall(state)?;
        let is_coming = |one: &&Machine| !one.is_ready() && !one.is_dead();
        let may_pass = self.expects_nodes || self.staying(state).iter().any(is_coming);
        Some(match may_pass {
            true => wait(WaitFor::Capacity, "", shortfall),
            false => RollStep::Stop(shortfall),
        })
    }
}

impl Planner for DestroyPlanner {
    fn next<'a>(&self, state: &'a NodeGroupState, run: &RollProgress) -> RollStep<'a> {
        if let Some(machine) = unaccounted(state) {
            return run.hold(Reason::new(WaitFor::AutoscalingGroup, format!(
                "this AWS account has no such group in this region, while its machine {} may still \
                 run. Check the region, and the credentials in the provider's environment",
                machine.name()
            )));
        }
        let mut own = state.machines();
        if own.is_empty() {
            // It would leave a machine behind, which blocks every later rollout.
            let mut joining = state.in_phase(InstancePhase::Joining);
            let Some(awaited) = joining.find(|one| !run.removed.contains(one.id())) else {
                return RollStep::Done;
            };
            let message = format!("{} may yet join", awaited.describe());
            return wait(WaitFor::NodeReady, awaited.id(), message);
        }
        if let Some(step) = self.obstacle(state, run) {
            return step;
        }
        let is_lost = |one: &Machine| one.is_dead() || !one.has_joined();
        let is_server = |one: &Machine| one.roles().is_server();
        own.sort_by_key(|one| (!is_lost(one), !one.is_terminating(), is_server(one)));
        let Some(&next) = own.iter().find(|one| refusal(state, one).is_none()) else {
            let loss = own.iter().find_map(|one| refusal(state, one));
            return loss.map_or(RollStep::Done, |loss| run.hold(loss));
        };
        if let Some(operation) = state.reading.operation.clone().filter(|_| !is_lost(next)) {
            return wait(WaitFor::Operation, "", operation);
        }
        if is_lost(next) {
            let is_alike = |one: &&Machine| {
                is_lost(one) && is_server(one) == is_server(next) && refusal(state, one).is_none()
            };
            return RollStep::Remove(own.into_iter().filter(is_alike).collect(), 0);
        }
        match next.is_etcd_member() && !run.has_snapshot && !next.is_terminating() {
            true => RollStep::Snapshot,
            false => RollStep::Remove(vec![next], min_etcd_nodes(state)),
        }
    }

    fn left(&self, state: &NodeGroupState) -> usize {
        state.machines().len()
    }
}

fn min_etcd_nodes(state: &NodeGroupState) -> usize {
    match Etcd::of(&state.reading.machines).members {
        Etcd::REDUNDANT.. => Etcd::REDUNDANT,
        _ => 0,
    }
}

/// A group that AWS does not have is believed gone only once its nodes are.
fn unaccounted(state: &NodeGroupState) -> Option<&Machine> {
    let is_ours = |one: &&Machine| {
        let id = one.instance_id().unwrap_or_default();
        state.history.instances.contains_key(id) && !state.orphaned_machines.contains(one)
    };
    (state.reading.machines.iter().find(is_ours)).filter(|_| state.arn().is_empty())
}
