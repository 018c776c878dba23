//! What a planner can ask for. Planners send nothing.

use std::collections::BTreeSet;

use super::NodeGroupState;
use super::instance::GroupInstance;
use crate::cluster::checks::RemovalDecision;
use crate::cluster::checks::removal::rules;
use crate::kube::{Reason, ReasonKey, WaitFor};
use crate::rancher::Machine;

#[derive(Debug)]
pub enum RollStep<'a> {
    Snapshot,
    EnterStandby(Vec<&'a GroupInstance>),
    /// With the replacement that is terminated to make room for it, unless that has been done.
    ExitStandby(&'a GroupInstance, Option<&'a GroupInstance>),
    Unmark(&'a Machine),
    /// All at once, since the deletion of a dead server can wait for that of another. That many
    /// working etcd members must stay.
    Remove(Vec<&'a Machine>, usize),
    /// Several working workers, one after another, for as long as the cluster stays well.
    RemoveInTurn(Vec<&'a Machine>),
    Terminate(Vec<&'a GroupInstance>),
    Wait(Reason),
    Stop(String),
    Done,
}

/// What one apply has done so far.
#[derive(Clone, Debug, Default)]
pub struct RollProgress {
    pub has_snapshot: bool,
    pub removed: BTreeSet<String>,
    /// Whether it has waited for one thing for longer than a view can lag.
    pub is_past_grace: bool,
}

impl RollProgress {
    /// For an obstacle that is real unless a view is behind.
    pub(super) fn hold<'a>(&self, obstacle: Reason) -> RollStep<'a> {
        match self.is_past_grace {
            true => RollStep::Stop(obstacle.message),
            false => RollStep::Wait(obstacle),
        }
    }

    pub fn note(&mut self, step: &RollStep) {
        match step {
            RollStep::Snapshot => self.has_snapshot = true,
            RollStep::Remove(machines, _) => {
                let instances = machines.iter().filter_map(|one| one.instance_id());
                self.removed.extend(instances.map(str::to_owned));
            }
            _ => {}
        }
    }
}

pub trait Planner: Send + Sync {
    fn next<'a>(&self, state: &'a NodeGroupState, run: &RollProgress) -> RollStep<'a>;

    /// How many instances it has yet to deal with.
    fn left(&self, state: &NodeGroupState) -> usize;

    /// Whether new nodes take the place of those that it removes, and must do their work.
    fn replaces(&self) -> bool {
        false
    }

    /// The grace runs out only for the very thing that has been `awaited` for that long.
    fn decide<'a>(
        &self,
        state: &'a NodeGroupState,
        run: &mut RollProgress,
        awaited: Option<&ReasonKey>,
    ) -> RollStep<'a> {
        run.is_past_grace = false;
        match self.next(state, run) {
            RollStep::Wait(reason) if Some(&reason.key()) == awaited => {
                run.is_past_grace = true;
                self.next(state, run)
            }
            step => step,
        }
    }
}

/// What the removal's own rules would say, so that another step can come first.
pub(super) fn refusal(state: &NodeGroupState, machine: &Machine) -> Option<Reason> {
    let mut others = state.reading.machines.clone();
    others.retain(|other| other.name() != machine.name());
    match rules::check_what_stays(machine, &others, |_| false) {
        RemovalDecision::Refuse(loss) if !machine.is_terminating() => {
            let (name, loss) = (machine.name(), loss.trim_end_matches('.'));
            let message = format!("machine {name} cannot be removed. {loss}");
            Some(Reason::new(WaitFor::NodeRemoval, message).about(name))
        }
        _ => None,
    }
}

pub(super) fn wait<'a>(kind: WaitFor, subject: &str, message: impl Into<String>) -> RollStep<'a> {
    RollStep::Wait(Reason::new(kind, message).about(subject))
}
