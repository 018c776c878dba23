//! Applying a change: each operation and the edit get a write of their own, in a safe order.
//!
//! State moves forward with each step, so whatever stops the apply, the next plan has the rest.

mod operate;
mod write;

use super::edit::Edit;
use super::review::Review;
use super::schema::TIMEOUTS;
use super::{Known, triggers};
use crate::common::{Identity, Session, Timeouts, failure};
use crate::kube::{Deadline, Error};
use crate::operations::{Operation, Request};
use crate::rancher::{Cluster, Rancher};
use crate::rollout::{self, Baseline};
use crate::terraform::{Change, Diagnostic, Outcome};

pub async fn update(
    session: &Session,
    prior: &Known,
    change: &Change,
    outcome: &mut Outcome,
) -> Result<(), Diagnostic> {
    let planned = &change.planned;
    let edit = Edit::new(prior, &change.config, planned);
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

impl Apply<'_> {
    async fn run(mut self) -> Result<(), Diagnostic> {
        let was_healthy = !self.requests.is_empty() && self.baseline().await?.is_healthy();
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

    async fn baseline(&mut self) -> Result<Baseline, Diagnostic> {
        let cluster = self.read().await?;
        let baseline = Baseline::take(self.rancher, &cluster, &self.deadline).await;
        baseline.map_err(|error| failure(format!("update cluster {}", cluster.reference()), &error))
    }

    /// Waits for the write that followed a baseline, or else for the end of an operation.
    async fn wait(
        &mut self,
        since: Option<&Baseline>,
        cluster: &Cluster,
    ) -> Result<(), Diagnostic> {
        self.known.private.tracking.rolling_out = true;
        self.save();
        match since {
            Some(baseline) => rollout::wait_since(self.rancher, baseline, cluster, &self.deadline),
            None => rollout::wait(self.rancher, cluster, &self.deadline),
        }
        .await?;
        self.known.private.tracking.rolling_out = false;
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
