//! Polling until the workloads that were healthy before a change are healthy again.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use tokio::time::Instant;

use crate::cluster::health::{Baseline, NodeChange, WorkloadId, Workloads};
use crate::cluster::plan::HealthCheck;
use crate::kube::{Error, Reason, Reporter, Stopwatch, WaitCondition, WaitFor, WaitStatus};
use crate::rancher::{Cluster, Rancher};
use crate::wording::length_of_time;

/// A look reads every system pod.
const BETWEEN_LOOKS: Duration = Duration::from_secs(5);
/// A pod that was seen to restart may be ready only between two crashes.
const AFTER_A_RESTART: Duration = Duration::from_mins(1);

pub struct HealthCondition<'a> {
    rancher: &'a Rancher,
    cluster: &'a Cluster,
    baseline: &'a Baseline,
    check: &'a HealthCheck,
    change: &'a NodeChange,
    /// By pod: its restarts, and when they were last seen to rise.
    restarts: HashMap<String, (u64, Option<Instant>)>,
    updates: BTreeSet<(WorkloadId, usize)>,
    progressed: Instant,
    is_healthy: Stopwatch,
    /// What the last look found wrong, as clauses.
    failures: Vec<String>,
}

#[async_trait]
impl WaitCondition for HealthCondition<'_> {
    type Output = ();

    async fn check(&mut self) -> Result<WaitStatus<()>, Error> {
        let (rancher, namespaces) = (&self.rancher.briefly(), &self.check.namespaces);
        let look =
            async { Workloads::read(&rancher.workload(self.cluster).await?, namespaces).await };
        match look.await {
            Ok(now) => self.observe(now),
            Err(error @ (Error::Interrupted | Error::Unauthorized)) => return Err(error),
            Err(error) => self.failures = vec![format!("the cluster cannot be read: {error}")],
        }
        Ok(self.status())
    }
}

impl<'a> HealthCondition<'a> {
    pub fn new(
        rancher: &'a Rancher,
        cluster: &'a Cluster,
        baseline: &'a Baseline,
        check: &'a HealthCheck,
        change: &'a NodeChange,
    ) -> Self {
        Self {
            rancher,
            cluster,
            baseline,
            check,
            change,
            restarts: HashMap::new(),
            updates: BTreeSet::new(),
            progressed: Instant::now(),
            is_healthy: Stopwatch::default(),
            failures: Vec::new(),
        }
    }

    /// Gives what is still wrong when the time is up, as clauses. The soak is added to the deadline.
    pub fn wait(mut self) -> BoxFuture<'a, Result<Vec<String>, Error>> {
        Box::pin(async move {
            let soak = self.check.soak.saturating_add(BETWEEN_LOOKS);
            let limit = self.rancher.deadline.remaining().saturating_add(soak);
            let rancher = self.rancher.renewed(limit);
            let subject = format!("the workloads of {}", self.cluster.reference());
            let poller = rancher.poller(Reporter::new(subject)).every(BETWEEN_LOOKS);
            match poller.run(&mut self).await {
                Ok(()) => Ok(self.failures),
                Err(Error::TimedOut(_)) if !self.failures.is_empty() => Ok(self.failures),
                Err(error) => Err(error),
            }
        })
    }

    fn observe(&mut self, mut now: Workloads) {
        for pod in now.pods_mut() {
            let (seen, rose) = self
                .restarts
                .entry(pod.uid.clone())
                .or_insert((pod.restarts, None));
            if pod.restarts > *seen {
                (*seen, *rose) = (pod.restarts, Some(Instant::now()));
            }
            if rose.is_some_and(|at| at.elapsed() < AFTER_A_RESTART) {
                pod.trouble
                    .get_or_insert_with(|| "has just restarted".into());
            }
        }
        for update in now.updates() {
            if self.updates.insert(update) {
                self.progressed = Instant::now();
            }
        }
        let found = self.baseline.regressions(&now, self.change, self.cluster);
        self.failures = found.iter().map(ToString::to_string).collect();
    }

    fn status(&mut self) -> WaitStatus<()> {
        let soaked = self.is_healthy.time_while(self.failures.is_empty());
        let message = match self.failures.as_slice() {
            [] if soaked >= Some(self.check.soak) => return WaitStatus::Done(()),
            [] => {
                let soak = length_of_time(self.check.soak);
                format!("the workloads are healthy, and must stay so for {soak}")
            }
            _ if self.progressed.elapsed() >= self.check.timeout => return WaitStatus::Done(()),
            [only] => only.clone(),
            [first, others @ ..] => format!("{first}, and {} more", others.len()),
        };
        WaitStatus::Pending(Reason::new(WaitFor::Health, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::health::tests::workloads;

    /// The second at which a wait with the defaults ends, and whether it has passed.
    async fn end_of(look: impl Fn(u64) -> String) -> (u64, bool) {
        let baseline = Baseline::of(&workloads("a b | cni a b"), &BTreeSet::new());
        let (rancher, cluster, check, change) = (
            Rancher::unconnected(),
            <_>::default(),
            <_>::default(),
            <_>::default(),
        );
        let mut condition = HealthCondition::new(&rancher, &cluster, &baseline, &check, &change);
        for second in (0..).step_by(5) {
            condition.observe(workloads(&format!("a b | {}", look(second))));
            if condition.status() == WaitStatus::Done(()) {
                return (second, condition.failures.is_empty());
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
        unreachable!()
    }

    fn pods(are_well: bool) -> String {
        if are_well { "cni a b" } else { "cni a b-" }.into()
    }

    #[tokio::test(start_paused = true)]
    async fn health_must_be_unbroken_for_the_soak_and_come_within_the_timeout() {
        assert_eq!(end_of(|_| pods(true)).await, (10, true));
        assert_eq!(end_of(|second| pods(second != 10)).await, (25, true));
        assert_eq!(end_of(|second| pods(second >= 600)).await, (610, true));
        assert_eq!(end_of(|_| pods(false)).await, (600, false));
    }

    #[tokio::test(start_paused = true)]
    async fn rising_restarts_are_ill_health_although_the_pod_is_always_ready() {
        let restarted = |times: u64| format!("cni a b{}", "+".repeat(times as usize));
        assert_eq!(end_of(|_| restarted(3)).await, (10, true));
        assert_eq!(end_of(|second| restarted(second.min(1))).await, (75, true));
        assert_eq!(
            end_of(|second| restarted(second.div_ceil(40))).await,
            (600, false)
        );
    }

    #[tokio::test(start_paused = true)]
    async fn an_update_is_waited_for_while_it_makes_progress() {
        let updated = |count: u64| format!("cni/2/{} a b", count.min(2));
        assert_eq!(end_of(|second| updated(second / 500)).await, (1010, true));
        assert_eq!(
            end_of(|second| updated((second / 500).min(1))).await,
            (1100, false)
        );
    }
}
