//! Writes of labels, taints and annotations, which start no rollout.

use super::Applier;
use crate::cluster::state::webhook;
use crate::kube::{Error, Object};
use crate::rancher::machine::HELD_ANNOTATION;
use crate::rancher::workload::{LabelsAndTaints, node_of};
use crate::rancher::{Cluster, Machine};

impl Applier {
    /// Takes a Node's labels and taints from `before` to `after`, and marks its machine as held.
    pub async fn edit_node(
        &self,
        cluster: &Cluster,
        machine: &Machine,
        before: &LabelsAndTaints,
        after: &LabelsAndTaints,
    ) -> Result<(), Error> {
        if before != after {
            if machine.is_terminating() {
                return Err(Error::Terminating);
            }
            let edit = |live: &Object| match machine.may_own(live) {
                true => Ok(after.replacing(before, live)),
                false => Err(Error::Replaced),
            };
            let node = node_of(cluster, machine);
            self.client.update(&node, "", edit).await?.verify()?;
        }
        // This comes last, so that a create which fails can be tried again.
        if !machine.is_held() {
            self.annotate_machine(machine, HELD_ANNOTATION, Some("true"))
                .await?;
        }
        Ok(())
    }

    /// Sets one annotation, or removes it.
    pub async fn annotate_machine(
        &self,
        machine: &Machine,
        key: &str,
        value: Option<&str>,
    ) -> Result<(), Error> {
        let kind = self.machine_kind().await?;
        let reference = kind.named(machine.namespace(), machine.name());
        let annotation = [(key, value)];
        (self.client.annotate(&reference, machine.uid(), &annotation)).await
    }

    /// `edit` gives the annotation's new value from its present one. Nothing is written to a
    /// cluster that is going, or whose servers any write would restart.
    pub async fn annotate_cluster(
        &self,
        cluster: &Cluster,
        key: &str,
        edit: impl Fn(&str) -> Option<String>,
    ) -> Result<(), Error> {
        let fresh = match self.reread(cluster).await {
            Err(Error::NotFound(_) | Error::Terminating | Error::Replaced) => return Ok(()),
            fresh => fresh?,
        };
        if webhook::rewrites_arguments(self, &fresh).await? {
            return Ok(());
        }
        let annotated = |live: &Object| {
            let (mut target, value) = (live.clone(), edit(live.annotation(key)));
            if value.as_deref().unwrap_or_default() != live.annotation(key) {
                target.set(&["metadata", "annotations", key], value.map(Into::into));
            }
            Ok::<_, Error>(target)
        };
        let reference = cluster.reference();
        let written = self.client.update(&reference, cluster.uid(), annotated);
        written.await?.verify()
    }
}
