//! The resource's refresh, plan and apply, with the world in place of the network.

use std::collections::BTreeSet;
use std::time::Duration;

use super::history::Chance;
use super::view::{self, host_of};
use super::world::{DEAD_AFTER, Shown, World};
use crate::cluster::checks::RemovalDecision;
use crate::cluster::checks::removal::rules;
use crate::cluster::plan::{EffectKind, output};
use crate::kube::ReasonKey;
use crate::node_group::step::{Planner, RollProgress, RollStep};
use crate::node_group::*;

/// How many looks a roll waits without a write.
const PATIENCE: usize = 6;

#[derive(Clone, Default)]
pub struct State {
    cluster: usize,
    version: i64,
    history: InstanceHistory,
    counts: Option<InstanceCounts>,
    is_awaiting: bool,
    has_stale_marks: bool,
}

#[derive(Clone)]
pub enum Plan {
    Empty,
    Create,
    Tidy(State),
    Update(State, ReplacementLimit, Shown),
    Destroy(State),
}

#[derive(Debug, PartialEq)]
pub enum Ending {
    Done,
    Failed(String),
    Killed,
}

pub struct Terraform {
    pub state: Option<State>,
    pub max_surge: usize,
    pub rolls_servers: bool,
}

impl Terraform {
    fn policy(&self, world: &World, version: i64) -> RollPolicy {
        RollPolicy {
            version,
            max_surge: Some(self.max_surge),
            rolls_servers: self.rolls_servers,
            may_lose_roles: world.may_lose_roles,
            join_timeout: Duration::from_mins(2),
            drain_timeout: Duration::from_mins(4),
            dead_after: Duration::from_secs(DEAD_AFTER.unsigned_abs()),
            ..RollPolicy::default()
        }
    }

    fn refresh(&self, world: &World) -> Option<State> {
        let mut state = self.state.clone()?;
        let policy = self.policy(world, state.version);
        let live = look(world, state.cluster, &policy, &state.history);
        state.counts = (!live.is_blind()).then(|| live.counts());
        if state.counts.is_some() {
            (state.has_stale_marks, state.history) = (live.has_stale_marks(), live.history);
        }
        Some(state)
    }

    pub fn plan_destroy(&self, world: &World) -> Plan {
        let state = self
            .refresh(world)
            .filter(|state| state.cluster == world.cluster);
        state.map_or(Plan::Empty, Plan::Destroy)
    }

    pub fn plan(&self, world: &World) -> Plan {
        let Some(mut state) = self.refresh(world) else {
            return Plan::Create;
        };
        if state.cluster != world.cluster {
            state.history = state.history.leaving("other");
            return Plan::Update(state, ReplacementLimit::default(), Shown::default());
        }
        let group_plan = NodeGroupPlan {
            name: "group",
            policy: &self.policy(world, world.wanted),
            history: &state.history,
            counts: state.counts.unwrap_or_default(),
            change: match state.version == world.wanted {
                true => TemplateChange::None,
                false => TemplateChange::Version,
            },
        };
        let limit = group_plan.limit();
        let effects = output::rows(&group_plan.effects(), None);
        let shows = |kind| effects.iter().any(|effect| effect.0 == kind);
        let shown = Shown {
            outdated: limit.shown.outdated,
            dead: limit.shown.dead,
            never_joined: limit.shown.never_joined,
            restarts: shows(EffectKind::Restart),
            snapshot: shows(EffectKind::Snapshot),
            is_destroy: false,
        };
        if group_plan.has_work()
            || group_plan.change != TemplateChange::None
            || state.is_awaiting
            || state.counts.is_none()
        {
            Plan::Update(state, limit, shown)
        } else if state.has_stale_marks {
            Plan::Tidy(state)
        } else {
            world.assert_nothing_is_half_done();
            Plan::Empty
        }
    }

    pub fn apply(&mut self, world: &mut World, plan: &Plan, chance: &mut Chance) -> Ending {
        let destroy = Shown {
            restarts: true,
            snapshot: true,
            is_destroy: true,
            ..Shown::default()
        };
        let (prior, shown) = match plan {
            Plan::Empty => return Ending::Done,
            Plan::Create => (&State::default(), Shown::default()),
            Plan::Tidy(state) => (state, Shown::default()),
            Plan::Update(state, _, shown) => (state, *shown),
            Plan::Destroy(state) => (state, destroy),
        };
        world.begin_apply(shown);
        let policy = self.policy(world, world.wanted);
        let mut state = look(world, world.cluster, &policy, &prior.history);
        let ending = match plan {
            Plan::Update(_, limit, _) => match RollPlanner::set(&state, *limit) {
                Ok(planner) => roll(world, &planner, &mut state, chance),
                Err(reason) => Ending::Failed(reason),
            },
            Plan::Destroy(_) => {
                let destroy_planner = DestroyPlanner::new(&state, BTreeSet::new(), false);
                roll(world, &destroy_planner, &mut state, chance)
            }
            Plan::Create => roll(world, &RollPlanner::of_create(&state), &mut state, chance),
            Plan::Tidy(_) | Plan::Empty => roll(world, &UnmarkPlanner, &mut state, chance),
        };
        let what = match (&ending, plan) {
            (Ending::Killed, _) => "killed",
            (Ending::Failed(_), _) => "failed",
            (Ending::Done, Plan::Destroy(_)) => "destroyed",
            (Ending::Done, _) => "succeeded",
        };
        world.log(what, &ending);
        match (&ending, plan) {
            (Ending::Killed, _) | (Ending::Failed(_), Plan::Create | Plan::Destroy(_)) => {
                return ending;
            }
            (Ending::Done, Plan::Destroy(_)) => world.assert_drained(),
            (Ending::Done, Plan::Update(..)) => world.assert_nothing_is_half_done(),
            _ => {}
        }
        self.state = (!shown.is_destroy).then(|| State {
            cluster: world.cluster,
            version: world.wanted,
            counts: Some(state.counts()),
            history: state.history,
            is_awaiting: ending != Ending::Done,
            has_stale_marks: false,
        });
        ending
    }
}

fn look(
    world: &World,
    cluster: usize,
    policy: &RollPolicy,
    history: &InstanceHistory,
) -> NodeGroupState {
    let state = NodeGroupState::of(
        view::reading(world, cluster, policy.version),
        policy,
        history,
    );
    if state.unused().next().is_none() {
        return state;
    }
    state.with_elsewhere(view::elsewhere(world, cluster))
}

fn roll(
    world: &mut World,
    planner: &impl Planner,
    state: &mut NodeGroupState,
    chance: &mut Chance,
) -> Ending {
    let (mut run, mut awaited, mut waits) = (RollProgress::default(), None::<ReasonKey>, 0);
    for _ in 0..500 {
        let step = planner.decide(state, &mut run, awaited.take().as_ref());
        run.note(&step);
        waits = match step {
            RollStep::Wait(_) => waits + 1,
            _ => 0,
        };
        match step {
            RollStep::Done => return Ending::Done,
            RollStep::Stop(reason) => return Ending::Failed(reason),
            RollStep::Wait(reason) if waits > PATIENCE => return Ending::Failed(reason.message),
            RollStep::Wait(reason) => {
                awaited = Some(reason.key());
                world.tick();
            }
            RollStep::Snapshot => world.snapshot(),
            RollStep::Unmark(machine) => world.mark(host_of(machine.name()), false),
            RollStep::EnterStandby(instances) => {
                for host in instances.iter().map(|one| host_of(one.id())) {
                    world.mark(host, true);
                    if chance.kills() {
                        return Ending::Killed;
                    }
                    world.put_on_standby(host);
                }
            }
            RollStep::ExitStandby(one, replacement) => {
                if let Some(replacement) = replacement {
                    world.terminate(host_of(replacement.id()));
                    world.desired -= 1;
                }
                if chance.kills() {
                    return Ending::Killed;
                }
                world.exit_standby(host_of(one.id()));
            }
            RollStep::Terminate(all) => all
                .iter()
                .for_each(|one| world.terminate(host_of(one.id()))),
            RollStep::RemoveInTurn(machines) => {
                for host in machines.iter().map(|machine| host_of(machine.name())) {
                    if let RemovalDecision::Wait(reason) | RemovalDecision::Refuse(reason) =
                        decision(world, host, Some(0))
                    {
                        return Ending::Failed(reason);
                    }
                    world.remove(host);
                    world.log("removed in turn", host);
                    if chance.kills() {
                        return Ending::Killed;
                    }
                    world.hosts[host].node = None;
                }
            }
            RollStep::Remove(machines, floor) => {
                let hosts = Vec::from_iter(machines.iter().map(|machine| host_of(machine.name())));
                for host in &hosts {
                    match decision(world, *host, Some(floor)) {
                        RemovalDecision::Go => world.remove(*host),
                        RemovalDecision::Wait(reason) | RemovalDecision::Refuse(reason) => {
                            return Ending::Failed(reason);
                        }
                    }
                }
                if chance.kills() {
                    return Ending::Killed;
                }
                for host in hosts {
                    world.hosts[host].node = None;
                }
            }
        }
        chance.interfere(world);
        if chance.kills() {
            return Ending::Killed;
        }
        *state = look(world, world.cluster, &state.policy, &state.history);
    }
    panic!("the apply never ends");
}

/// What `remove-node` decides, or with a floor, a resource.
pub fn decision(world: &World, host: usize, floor: Option<usize>) -> RemovalDecision {
    let machines = view::machines(world, world.cluster).into_iter();
    let (target, others): (Vec<_>, Vec<_>) = machines.partition(|one| host_of(one.name()) == host);
    match target[0].is_terminating() {
        true => RemovalDecision::Go,
        false if !world.is_reachable() => RemovalDecision::Refuse("out of reach".into()),
        false => rules::decision(&target[0], &others, |_| false, floor),
    }
}
