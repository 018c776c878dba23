//! How the user wants a group's instances replaced.

use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub struct RollPolicy {
    /// Of the launch template.
    pub version: i64,
    /// The user's own digest of that version's content, or nothing.
    pub hash: String,
    /// `None` for a tenth of the group.
    pub max_surge: Option<usize>,
    pub rolls_servers: bool,
    pub is_paused: bool,
    pub may_lose_roles: bool,
    pub may_lose_targets: bool,
    pub deregistration_delay: Duration,
    pub join_timeout: Duration,
    pub drain_timeout: Duration,
    pub dead_after: Duration,
}

impl RollPolicy {
    /// A share keeps the number of looks, and the length of a roll, from growing with the group.
    pub fn surge(&self, instances: usize) -> usize {
        self.max_surge.unwrap_or((instances / 10).max(1))
    }

    /// How long a roll waits for any one thing.
    pub fn stall_limit(&self) -> Duration {
        self.join_timeout.saturating_add(self.drain_timeout)
    }

    /// How long AWS's and Rancher's views may take to catch up.
    pub fn grace(&self) -> Duration {
        self.join_timeout.min(Duration::from_mins(1))
    }
}
