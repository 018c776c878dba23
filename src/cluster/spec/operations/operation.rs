//! The four operations.

use std::fmt;
use std::time::Duration;

use serde_json::Value as Json;

use crate::cluster::Waiver;
use crate::cluster::spec::triggers;
use crate::fields::{self, Field};
use crate::kube::Object;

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

    pub fn is_rotation(self) -> bool {
        matches!(self, Self::RotateCertificates | Self::RotateKeys)
    }

    /// The entry of `allow_unsafe_changes` that applies to it, if any does.
    pub fn waiver(self) -> Option<Waiver> {
        match self {
            Self::Snapshot => None,
            Self::Restore => Some(Waiver::RestoreWithDeadNodes),
            Self::RotateCertificates | Self::RotateKeys => Some(Waiver::RotateWithDeadNodes),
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
