//! The four operations, and a request for one.

use std::fmt;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{Record, restore};
use crate::common::Impact;
use crate::fields::{self, Field};
use crate::kube::{Object, text};
use crate::rancher::ControlPlane;
use crate::spec::triggers;
use crate::terraform::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Snapshot,
    Restore,
    RotateCertificates,
    RotateKeys,
}

impl Operation {
    /// In the order that Rancher's planner takes them.
    pub const ALL: [Self; 4] = [
        Self::Snapshot,
        Self::Restore,
        Self::RotateCertificates,
        Self::RotateKeys,
    ];

    /// Its block within `rke_config`.
    pub fn block(self) -> &'static Field {
        match self {
            Self::Snapshot => &triggers::SNAPSHOT,
            Self::Restore => &triggers::RESTORE,
            Self::RotateCertificates => &triggers::ROTATE_CERTIFICATES,
            Self::RotateKeys => &triggers::ROTATE_KEYS,
        }
    }

    /// Its arguments besides the generation.
    pub fn arguments(self) -> &'static [Field] {
        match self {
            Self::Restore => &[triggers::RESTORE_NAME, triggers::RESTORE_MODE],
            Self::RotateCertificates => &[triggers::SERVICES],
            Self::Snapshot | Self::RotateKeys => &[],
        }
    }

    pub(super) fn have_same_arguments(self, one: &Json, other: &Json) -> bool {
        let read = |request| fields::read_all(self.arguments(), request);
        fields::equivalent(self.arguments(), &read(one), &read(other))
    }

    pub fn impact(self) -> Impact {
        match self {
            Self::Snapshot => Impact::Reconfigure,
            Self::Restore => Impact::Restore,
            Self::RotateCertificates | Self::RotateKeys => Impact::Restart,
        }
    }

    /// Restores have stalled for 45 minutes and then healed, and a key rotation restarts every
    /// server three times.
    pub fn default_timeout(self) -> Duration {
        Duration::from_mins(match self {
            Self::Restore | Self::RotateKeys => 90,
            Self::Snapshot | Self::RotateCertificates => 30,
        })
    }

    /// Its member of `rkeConfig`, and of the control plane's spec and status.
    pub(super) fn member(self) -> &'static str {
        self.block().pointer.trim_start_matches('/')
    }

    /// The request that the cluster's spec holds; null if none.
    pub fn requested(self, cluster: &Object) -> &Json {
        &cluster.at("/spec/rkeConfig")[self.member()]
    }

    /// The number of that request; 0 if none.
    pub fn counter(self, cluster: &Object) -> i64 {
        self.requested(cluster)["generation"]
            .as_i64()
            .unwrap_or_default()
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Snapshot => "snapshot",
            Self::Restore => "restore",
            Self::RotateCertificates => "certificate rotation",
            Self::RotateKeys => "key rotation",
        })
    }
}

/// Why a request is made, which decides how a repeat of it is recognised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// A block's generation rose.
    Raised(i64),
    /// The request that a block's generation led to has failed, and is made again.
    Retry { generation: i64, failed: i64 },
    /// That request is still running, and is only waited for.
    Resume { request: i64 },
    /// An action, or a snapshot taken as a precaution, with a random id.
    Once(String),
}

impl Trigger {
    pub fn once() -> Self {
        Self::Once(format!("{:016x}", fastrand::u64(..)))
    }
}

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
        restore::rewrites_spec(self.restore_mode())
    }
}
