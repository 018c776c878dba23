//! The one poller. Every wait is a condition that it checks until that is done.

use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;

use super::{Deadline, Error, Reason, Reporter, WaitFor};

/// So that whoever follows the report can tell a wait from a hang.
const BETWEEN_REPORTS: Duration = Duration::from_mins(1);

/// The result of looking once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WaitStatus<T> {
    Done(T),
    Pending(Reason),
}

impl<T> WaitStatus<T> {
    pub fn pending(kind: WaitFor, message: impl Into<String>) -> Self {
        Self::Pending(Reason::new(kind, message))
    }
}

impl From<Option<Reason>> for WaitStatus<()> {
    fn from(reason: Option<Reason>) -> Self {
        reason.map_or(Self::Done(()), Self::Pending)
    }
}

#[async_trait]
pub trait WaitCondition: Send {
    type Output: Send;

    /// An outage is waited out, and so is a 403: a standard user gets access to new objects late.
    /// Any other error ends the wait. To end it on one of those two, put that in the output.
    async fn check(&mut self) -> Result<WaitStatus<Self::Output>, Error>;
}

struct Stateless<F>(F);

#[async_trait]
impl<T: Send, F, L> WaitCondition for Stateless<F>
where
    F: FnMut() -> L + Send,
    L: Future<Output = Result<WaitStatus<T>, Error>> + Send,
{
    type Output = T;

    async fn check(&mut self) -> Result<WaitStatus<T>, Error> {
        (self.0)().await
    }
}

/// Looks often at first, and then less often.
pub struct Poller<'a> {
    deadline: &'a Deadline,
    reporter: Reporter<'a>,
    stall_limit: Duration,
    shortest_pause: Duration,
    longest_pause: Duration,
}

impl<'a> Poller<'a> {
    pub fn new(deadline: &'a Deadline, reporter: Reporter<'a>) -> Self {
        Self {
            deadline,
            reporter,
            stall_limit: Duration::MAX,
            shortest_pause: Duration::from_millis(50),
            longest_pause: Duration::from_secs(5),
        }
    }

    /// Also fails after this long without progress, which is a reason of a new kind or subject.
    pub fn with_stall_limit(mut self, limit: Duration) -> Self {
        self.stall_limit = limit;
        self
    }

    /// For looks at AWS, which throttles a whole account. A look at more instances costs more, and
    /// is made less often.
    pub fn slowly(mut self, instances: usize) -> Self {
        let instances = u32::try_from(instances.clamp(20, 1_000)).unwrap_or_default();
        self.shortest_pause = Duration::from_millis(10) * instances;
        self.longest_pause = Duration::from_secs(10);
        self
    }

    /// For looks that are too costly to make more often.
    pub fn every(mut self, pause: Duration) -> Self {
        (self.shortest_pause, self.longest_pause) = (pause, pause);
        self
    }

    /// For a condition that remembers nothing between looks.
    pub async fn until<T: Send, L>(self, look: impl FnMut() -> L + Send) -> Result<T, Error>
    where
        L: Future<Output = Result<WaitStatus<T>, Error>> + Send,
    {
        self.run(&mut Stateless(look)).await
    }

    /// Polls until the condition is done, the time runs out or the user interrupts.
    pub async fn run<T: Send>(
        self,
        condition: &mut dyn WaitCondition<Output = T>,
    ) -> Result<T, Error> {
        let (started, mut last) = (Instant::now(), None::<String>);
        let (mut progressed, mut seen) = (started, BTreeSet::new());
        let (mut changed, mut reported) = (started, started);
        loop {
            let mut throttled = Duration::ZERO;
            let reason = match condition.check().await {
                Ok(WaitStatus::Done(output)) => return Ok(output),
                Ok(WaitStatus::Pending(reason)) => reason,
                Err(error) if !error.is_transient() && !matches!(error, Error::Forbidden(_)) => {
                    return Err(error);
                }
                Err(error) => {
                    // The deadline has cut this look short, so the one before says more.
                    let is_cut_short = error.is_transient() && self.deadline.has_passed();
                    if let Some(before) = last.take_if(|_| is_cut_short) {
                        return Err(Error::TimedOut(before));
                    }
                    if let Error::Transient { retry_after, .. } = error {
                        throttled = retry_after.unwrap_or_default();
                    }
                    Reason::new(WaitFor::Request, error.to_string())
                }
            };
            if seen.insert(reason.key()) {
                progressed = Instant::now();
            }
            if self.deadline.has_passed() || progressed.elapsed() > self.stall_limit {
                return Err(Error::TimedOut(reason.message));
            }
            if last.as_ref() != Some(&reason.message) {
                self.reporter.report(&format!("Waiting: {reason}"));
                (changed, reported) = (Instant::now(), Instant::now());
            } else if reported.elapsed() >= BETWEEN_REPORTS {
                let minutes = changed.elapsed().as_secs() / 60;
                (self.reporter).report(&format!("Waiting: {reason}, for {minutes} min"));
                reported += BETWEEN_REPORTS;
            }
            let pause = (started.elapsed() / 5).min(self.longest_pause.min(reason.next_look));
            last = Some(reason.message);
            let pause = pause.max(self.shortest_pause).max(throttled);
            self.deadline.pause(pause).await?;
        }
    }
}

/// Times how long something has stayed the same, for a condition that must hold or must not last.
#[derive(Debug)]
pub struct Stopwatch<K = ()>(Option<(K, Instant)>);

impl<K> Default for Stopwatch<K> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq> Stopwatch<K> {
    /// How long every call has given this key. `None` resets the timer.
    pub fn time(&mut self, key: Option<K>) -> Option<Duration> {
        if self.0.as_ref().map(|(timed, _)| timed) != key.as_ref() {
            self.0 = key.map(|key| (key, Instant::now()));
        }
        self.0.as_ref().map(|(_, since)| since.elapsed())
    }

    /// The key that is being timed, once it has lasted longer than this.
    pub fn longer_than(&self, limit: Duration) -> Option<&K> {
        let (key, since) = self.0.as_ref()?;
        (since.elapsed() > limit).then_some(key)
    }
}

impl Stopwatch {
    /// How long `holds` has been true at every call.
    pub fn time_while(&mut self, holds: bool) -> Option<Duration> {
        self.time(holds.then_some(()))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use tokio_util::sync::CancellationToken;

    use super::*;

    const MINUTE: Duration = Duration::from_mins(1);

    /// Polls for an hour at most. `look` is given the seconds so far. Gives the result, the seconds
    /// that it took, and what was reported.
    async fn poll(
        stall_limit: Duration,
        look: fn(u64) -> Result<WaitStatus<()>, Error>,
    ) -> (Result<(), Error>, u64, Vec<String>) {
        let (started, lines) = (Instant::now(), Mutex::new(Vec::new()));
        let listener = |line: &str| lines.lock().unwrap().push(line.to_owned());
        let deadline = Deadline::after(60 * MINUTE, CancellationToken::new());
        let poller = Poller::new(&deadline, Reporter::new("it").with_listener(&listener));
        let look = || async { look(started.elapsed().as_secs()) };
        let result = poller.with_stall_limit(stall_limit).until(look).await;
        let lines = lines.lock().unwrap().clone();
        (result, started.elapsed().as_secs(), lines)
    }

    #[tokio::test(start_paused = true)]
    async fn a_message_is_reported_when_new_and_each_minute_and_the_last_explains_a_timeout() {
        let (result, seconds, lines) = poll(Duration::MAX, |second| match second {
            ..10 => Ok(WaitStatus::pending(WaitFor::Pool, "first")),
            10..3600 => Ok(WaitStatus::pending(WaitFor::Pool, "second")),
            _ => Err(Error::Unreachable("cut short".into())),
        })
        .await;
        let repeats = (1..60).map(|minutes| format!("Waiting: second, for {minutes} min"));
        assert_eq!(lines[..2], ["Waiting: first", "Waiting: second"]);
        assert_eq!(lines[2..], Vec::from_iter(repeats));
        assert_eq!(
            (result, seconds),
            (Err(Error::TimedOut("second".into())), 3600)
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_stall_is_timed_from_the_last_new_kind_or_subject() {
        let (result, seconds, _) = poll(MINUTE, |second| {
            let launch = Reason::new(WaitFor::Launch, format!("zone {second} is full"));
            Ok(WaitStatus::Pending(match second {
                40..50 => Reason::new(WaitFor::NodeReady, "").about("i-1"),
                _ => launch,
            }))
        })
        .await;
        assert!(matches!(result, Err(Error::TimedOut(_))));
        assert!((100..=110).contains(&seconds), "{seconds}");
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_and_a_403_are_waited_out_and_no_other_error_is() {
        let (result, seconds, _) = poll(Duration::MAX, |second| {
            Err(match second {
                0 => Error::Transient {
                    message: "too many requests".into(),
                    retry_after: Some(MINUTE),
                },
                1..60 => Error::Invalid("Retry-After was not honoured".into()),
                60 => Error::Forbidden("not yet".into()),
                _ => Error::Unauthorized,
            })
        })
        .await;
        assert_eq!((result, seconds), (Err(Error::Unauthorized), 65));
    }

    #[tokio::test(start_paused = true)]
    async fn a_stopwatch_starts_again_for_another_key() {
        let mut stopwatch = Stopwatch::default();
        let mut minutes = Vec::new();
        for key in [Some('a'), Some('a'), Some('b'), Some('b'), None, Some('b')] {
            minutes.push(stopwatch.time(key).map(|lasted| lasted.as_secs() / 60));
            tokio::time::sleep(MINUTE).await;
        }
        assert_eq!(minutes, [Some(0), Some(1), Some(0), Some(1), None, Some(0)]);
    }
}
