//! When to stop waiting: at a point in time, or as soon as the user interrupts.

use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Error;

/// Longer limits would overflow the clock, and mean "never" anyway.
const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone, Debug)]
pub struct Deadline {
    at: Instant,
    stop: CancellationToken,
}

impl Deadline {
    pub fn after(limit: Duration, stop: CancellationToken) -> Self {
        Self {
            at: Instant::now() + limit.min(FOREVER),
            stop,
        }
    }

    /// This deadline, or `limit` from now if that is sooner.
    pub fn within(&self, limit: Duration) -> Self {
        Self::after(limit.min(self.remaining()), self.stop.clone())
    }

    pub fn extended(&self, extra: Duration) -> Self {
        let (at, stop) = (self.at + extra.min(FOREVER), self.stop.clone());
        Self { at, stop }
    }

    /// A fresh `limit` even if this deadline has passed, for explaining or tidying after a failure.
    pub fn renewed(&self, limit: Duration) -> Self {
        Self::after(limit, self.stop.clone())
    }

    /// Like [`Deadline::renewed`], for brief tidying that not even Ctrl-C may cut short.
    pub fn unstoppable(limit: Duration) -> Self {
        Self::after(limit, CancellationToken::new())
    }

    pub fn remaining(&self) -> Duration {
        self.at.saturating_duration_since(Instant::now())
    }

    pub fn has_passed(&self) -> bool {
        self.remaining().is_zero()
    }

    /// Sleeps, but not past the deadline.
    pub async fn pause(&self, length: Duration) -> Result<(), Error> {
        self.unless_interrupted(tokio::time::sleep(length.min(self.remaining())))
            .await
    }

    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.stop.cancelled() => Err(Error::Interrupted),
            done = work => Ok(done),
        }
    }
}
