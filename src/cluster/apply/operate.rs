//! Running one snapshot, restore or rotation, for a block or an action.
//!
//! It is requested in a write of its own, and the wait is for that very request to end.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use super::StateRecorder;
use super::applier::{Mutation, Unwritten, read_state};
use super::rollouts::{Cause, Rollout};
use crate::cluster::checks::{check_action, check_block};
use crate::cluster::plan::{Addons, ApplyOptions, ClusterUpdate};
use crate::cluster::spec::{Operation, Record, Request};
use crate::cluster::state::{CanStart, ClusterState, can_start};
use crate::cluster::wait::{NewSnapshots, await_operation};
use crate::kube::{
    Error, Object, ObjectRef, Reporter, Stopwatch, WaitCondition, WaitFor, WaitStatus,
};
use crate::rancher::{Cluster, ControlPlane, Rancher, WriteClient};
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::{failure, listed};

pub struct Operate<'a> {
    pub cluster: &'a ObjectRef,
    pub request: &'a Request,
    /// The update that it is part of, unless it is an action.
    pub update: Option<&'a ClusterUpdate<'a>>,
    pub reporter: &'a Reporter<'a>,
}

#[async_trait]
impl Mutation for Operate<'_> {
    type Checked = ClusterState;

    /// A snapshot changes nothing, and a restore takes the workloads back in time.
    fn health_checked(&self) -> Option<&ObjectRef> {
        self.request.operation.is_rotation().then_some(self.cluster)
    }

    fn reaches<'a>(&self, before: &'a ClusterState) -> Vec<&'a Cluster> {
        Vec::from_iter(before.is_healthy().then_some(&before.cluster))
    }

    async fn check(
        &self,
        rancher: &Rancher,
        options: &ApplyOptions,
        recorder: &mut dyn StateRecorder,
    ) -> Result<ClusterState, Diagnostic> {
        let state = read_state(rancher, self.cluster, recorder).await?;
        // The plan has given the warnings.
        let (request, warnings) = (self.request, &mut Vec::new());
        let checked = match self.update {
            Some(update) => check_block(rancher, &state, update, request, warnings).await,
            None => check_action(rancher, &state, request, options, warnings).await,
        };
        let operation = request.operation;
        checked.map_err(|refusal| refusal.advise(format!("The {operation} was not started.")))?;
        Ok(state)
    }

    async fn send(
        &self,
        client: &WriteClient,
        before: ClusterState,
        recorder: &mut dyn StateRecorder,
    ) -> Result<Vec<Rollout>, Diagnostic> {
        let request = self.request;
        let runner = OperationRunner {
            client,
            cluster: &before.cluster,
            reporter: self.reporter,
        };
        runner.run(request, recorder.diagnostics()).await?;
        let is_recovery = request.operation == Operation::Restore || request.is_resumed();
        let cause = Cause::Operation { is_recovery };
        Ok(vec![Rollout::new(before, cause, Addons::default())])
    }
}

/// How long the planner may take to look at a new spec.
const PLANNER_LAG: Duration = Duration::from_secs(10);

pub struct OperationRunner<'a> {
    pub client: &'a WriteClient,
    pub cluster: &'a Cluster,
    pub reporter: &'a Reporter<'a>,
}

/// Holds once Rancher has the request.
struct Sent<'a> {
    runner: &'a OperationRunner<'a>,
    request: &'a Request,
    looks_free: Stopwatch,
}

#[async_trait]
impl WaitCondition for Sent<'_> {
    /// Each request has had its retries, so an error is not one to wait out.
    type Output = Result<i64, Error>;

    async fn check(&mut self) -> Result<WaitStatus<Self::Output>, Error> {
        Ok(match self.try_to_send().await {
            Ok(WaitStatus::Pending(reason)) => WaitStatus::Pending(reason),
            Ok(WaitStatus::Done(number)) => WaitStatus::Done(Ok(number)),
            Err(error) => WaitStatus::Done(Err(error)),
        })
    }
}

impl Sent<'_> {
    async fn try_to_send(&mut self) -> Result<WaitStatus<i64>, Error> {
        let (client, request) = (self.runner.client, self.request);
        let answer =
            |cluster: &Object| Record::of(cluster).answer_to(request.operation, &request.trigger);
        let state = ClusterState::reread(client, self.runner.cluster).await?;
        let (cluster, control_plane) = (&state.cluster, state.known_control_plane()?);
        if let Some(number) = answer(cluster) {
            return Ok(WaitStatus::Done(number));
        }
        let machines = state.known_machines()?;
        let can_start = can_start(request.operation, cluster, &control_plane, machines);
        let lasted = self.looks_free.time_while(can_start == CanStart::LooksFree);
        match can_start {
            CanStart::Busy(reason) => return Ok(WaitStatus::pending(WaitFor::Operation, reason)),
            CanStart::LooksFree if lasted < Some(PLANNER_LAG) => {
                let message = "a change is still rolling out to workers";
                return Ok(WaitStatus::pending(WaitFor::Confirmation, message));
            }
            CanStart::LooksFree | CanStart::Free => {}
        }
        let edit = |live: &Object| {
            // The requests in the spec must be the ones that were found to have ended.
            let differs = |one: &Operation| one.requested(live) != one.requested(cluster);
            if answer(live).is_some() {
                Ok(live.clone())
            } else if Operation::ALL.iter().any(differs) {
                Err(Unwritten::Refused(
                    "another writer has just requested an operation",
                ))
            } else {
                Ok(with_request(live, &control_plane, request))
            }
        };
        let reference = cluster.reference();
        match client.update(&reference, cluster.uid(), edit).await {
            Ok(written) => {
                written.verify()?;
                Ok(WaitStatus::Done(answer(&written.sent).unwrap_or_default()))
            }
            Err(Unwritten::Refused(reason)) => Ok(WaitStatus::pending(WaitFor::Operation, reason)),
            Err(Unwritten::Failed(error)) => Err(error),
        }
    }
}

impl OperationRunner<'_> {
    /// Returns once the request has finished; the nodes may then still be restarting.
    pub async fn run(
        &self,
        request: &Request,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        // A key rotation that fails midway can only be undone by a restore.
        if request.operation == Operation::RotateKeys && !request.was_made(self.cluster) {
            let advice =
                "The keys were not rotated, because a key rotation needs a snapshot first.";
            let snapshot = Request::fallback_snapshot();
            let taken = self.run_one(&snapshot, diagnostics).await;
            taken.map_err(|error| error.advise(advice))?;
        }
        self.run_one(request, diagnostics).await
    }

    fn run_one<'a>(
        &'a self,
        request: &'a Request,
        diagnostics: &'a mut Diagnostics,
    ) -> BoxFuture<'a, Result<(), Diagnostic>> {
        Box::pin(async move {
            let (operation, reference) = (request.operation, self.cluster.reference());
            let not_started = |error| {
                let action = format!("start the {operation} of cluster {reference}");
                let failed = failure(action, &error);
                match error {
                    Error::TimedOut(_) if !request.was_made(self.cluster) => {
                        failed.advise(format!("The {operation} was not started."))
                    }
                    _ => failed,
                }
            };
            let is_unfinished = !request.was_made(self.cluster) || request.is_resumed();
            let mut listing = None;
            if operation == Operation::Snapshot && is_unfinished {
                let before = NewSnapshots::before_request(self.client, self.cluster);
                listing = Some(before.await.map_err(not_started)?);
            }
            let number = self.send_when_free(request).await.map_err(not_started)?;
            if number == 0 {
                let detail = "Another apply has run this generation, or a higher one, since the \
                              plan was made.";
                let summary = format!("The {operation} of {reference} was not run");
                diagnostics.push(Diagnostic::warning(summary, detail));
                return Ok(());
            }
            await_operation(self.client, self.cluster, operation, number, self.reporter).await?;
            if let Some(listing) = listing {
                match self.await_listing(&listing).await {
                    Err(unlisted) if request.is_fallback => return Err(unlisted),
                    Err(unlisted) => diagnostics.push(unlisted.into_warning()),
                    Ok(()) => {}
                }
            }
            Ok(())
        })
    }

    /// Sends the request unless the record says that it has been, and returns its number.
    async fn send_when_free(&self, request: &Request) -> Result<i64, Error> {
        let mut condition = Sent {
            runner: self,
            request,
            looks_free: Stopwatch::default(),
        };
        let poller = self.client.poller(self.reporter.clone());
        poller.run(&mut condition).await?
    }

    /// A snapshot is done when it can be restored.
    async fn await_listing(&self, listing: &NewSnapshots<'_>) -> Result<(), Diagnostic> {
        let names = listing.await_new(self.reporter).await.map_err(|error| {
            let cluster = self.cluster.reference();
            let action = format!("find the new snapshot of cluster {cluster}");
            failure(action, &error).advise(
                "The snapshot's file is on the etcd nodes, but cannot be restored until Rancher \
                 lists it.",
            )
        })?;
        self.reporter.report(&format!("saved {}", listed(names)));
        Ok(())
    }
}

/// Takes an unfinished request out of the spec. Its number is never used again.
pub async fn withdraw_operation(
    client: &WriteClient,
    cluster: &Cluster,
    operation: Operation,
) -> Result<(), Error> {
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
    let written = client.update(&reference, cluster.uid(), edit);
    written.await?.verify()
}

/// The cluster with the request and its record, and with nothing else changed.
fn with_request(live: &Object, control_plane: &ControlPlane, request: &Request) -> Object {
    let (mut target, mut record) = (live.clone(), Record::of(live));
    let highest = |operation: Operation, record: &Record| {
        operation
            .counter(live)
            .max(operation.last_started(control_plane).unwrap_or_default())
            .max(record.highest(operation))
    };
    if request.operation == Operation::Restore {
        // An unfinished snapshot blocks a restore, and an unfinished rotation resumes after it.
        for (stalled, _) in Operation::running(live, control_plane) {
            record.retire(stalled, highest(stalled, &record));
            target.set(&["spec", "rkeConfig", stalled.member()], None);
        }
    }
    let number = highest(request.operation, &record).saturating_add(1);
    let path = ["spec", "rkeConfig", request.operation.member()];
    let mut arguments = Object(request.arguments.clone());
    arguments.set(&["generation"], Some(number.into()));
    target.set(&path, Some(arguments.0));
    record.note(request.operation, &request.trigger, number);
    record.write_to(&mut target);
    target
}
