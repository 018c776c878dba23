//! A request for one operation.

use serde_json::{Value as Json, json};

use super::{Operation, Record, Rewrite, Trigger};
use crate::fields;
use crate::kube::{Object, text};
use crate::rancher::ControlPlane;
use crate::terraform::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub operation: Operation,
    pub trigger: Trigger,
    /// As Rancher takes them, without the generation.
    pub(super) arguments: Json,
    /// Whether what follows counts on being able to restore this snapshot.
    pub is_fallback: bool,
}

impl Request {
    /// `block` holds the operation's [`Operation::arguments`].
    pub fn new(operation: Operation, trigger: Trigger, block: &Value) -> Self {
        let mut arguments = json!({});
        fields::write(operation.arguments(), &Value::Null, block, &mut arguments);
        Self {
            operation,
            trigger,
            arguments,
            is_fallback: false,
        }
    }

    /// A snapshot to fall back on.
    pub fn precaution() -> Self {
        Self {
            is_fallback: true,
            ..Self::new(Operation::Snapshot, Trigger::once(), &Value::Null)
        }
    }

    pub fn is_resumed(&self) -> bool {
        matches!(self.trigger, Trigger::Resume { .. })
    }

    /// Turns an action's request into a wait for the same one, if an earlier run left that going.
    pub fn or_resumed(mut self, cluster: &Object, control_plane: &ControlPlane) -> Self {
        let request = self.operation.counter(cluster);
        if Record::of(cluster).last_once(self.operation) == Some(request)
            && self.operation.under_way(cluster, control_plane).is_some()
            && self.has_arguments_of(cluster)
        {
            self.trigger = Trigger::Resume { request };
        }
        self
    }

    /// Whether it has been acted on, which a saved plan may not know.
    pub(super) fn was_made(&self, cluster: &Object) -> bool {
        let answer = Record::of(cluster).answer_to(self.operation, &self.trigger);
        answer.is_some()
    }

    /// Whether the request in the cluster's spec asks for the same thing.
    pub(super) fn has_arguments_of(&self, cluster: &Object) -> bool {
        self.operation
            .have_same_arguments(&self.arguments, self.operation.requested(cluster))
    }

    pub(super) fn snapshot_name(&self) -> &str {
        text(&self.arguments["name"])
    }

    pub(super) fn restore_mode(&self) -> &str {
        text(&self.arguments["restoreRKEConfig"])
    }

    /// Whether this is a restore that makes Rancher rewrite the cluster's spec.
    pub(super) fn rewrites_spec(&self) -> bool {
        Rewrite::is_made_by(self.restore_mode())
    }
}
