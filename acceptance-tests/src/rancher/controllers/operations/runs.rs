//! What the run of every operation does: start, hand out steps, and go from phase to phase.
//!
//! Follows `assignAndCheckPlan` in Rancher's `pkg/capr/planner`.

use std::sync::Arc;

use serde_json::Value;

use crate::rancher::controllers::Pass;
use crate::rancher::controllers::machines::Role;
use crate::rancher::controllers::memory::Assignment;
use crate::rancher::controllers::step::{Step, wait};
use crate::rancher::json::Json;
use crate::rancher::kind::Kind;
use crate::rancher::world::Operation;

impl Pass<'_> {
    /// Records a run, which takes on the failure that a test may have arranged for it.
    pub(super) fn start(&mut self, operation: Operation) {
        let doomed = self.state.world(self.key, |world| {
            world.operations.push(operation);
            world.doomed.remove(&operation)
        });
        let progress = &mut self.memory.operations;
        progress.started += 1;
        if doomed {
            progress.failing.insert(operation);
        } else {
            progress.failing.remove(&operation);
        }
    }

    pub(super) fn is_failing(&self, operation: Operation) -> bool {
        self.memory.operations.failing.contains(&operation)
    }

    /// Whether a phase has lasted long enough, and no test has frozen it.
    pub(super) fn may_leave(&mut self, operation: Operation, phase: &str) -> bool {
        let frozen = self
            .world
            .frozen
            .get(&operation)
            .is_some_and(|at| at == phase || at.is_empty());
        let subject = format!("{} {operation:?} {phase}", self.memory.operations.started);
        !frozen && self.has_waited("phase", subject, self.timing.phase)
    }

    /// The machines with any of these roles, those being deleted included.
    pub(super) fn with_roles(&self, roles: &[Role]) -> Vec<Arc<Value>> {
        let mut machines = self.owned(Kind::Machine);
        machines.retain(|machine| roles.iter().any(|role| role.is_held_by(machine)));
        machines
    }

    /// Hands a machine one step of the present run, and waits until it has done it.
    pub(super) fn assign(&mut self, machine: &Value, what: &str, events: &[&str]) -> Step {
        let task = Assignment::Task {
            id: format!("{what} of run {}", self.memory.operations.started),
            events: events.iter().map(|event| (*event).to_owned()).collect(),
        };
        match self.host(machine).filter(|host| host.assigned == task) {
            None => {
                self.hand_out(machine, task);
                wait(format!("starting {what}"))
            }
            Some(host) if host.is_in_sync() => Ok(()),
            Some(_) => wait(format!("waiting for {what}")),
        }
    }
}

/// Removing a request from the spec clears its status, so the same request fires again later.
pub(super) fn forget(status: &mut Value, field: &str) -> Step {
    status.take_field(field);
    status.take_field(&format!("{field}Phase"));
    Ok(())
}

pub(super) fn next_phase(phases: &[&'static str], phase: &str) -> Option<&'static str> {
    phases
        .iter()
        .skip_while(|known| **known != phase)
        .nth(1)
        .copied()
}
