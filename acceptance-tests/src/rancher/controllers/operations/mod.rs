//! The one-off operations. Each starts when its field in the spec differs from the status, in
//! either direction, and blocks all that follows it until it is done.

mod certificates;
mod encryption_keys;
mod restore;
pub(crate) mod snapshot;

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::Pass;
use super::planner::Step;
use crate::rancher::json::Json;
use crate::rancher::world::{Health, Operation};

pub(super) const FIELDS: [&str; 4] = [
    "etcdSnapshotCreate",
    "etcdSnapshotRestore",
    "rotateCertificates",
    "rotateEncryptionKeys",
];

/// What the nodes know about operations, and the API does not show.
#[derive(Default)]
pub(super) struct Progress {
    /// Operations whose current run is going to fail.
    failing: HashSet<Operation>,
    /// Snapshots that are on disk, but have no object yet.
    unpublished: Vec<Value>,
    rotating_certificates: Option<i64>,
    used_key_generations: HashSet<i64>,
    started: usize,
}

pub(super) fn run(pass: &mut Pass, plane: &Value, status: &mut Value) -> Step {
    snapshot::advance(pass, plane, status)?;
    restore::advance(pass, plane, status)?;
    certificates::advance(pass, plane, status)?;
    encryption_keys::advance(pass, plane, status)
}

impl Pass<'_> {
    /// Records a run, which takes on the failure that a test may have arranged for it.
    fn start(&mut self, operation: Operation) {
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

    fn is_failing(&self, operation: Operation) -> bool {
        self.memory.operations.failing.contains(&operation)
    }

    /// Whether a phase has lasted long enough, and no test has frozen it.
    fn may_leave(&mut self, operation: Operation, phase: &str) -> bool {
        let frozen = self
            .world
            .frozen
            .get(&operation)
            .is_some_and(|at| at == phase || at.is_empty());
        let subject = format!("{} {operation:?} {phase}", self.memory.operations.started);
        !frozen && self.has_waited("phase", subject, self.timing.phase)
    }

    /// The machines that an operation visits: those that have had a plan.
    fn joined(&self) -> Vec<Arc<Value>> {
        self.members()
            .into_iter()
            .filter(|machine| self.memory.plans.contains_key(machine.name()))
            .collect()
    }

    fn is_dead(&self, machine: &Value) -> bool {
        self.world.health_of(machine.name()) == Health::Dead
    }
}

/// Removing a request from the spec clears its status, so the same request fires again later.
fn forget(status: &mut Value, field: &str) -> Step {
    status.take_field(field);
    status.take_field(&format!("{field}Phase"));
    Ok(())
}

fn next_phase(phases: &[&'static str], phase: &str) -> Option<&'static str> {
    phases
        .iter()
        .skip_while(|known| **known != phase)
        .nth(1)
        .copied()
}
