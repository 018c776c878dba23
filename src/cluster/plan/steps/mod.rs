//! From a change to its ordered steps and their effects. The plan prints them, and the apply runs
//! them. Nothing here does I/O.

#[cfg(test)]
mod tests;

use super::impact::{self, Effect, Impact, Quirk, Server};
use super::operations::{Operation, Request};
use super::spec::pointer::VERSION;
use super::{Change, Terms};

/// One write, or one wait, of an update.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub act: Act,
    pub effects: Vec<Effect>,
    pub quirks: Vec<Quirk>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Act {
    Operate(Request),
    /// Comes just before an upgrade.
    Prepare(Precaution),
    /// Writes all but the operations. There is always one, since state must take the plan.
    Edit {
        precedes_rotation: bool,
    },
    /// Waits for an earlier apply's rollout. It follows the edit, which may be the way out.
    Resume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precaution {
    Snapshot,
    /// A running operation would install the new version itself, on all etcd nodes at once.
    AwaitIdle,
}

/// What the steps depend on besides the change.
#[derive(Default)]
pub struct Facts {
    /// It decides only their order, so `change_impact` never rests on it.
    pub is_healthy: bool,
    /// Arguments that are unknown until apply may make a write of an empty change.
    pub has_unknowns: bool,
    pub server: Server,
}

impl Step {
    pub fn impact(&self) -> Impact {
        let of_quirks = self.quirks.iter().map(Quirk::impact);
        of_quirks.fold(impact::worst(&self.effects), Impact::max)
    }
}

pub fn steps(change: &Change, requests: &[Request], terms: &Terms, facts: &Facts) -> Vec<Step> {
    let is_upgrade = change.changes(VERSION);
    let needs_fallback = is_upgrade && terms.snapshot_before_upgrade;
    let has_snapshot = requests
        .iter()
        .any(|request| request.operation == Operation::Snapshot);
    let precaution = if needs_fallback && !has_snapshot {
        Some(Precaution::Snapshot)
    } else {
        (is_upgrade && terms.wait != Some(false)).then_some(Precaution::AwaitIdle)
    };

    let mut requests = requests.to_vec();
    requests.sort_by_key(|request| match request.operation {
        // Nothing else is written while an earlier apply's operation is running.
        _ if request.is_resumed() => 0,
        // A snapshot that cannot finish must not stand in the way of a recovery.
        Operation::Snapshot if facts.is_healthy => 1,
        Operation::Restore => 2,
        Operation::Snapshot => 3,
        Operation::RotateCertificates => 4,
        Operation::RotateKeys => 5,
    });
    let (after, before): (Vec<_>, Vec<_>) = (requests.into_iter())
        .partition(|request| request.operation.is_rotation() && !request.is_resumed());
    let edit = Act::Edit {
        precedes_rotation: !after.is_empty(),
    };
    let operate = |mut request: Request| {
        request.is_fallback = needs_fallback && request.operation == Operation::Snapshot;
        Act::Operate(request)
    };
    (before.into_iter().map(operate))
        .chain(precaution.map(Act::Prepare))
        .chain([edit])
        .chain(terms.resumes.then_some(Act::Resume))
        .chain(after.into_iter().map(operate))
        .map(|act| step(act, change, facts))
        .collect()
}

fn step(act: Act, change: &Change, facts: &Facts) -> Step {
    let server = &facts.server;
    let (effects, writes) = match &act {
        Act::Operate(request) => (vec![Effect::Operation(request.operation)], true),
        Act::Prepare(Precaution::Snapshot) => (vec![Effect::Operation(Operation::Snapshot)], true),
        Act::Prepare(Precaution::AwaitIdle) => (Vec::new(), false),
        Act::Resume => (vec![Effect::Await], false),
        Act::Edit { .. } => (
            impact::effects_on(change, server),
            facts.has_unknowns || !change.is_empty(),
        ),
    };
    let mut quirks = Vec::from_iter(Quirk::of_any_write(change, server).filter(|_| writes));
    if matches!(act, Act::Edit { .. }) {
        quirks.extend(Quirk::of_pools(change, server));
    }
    Step {
        act,
        effects,
        quirks,
    }
}
