//! The four operations.

use std::time::Duration;

use serde_json::Value as Json;

use crate::cluster::spec::triggers;
use crate::fields::{self, Field};
use crate::kube::Object;
use crate::terraform::{Diagnostic, Diagnostics, Path, Value};
use crate::wording::listed;

const SERVICES: [&str; 13] = [
    "admin",
    "api-server",
    "auth-proxy",
    "cloud-controller",
    "controller-manager",
    "etcd",
    "k3s-controller",
    "k3s-server",
    "kube-proxy",
    "kubelet",
    "rke2-controller",
    "rke2-server",
    "scheduler",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Operation {
    Snapshot,
    Restore,
    #[strum(to_string = "certificate rotation")]
    RotateCertificates,
    #[strum(to_string = "key rotation")]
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

    pub fn have_same_arguments(self, one: &Json, other: &Json) -> bool {
        let read = |request| fields::read_all(self.arguments(), request);
        fields::equivalent(self.arguments(), &read(one), &read(other))
    }

    pub fn is_rotation(self) -> bool {
        matches!(self, Self::RotateCertificates | Self::RotateKeys)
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
    pub fn member(self) -> &'static str {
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

    /// Checks the operation's arguments in `block`, which is at `path`, without the network.
    pub fn validate(self, block: &Value, path: &Path, diagnostics: &mut Diagnostics) {
        let services = block.get("services").items();
        let mut unknown = Vec::from_iter(services.iter().filter_map(Value::as_str));
        unknown.retain(|service| !SERVICES.contains(service));
        if self == Self::RotateCertificates && !unknown.is_empty() {
            let detail = format!(
                "Rancher would report success without rotating {}. The services are {}.",
                listed(unknown),
                SERVICES.join(", ")
            );
            diagnostics
                .push(Diagnostic::error("Unknown service", detail).at(path.attribute("services")));
        }
    }
}
