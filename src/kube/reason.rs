//! Why a wait is not over. Code looks at a reason's kind and subject, and never at its words.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitFor {
    /// A request to Rancher or AWS that fails for now.
    Request,
    /// Something that Rancher makes for a new object, such as its id or its token.
    Creation,
    Deletion,
    /// The cluster's own API, which is reached through its agent.
    Connection,
    Catalog,
    /// Rancher has yet to pass a spec on, or cannot act on it.
    Spec,
    /// Rancher's planner, which hands a change to the nodes.
    Planner,
    Pool,
    /// A result that must hold for some time before it is believed.
    Confirmation,
    NodeReady,
    /// A node whose host has ended, and that Rancher still takes for alive.
    NodeTimeout,
    NodeRemoval,
    Operation,
    SnapshotObject,
    Manifest,
    ChartValues,
    HelmJob,
    HelmRelease,
    /// Workloads that were healthy before a change.
    Health,
    AutoscalingGroup,
    Launch,
    Termination,
    /// Enough ready nodes for another to go.
    Capacity,
    /// Proof that an instance is no cluster's node.
    InstanceOrigin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub kind: WaitFor,
    /// The pool, machine, instance or chart, where a wait can be for several.
    pub subject: String,
    /// A clause that a user can act on.
    pub message: String,
    /// The longest that the next look may be put off.
    pub next_look: Duration,
}

/// Reasons with the same key are one wait, however their details differ.
pub type ReasonKey = (WaitFor, String);

impl Reason {
    pub fn new(kind: WaitFor, message: impl Into<String>) -> Self {
        Self {
            kind,
            subject: String::new(),
            message: message.into(),
            next_look: Duration::MAX,
        }
    }

    pub fn about(self, subject: &str) -> Self {
        let subject = subject.into();
        Self { subject, ..self }
    }

    pub fn look_again_within(self, next_look: Duration) -> Self {
        Self { next_look, ..self }
    }

    pub fn key(&self) -> ReasonKey {
        (self.kind, self.subject.clone())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
