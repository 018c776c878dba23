//! Pacing: retrying a request that failed, and polling until something is true.

use std::time::Duration;

use tokio::time::Instant;

use super::{Client, Deadline, Error};

/// After this long, a webhook that still fails is failing on the input.
const WEBHOOK_CACHE_LAG: Duration = Duration::from_secs(5);

/// Paces the attempts of one request, or of one read-and-write cycle.
pub struct Retry<'a> {
    client: &'a Client,
    deadline: &'a Deadline,
    started: Instant,
}

impl<'a> Retry<'a> {
    pub fn new(client: &'a Client, deadline: &'a Deadline) -> Self {
        Self {
            client,
            deadline,
            started: Instant::now(),
        }
    }

    /// Sleeps before the next attempt, or hands the error back if there should be none.
    pub async fn after(&mut self, error: Error) -> Result<(), Error> {
        let elapsed = self.started.elapsed();
        let delay = match &error {
            // A conflict means that Rancher is up, so the next attempt can follow quickly.
            Error::Conflict(_) => jitter(pace(elapsed / 8, 10, 1_000)),
            Error::Transient {
                retry_after: Some(asked),
                ..
            } => asked.saturating_add(jitter(pace(elapsed / 8, 50, 1_000))),
            error if error.is_transient() => jitter(pace(elapsed / 2, 100, 8_000)),
            Error::WebhookFailed if elapsed < WEBHOOK_CACHE_LAG => {
                jitter(pace(elapsed / 2, 200, 1_000))
            }
            _ => return Err(error),
        };
        let time_left = self
            .client
            .patience_for(&error)
            .saturating_sub(elapsed)
            .min(self.deadline.remaining());
        if delay >= time_left {
            return Err(error);
        }
        log::debug!("retrying in {} ms: {error}", delay.as_millis());
        self.deadline.pause(delay).await
    }
}

/// The result of looking once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Check<T> {
    Done(T),
    /// Not yet, with the reason in words that a user can act on.
    Pending(String),
}

/// Paces a polling loop: fast at first, then slower.
pub struct Wait<'a> {
    what: &'a str,
    deadline: &'a Deadline,
    started: Instant,
    last_reason: String,
}

impl<'a> Wait<'a> {
    pub fn new(what: &'a str, deadline: &'a Deadline) -> Self {
        Self {
            what,
            deadline,
            started: Instant::now(),
            last_reason: String::new(),
        }
    }

    /// Returns the result if there is one, and otherwise sleeps until it is time to look again.
    ///
    /// Outages are waited out, and so is a 403: a standard user gets access to new objects late.
    pub async fn step<T>(&mut self, check: Result<Check<T>, Error>) -> Result<Option<T>, Error> {
        let at_least = match &check {
            Err(Error::Transient { retry_after, .. }) => retry_after.unwrap_or_default(),
            _ => Duration::ZERO,
        };
        let reason = match check {
            Ok(Check::Done(result)) => return Ok(Some(result)),
            Ok(Check::Pending(reason)) => reason,
            // The last look is cut short by the deadline; what Rancher said before is more use.
            Err(error)
                if error.is_transient()
                    && self.deadline.has_passed()
                    && !self.last_reason.is_empty() =>
            {
                self.last_reason.clone()
            }
            Err(error) if error.is_transient() || matches!(error, Error::Forbidden(_)) => {
                error.to_string()
            }
            Err(error) => return Err(error),
        };
        if self.deadline.has_passed() {
            return Err(Error::TimedOut(reason));
        }
        if reason != self.last_reason {
            log::info!("waiting for {}: {reason}", self.what);
            self.last_reason = reason;
        }
        self.deadline
            .pause(pace(self.started.elapsed() / 5, 50, 5_000).max(at_least))
            .await?;
        Ok(None)
    }
}

/// Polls until `check` is done, the deadline passes or the user interrupts.
pub async fn until<T, F>(
    what: &str,
    deadline: &Deadline,
    mut check: impl FnMut() -> F,
) -> Result<T, Error>
where
    F: Future<Output = Result<Check<T>, Error>>,
{
    let mut wait = Wait::new(what, deadline);
    loop {
        if let Some(result) = wait.step(check().await).await? {
            return Ok(result);
        }
    }
}

fn pace(delay: Duration, shortest_ms: u64, longest_ms: u64) -> Duration {
    delay.clamp(
        Duration::from_millis(shortest_ms),
        Duration::from_millis(longest_ms),
    )
}

fn jitter(delay: Duration) -> Duration {
    delay.mul_f64(0.5 + fastrand::f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_poll_honours_retry_after() {
        let asked = Duration::from_millis(200);
        let throttled = Error::Transient {
            message: "too many requests".into(),
            retry_after: Some(asked),
        };
        let deadline = Deadline::after(Duration::from_secs(600), Default::default());
        let mut wait = Wait::new("it", &deadline);
        assert_eq!(wait.step::<()>(Err(throttled)).await, Ok(None));
        assert!(wait.started.elapsed() >= asked);
    }
}
