//! What a user has said about how a write is to be made.

use crate::terraform::Value;

#[derive(Clone, Debug, Default)]
pub struct Terms {
    /// `None` leaves it to the cluster's health.
    pub wait: Option<bool>,
    pub waivers: Waivers,
    pub snapshot_before_upgrade: bool,
}

impl Terms {
    /// From the arguments of any resource or action. Those that it lacks take their defaults.
    pub fn of(arguments: &Value) -> Self {
        let flag = |name| arguments.get(name).as_bool();
        Self {
            wait: flag("wait_for_rollout"),
            waivers: Waivers::of(arguments.get(Waiver::ATTRIBUTE)),
            snapshot_before_upgrade: flag("snapshot_before_upgrade") == Some(true),
        }
    }
}

/// A refusal that a user can switch off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiver {
    EtcdLoss,
    NetworkChange,
    VersionSkew,
    RestoreWithDeadNodes,
    /// Nodes whose certificates have expired look dead, and do answer.
    RotateWithDeadNodes,
}

impl Waiver {
    pub const ATTRIBUTE: &str = "allow_unsafe_changes";
    pub const ALL: [Self; 5] = [
        Self::EtcdLoss,
        Self::NetworkChange,
        Self::VersionSkew,
        Self::RestoreWithDeadNodes,
        Self::RotateWithDeadNodes,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::EtcdLoss => "etcd_loss",
            Self::NetworkChange => "network_change",
            Self::VersionSkew => "version_skew",
            Self::RestoreWithDeadNodes => "restore_with_dead_nodes",
            Self::RotateWithDeadNodes => "rotate_with_dead_nodes",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Waivers(pub Vec<Waiver>);

impl Waivers {
    /// An unknown set waives everything: only a plan can have one, and the apply checks again.
    fn of(set: &Value) -> Self {
        let is_listed = |waiver: &Waiver| set.items().contains(&waiver.name().into());
        let all = Waiver::ALL.into_iter();
        Self(
            all.filter(|waiver| set.has_unknown() || is_listed(waiver))
                .collect(),
        )
    }

    pub fn has(&self, waiver: Waiver) -> bool {
        self.0.contains(&waiver)
    }
}
