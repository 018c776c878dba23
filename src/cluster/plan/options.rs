//! The user's options for an apply.

use std::collections::{BTreeMap, BTreeSet};

use super::{AllowedChanges, HealthCheck, IgnoredBudgets, UnsafeChange};
use crate::cluster::spec::Change;
use crate::cluster::spec::pointer::VERSION;
use crate::rancher::Version;
use crate::terraform::Value;

/// The clusters whose unfinished rollout waits for an `rke2_node_group` or an `rke2_node` to replace
/// a node. Each has those resources, by their machine's name or their annotation on the cluster.
pub type Deferrable = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug, Default)]
pub struct ApplyOptions {
    /// `None` waits for every cluster that has run.
    pub wait: Option<bool>,
    pub skips_addons: bool,
    pub health_check: HealthCheck,
    pub allowed: AllowedChanges,
    pub ignored_budgets: IgnoredBudgets,
    /// `None` takes one before a new minor version.
    pub snapshot_before_upgrade: Option<bool>,
    /// Whether the apply must also see an earlier one's rollout through.
    pub resumes: bool,
    pub deferrable: Deferrable,
    pub syntax: Syntax,
}

/// Where the options were given, and so how a message must spell them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    #[default]
    Hcl,
    CommandLine,
}

impl Syntax {
    /// Completes "To do that, …".
    pub fn allow(self, change: UnsafeChange) -> String {
        match self {
            Self::Hcl => format!("add \"{}\" to {}", change.name(), UnsafeChange::ATTRIBUTE),
            Self::CommandLine => format!("pass --allow-{}", change.name().replace('_', "-")),
        }
    }

    pub fn ignored_budgets(self) -> &'static str {
        match self {
            Self::Hcl => IgnoredBudgets::ATTRIBUTE,
            Self::CommandLine => "--ignore-budget",
        }
    }
}

impl ApplyOptions {
    /// From the arguments of any resource or action. Those that it lacks take their defaults.
    pub fn of(arguments: &Value) -> Self {
        let flag = |name| arguments.get(name).as_bool();
        Self {
            wait: flag("wait_for_rollout"),
            skips_addons: flag("wait_for_addons") == Some(false),
            health_check: HealthCheck::of(arguments),
            allowed: AllowedChanges::of(arguments.get(UnsafeChange::ATTRIBUTE)),
            ignored_budgets: IgnoredBudgets::of(arguments),
            snapshot_before_upgrade: flag("snapshot_before_upgrade"),
            ..Self::default()
        }
    }

    pub fn snapshots_before(&self, change: &Change) -> bool {
        let (old, new) = change.texts(VERSION);
        let is_minor = (Version::parse(old).zip(Version::parse(new)))
            .is_some_and(|(old, new)| new.minors_after(&old) > 0);
        old != new && self.snapshot_before_upgrade.unwrap_or(is_minor)
    }

    /// An unfinished rollout is waited for even if its cluster has never run.
    pub fn after(mut self, is_unfinished: bool) -> Self {
        if is_unfinished && self.wait != Some(false) {
            (self.wait, self.resumes) = (Some(true), true);
        }
        self
    }
}
