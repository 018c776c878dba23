//! Requesting one operation in a write of its own, and waiting for that very request to end.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{Operation, Progress, Record, Request, restore};
use crate::common::{failure, listed};
use crate::kube::{Check, Deadline, Error, Object, Wait, text, until};
use crate::rancher::{Cluster, ControlPlane, Rancher};
use crate::rollout;
use crate::terraform::{self, Diagnostic, Diagnostics};

/// Snapshot objects appear a little after the phase says that the files are written.
const SNAPSHOT_LAG: Duration = Duration::from_secs(10);

pub struct Runner<'a> {
    pub rancher: &'a Rancher,
    pub cluster: &'a Cluster,
    pub deadline: &'a Deadline,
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
                    running(&cluster, &control_plane).map_or(Check::Done(()), Check::Pending)
                }
                Err(Error::Forbidden(_)) => Check::Done(()),
                Err(error) => return Err(error),
            })
        };
        until(
            &format!("the operations of {}", self.cluster.reference()),
            self.deadline,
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
            let earlier_snapshots =
                if operation == Operation::Snapshot && !request.was_made(self.cluster) {
                    self.snapshot_names().await
                } else {
                    None
                };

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
                if let Some(earlier) = earlier_snapshots {
                    self.report_new_snapshots(&earlier).await;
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
        let mut wait = Wait::new(&what, self.deadline);
        let mut reported = String::new();
        loop {
            // Each request has had its retries, so an error here is not one to sit out.
            let attempt = Ok(self.try_to_fire(request).await?);
            self.report_change(&attempt, &mut reported);
            if let Some(number) = wait.step(attempt).await? {
                return Ok(number);
            }
        }
    }

    async fn try_to_fire(&self, request: &Request) -> Result<Check<i64>, Error> {
        let answer =
            |cluster: &Object| Record::of(cluster).answer_to(request.operation, &request.trigger);
        let (cluster, control_plane) = self.look().await?;
        if let Some(number) = answer(&cluster) {
            return Ok(Check::Done(number));
        }
        // A restore is the way out of whatever has stalled, so it waits for nothing.
        if let Some(reason) =
            busy(&cluster, &control_plane).filter(|_| request.operation != Operation::Restore)
        {
            return Ok(Check::Pending(reason));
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
            .rancher
            .client
            .update(&cluster.reference(), cluster.uid(), self.deadline, edit)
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
        let mut wait = Wait::new(&what, self.deadline);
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
        let mut diagnostic = rollout::explain(
            self.rancher,
            self.cluster,
            format!("finish {what}"),
            error,
            self.deadline,
        )
        .await;
        if matches!(error, Error::TimedOut(_)) {
            let remedy = match operation {
                Operation::Restore => restore::REMEDY,
                Operation::RotateKeys => {
                    "A key rotation that fails midway freezes in its phase, and only Rancher's \
                     log has the error. The way out is to restore the snapshot that was taken \
                     first."
                }
                Operation::Snapshot | Operation::RotateCertificates => {
                    "A node that does not answer holds it up for good; remove a dead one with \
                     rke2_remove_node."
                }
            };
            diagnostic = diagnostic.advise(remedy);
        }
        diagnostic.advise("The request stands, and Rancher carries on with it.")
    }

    /// The cluster, and then its control plane, which is empty if there is none yet.
    async fn look(&self) -> Result<(Cluster, ControlPlane), Error> {
        let cluster = self.rancher.reread(self.cluster, self.deadline).await?;
        let control_plane = self.rancher.control_plane(&cluster, self.deadline).await?;
        Ok((
            cluster,
            control_plane.unwrap_or(ControlPlane(Object::default())),
        ))
    }

    fn report_change<T>(&self, check: &Result<Check<T>, Error>, reported: &mut String) {
        if let Ok(Check::Pending(state)) = check
            && state != reported
        {
            (self.report)(state);
            state.clone_into(reported);
        }
    }

    async fn snapshot_names(&self) -> Option<HashSet<String>> {
        let snapshots = self
            .rancher
            .snapshots(self.cluster, self.deadline)
            .await
            .ok()?;
        Some(
            snapshots
                .iter()
                .map(|snapshot| snapshot.name().to_owned())
                .collect(),
        )
    }

    /// Lets a data source that is read next find the snapshot. The phase has already told the
    /// truth.
    async fn report_new_snapshots(&self, earlier: &HashSet<String>) {
        let look = || async {
            let new: Vec<_> = self
                .snapshot_names()
                .await
                .into_iter()
                .flatten()
                .filter(|name| !earlier.contains(name))
                .collect();
            Ok(if new.is_empty() {
                Check::Pending("Rancher has not listed it yet".into())
            } else {
                Check::Done(new)
            })
        };
        if let Ok(mut new) = until(
            "the new snapshot",
            &self.deadline.within(SNAPSHOT_LAG),
            look,
        )
        .await
        {
            new.sort();
            (self.report)(&format!("saved {}", listed(new)));
        }
    }
}

fn running(cluster: &Cluster, control_plane: &ControlPlane) -> Option<String> {
    Operation::ALL.iter().find_map(|operation| {
        let state = operation.under_way(cluster, control_plane)?;
        Some(format!("a {operation} is still running ({state})"))
    })
}

/// Why no operation should start now; `None` if one can.
fn busy(cluster: &Cluster, control_plane: &ControlPlane) -> Option<String> {
    // An operation installs the spec's version, on all etcd nodes at once and without draining.
    let applied = text(&control_plane.applied_spec()["kubernetesVersion"]);
    let is_upgrading = !applied.is_empty() && applied != cluster.kubernetes_version();
    running(cluster, control_plane).or_else(|| {
        is_upgrading.then(|| {
            format!(
                "the upgrade to {} is still rolling out",
                cluster.kubernetes_version()
            )
        })
    })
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
