//! Taking a node out of the load balancers of Services, which go on sending for minutes afterwards.

use jiff::Timestamp;

use super::Applier;
use crate::kube::{Error, Object};
use crate::rancher::workload::node_of;
use crate::rancher::{Cluster, Machine};

const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
/// Holds the time, and tells our label from one that somebody else has set.
const EXCLUDED_AT: &str = "terraform-provider-rke2/excluded-at";

impl Applier {
    /// Gives the time at which it was taken out, unless its Node is gone or somebody else did that.
    pub async fn exclude_from_load_balancers(
        &self,
        cluster: &Cluster,
        machine: &Machine,
    ) -> Result<Option<Timestamp>, Error> {
        let exclude = |node: &mut Object| {
            if node.at("/metadata/labels")[EXCLUDED].is_null() {
                set(node, Some(Timestamp::now()));
            }
        };
        let node = self.edit_own_node(cluster, machine, exclude).await?;
        Ok(node.and_then(|node| node.annotation(EXCLUDED_AT).parse().ok()))
    }

    /// For a node that stays after all.
    pub async fn readmit_to_load_balancers(
        &self,
        cluster: &Cluster,
        machine: &Machine,
    ) -> Result<(), Error> {
        let readmit = |node: &mut Object| {
            if !node.annotation(EXCLUDED_AT).is_empty() {
                set(node, None);
            }
        };
        (self.edit_own_node(cluster, machine, readmit).await).map(drop)
    }

    async fn edit_own_node(
        &self,
        cluster: &Cluster,
        machine: &Machine,
        edit: impl Fn(&mut Object),
    ) -> Result<Option<Object>, Error> {
        if machine.node_name().is_empty() {
            return Ok(None);
        }
        let edited = |live: &Object| {
            let mut target = live.clone();
            edit(&mut target);
            machine
                .may_own(live)
                .then_some(target)
                .ok_or(Error::Replaced)
        };
        match self
            .client
            .update(&node_of(cluster, machine), "", edited)
            .await
        {
            Ok(written) => Ok(Some(written.stored)),
            Err(Error::NotFound(_) | Error::Replaced | Error::Terminating) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn set(node: &mut Object, excluded_at: Option<Timestamp>) {
    let time = excluded_at.map(|at| at.to_string().into());
    node.set(
        &["metadata", "labels", EXCLUDED],
        excluded_at.map(|_| "true".into()),
    );
    node.set(&["metadata", "annotations", EXCLUDED_AT], time);
}
