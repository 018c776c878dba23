//! Applying a change: each operation and the edit get a write of their own, in a safe order.
//!
//! State moves forward with each step, so whatever stops the apply, the next plan has the rest.

use super::edit::Edit;
use super::guards::{self, Census};
use super::review::Review;
use super::schema::TIMEOUTS;
use super::{Known, impact, outputs, triggers, waiting};
use crate::fields::{self, Owned};
use crate::kube::{Deadline, Error, Object, Written};
use crate::operations::{Operation, Request, Runner};
use crate::rancher::{Cluster, Rancher};
use crate::resources::common::{Identity, Session, Timeouts, failure};
use crate::rollout;
use crate::spec::{self, injected};
use crate::terraform::{Change, Diagnostic, Outcome};

pub async fn update(
    session: &Session,
    prior: &Known,
    change: &Change,
    outcome: &mut Outcome,
) -> Result<(), Diagnostic> {
    let planned = &change.planned;
    let edit = Edit::new(prior, planned);
    let requests = triggers::due(prior, planned);
    let by_default = requests
        .iter()
        .map(|request| request.operation.default_timeout())
        .max();
    let limit = Timeouts::configured(planned, "update")
        .or(by_default)
        .unwrap_or(TIMEOUTS.limit(planned, "update"));
    let apply = Apply {
        rancher: session.rancher()?,
        deadline: session.deadline(limit),
        review: Review {
            session,
            prior,
            config: &change.config,
            planned,
            edit: &edit,
        },
        known: prior.clone(),
        requests,
        outcome,
    };
    apply.run().await
}

struct Apply<'a> {
    rancher: &'a Rancher,
    deadline: Deadline,
    review: Review<'a>,
    /// The state so far.
    known: Known,
    /// The operations that have yet to finish.
    requests: Vec<Request>,
    outcome: &'a mut Outcome,
}

/// Why the edit was not written.
enum Stopped {
    Refused(Diagnostic),
    Failed(Error),
}

impl From<Error> for Stopped {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Apply<'_> {
    async fn run(mut self) -> Result<(), Diagnostic> {
        let was_healthy = !self.requests.is_empty() && self.read().await?.is_settled();
        let snapshots_first = self
            .review
            .snapshots_first(&self.review.edit.shown, &self.requests);
        self.known
            .private
            .operations
            .note_applied(&self.review.prior.value);
        // Nothing else is written while an earlier apply's operation is running.
        let resumed = self.requests.iter().filter(|request| request.is_resumed());
        for operation in resumed.map(|request| request.operation).collect::<Vec<_>>() {
            self.operate(operation, was_healthy).await?;
        }
        // A snapshot that cannot finish must not stand in the way of a recovery.
        let first = if was_healthy {
            [Operation::Snapshot, Operation::Restore]
        } else {
            [Operation::Restore, Operation::Snapshot]
        };
        for operation in first {
            self.operate(operation, was_healthy).await?;
        }
        self.make_edit(snapshots_first).await?;
        for operation in [Operation::RotateCertificates, Operation::RotateKeys] {
            self.operate(operation, was_healthy).await?;
        }
        Ok(())
    }

    /// Runs the operation if it is due.
    async fn operate(&mut self, operation: Operation, was_healthy: bool) -> Result<(), Diagnostic> {
        let Some(request) = self
            .requests
            .iter()
            .find(|request| request.operation == operation)
            .cloned()
        else {
            return Ok(());
        };
        let cluster = self.read().await?;
        self.review
            .check_request(
                self.rancher,
                &cluster,
                &request,
                &self.deadline,
                &mut Vec::new(),
            )
            .await?;
        let ran = self.run_request(&cluster, &request).await;

        let cluster = self.remember_operations(cluster).await;
        if ran.is_ok() {
            self.requests
                .retain(|request| request.operation != operation);
            triggers::set_block(
                &mut self.known.value,
                operation,
                triggers::block(self.review.planned, operation).clone(),
            );
        }
        self.save();
        ran.map_err(|error| error.advise("Apply again to resume waiting for it, or to retry it if it failed. It never runs twice."))?;

        let can_settle = was_healthy || operation == Operation::Restore || request.is_resumed();
        if can_settle
            && self.review.planned.get("wait_for_rollout").as_bool() != Some(false)
            && cluster.has_been_ready()
        {
            self.wait(&cluster).await?;
        }
        Ok(())
    }

    async fn run_request(
        &mut self,
        cluster: &Cluster,
        request: &Request,
    ) -> Result<(), Diagnostic> {
        let report = |line: &str| log::info!("cluster {}: {line}", cluster.reference());
        Runner {
            rancher: self.rancher,
            cluster,
            deadline: &self.deadline,
            report: &report,
        }
        .run(request, &mut self.outcome.diagnostics)
        .await
    }

    /// Notes how requests ended before a later one hides it. If this fails, the next refresh does it.
    async fn remember_operations(&mut self, cluster: Cluster) -> Cluster {
        let Ok(cluster) = self.rancher.reread(&cluster, &self.deadline).await else {
            return cluster;
        };
        self.known
            .value
            .set("resource_version", cluster.resource_version());
        if let Err(error) = self
            .known
            .private
            .operations
            .refresh(self.rancher, &cluster, &self.deadline)
            .await
        {
            log::debug!(
                "the operations of {} were not refreshed: {error}",
                cluster.reference()
            );
        }
        cluster
    }

    /// Writes everything but the operations, and waits for it.
    async fn make_edit(&mut self, snapshots_first: bool) -> Result<(), Diagnostic> {
        let Review {
            prior,
            planned,
            edit,
            ..
        } = self.review;
        let written = if edit.shown.is_empty() {
            None
        } else {
            Some(self.write(snapshots_first).await?)
        };
        self.accept_plan(written.as_ref())?;

        let kube_config = outputs::settle_kube_config(
            self.rancher,
            &prior.value,
            planned,
            &self.deadline,
            &mut self.outcome.diagnostics,
        )
        .await;
        self.known.value.set("kube_config", kube_config);
        self.known.value.set(
            "generate_kube_config",
            planned.get("generate_kube_config").clone(),
        );
        self.save();

        let Some(Written {
            before,
            sent,
            stored,
        }) = written
        else {
            return Ok(());
        };
        let (before, cluster) = (Cluster(before), Cluster(stored));
        if planned.get(outputs::TOKEN).has_unknown() {
            self.known.value.set(
                outputs::TOKEN,
                outputs::updated_token(self.rancher, planned, &before, &cluster, &self.deadline)
                    .await?,
            );
            self.save();
        }
        if before.spec() == sent.spec() {
            return Ok(());
        }
        let precedes_a_rotation = !self.requests.is_empty() && before.is_settled();
        if precedes_a_rotation || waiting::should_wait(planned, before.is_settled(), &cluster) {
            self.wait(&cluster).await?;
        } else if before.has_been_ready() && planned.get("wait_for_rollout").is_null() {
            self.outcome.diagnostics.push(Diagnostic::warning(
                format!("The change to cluster {} is stored, but not known to be rolled out", cluster.reference()),
                format!("The cluster was not healthy before it ({}), so the apply did not wait. Set wait_for_rollout = true to wait all the same.", before.message()),
            ));
        }
        Ok(())
    }

    async fn write(&mut self, snapshots_first: bool) -> Result<Written, Diagnostic> {
        let (edit, reference) = (self.review.edit, self.known.reference());
        let failed = |error: Error| failure(format!("update cluster {reference}"), &error);
        let mut census = None;
        if !impact::effects(&edit.shown).is_empty() {
            let cluster = self.read().await?;
            let taken = Census::take(self.rancher, &cluster, &self.deadline)
                .await
                .map_err(failed)?;
            let change = edit.on(&cluster);
            if snapshots_first
                && change.changes("/spec/kubernetesVersion")
                && cluster.has_been_ready()
            {
                guards::check(&change, &edit.shown, &taken, self.review.allowed())?;
                let stopped = |error: Diagnostic| {
                    error.advise(
                        "The upgrade was not started, since snapshot_before_upgrade is set.",
                    )
                };
                self.run_request(&cluster, &Request::precaution())
                    .await
                    .map_err(stopped)?;
            }
            census = Some(taken);
        }
        let checked_edit = |live: &Object| {
            let change = edit.on(live);
            if let Some(census) = &census {
                guards::check(&change, &edit.shown, census, self.review.allowed())
                    .map_err(Stopped::Refused)?;
            }
            Ok(change.after)
        };
        self.rancher
            .client
            .update(
                &reference,
                &self.known.private.tracking.uid,
                &self.deadline,
                checked_edit,
            )
            .await
            .map_err(|stopped| match stopped {
                Stopped::Refused(refusal) => refusal,
                Stopped::Failed(error) => failed(error),
            })
    }

    /// Moves state to the plan, except for the operations and outputs that are still to come.
    fn accept_plan(&mut self, written: Option<&Written>) -> Result<(), Diagnostic> {
        let mut value = self.review.planned.clone();
        for name in [
            "resource_version",
            "kube_config",
            "generate_kube_config",
            outputs::TOKEN,
        ] {
            value.set(name, self.known.value.get(name).clone());
        }
        for Request { operation, .. } in &self.requests {
            triggers::set_block(
                &mut value,
                *operation,
                triggers::block(&self.known.value, *operation).clone(),
            );
        }
        let verdict = written.map_or(Ok(()), Written::verify);
        if let Some(Written { stored, .. }) = written {
            value.set("resource_version", stored.resource_version());
            if verdict.is_err() {
                value = fields::refresh(
                    spec::FIELDS,
                    &value,
                    &injected::hide(stored, &spec::encode(&value)),
                );
            }
        }
        self.known.value = value;
        self.known.private.tracking.owned = Some(Owned::by(spec::FIELDS, self.review.config));
        self.save();
        verdict.map_err(|error| {
            failure(
                format!("update cluster {} as planned", self.known.reference()),
                &error,
            )
        })
    }

    async fn wait(&mut self, cluster: &Cluster) -> Result<(), Diagnostic> {
        self.known.private.rolling_out = true;
        self.save();
        rollout::wait(self.rancher, cluster, &self.deadline).await?;
        self.known.private.rolling_out = false;
        self.save();
        Ok(())
    }

    async fn read(&mut self) -> Result<Cluster, Diagnostic> {
        let reference = self.known.reference();
        let read = self
            .rancher
            .client
            .get(&reference, &self.deadline)
            .await
            .map(Cluster);
        let ours = read.and_then(|cluster| match self.known.identify(&cluster) {
            Identity::Ours if cluster.is_terminating() => Err(Error::Terminating),
            Identity::Ours => Ok(cluster),
            Identity::Namesake | Identity::Foreign => Err(Error::Replaced),
        });
        ours.map_err(|error| failure(format!("update cluster {reference}"), &error))
    }

    fn save(&mut self) {
        self.outcome.state = Some(self.known.state());
    }
}
