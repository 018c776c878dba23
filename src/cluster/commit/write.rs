//! What each kind of write must say of itself. Nothing outside `commit` can name this trait.

use async_trait::async_trait;

use super::claims::Claim;
use super::{Journal, Rollout};
use crate::cluster::{Census, Terms};
use crate::kube::{Error, ObjectRef};
use crate::rancher::{Cluster, Pen, Rancher};
use crate::terraform::Diagnostic;
use crate::wording::failure;

#[async_trait]
pub trait Write: Sync {
    /// What the guard found, for the write to go by.
    type Cleared: Send;

    /// The name that it takes or frees.
    fn claim(&self) -> Option<Claim> {
        None
    }

    /// Reads, and refuses. It cannot write.
    async fn guard(
        &self,
        rancher: &Rancher,
        terms: &Terms,
        journal: &mut dyn Journal,
    ) -> Result<Self::Cleared, Diagnostic>;

    /// Writes, and gives the rollouts that this has started.
    async fn send(
        &self,
        pen: &Pen,
        cleared: Self::Cleared,
        journal: &mut dyn Journal,
    ) -> Result<Vec<Rollout>, Diagnostic>;
}

/// Words a failed request, with the way out that the resource knows of.
pub type Explain<'a> = &'a (dyn Fn(&Error) -> Diagnostic + Sync);

/// The cluster that is about to be written, if it is still ours and is staying.
pub async fn census(
    rancher: &Rancher,
    reference: &ObjectRef,
    journal: &dyn Journal,
) -> Result<Census, Diagnostic> {
    let taken = match rancher.get(reference).await {
        Ok(cluster) if !journal.is_ours(&cluster) => Err(Error::Replaced),
        Ok(cluster) if cluster.is_terminating() => Err(Error::Terminating),
        Ok(cluster) => Census::take(rancher, Cluster(cluster)).await,
        Err(error) => Err(error),
    };
    taken.map_err(|error| failure(format!("update cluster {reference}"), &error))
}
