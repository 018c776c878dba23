//! The next step of a roll.

mod replacement;
mod waits;

use std::collections::{BTreeMap, BTreeSet};

use super::instance::{GroupInstance, InstancePhase::*, RETIRING};
use super::limit::ReplacementCause;
use super::state::is_not_reporting;
use super::step::{Planner, RollProgress, RollStep, refusal, wait};
use super::{NodeGroupState, ReplacementLimit};
use crate::kube::{Reason, WaitFor};
use crate::rancher::{Machine, Role};
use crate::wording::{counted, listed};

/// What one apply has set out to do.
#[derive(Debug, Default)]
pub struct RollPlanner {
    limit: ReplacementLimit,
    /// The instances to replace, each with what the plan showed it as. It never grows, so a bad
    /// image cannot start a loop.
    targets: BTreeMap<String, ReplacementCause>,
    /// Those that were due at the start of a create, which leaves them to the next plan.
    spared: BTreeSet<String>,
    /// Those of the nodes that go.
    roles: BTreeSet<Role>,
}

impl RollPlanner {
    /// Fails if more is due than the plan showed.
    pub fn set(state: &NodeGroupState, limit: ReplacementLimit) -> Result<Self, String> {
        let targets = limit.admit(state).ok_or_else(|| {
            let work = state.counts_of(state.due()).describe();
            format!("it now has {work}, which is more than the plan showed. Plan again")
        })?;
        let going = state.due_machines().into_iter();
        let nodes = (going.chain(&state.orphaned_machines)).filter(|one| one.has_joined());
        Ok(Self {
            limit,
            targets,
            spared: BTreeSet::new(),
            roles: (nodes.flat_map(|one| Vec::from_iter(one.roles().iter()))).collect(),
        })
    }

    /// It only waits, since the plan of a create cannot count what it would replace.
    pub fn of_create(state: &NodeGroupState) -> Self {
        Self {
            spared: state.due().map(|one| one.id().into()).collect(),
            ..Self::default()
        }
    }

    /// Those of its targets that are still due, for no more than the plan showed.
    fn remaining<'a>(&self, state: &'a NodeGroupState) -> Vec<&'a GroupInstance> {
        let is_left = |one: &&GroupInstance| match (self.targets.get(one.id()), one.reason()) {
            (None, _) => false,
            (Some(ReplacementCause::NeverJoined), now) => {
                now == Some(ReplacementCause::NeverJoined)
            }
            (Some(ReplacementCause::Dead), Some(ReplacementCause::Outdated)) => one.is_on_standby(),
            _ => true,
        };
        state.due().filter(is_left).collect()
    }
}

impl Planner for RollPlanner {
    fn next<'a>(&self, state: &'a NodeGroupState, run: &RollProgress) -> RollStep<'a> {
        let left = self.remaining(state);
        let rules = Rules {
            planner: self,
            state,
            run,
            left,
        };
        let running = state.reading.operation.as_ref();
        let step = rules
            .unmark()
            .or_else(|| state.warm_pool_obstacle().map(RollStep::Stop))
            .or_else(|| rules.unreachable())
            .or_else(|| rules.remove_dead())
            .or_else(|| rules.newly_due())
            .or_else(|| running.map(|operation| wait(WaitFor::Operation, "", operation)))
            .or_else(|| rules.terminate_unused())
            .or_else(|| rules.exit_standby())
            .or_else(|| rules.wrong_roles().map(RollStep::Stop))
            .or_else(|| rules.replace())
            .or_else(|| rules.unremovable())
            .or_else(|| rules.outstanding())
            .unwrap_or(RollStep::Done);
        let obstacle = rules
            .unshown(&step)
            .or_else(|| state.launch_obstacle_to(&step));
        obstacle.map_or(step, RollStep::Stop)
    }

    fn left(&self, state: &NodeGroupState) -> usize {
        self.remaining(state).len()
    }

    fn replaces(&self) -> bool {
        true
    }
}

/// For a paused group. It removes the machines of terminated instances, which would block every
/// change of the cluster, and launches and waits for nothing.
pub struct PausedPlanner(RollPlanner);

impl PausedPlanner {
    pub fn new(limit: ReplacementLimit) -> Self {
        Self(RollPlanner {
            limit,
            ..RollPlanner::default()
        })
    }
}

impl Planner for PausedPlanner {
    fn next<'a>(&self, state: &'a NodeGroupState, run: &RollProgress) -> RollStep<'a> {
        let rules = Rules {
            planner: &self.0,
            state,
            run,
            left: Vec::new(),
        };
        let step = rules.unmark().or_else(|| rules.remove_dead());
        let step = step.unwrap_or(RollStep::Done);
        rules.unshown(&step).map_or(step, RollStep::Stop)
    }

    fn left(&self, state: &NodeGroupState) -> usize {
        state.orphaned_machines.len()
    }
}

/// Takes off the marks that a roll has left on instances in service, and does nothing else.
pub struct UnmarkPlanner;

impl Planner for UnmarkPlanner {
    fn next<'a>(&self, state: &'a NodeGroupState, _: &RollProgress) -> RollStep<'a> {
        (state.instances.iter().find_map(GroupInstance::stale_mark))
            .map_or(RollStep::Done, RollStep::Unmark)
    }

    fn left(&self, _: &NodeGroupState) -> usize {
        0
    }
}

/// The planner's rules, applied to one `NodeGroupState`.
struct Rules<'a, 'b> {
    planner: &'b RollPlanner,
    state: &'a NodeGroupState,
    run: &'b RollProgress,
    left: Vec<&'a GroupInstance>,
}

impl<'a> Rules<'a, '_> {
    fn is_left(&self, instance: &GroupInstance) -> bool {
        self.left.iter().any(|one| one.id() == instance.id())
    }

    /// A target keeps its mark, which another apply of the same roll may have set a moment ago.
    fn unmark(&self) -> Option<RollStep<'a>> {
        let mut all = self.state.instances.iter();
        all.find_map(|one| one.stale_mark().filter(|_| !self.is_left(one)))
            .map(RollStep::Unmark)
    }

    fn unreachable(&self) -> Option<RollStep<'a>> {
        let state = self.state;
        let is_empty = state.instances.is_empty() && state.orphaned_machines.is_empty();
        if state.reading.is_reachable || is_empty {
            return None;
        }
        let unjoined = state.in_phase(NeverJoined).next();
        Some(match unjoined {
            Some(instance) if !state.is_blind() => RollStep::Stop(format!(
                "{} has not joined in time, and Rancher cannot reach the cluster's API. A new \
                 cluster starts once it has a machine of every role",
                instance.describe()
            )),
            _ => wait(
                WaitFor::Connection,
                "",
                "Rancher cannot reach the cluster's API",
            ),
        })
    }

    /// A dead etcd member goes before its replacement comes, which it would keep from joining.
    fn remove_dead(&self) -> Option<RollStep<'a>> {
        let (state, removes) = (self.state, self.planner.limit.removes_nodes());
        let ended = (state.orphaned_machines.iter()).filter(|one| removes && is_not_reporting(one));
        // A restore or a rotation stops nodes that are well from reporting.
        let may_go = state.history.has_servers && state.reading.operation.is_none();
        let is_dead_server = |one: &&&GroupInstance| {
            let is_dead = one.is(Dead) && (one.is_surge || self.wrong_roles().is_none());
            may_go && (is_dead || one.is(Draining))
        };
        let dead = self.left.iter().filter(is_dead_server);
        let free = (ended.chain(dead.filter_map(|one| one.machine.as_ref())))
            .filter(|machine| refusal(state, machine).is_none());
        let (servers, workers): (Vec<_>, Vec<_>) = free.partition(|one| one.roles().is_server());
        if !workers.is_empty() {
            return Some(RollStep::Remove(workers, 0));
        }
        if servers.iter().any(|server| server.is_terminating()) {
            return Some(RollStep::Remove(servers, 0));
        }
        (!servers.is_empty()).then(|| self.dead_workers().unwrap_or(RollStep::Remove(servers, 0)))
    }

    /// They hold a server's deletion up, and another group may be clearing them.
    fn dead_workers(&self) -> Option<RollStep<'a>> {
        let machines = self.state.reading.machines.iter();
        let dead = Vec::from_iter(machines.filter(|one| one.is_dead() && !one.roles().is_server()));
        let is_being_removed =
            |one: &&Machine| one.is_terminating() || !one.annotation(RETIRING).is_empty();
        (dead.iter().any(is_being_removed) || (!dead.is_empty() && !self.run.is_past_grace)).then(
            || {
                let dead = Machine::describe(dead);
                let message = format!("dead workers must be removed first: {dead}");
                wait(WaitFor::NodeRemoval, "", message)
            },
        )
    }

    /// An instance that has become due since the start, as the canary of a bad image does.
    fn newly_due(&self) -> Option<RollStep<'a>> {
        let RollPlanner {
            targets, spared, ..
        } = self.planner;
        let is_new =
            |one: &&GroupInstance| !targets.contains_key(one.id()) && !spared.contains(one.id());
        let instance = self.state.due().find(is_new)?;
        let what = instance.describe();
        let kept = match self.left.len() {
            0 => String::new(),
            left => format!(
                ", so the roll stops with {} to go",
                counted(left, "instance")
            ),
        };
        Some(RollStep::Stop(match instance.phase {
            NeverJoined => format!(
                "{what} has not joined within join_timeout{kept}. Look at its console output and \
                 /var/log/cloud-init-output.log"
            ),
            Dead | Removed | Draining => {
                format!("{what} has stopped working, which the plan did not show. Plan again")
            }
            _ if instance.is_on_standby() => {
                format!("{what} is on standby, which the plan did not show. Plan again")
            }
            _ if self.state.launches() == Some(self.state.policy.version) => {
                format!("{what} is outdated, which the plan did not show. Plan again")
            }
            _ => format!(
                "the group has launched {what} from another version than launch_template_version. \
                 Set both to the same version"
            ),
        }))
    }

    /// Instances that carry no work.
    fn terminate_unused(&self) -> Option<RollStep<'a>> {
        let unused = [Removed, NeverJoined, Draining];
        let instance = *self.left.iter().find(|one| unused.contains(&one.phase))?;
        if let Some(machine) = &instance.machine {
            return Some(self.remove(machine));
        }
        if let Some(step) = self.doubt(instance) {
            return Some(step);
        }
        // A revert has made the instance on standby current again, so nothing need be launched.
        let returning = self.returning().filter(|_| instance.is_in_service());
        if let Some(returning) = returning.filter(|_| instance.is_rejected()) {
            return Some(RollStep::ExitStandby(returning, Some(instance)));
        }
        let is_alike = |one: &&GroupInstance| {
            let has_been_drained = one.is(Removed) && one.is_on_standby();
            one.id() == instance.id() || (has_been_drained && self.state.doubt(one).is_none())
        };
        let alike = self.left.iter().copied().filter(is_alike);
        Some(RollStep::Terminate(alike.collect()))
    }

    fn returning(&self) -> Option<&'a GroupInstance> {
        self.left.iter().copied().find(|one| one.may_return())
    }

    /// For an apply that was killed between terminating a replacement and taking its place.
    fn exit_standby(&self) -> Option<RollStep<'a>> {
        let (state, group) = (self.state, &self.state.reading.group);
        let returning = self.returning()?;
        let fits = group.desired.saturating_add(returning.aws.weight) <= group.max_size;
        (fits && state.is_launched() && state.unreplaced() > 0)
            .then_some(RollStep::ExitStandby(returning, None))
    }

    fn doubt(&self, instance: &GroupInstance) -> Option<RollStep<'a>> {
        let doubt = self.state.doubt(instance)?;
        if !self.state.is_proven() || instance.is(Foreign) {
            return Some(RollStep::Stop(doubt));
        }
        let reason = Reason::new(WaitFor::InstanceOrigin, doubt).about(instance.id());
        Some(self.run.hold(reason))
    }

    /// An instance of the wanted version that lacks a role of the nodes that go.
    fn wrong_roles(&self) -> Option<String> {
        let is_new = |one: &&GroupInstance| one.is_in_service() && !one.is_outdated;
        let (state, roles) = (self.state, &self.planner.roles);
        state.instances.iter().filter(is_new).find_map(|instance| {
            let lacking = state.lacks(instance, roles.iter().copied());
            (!lacking.is_empty() && !self.is_left(instance)).then(|| {
                format!(
                    "{} lacks roles of the nodes that it replaces: {}. Correct the roles in the \
                     user data. If the group is meant to lose them, add \"role_loss\" to \
                     allow_unsafe_changes",
                    instance.describe(),
                    listed(lacking)
                )
            })
        })
    }

    /// Instances that take a place in the group, and that no apply can be rid of.
    fn unremovable(&self) -> Option<RollStep<'a>> {
        let state = self.state;
        let mut candidates = state.in_phase(Foreign).chain(state.unused());
        if let Some(step) = candidates.find_map(|one| self.doubt(one)) {
            return Some(step);
        }
        let has_or_may_join = |one: &GroupInstance| one.is_living() || one.is(Dead);
        let unjoined = state.in_phase(NeverJoined).next()?;
        (self.planner.spared.contains(unjoined.id())
            && !state.instances.iter().any(has_or_may_join))
        .then(|| {
            RollStep::Stop(format!(
                "{} has not joined within join_timeout, and no other instance has joined. Look \
                     at its console output, correct the cause, and terminate the instances",
                unjoined.describe()
            ))
        })
    }

    fn remove(&self, machine: &'a Machine) -> RollStep<'a> {
        let removal = || RollStep::Remove(vec![machine], self.state.min_etcd_nodes(machine));
        refusal(self.state, machine).map_or_else(removal, |loss| self.run.hold(loss))
    }

    /// An effect of the step that the plan lacked.
    fn unshown(&self, step: &RollStep) -> Option<String> {
        let limit = self.planner.limit;
        let is_server = |one: &&Machine| one.roles().is_server() && one.has_joined();
        let is_beyond = match step {
            RollStep::Snapshot => !limit.has_servers || limit.shown.outdated == 0,
            RollStep::Remove(machines, _) => !limit.has_servers && machines.iter().any(is_server),
            _ => false,
        };
        is_beyond.then(|| {
            "continuing would replace a server, which the plan did not show. Plan again".into()
        })
    }
}
