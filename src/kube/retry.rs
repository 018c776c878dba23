//! Retrying a request that failed.

use std::time::Duration;

use tokio::time::Instant;

use super::{Api, Error};

/// After this long, a webhook that still fails is failing on the input.
const WEBHOOK_CACHE_LAG: Duration = Duration::from_secs(5);

/// Paces the attempts of one request, or of one read-and-write cycle.
pub struct Retry<'a> {
    api: Api<'a>,
    started: Instant,
}

impl<'a> Retry<'a> {
    pub fn new(api: Api<'a>) -> Self {
        let started = Instant::now();
        Self { api, started }
    }

    /// Sleeps before the next attempt, or hands the error back if there should be none.
    pub async fn after(&mut self, error: Error) -> Result<(), Error> {
        let (Api { client, deadline }, elapsed) = (self.api, self.started.elapsed());
        let delay = match &error {
            // A conflict means that Rancher is up, so the next attempt can follow quickly.
            Error::Conflict(_) => backoff(elapsed / 8, 10, 1_000),
            Error::Transient {
                retry_after: Some(asked),
                ..
            } => asked.saturating_add(backoff(elapsed / 8, 50, 1_000)),
            error if error.is_transient() => backoff(elapsed / 2, 100, 8_000),
            Error::WebhookFailed if elapsed < WEBHOOK_CACHE_LAG => backoff(elapsed / 2, 200, 1_000),
            _ => return Err(error),
        };
        let time_left = client.patience_for(&error).saturating_sub(elapsed);
        if delay >= time_left.min(deadline.remaining()) {
            return Err(error);
        }
        log::debug!("retrying in {} ms: {error}", delay.as_millis());
        deadline.pause(delay).await
    }
}

/// The delay within these bounds, with jitter.
fn backoff(delay: Duration, shortest_ms: u64, longest_ms: u64) -> Duration {
    let [shortest, longest] = [shortest_ms, longest_ms].map(Duration::from_millis);
    let jitter = 0.5 + fastrand::f64();
    delay.clamp(shortest, longest).mul_f64(jitter)
}
