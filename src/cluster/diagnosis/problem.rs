//! One thing that is wrong with a cluster, or under way in it.

use std::time::Duration;

use jiff::Timestamp;
use strum::{IntoStaticStr, VariantNames};

/// Causes come before their effects. Each has an entry in the troubleshooting guide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    EtcdLost,
    RoleMissing,
    Paused,
    PlanNotRendered,
    NodeDown,
    InstallFailed,
    NodeAgentSilent,
    CertificatesExpired,
    CalicoProbe,
    ProbesFailing,
    ClusterAgentDown,
    Drain,
    Uncordon,
    KubeletVersion,
    Deletion,
    Joining,
    Operation,
    /// Whatever else Rancher waits for, in its own words.
    Rollout,
    Unreadable,
    WorkloadFailing,
    CertificatesExpiring,
}

impl Cause {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// For how long it is normal.
    fn patience(self) -> Duration {
        Duration::from_mins(match self {
            Self::EtcdLost | Self::InstallFailed | Self::Paused => 0,
            Self::NodeDown => 1,
            Self::PlanNotRendered => 2,
            Self::CertificatesExpired
            | Self::CalicoProbe
            | Self::ProbesFailing
            | Self::ClusterAgentDown => 5,
            Self::NodeAgentSilent
            | Self::Uncordon
            | Self::KubeletVersion
            | Self::WorkloadFailing => 10,
            Self::RoleMissing | Self::Drain | Self::Deletion => 15,
            Self::Joining => 20,
            Self::Rollout => 30,
            Self::Operation => 45,
            Self::Unreadable | Self::CertificatesExpiring => return Duration::MAX,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub cause: Cause,
    /// Whether it needs somebody to act.
    pub is_stuck: bool,
    pub age: Option<Duration>,
    /// A whole sentence.
    pub message: String,
    /// Further lines, such as the pods in a drain's way.
    pub details: Vec<String>,
    pub next_step: String,
}

impl Problem {
    /// It is stuck once it has lasted for longer than is normal.
    pub(super) fn new(
        cause: Cause,
        age: Option<Duration>,
        message: String,
        next_step: impl Into<String>,
    ) -> Self {
        Self {
            cause,
            is_stuck: cause.patience().is_zero() || age > Some(cause.patience()),
            age,
            message,
            details: Vec::new(),
            next_step: next_step.into(),
        }
    }

    /// For one that is known not to end by itself, however new it is.
    pub(super) fn stuck_if(mut self, is_lasting: bool) -> Self {
        self.is_stuck |= is_lasting;
        self
    }

    pub(super) fn with_details(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(details);
        self
    }
}

/// A time that is ahead of our clock is of just now.
pub(super) fn age(now: Timestamp, since: Option<Timestamp>) -> Option<Duration> {
    Some(now.duration_since(since?).try_into().unwrap_or_default())
}
