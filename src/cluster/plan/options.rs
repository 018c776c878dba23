//! What a user has said about how a write is to be made.

use super::{IgnoredBudgets, Waiver, Waivers};
use crate::terraform::Value;

#[derive(Clone, Debug, Default)]
pub struct Terms {
    /// `None` leaves it to the cluster's health.
    pub wait: Option<bool>,
    pub skips_addons: bool,
    pub waivers: Waivers,
    pub ignored_budgets: IgnoredBudgets,
    pub snapshot_before_upgrade: bool,
    /// Whether the apply must also see an earlier one's rollout through.
    pub resumes: bool,
}

impl Terms {
    /// From the arguments of any resource or action. Those that it lacks take their defaults.
    pub fn of(arguments: &Value) -> Self {
        let flag = |name| arguments.get(name).as_bool();
        Self {
            wait: flag("wait_for_rollout"),
            skips_addons: flag("wait_for_addons") == Some(false),
            waivers: Waivers::of(arguments.get(Waiver::ATTRIBUTE)),
            ignored_budgets: IgnoredBudgets::of(arguments),
            snapshot_before_upgrade: flag("snapshot_before_upgrade") == Some(true),
            resumes: false,
        }
    }

    /// A cluster that is stuck is seldom healthy, and must be waited for all the same.
    pub fn after(mut self, is_unfinished: bool) -> Self {
        if is_unfinished && self.wait != Some(false) {
            (self.wait, self.resumes) = (Some(true), true);
        }
        self
    }
}
