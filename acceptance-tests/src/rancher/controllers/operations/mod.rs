//! The one-off operations. Each starts when its field in the spec differs from the status, in
//! either direction, and blocks all that follows it until it is done.
//!
//! Follows `Process` and `assignAndCheckPlan` in Rancher's `pkg/capr/planner`.

mod certificates;
mod encryption_keys;
mod restore;
pub(crate) mod snapshot;

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::Pass;
use super::hosts::Assignment;
use super::machines::Role;
use super::planner::{Step, wait};
use crate::rancher::json::Json;
use crate::rancher::kind::Kind;
use crate::rancher::world::Operation;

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

    /// The machines with any of these roles, those being deleted included.
    fn with_roles(&self, roles: &[Role]) -> Vec<Arc<Value>> {
        let mut machines = self.owned(Kind::Machine);
        machines.retain(|machine| roles.iter().any(|role| role.is_held_by(machine)));
        machines
    }

    /// Hands a machine one step of the present run, and waits until it has done it.
    fn assign(&mut self, machine: &Value, what: &str, events: &[&str]) -> Step {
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

/// Waives the drain and the hook of each etcd machine that is being deleted, and waits for it.
pub(super) fn force_out_deleted_members(pass: &mut Pass) -> Step {
    let mut deleted = pass.with_roles(&[Role::Etcd]);
    deleted.retain(|machine| machine.is_deleting());
    let names = deleted.iter().map(|machine| machine.name().to_owned());
    pass.memory.forced_out.extend(names);
    match deleted.len() {
        0 => Ok(()),
        count => wait(format!("waiting for {count} etcd machines to delete")),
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
