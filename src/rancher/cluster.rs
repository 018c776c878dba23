//! The provisioning cluster: how to find one, and what its status means.

use std::ops::Deref;

use super::{Pool, Rancher};
use crate::kube::{Check, Error, Kind, Object, ObjectRef};

pub const CLUSTER: Kind = Kind {
    group: "provisioning.cattle.io",
    version: "v1",
    plural: "clusters",
    name: "Cluster",
};

pub const DEFAULT_NAMESPACE: &str = "fleet-default";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster(pub Object);

impl Deref for Cluster {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

impl Cluster {
    pub const MANAGEMENT_ID: &str = "/status/clusterName";

    pub fn reference(&self) -> ObjectRef {
        CLUSTER.named(self.namespace(), self.name())
    }

    /// The `c-m-…` id; empty for a moment after creation.
    pub fn management_id(&self) -> &str {
        self.text(Self::MANAGEMENT_ID)
    }

    pub fn kubernetes_version(&self) -> &str {
        self.text("/spec/kubernetesVersion")
    }

    /// Whether Rancher provisions it. Imported and hosted clusters have no `rkeConfig`.
    pub fn is_provisioned_by_rancher(&self) -> bool {
        self.at("/spec/rkeConfig").is_object()
    }

    pub fn pools(&self) -> Vec<Pool<'_>> {
        Pool::all(self)
    }

    /// Whether it has ever come up: `status.ready` never returns to false.
    pub fn has_been_ready(&self) -> bool {
        self.at("/status/ready") == true
    }

    /// Whether Rancher had nothing left to do when it last looked. Stale just after a write.
    pub fn is_settled(&self) -> bool {
        // Rancher forces the conditions to true while it deletes a cluster.
        !self.is_terminating()
            && self.spec_error().is_none()
            && self
                .condition("Updated")
                .map_or(self.has_been_ready() && self.is("Ready"), |updated| {
                    updated.is_true()
                })
    }

    /// Why Rancher cannot turn the spec into a control plane and pools.
    pub fn spec_error(&self) -> Option<String> {
        self.condition("RKECluster")
            .filter(|condition| condition.is_false())
            .map(|condition| condition.message())
    }

    /// What Rancher is doing or waiting for; empty if nothing.
    pub fn message(&self) -> String {
        let kinds: &[&str] = if self.is_terminating() {
            &["Removed"]
        } else {
            &["RKECluster", "Created", "Updated", "Provisioned", "Ready"]
        };
        let unmet = kinds
            .iter()
            .filter_map(|kind| self.condition(kind))
            .filter(|condition| !condition.is_true());
        unmet
            .map(|condition| condition.message())
            .find(|message| !message.is_empty())
            .unwrap_or_default()
    }
}

impl Rancher {
    /// The clusters that the user can see, of every kind.
    pub async fn clusters(&self, namespace: Option<&str>) -> Result<Vec<Cluster>, Error> {
        let listing = self.list(CLUSTER, namespace, None).await?;
        Ok(listing.objects.into_iter().map(Cluster).collect())
    }

    /// Reads a cluster again, and makes sure that it is still the same one and is staying.
    pub async fn reread(&self, cluster: &Cluster) -> Result<Cluster, Error> {
        match self.get(&cluster.reference()).await? {
            fresh if fresh.uid() != cluster.uid() => Err(Error::Replaced),
            fresh if fresh.is_terminating() => Err(Error::Terminating),
            fresh => Ok(Cluster(fresh)),
        }
    }

    /// The cluster once it has its `c-m-…` id, which a new one lacks for a moment.
    pub async fn with_management_id(&self, cluster: &Cluster) -> Result<Cluster, Error> {
        if !cluster.management_id().is_empty() {
            return Ok(cluster.clone());
        }
        let look = || async {
            let fresh = self.reread(cluster).await?;
            if !fresh.management_id().is_empty() {
                return Ok(Check::Done(fresh));
            }
            let reason = format!(
                "Rancher has not given the cluster an id yet. {}",
                fresh.message()
            );
            Ok(Check::Pending(reason.trim().into()))
        };
        self.until(&format!("the id of {}", cluster.reference()), look)
            .await
    }
}
