//! Polling until the nodes have a write.

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::footprint::Footprint;
use super::proof::Proof;
use super::status;
use crate::cluster::Census;
use crate::kube::{Check, Error};
use crate::rancher::{Cluster, Rancher};
use crate::terraform::Diagnostic;
use crate::wording::listed;

/// Rancher reports a missing machine config or credential until its caches catch up.
const SPEC_ERROR_GRACE: Duration = Duration::from_secs(45);

pub const CARRIES_ON: &str = "The change is stored and Rancher carries on with it. Until it has \
    finished, the next apply goes on waiting, unless wait_for_rollout is false.";

/// Waits until a cluster has come up, or is back from an operation or the rebuild of a pool.
pub fn wait<'a>(
    rancher: &'a Rancher,
    cluster: &'a Cluster,
) -> BoxFuture<'a, Result<(), Diagnostic>> {
    Box::pin(Watch::new(Footprint::NONE, Proof::unneeded()).run(rancher, cluster))
}

/// Waits until the nodes have the whole spec, when it is not known what was written.
pub fn wait_for_all<'a>(
    rancher: &'a Rancher,
    cluster: &'a Cluster,
) -> BoxFuture<'a, Result<(), Diagnostic>> {
    Box::pin(Watch::new(Footprint::Whole, Proof::unneeded()).run(rancher, cluster))
}

/// Waits until the nodes have what was written since `before`: what differs in the spec of
/// `cluster`, or something outside it, such as a Secret, that the planner has been woken for.
pub fn wait_since<'a>(
    rancher: &'a Rancher,
    before: &Census,
    cluster: &'a Cluster,
) -> BoxFuture<'a, Result<(), Diagnostic>> {
    let change = Footprint::between(before.cluster.spec(), cluster.spec());
    let proof = Proof::since(before, cluster, &change);
    let before = before.cluster.spec().clone();
    Box::pin(
        Watch {
            before,
            ..Watch::new(change, proof)
        }
        .run(rancher, cluster),
    )
}

/// One wait, with what it has seen so far.
struct Watch {
    change: Footprint,
    /// The spec that the write changed.
    before: Json,
    proof: Proof,
    started: Instant,
    done_since: Option<Instant>,
    refused_since: Option<Instant>,
    /// Rancher's last error, which it overwrites with whatever it says next.
    cause: Option<String>,
}

impl Watch {
    fn new(change: Footprint, proof: Proof) -> Self {
        Self {
            change,
            before: Json::Null,
            proof,
            started: Instant::now(),
            done_since: None,
            refused_since: None,
            cause: None,
        }
    }

    /// A timeout names the machines behind it.
    async fn run(mut self, rancher: &Rancher, cluster: &Cluster) -> Result<(), Diagnostic> {
        let what = format!("the rollout of {}", cluster.reference());
        let mut wait = rancher.wait(&what);
        let error = loop {
            match wait.step(self.look(rancher, cluster).await).await {
                Ok(Some(())) => return Ok(()),
                Ok(None) => {}
                Err(error) => break error,
            }
        };
        let action = format!("finish the rollout of cluster {}", cluster.reference());
        if let Error::Conflict(undone) = error {
            let detail = format!("Another writer has since changed {undone}. Plan again.");
            return Err(Diagnostic::error(format!("Cannot {action}"), detail));
        }
        let mut unfinished = status::explain(rancher, cluster, action, &error).await;
        if let Some(cause) = self
            .cause
            .filter(|cause| !error.to_string().contains(cause))
        {
            unfinished = unfinished.advise(format!("Rancher's last error was: {cause}."));
        }
        Err(unfinished.advise(match error {
            Error::TimedOut(_) | Error::Interrupted => CARRIES_ON,
            _ => "The change is stored. Correct the cause, and apply again.",
        }))
    }

    async fn look(&mut self, rancher: &Rancher, written: &Cluster) -> Result<Check<()>, Error> {
        let cluster = rancher.reread(written).await?;
        let undone = self
            .change
            .undone([&self.before, written.spec(), cluster.spec()]);
        if !undone.is_empty() {
            return Err(Error::Conflict(listed(undone)));
        }
        match cluster.spec_error() {
            Some(reason) if lasted(&mut self.refused_since) > SPEC_ERROR_GRACE => {
                return Err(Error::Invalid(reason));
            }
            Some(_) => {}
            None => self.refused_since = None,
        }
        let now = Census::take_whole(rancher, cluster).await?;
        self.proof
            .observe(&now, &self.change, self.started.elapsed());
        let lag = status::lag(rancher, &now, &self.change).await?;
        if let Some(reason) = lag.or_else(|| self.proof.objection(&now)) {
            self.done_since = None;
            self.cause = now.error().or(self.cause.take());
            return Ok(Check::Pending(reason));
        }
        Ok(
            if lasted(&mut self.done_since) >= self.proof.settling(&now) {
                Check::Done(())
            } else {
                Check::Pending("the cluster looks ready, and must stay so for a moment".into())
            },
        )
    }
}

fn lasted(since: &mut Option<Instant>) -> Duration {
    since.get_or_insert_with(Instant::now).elapsed()
}
