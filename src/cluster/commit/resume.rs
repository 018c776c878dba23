//! Going on with a wait that an earlier apply did not finish.

use async_trait::async_trait;

use super::write::{self, Write};
use super::{Cause, Journal, Rollout};
use crate::cluster::dependents::{self, Dependency};
use crate::cluster::{Census, Terms};
use crate::kube::ObjectRef;
use crate::rancher::{Cluster, Pen, Rancher};
use crate::terraform::Diagnostic;
use crate::wording::failure;

pub enum Resume<'a> {
    Cluster(&'a ObjectRef),
    DependentsOf(&'a Dependency),
}

#[async_trait]
impl Write for Resume<'_> {
    type Cleared = Vec<Cluster>;

    async fn guard(
        &self,
        rancher: &Rancher,
        _: &Terms,
        journal: &mut dyn Journal,
    ) -> Result<Vec<Cluster>, Diagnostic> {
        match self {
            Self::Cluster(reference) => Ok(vec![
                write::census(rancher, reference, journal).await?.cluster,
            ]),
            Self::DependentsOf(object) => dependents::running(rancher, object)
                .await
                .map_err(|error| failure(format!("find the clusters that use {object}"), &error)),
        }
    }

    async fn send(
        &self,
        _: &Pen,
        clusters: Vec<Cluster>,
        _: &mut dyn Journal,
    ) -> Result<Vec<Rollout>, Diagnostic> {
        let rollout = |cluster: Cluster| Rollout {
            before: Census::unseen(cluster.clone()),
            cluster,
            cause: Cause::Earlier,
        };
        Ok(clusters.into_iter().map(rollout).collect())
    }
}
