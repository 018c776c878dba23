//! The Kubernetes components that RKE2 starts, and the arguments that a cluster passes on to them.

mod arguments;
mod table;

pub use arguments::{Argument, Arguments};
pub use table::{NameKind, Support, Table};

use crate::rancher::{Role, Roles};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Component {
    KubeApiserver,
    KubeControllerManager,
    KubeScheduler,
    KubeProxy,
    Kubelet,
}

impl Component {
    pub const ALL: [Self; 5] = [
        Self::KubeApiserver,
        Self::KubeControllerManager,
        Self::KubeScheduler,
        Self::KubeProxy,
        Self::Kubelet,
    ];

    /// The setting that lists its arguments.
    pub fn key(self) -> String {
        format!("{self}-arg")
    }

    pub fn runs_on(self, roles: &Roles) -> bool {
        matches!(self, Self::KubeProxy | Self::Kubelet) || roles.has(Role::ControlPlane)
    }
}
