//! Polling until the nodes have a write.

use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::ready_evidence::ReadyEvidence;
use super::{Ended, explain_unfinished};
use crate::cluster::state::{Blockers, ChangedPaths, ClusterState};
use crate::kube::{
    Error, ObjectRef, Reason, Reporter, Stopwatch, WaitCondition, WaitFor, WaitStatus,
};
use crate::rancher::{Cluster, Rancher};
use crate::terraform::Diagnostic;
use crate::wording::listed;

/// Rancher reports a missing machine config or credential until its caches catch up.
const SPEC_ERROR_GRACE: Duration = Duration::from_secs(45);
/// Long enough for a node that was only restarting to show it.
const BEFORE_DEFERRING: Duration = Duration::from_secs(10);

pub const CONTINUES: &str = "The change is stored, and Rancher continues the rollout. Apply again \
                              to keep waiting, or set wait_for_rollout = false to stop waiting.";

/// Why looking again is of no use.
#[derive(Debug, PartialEq, Eq)]
pub enum Final {
    RolledOut,
    Blocked,
    /// Another writer has changed these arguments since.
    Overwritten(Vec<String>),
    /// Rancher cannot act on the spec, for this reason.
    Rejected(String),
}

/// One wait, with what it has seen so far.
pub struct RolloutCondition<'a> {
    rancher: &'a Rancher,
    /// As the write left it.
    written: &'a Cluster,
    change: ChangedPaths,
    /// The spec that the write changed.
    before: Json,
    evidence: ReadyEvidence,
    started: Instant,
    looks_done: Stopwatch,
    is_rejected: Stopwatch,
    is_blocked: Stopwatch,
    /// Rancher's last error, which it overwrites with whatever it says next.
    last_error: Option<String>,
    dead_at_start: Option<Vec<String>>,
    /// The resources that come later in this apply, and would go on with the wait.
    deferrable: BTreeSet<String>,
    /// What the last poll found to block the rollout indefinitely.
    blocked: Option<Blocked>,
}

struct Blocked {
    description: String,
    can_defer: bool,
}

#[async_trait]
impl WaitCondition for RolloutCondition<'_> {
    type Output = Final;

    async fn check(&mut self) -> Result<WaitStatus<Final>, Error> {
        let cluster = self.rancher.reread(self.written).await?;
        if let Some(end) = self.observe_spec(&cluster) {
            return Ok(WaitStatus::Done(end));
        }
        let now = ClusterState::read_whole(self.rancher, cluster).await?;
        (self.evidence).observe(&now, &self.change, self.started.elapsed());
        let lag = now.lag_with_pools(self.rancher, &self.change).await?;
        Ok(self.observe(&now, lag))
    }
}

impl<'a> RolloutCondition<'a> {
    /// Until a cluster has come up, or is back from an operation or the rebuild of a pool.
    pub fn until_ready(rancher: &'a Rancher, cluster: &'a Cluster) -> Self {
        Self {
            rancher,
            written: cluster,
            change: ChangedPaths::NONE,
            before: Json::Null,
            evidence: ReadyEvidence::unneeded(),
            started: Instant::now(),
            looks_done: Stopwatch::default(),
            is_rejected: Stopwatch::default(),
            is_blocked: Stopwatch::default(),
            last_error: None,
            dead_at_start: None,
            deferrable: BTreeSet::new(),
            blocked: None,
        }
    }

    /// Until the nodes have the whole spec, when it is not known what was written, or when.
    pub fn of_whole_spec(self) -> Self {
        Self {
            change: ChangedPaths::Whole,
            evidence: ReadyEvidence::of_earlier_write(),
            ..self
        }
    }

    /// Until the nodes have what was written since `before`: what differs in the spec, or something
    /// outside it, such as a Secret, for which a reconcile was triggered.
    pub fn since(self, before: &ClusterState) -> Self {
        let change = ChangedPaths::between(before.cluster.spec(), self.written.spec());
        Self {
            before: before.cluster.spec().clone(),
            evidence: ReadyEvidence::since(before, self.written, &change),
            change,
            ..self
        }
    }

    /// A timeout or an interrupt gives the diagnosis. `deferrable` is this cluster's entry in the options.
    pub fn wait(
        mut self,
        deferrable: BTreeSet<String>,
    ) -> BoxFuture<'a, Result<Ended, Diagnostic>> {
        self.deferrable = deferrable;
        Box::pin(async move {
            let reference = self.written.reference();
            let reporter = Reporter::new(format!("the rollout of {reference}"));
            let end = self.rancher.poller(reporter).run(&mut self).await;
            let is_out_of_time = matches!(end, Ok(Final::Blocked) | Err(Error::TimedOut(_)));
            let blocked = self.blocked.filter(|_| is_out_of_time);
            if blocked.as_ref().is_some_and(|blocked| blocked.can_defer) {
                return Ok(deferred(&reference));
            }
            let blocked = blocked.map(|blocked| blocked.description);
            let action = format!("finish the rollout of cluster {reference}");
            let cannot = |detail| Diagnostic::error(format!("Cannot {action}"), detail);
            let error = match end {
                Ok(Final::RolledOut) => return Ok(Ended::default()),
                Ok(Final::Blocked) => {
                    return Err(cannot(blocked.unwrap_or_default()).advise(CONTINUES));
                }
                Ok(Final::Overwritten(arguments)) => return Err(cannot(overwritten(arguments))),
                Ok(Final::Rejected(reason)) => Error::Invalid(reason),
                Err(error) => error,
            };
            let unfinished = explain_unfinished(self.rancher, self.written, action, &error).await;
            let last_error = (self.last_error)
                .filter(|said| !matches!(&error, Error::TimedOut(last) if last.contains(said)))
                .map(|said| format!("Rancher's last error was: {said}."));
            let advice = last_error.into_iter().chain(blocked);
            Err(advice
                .fold(unfinished, Diagnostic::advise)
                .advise(match error {
                    Error::TimedOut(_) | Error::Interrupted => CONTINUES,
                    _ => "The change is stored. Correct the cause, and apply again.",
                }))
        })
    }

    fn observe_spec(&mut self, now: &Cluster) -> Option<Final> {
        let undone = (self.change).undone(&self.before, self.written.spec(), now.spec());
        if !undone.is_empty() {
            return Some(Final::Overwritten(undone));
        }
        let error = now.spec_error();
        let lasted = self.is_rejected.time_while(error.is_some());
        (error.filter(|_| lasted > Some(SPEC_ERROR_GRACE))).map(Final::Rejected)
    }

    fn observe(&mut self, now: &ClusterState, lag: Option<Reason>) -> WaitStatus<Final> {
        let is_stuck = self.observe_blockers(now);
        let lag = lag.or_else(|| self.evidence.objection(now));
        let held = self.looks_done.time_while(lag.is_none());
        if let Some(reason) = lag {
            self.last_error = now.error().or(self.last_error.take());
            return match is_stuck {
                true => WaitStatus::Done(Final::Blocked),
                false => WaitStatus::Pending(reason),
            };
        }
        (self.blocked, self.is_blocked) = Default::default();
        match (self.evidence.settling(now)).saturating_sub(held.unwrap_or_default()) {
            Duration::ZERO => WaitStatus::Done(Final::RolledOut),
            left => WaitStatus::Pending(confirmation(left)),
        }
    }

    /// Gives whether they have lasted for as long as a wait bears with them.
    fn observe_blockers(&mut self, now: &ClusterState) -> bool {
        // A new cluster is still waiting for its first nodes.
        if !now.cluster.has_been_ready() {
            return false;
        }
        let blockers = Blockers::of(now);
        let can_defer = !blockers.owners().is_disjoint(&self.deferrable);
        let dead_at_start = self.dead_at_start.get_or_insert_with(|| blockers.dead());
        let patience = match can_defer {
            true => Some(BEFORE_DEFERRING),
            false => blockers.patience(dead_at_start),
        };
        self.blocked = (!blockers.is_empty()).then(|| Blocked {
            description: blockers.describe(),
            can_defer,
        });
        let lasted = self.is_blocked.time_while(patience.is_some());
        patience.is_some() && lasted >= patience
    }
}

/// The wait is left to the resources that can replace what blocks it.
pub fn deferred(cluster: &ObjectRef) -> Ended {
    let warning = Diagnostic::warning(
        format!("The rollout of cluster {cluster} waits for nodes to be replaced"),
        "Rancher cannot finish until an rke2_node_group or rke2_node has replaced them. Terraform \
         applies those resources after this one. They continue the wait, and fail if the rollout \
         fails.",
    );
    Ended {
        is_unfinished: true,
        warnings: vec![warning],
    }
}

/// For a cluster that looks done, and is believed once it has stayed so for the time that is `left`.
pub(super) fn confirmation(left: Duration) -> Reason {
    let message = "the cluster looks ready, and must stay so for a moment";
    Reason::new(WaitFor::Confirmation, message).look_again_within(left)
}

pub(super) fn overwritten(arguments: Vec<String>) -> String {
    format!(
        "Another writer has since changed {}. Plan again.",
        listed(arguments)
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kube::Object;
    use crate::rancher::machine::fixtures::machines;

    fn running(conditions: Json) -> Cluster {
        Cluster(Object(
            json!({"status": {"ready": true, "conditions": conditions}}),
        ))
    }

    /// The second at which the wait ends, and how. `look` gives the machines, and whether Rancher
    /// reports the cluster as updated.
    async fn end_of(look: fn(u64) -> (&'static str, bool)) -> (u64, Option<Final>) {
        let (rancher, cluster) = (Rancher::unconnected(), running(json!([])));
        let mut condition = RolloutCondition::until_ready(&rancher, &cluster);
        for second in 0..600 {
            let (codes, is_updated) = look(second);
            let now = ClusterState::of_machines(cluster.clone(), machines(codes));
            let lag = (!is_updated).then(|| Reason::new(WaitFor::Planner, ""));
            if let WaitStatus::Done(end) = condition.observe(&now, lag) {
                return (second, Some(end));
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        (600, None)
    }

    #[tokio::test(start_paused = true)]
    async fn without_a_control_plane_the_conditions_must_hold_for_fifteen_seconds_on_end() {
        let rolled_out = |second| (second, Some(Final::RolledOut));
        assert_eq!(end_of(|_| ("ec w", true)).await, rolled_out(15));
        assert_eq!(
            end_of(|second| ("ec w", second != 14)).await,
            rolled_out(30)
        );
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_node_that_was_dead_from_the_start_ends_the_wait_early() {
        assert_eq!(
            end_of(|_| ("ec w w!", false)).await,
            (30, Some(Final::Blocked))
        );
        let dies_later = |second| (if second < 5 { "ec w w" } else { "ec w w!" }, false);
        assert_eq!(end_of(dies_later).await, (600, None));
    }

    #[tokio::test(start_paused = true)]
    async fn an_error_in_the_spec_is_believed_after_45_seconds() {
        let rejected = running(json!([{"type": "RKECluster", "status": "False", "message": "no"}]));
        let rancher = Rancher::unconnected();
        let mut condition = RolloutCondition::until_ready(&rancher, &rejected);
        for (pause, expected) in [
            (0, None),
            (45, None),
            (1, Some(Final::Rejected("no".into()))),
        ] {
            tokio::time::sleep(Duration::from_secs(pause)).await;
            assert_eq!(condition.observe_spec(&rejected), expected);
        }
    }
}
