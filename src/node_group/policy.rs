//! How the user wants a group's instances replaced.

use std::time::Duration;

#[derive(Clone, Debug)]
pub struct RollPolicy {
    /// Of the launch template.
    pub version: i64,
    pub max_surge: usize,
    pub rolls_servers: bool,
    pub may_lose_roles: bool,
    pub join_timeout: Duration,
    pub drain_timeout: Duration,
    pub dead_after: Duration,
}

impl RollPolicy {
    /// How long a roll waits for any one thing.
    pub fn stall_limit(&self) -> Duration {
        self.join_timeout.saturating_add(self.drain_timeout)
    }

    /// How long AWS's and Rancher's views may take to catch up.
    pub fn grace(&self) -> Duration {
        self.join_timeout.min(Duration::from_mins(1))
    }
}
