//! The `Applier`, which alone can write to Rancher, and the writes that it takes.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::name_locks::NameLocks;
use super::rollouts::{Rollout, take_baselines, wait_for_rollouts};
use crate::cluster::plan::ApplyOptions;
use crate::cluster::state::ClusterState;
use crate::kube::{CreateId, Endpoint, Error, Object, ObjectRef, Written};
use crate::rancher::{Cluster, Rancher, WriteClient};
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::failure;

/// The connection, with the right to write.
pub struct Applier {
    pub(super) client: WriteClient,
    pub(super) locks: Arc<NameLocks>,
}

/// A mutation that did not end well.
pub struct ApplyError {
    pub stage: Stage,
    pub error: Diagnostic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Nothing was written.
    Checking,
    Sending,
    /// The write is stored.
    Settling,
    Waiting,
}

impl From<ApplyError> for Diagnostic {
    fn from(failed: ApplyError) -> Self {
        failed.error
    }
}

impl Deref for Applier {
    type Target = Rancher;

    fn deref(&self) -> &Rancher {
        &self.client
    }
}

impl Applier {
    /// Sends nothing.
    pub fn connect(endpoint: Endpoint, stop: CancellationToken) -> Result<Self, Error> {
        Ok(Self {
            client: WriteClient::connect(endpoint, stop)?,
            locks: Arc::default(),
        })
    }

    pub fn lasting(&self, limit: Duration) -> Self {
        Self {
            client: self.client.ending(self.deadline.renewed(limit)),
            locks: self.locks.clone(),
        }
    }

    /// With this deadline, or `limit` from now if that is sooner.
    pub fn within(&self, limit: Duration) -> Self {
        self.lasting(limit.min(self.deadline.remaining()))
    }

    /// Runs a check that the plan of a create makes. Terraform plans again in the apply, where a
    /// failure must keep the object from being deleted, as that of the create itself does.
    pub async fn before_create(
        &self,
        reference: &ObjectRef,
        check: impl Future<Output = Result<(), Diagnostic>>,
    ) -> Result<(), Diagnostic> {
        let mut create_failed = self.locks.lock(reference).await;
        let checked = check.await;
        *create_failed |= checked.is_err();
        checked
    }

    /// Checks the write, sends it, and waits for each rollout that can be waited for.
    pub async fn apply(
        &self,
        mutation: impl Mutation,
        options: &ApplyOptions,
        recorder: &mut dyn StateRecorder,
    ) -> Result<(), ApplyError> {
        let at = |stage| move |error| ApplyError { stage, error };
        let lock = match mutation.creates() {
            Some(reference) => Some(self.locks.lock(reference).await),
            None => None,
        };
        let checked = async {
            let checked = mutation.check(self, options, recorder).await?;
            let (written, clusters) = (mutation.health_checked(), mutation.reaches(&checked));
            take_baselines(self, written, clusters, options, recorder.diagnostics()).await?;
            Ok(checked)
        };
        let sent = match checked.await {
            Ok(checked) => mutation
                .send(&self.client, checked, recorder)
                .await
                .map_err(at(Stage::Sending)),
            Err(refusal) => Err(at(Stage::Checking)(refusal)),
        };
        if let Some(mut create_failed) = lock {
            *create_failed |= sent.is_err();
        }
        let started = sent?;
        recorder.settle(self).await.map_err(at(Stage::Settling))?;
        wait_for_rollouts(self, &started, mutation.health_checked(), options, recorder)
            .await
            .map_err(at(Stage::Waiting))
    }
}

/// A write that can reach nodes. Nothing outside `apply` can name this trait.
#[async_trait]
pub trait Mutation: Sync {
    /// What the check found, for the write to go by.
    type Checked: Send;

    /// The name that it takes, if it is a create.
    fn creates(&self) -> Option<&ObjectRef> {
        None
    }

    /// The object that it writes, if workloads that were healthy must be so after its rollouts.
    fn health_checked(&self) -> Option<&ObjectRef>;

    /// The clusters whose nodes or charts it will reach.
    fn reaches<'a>(&self, checked: &'a Self::Checked) -> Vec<&'a Cluster>;

    /// Reads, and refuses. It cannot write.
    async fn check(
        &self,
        rancher: &Rancher,
        options: &ApplyOptions,
        recorder: &mut dyn StateRecorder,
    ) -> Result<Self::Checked, Diagnostic>;

    /// Writes, and gives the rollouts that this has started.
    async fn send(
        &self,
        client: &WriteClient,
        checked: Self::Checked,
        recorder: &mut dyn StateRecorder,
    ) -> Result<Vec<Rollout>, Diagnostic>;
}

pub const NOT_WRITTEN: &str = "The change was not written.";

/// Words a failed request, with the way out that the resource knows of.
pub type Explain<'a> = &'a (dyn Fn(&Error) -> Diagnostic + Sync);

/// Why an update was not stored.
pub enum Unwritten<R> {
    Refused(R),
    Failed(Error),
}

impl<R> From<Error> for Unwritten<R> {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The cluster that is about to be written, if it is still ours and is staying.
pub async fn read_state(
    rancher: &Rancher,
    reference: &ObjectRef,
    recorder: &dyn StateRecorder,
) -> Result<ClusterState, Diagnostic> {
    let state = match rancher.get(reference).await {
        Ok(cluster) if !recorder.is_ours(&cluster) => Err(Error::Replaced),
        Ok(cluster) if cluster.is_terminating() => Err(Error::Terminating),
        Ok(cluster) => ClusterState::read(rancher, Cluster(cluster)).await,
        Err(error) => Err(error),
    };
    state
        .map_err(|error| failure(format!("update cluster {reference}"), &error).advise(NOT_WRITTEN))
}

/// Records each write in Terraform state, so that no timeout, interrupt or panic loses one.
#[async_trait]
pub trait StateRecorder: Send + Sync {
    fn diagnostics(&mut self) -> &mut Diagnostics;

    /// Whether the object that has the wanted name is the one in state.
    fn is_ours(&self, _object: &Object) -> bool {
        true
    }

    /// A create may have landed. If so, its object has this marker.
    fn unconfirmed(&mut self, _marker: CreateId) {}

    fn stored(&mut self, _written: &Written) {}

    /// Comes between a write that went well and the wait, for outputs that need no nodes.
    async fn settle(&mut self, _rancher: &Rancher) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// Told as a wait starts, and once every rollout is seen to have finished.
    fn rolling_out(&mut self, _is_under_way: bool) {}
}

/// For a write that leaves nothing in state.
impl StateRecorder for Diagnostics {
    fn diagnostics(&mut self) -> &mut Diagnostics {
        self
    }
}
