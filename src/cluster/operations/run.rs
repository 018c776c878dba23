//! Requesting one operation in a write of its own, and waiting for that very request to end.

use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::busy::{self, Readiness};
use super::listing::Listing;
use super::progress::Progress;
use super::{Operation, Record, Request, restore};
use crate::cluster::rollout;
use crate::kube::{Check, Error, Object};
use crate::rancher::{Cluster, ControlPlane, Pen};
use crate::terraform::{self, Diagnostic, Diagnostics};
use crate::wording::{failure, listed};

/// How long the planner may take to look at a new spec.
const PLANNER_LAG: Duration = Duration::from_secs(10);

pub struct Runner<'a> {
    pub pen: &'a Pen,
    pub cluster: &'a Cluster,
    /// Told of each phase.
    pub report: terraform::Progress<'a>,
}

/// Why a write was not made.
enum Unsent {
    /// The requests in the spec are no longer the ones that were found to have ended.
    Outdated,
    Failed(Error),
}

impl From<Error> for Unsent {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Runner<'_> {
    /// Returns once the request has finished; the nodes may then still be restarting.
    pub async fn run(
        &self,
        request: &Request,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        // A key rotation that fails midway can only be undone by a restore.
        if request.operation == Operation::RotateKeys && !request.was_made(self.cluster) {
            let stopped = |error: Diagnostic| {
                error.advise(
                    "The keys were not rotated, since that needs a snapshot to fall back on.",
                )
            };
            self.run_one(&Request::precaution(), diagnostics)
                .await
                .map_err(stopped)?;
        }
        self.run_one(request, diagnostics).await
    }

    /// Waits until no operation is running, whoever asked for it. One that a user cannot follow is
    /// not waited for.
    pub async fn await_idle(&self) -> Result<(), Error> {
        let look = || async {
            Ok(match self.look().await {
                Ok((cluster, control_plane)) => {
                    busy::running(&cluster, &control_plane).map_or(Check::Done(()), Check::Pending)
                }
                Err(Error::Forbidden(_)) => Check::Done(()),
                Err(error) => return Err(error),
            })
        };
        self.pen
            .until(
                &format!("the operations of {}", self.cluster.reference()),
                look,
            )
            .await
    }

    fn run_one<'a>(
        &'a self,
        request: &'a Request,
        diagnostics: &'a mut Diagnostics,
    ) -> BoxFuture<'a, Result<(), Diagnostic>> {
        Box::pin(async move {
            let (operation, reference) = (request.operation, self.cluster.reference());
            let not_started = |error| {
                failure(
                    format!("start the {operation} of cluster {reference}"),
                    &error,
                )
            };
            let is_unfinished = !request.was_made(self.cluster) || request.is_resumed();
            let mut listing = None;
            if operation == Operation::Snapshot && is_unfinished {
                let before = Listing::before_request(self.pen, self.cluster);
                listing = Some(before.await.map_err(not_started)?);
            }
            let number = self.fire(request).await.map_err(not_started)?;
            if number == 0 {
                let detail = "Another run has acted on this generation, or a higher one, since \
                              the plan was made.";
                diagnostics.push(Diagnostic::warning(
                    format!("The {operation} of {reference} was not run"),
                    detail,
                ));
            } else {
                self.finish(operation, number).await?;
                if let Some(listing) = listing {
                    match self.await_listing(&listing).await {
                        Err(unlisted) if request.is_fallback => return Err(unlisted),
                        Err(unlisted) => diagnostics.push(unlisted.into_warning()),
                        Ok(()) => {}
                    }
                }
            }
            Ok(())
        })
    }

    /// Sends the request unless the record says that it has been, and returns its number.
    async fn fire(&self, request: &Request) -> Result<i64, Error> {
        let what = format!(
            "cluster {} to be free for a {}",
            self.cluster.reference(),
            request.operation
        );
        let mut wait = self.pen.wait(&what);
        let (mut reported, mut free_since) = (String::new(), None);
        loop {
            // Each request has had its retries, so an error here is not one to sit out.
            let attempt = Ok(self.try_to_fire(request, &mut free_since).await?);
            self.report_change(&attempt, &mut reported);
            if let Some(number) = wait.step(attempt).await? {
                return Ok(number);
            }
        }
    }

    async fn try_to_fire(
        &self,
        request: &Request,
        free_since: &mut Option<Instant>,
    ) -> Result<Check<i64>, Error> {
        let answer =
            |cluster: &Object| Record::of(cluster).answer_to(request.operation, &request.trigger);
        let (cluster, control_plane) = self.look().await?;
        if let Some(number) = answer(&cluster) {
            return Ok(Check::Done(number));
        }
        let machines = self.pen.machines(&cluster).await?;
        match busy::readiness(request.operation, &cluster, &control_plane, &machines) {
            Readiness::Busy(reason) => {
                *free_since = None;
                return Ok(Check::Pending(format!(
                    "nothing was sent, because {reason}"
                )));
            }
            Readiness::LooksFree
                if free_since.get_or_insert_with(Instant::now).elapsed() < PLANNER_LAG =>
            {
                return Ok(Check::Pending(
                    "nothing was sent, because a change is still rolling out to workers".into(),
                ));
            }
            Readiness::LooksFree | Readiness::Free => {}
        }
        let edit = |live: &Object| {
            if answer(live).is_some() {
                Ok(live.clone())
            } else if Operation::ALL
                .iter()
                .any(|operation| operation.requested(live) != operation.requested(&cluster))
            {
                Err(Unsent::Outdated)
            } else {
                Ok(with_request(live, &control_plane, request))
            }
        };
        match self
            .pen
            .update(&cluster.reference(), cluster.uid(), edit)
            .await
        {
            Ok(written) => written
                .verify()
                .map(|()| Check::Done(answer(&written.sent).unwrap_or_default())),
            Err(Unsent::Outdated) => Ok(Check::Pending(
                "another writer has just requested an operation".into(),
            )),
            Err(Unsent::Failed(error)) => Err(error),
        }
    }

    async fn finish(&self, operation: Operation, number: i64) -> Result<(), Diagnostic> {
        let what = format!("the {operation} of cluster {}", self.cluster.reference());
        let mut wait = self.pen.wait(&what);
        let mut reported = String::new();
        let ending = loop {
            let check = self.look().await.map(|(cluster, control_plane)| {
                match operation.progress(number, &cluster, &control_plane) {
                    Progress::Running(state) => {
                        Check::Pending(cluster.spec_error().unwrap_or(state))
                    }
                    ending => Check::Done(ending),
                }
            });
            self.report_change(&check, &mut reported);
            match wait.step(check).await {
                Ok(Some(ending)) => break ending,
                Ok(None) => {}
                Err(error) => return Err(self.unfinished(operation, &what, &error).await),
            }
        };
        let detail = match (ending, operation) {
            (Progress::Failed, Operation::RotateKeys) => {
                "Rancher reports the phase Failed. If the release cannot rotate keys, nothing was \
                 touched; otherwise restore the snapshot that was taken first."
            }
            (Progress::Failed, _) => {
                "Rancher reports the phase Failed, although the cluster may look ready. The log \
                 of rke2-server on the etcd nodes has the cause."
            }
            (Progress::Superseded, _) => {
                "Another writer replaced or removed the request before it was seen to finish."
            }
            _ => {
                (self.report)(&format!("{what} has finished"));
                return Ok(());
            }
        };
        Err(Diagnostic::error(
            format!(
                "The {operation} of cluster {} failed",
                self.cluster.reference()
            ),
            detail,
        ))
    }

    async fn unfinished(&self, operation: Operation, what: &str, error: &Error) -> Diagnostic {
        let mut diagnostic =
            rollout::explain(self.pen, self.cluster, format!("finish {what}"), error).await;
        if matches!(error, Error::TimedOut(_)) {
            let remedy = match operation {
                Operation::Restore => restore::REMEDY,
                Operation::RotateKeys => {
                    "A key rotation that fails midway freezes in its phase, and only Rancher's \
                     log has the error. The way out is to restore the snapshot that was taken \
                     first."
                }
                Operation::Snapshot => {
                    "An etcd node that does not answer holds it up for good; remove a dead one \
                     with rke2_remove_node."
                }
                Operation::RotateCertificates => {
                    "A node that does not answer holds it up for good. Removing that node with \
                     rke2_remove_node withdraws the rotation; then request it again."
                }
            };
            diagnostic = diagnostic.advise(remedy);
        }
        diagnostic.advise("The request stands, and Rancher carries on with it.")
    }

    /// The cluster, and then its control plane, which is empty if there is none yet.
    async fn look(&self) -> Result<(Cluster, ControlPlane), Error> {
        let cluster = self.pen.reread(self.cluster).await?;
        let control_plane = self.pen.control_plane(&cluster).await?;
        Ok((cluster, control_plane.certain()?.unwrap_or_default()))
    }

    fn report_change<T>(&self, check: &Result<Check<T>, Error>, reported: &mut String) {
        if let Ok(Check::Pending(state)) = check
            && state != reported
        {
            (self.report)(state);
            state.clone_into(reported);
        }
    }

    /// A snapshot is done when it can be restored.
    async fn await_listing(&self, listing: &Listing<'_>) -> Result<(), Diagnostic> {
        (self.report)("waiting for Rancher to list the snapshot");
        let names = listing.await_new().await.map_err(|error| {
            let action = format!(
                "find the new snapshot of cluster {}",
                self.cluster.reference()
            );
            failure(action, &error).advise(
                "Its file is on the etcd nodes, but it cannot be restored until Rancher lists it.",
            )
        })?;
        (self.report)(&format!("saved {}", listed(names)));
        Ok(())
    }
}

/// Takes an unfinished request out of the spec. Its number is never used again.
pub async fn withdraw(pen: &Pen, cluster: &Cluster, operation: Operation) -> Result<(), Error> {
    let edit = |live: &Object| {
        let mut target = live.clone();
        if operation.is_requested(live) {
            let mut record = Record::of(live);
            record.retire(operation, operation.counter(live));
            record.write_to(&mut target);
            target.set(&["spec", "rkeConfig", operation.member()], None);
        }
        Ok::<_, Error>(target)
    };
    let reference = cluster.reference();
    let written = pen.update(&reference, cluster.uid(), edit);
    written.await?.verify()
}

/// The cluster with the request and its record, and with nothing else changed.
fn with_request(live: &Object, control_plane: &ControlPlane, request: &Request) -> Object {
    let (mut target, mut record) = (live.clone(), Record::of(live));
    let highest = |operation: Operation, record: &Record| {
        operation
            .counter(live)
            .max(operation.taken_up(control_plane).unwrap_or_default())
            .max(record.highest(operation))
    };
    if request.operation == Operation::Restore {
        // An unfinished snapshot blocks a restore, and an unfinished rotation resumes after it.
        for stalled in Operation::ALL
            .into_iter()
            .filter(|operation| operation.under_way(live, control_plane).is_some())
        {
            record.retire(stalled, highest(stalled, &record));
            target.set(&["spec", "rkeConfig", stalled.member()], None);
        }
    }
    let number = highest(request.operation, &record).saturating_add(1);
    let path = ["spec", "rkeConfig", request.operation.member()];
    target.set(&path, Some(request.arguments.clone()));
    target.set(
        &[path.as_slice(), &["generation"]].concat(),
        Some(number.into()),
    );
    record.note(request.operation, &request.trigger, number);
    record.write_to(&mut target);
    target
}
