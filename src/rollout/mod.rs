//! Knowing that a cluster's spec has reached its nodes.
//!
//! The cluster's own conditions cannot say: just after a write they still describe the spec before.

mod baseline;
mod change;
mod pools;
mod proof;
mod sighting;

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value as Json;
use tokio::time::Instant;

pub use baseline::Baseline;

use crate::common::failure;
use crate::kube::{Check, Deadline, Error, Wait};
use crate::rancher::{Cluster, ControlPlane, Machine, Rancher};
use crate::terraform::Diagnostic;
use change::Change;
use proof::Proof;
use sighting::Sighting;

/// Rancher reports a missing machine config or credential until its caches catch up.
const SPEC_ERROR_GRACE: Duration = Duration::from_secs(45);

pub const CARRIES_ON: &str = "The change is stored and Rancher carries on with it. Plans warn \
    until it has finished. To have later applies wait longer, raise their timeout.";

/// Looks once at whether the cluster, as just read, is rolled out and healthy.
pub async fn check(
    rancher: &Rancher,
    cluster: &Cluster,
    deadline: &Deadline,
) -> Result<Check<()>, Error> {
    let now = Sighting::take(rancher, cluster.clone(), deadline).await?;
    let lag = lag(rancher, &now, &Change::Whole, deadline).await?;
    Ok(lag.map_or(Check::Done(()), Check::Pending))
}

/// Waits until a cluster has come up, or is back from an operation or the rebuild of a pool.
pub fn wait<'a>(
    rancher: &'a Rancher,
    cluster: &'a Cluster,
    deadline: &'a Deadline,
) -> BoxFuture<'a, Result<(), Diagnostic>> {
    Box::pin(Watch::new(Change::NONE, Proof::unneeded()).run(rancher, cluster, deadline))
}

/// Waits until the nodes have what was written since the baseline: what differs in the spec of
/// `cluster`, or something outside it, such as a Secret, that the planner has been woken for.
pub fn wait_since<'a>(
    rancher: &'a Rancher,
    Baseline(before): &Baseline,
    cluster: &'a Cluster,
    deadline: &'a Deadline,
) -> BoxFuture<'a, Result<(), Diagnostic>> {
    let change = Change::between(before.cluster.spec(), cluster.spec());
    let proof = Proof::since(before, cluster, &change);
    Box::pin(Watch::new(change, proof).run(rancher, cluster, deadline))
}

/// The arguments of a cluster's spec with which the planner has not been through every node.
pub fn unapplied(cluster: &Cluster, control_plane: &ControlPlane) -> Vec<String> {
    match control_plane.applied_spec() {
        Json::Null => Vec::new(),
        applied => Change::Whole.missing_from_control_plane(applied, cluster.spec()),
    }
}

/// For the refreshes after a wait that did not end well; `None` once the rollout has finished.
pub async fn reminder(
    rancher: &Rancher,
    cluster: &Cluster,
    what: &str,
    deadline: &Deadline,
) -> Option<Diagnostic> {
    match check(rancher, cluster, deadline).await {
        Ok(Check::Done(())) => None,
        Ok(Check::Pending(reason)) => Some(Diagnostic::warning(
            format!("{what} is still rolling out the last apply"),
            format!("Last heard: {reason}."),
        )),
        Err(error) => Some(
            failure(
                format!("check the rollout of {}", cluster.reference()),
                &error,
            )
            .into_warning(),
        ),
    }
}

/// One wait, with what it has seen so far.
struct Watch {
    change: Change,
    proof: Proof,
    started: Instant,
    done_since: Option<Instant>,
    refused_since: Option<Instant>,
    /// Rancher's last error, which it overwrites with whatever it says next.
    cause: Option<String>,
}

impl Watch {
    fn new(change: Change, proof: Proof) -> Self {
        Self {
            change,
            proof,
            started: Instant::now(),
            done_since: None,
            refused_since: None,
            cause: None,
        }
    }

    /// A timeout names the machines behind it.
    async fn run(
        mut self,
        rancher: &Rancher,
        cluster: &Cluster,
        deadline: &Deadline,
    ) -> Result<(), Diagnostic> {
        let what = format!("the rollout of {}", cluster.reference());
        let mut wait = Wait::new(&what, deadline);
        let error = loop {
            match wait.step(self.look(rancher, cluster, deadline).await).await {
                Ok(Some(())) => return Ok(()),
                Ok(None) => {}
                Err(error) => break error,
            }
        };
        let action = format!("finish the rollout of cluster {}", cluster.reference());
        let mut unfinished = explain(rancher, cluster, action, &error, deadline).await;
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

    async fn look(
        &mut self,
        rancher: &Rancher,
        cluster: &Cluster,
        deadline: &Deadline,
    ) -> Result<Check<()>, Error> {
        let cluster = rancher.reread(cluster, deadline).await?;
        match cluster.spec_error() {
            Some(reason) if lasted(&mut self.refused_since) > SPEC_ERROR_GRACE => {
                return Err(Error::Invalid(reason));
            }
            Some(_) => {}
            None => self.refused_since = None,
        }
        let now = Sighting::take(rancher, cluster, deadline).await?;
        self.proof
            .observe(&now, &self.change, self.started.elapsed());
        let lag = lag(rancher, &now, &self.change, deadline).await?;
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

async fn lag(
    rancher: &Rancher,
    now: &Sighting,
    change: &Change,
    deadline: &Deadline,
) -> Result<Option<String>, Error> {
    match now.lag(change) {
        None => pools::lag(rancher, &now.cluster, now.machines.as_ref(), deadline).await,
        lag => Ok(lag),
    }
}

/// The error for a wait on a cluster that did not end well. `action` completes "Cannot …".
pub async fn explain(
    rancher: &Rancher,
    cluster: &Cluster,
    action: String,
    error: &Error,
    deadline: &Deadline,
) -> Diagnostic {
    let diagnostic = failure(action, error);
    if !matches!(error, Error::TimedOut(_)) {
        return diagnostic;
    }
    match rancher
        .machines(cluster, &deadline.renewed(Duration::from_secs(5)))
        .await
    {
        Ok(machines) if machines.all.iter().all(Machine::is_ready) => diagnostic,
        Ok(machines) => diagnostic.advise(format!(
            "Not ready: {}.",
            Machine::describe(machines.all.iter().filter(|machine| !machine.is_ready()))
        )),
        Err(error) => diagnostic.advise(format!("The machines could not be listed: {error}.")),
    }
}
