//! Which operations a configuration's blocks call for.
//!
//! A block reaches state only when its operation has finished, so one that failed or is still
//! running stays in the plan.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::OperationStatus;
use crate::cluster::spec::operations::blocks;
use crate::cluster::spec::{Operation, Record, Request, Trigger};
use crate::fields;
use crate::kube::{Error, ObjectRef};
use crate::rancher::{Cluster, Rancher};
use crate::terraform::{Diagnostic, Value};

/// What the last refresh learned, so that a plan rests on state alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OperationHistory {
    record: Record,
    /// For each block, a request that has ended. The control plane forgets once there is another.
    endings: BTreeMap<String, Ending>,
    /// The highest generation that each block has had in state. A cluster may have no record.
    applied: BTreeMap<String, i64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Ending {
    request: i64,
    failed: bool,
    superseded: bool,
}

impl OperationHistory {
    /// Asks the control plane only about requests that have not been seen to end.
    pub async fn refresh(&mut self, rancher: &Rancher, cluster: &Cluster) -> Result<(), Error> {
        self.record = Record::of(cluster);
        let open: Vec<_> = Operation::ALL
            .into_iter()
            .filter(|operation| self.is_open(*operation))
            .filter_map(|operation| Some((operation, self.record.request(operation)?)))
            .collect();
        if open.is_empty() {
            return Ok(());
        }
        let Some(control_plane) = rancher.control_plane(cluster).await?.certain()? else {
            return Ok(());
        };
        for (operation, request) in open {
            let status = operation.progress(request, cluster, &control_plane);
            if !matches!(status, OperationStatus::Running(_)) {
                let ending = Ending {
                    request,
                    failed: status == OperationStatus::Failed,
                    superseded: status == OperationStatus::Superseded,
                };
                self.endings.insert(operation.block().name.into(), ending);
            }
        }
        Ok(())
    }

    /// Keeps the generations in `state` from running anything after they have left it.
    pub fn note_applied(&mut self, state: &Value) {
        for operation in Operation::ALL {
            let highest = self.applied(operation, state);
            if highest > 0 {
                self.applied.insert(operation.block().name.into(), highest);
            }
        }
    }

    pub fn was_superseded(&self, operation: Operation) -> bool {
        self.ending(operation)
            .is_some_and(|ending| ending.superseded)
    }

    /// The requests that going from `state` to `planned` makes, in the order of [`Operation::ALL`].
    pub fn due(&self, state: &Value, planned: &Value) -> Vec<Request> {
        let request = |operation| {
            let trigger = self.trigger(operation, state, blocks::generation(planned, operation))?;
            let block = blocks::of(planned, operation);
            Some(Request::new(operation, trigger, block))
        };
        let mut requests: Vec<_> = Operation::ALL.into_iter().filter_map(request).collect();
        // A new restore is the way out of whatever has stalled, and takes that off the cluster.
        let restores = |one: &Request| one.operation == Operation::Restore && !one.is_resumed();
        if requests.iter().any(restores) {
            requests.retain(|request| !request.is_resumed());
        }
        requests
    }

    /// Warns of each request that is still running although its block has been lowered or removed.
    pub fn abandoned(&self, cluster: &ObjectRef, planned: &Value) -> Vec<Diagnostic> {
        let is_abandoned = |operation: &Operation| {
            let generation = blocks::of(planned, *operation).get("generation");
            self.is_open(*operation)
                && !generation.is_unknown()
                && blocks::generation(planned, *operation) < self.record.seen(*operation)
        };
        let warning = |operation| {
            Diagnostic::warning(
                format!("A {operation} of {cluster} is still running"),
                "An earlier apply started it, and lowering or removing its block does not stop it. \
                 Put the block back to wait for it.",
            )
        };
        let abandoned = Operation::ALL.into_iter().filter(is_abandoned);
        abandoned.map(warning).collect()
    }

    /// Warns of each block that changes and yet runs nothing, or that cannot be checked before
    /// apply.
    pub fn idle_changes(
        &self,
        cluster: &ObjectRef,
        state: &Value,
        planned: &Value,
        due: &[Request],
    ) -> Vec<Diagnostic> {
        let warning = |operation: Operation| {
            let (before, after) = (blocks::of(state, operation), blocks::of(planned, operation));
            let name = operation.block().name;
            let is_due = due.iter().any(|request| request.operation == operation);
            let wanted = blocks::generation(planned, operation);
            let changes = blocks::generation(state, operation) != wanted
                || !fields::equivalent(operation.arguments(), before, after);

            let warning = if after.get("generation").is_unknown() || (is_due && after.has_unknown())
            {
                Diagnostic::warning(
                    format!("The apply may run a {operation} of {cluster}"),
                    format!(
                        "{name} is not known until apply, and is checked then. If its generation \
                         rises, the apply does this: {}",
                        operation.block().doc
                    ),
                )
            } else if changes && !is_due {
                Diagnostic::warning(
                    format!("The change to {name} of {cluster} runs nothing"),
                    self.explain(operation, state, wanted),
                )
            } else {
                return None;
            };
            Some(warning.at(blocks::path(operation)))
        };
        Operation::ALL.into_iter().filter_map(warning).collect()
    }

    fn is_open(&self, operation: Operation) -> bool {
        self.record.request(operation).is_some() && self.ending(operation).is_none()
    }

    fn applied(&self, operation: Operation, state: &Value) -> i64 {
        let earlier = self.applied.get(operation.block().name).copied();
        blocks::generation(state, operation).max(earlier.unwrap_or_default())
    }

    fn ending(&self, operation: Operation) -> Option<Ending> {
        let ending = self.endings.get(operation.block().name).copied();
        ending.filter(|ending| Some(ending.request) == self.record.request(operation))
    }

    fn trigger(&self, operation: Operation, state: &Value, generation: i64) -> Option<Trigger> {
        let seen = self.record.seen(operation);
        if generation <= self.applied(operation, state) {
            return None;
        }
        if generation > seen {
            return Some(Trigger::Raised(generation));
        }
        let request = (self.record.request(operation)).filter(|_| generation == seen)?;
        match self.ending(operation) {
            None => Some(Trigger::Resume { request }),
            Some(Ending { failed: true, .. }) => Some(Trigger::Retry {
                generation,
                failed: request,
            }),
            Some(_) => None,
        }
    }

    /// Why a generation runs nothing.
    fn explain(&self, operation: Operation, state: &Value, generation: i64) -> String {
        let (seen, applied) = (self.record.seen(operation), self.applied(operation, state));
        let was_requested =
            generation == seen && generation > applied && self.record.request(operation).is_some();
        let history = match self.ending(operation) {
            _ if !was_requested => "",
            Some(ending) if !ending.superseded => {
                "An earlier apply started it, and it has finished. "
            }
            _ => {
                "An earlier apply started it, and another request replaces it, so it may not have \
                 finished. "
            }
        };
        format!(
            "{history}A {operation} runs only when its generation rises above {}, the highest \
             that this cluster has had.",
            seen.max(applied)
        )
    }
}
