//! The provisioning cluster: how to find one, and what its status means.

use std::ops::Deref;

use super::management::ManagementCluster;
use super::{Pool, Rancher, Role, messages};
use crate::kube::{Error, Kind, Lookup, Object, ObjectRef, WaitFor, WaitStatus, members};

pub const CLUSTER: Kind = Kind::new("provisioning.cattle.io", "v1", "clusters", "Cluster");

pub const DEFAULT_NAMESPACE: &str = "fleet-default";

/// Each `rke2_node_group` has an annotation on its cluster: this, and 16 hex digits.
pub const NODE_GROUP_PREFIX: &str = "terraform-provider-rke2/node-group-";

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

    /// Whether it can come up without nodes that somebody else adds.
    pub fn pools_fill_every_role(&self) -> bool {
        let mut pools = self.pools();
        pools.retain(|pool| pool.quantity() > 0 && !pool.is_paused());
        let is_filled = |role| pools.iter().any(|pool| pool.roles().has(role));
        Role::ALL.into_iter().all(is_filled)
    }

    /// The annotation of each `rke2_node_group` that replaces its dead instances.
    pub fn node_groups(&self) -> impl Iterator<Item = &str> {
        members(self.at("/metadata/annotations"))
            .map(|(key, _)| key.as_str())
            .filter(|key| key.starts_with(NODE_GROUP_PREFIX))
    }

    /// Whether it has ever come up: `status.ready` never returns to false.
    pub fn has_been_ready(&self) -> bool {
        self.at("/status/ready") == true
    }

    /// All that tells of an imported cluster's health. A deletion forces the condition to true.
    pub fn reports_ready(&self) -> bool {
        self.is("Ready") && !self.is_terminating()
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

    pub fn is_draining(&self) -> bool {
        messages::is_draining(&self.message())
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
        self.unmet_message(kinds).unwrap_or_default()
    }
}

impl Rancher {
    /// The clusters that the user can see, of every kind.
    pub async fn clusters(&self, namespace: Option<&str>) -> Result<Vec<Cluster>, Error> {
        let listing = self.list(CLUSTER, namespace, None).await?;
        let mut clusters = Vec::from_iter(listing.objects.into_iter().map(Cluster));
        if listing.filtered {
            self.add_unlisted(&mut clusters, namespace).await?;
        }
        Ok(clusters)
    }

    /// A standard user's list can lack a new cluster for minutes, or lack its management id.
    async fn add_unlisted(
        &self,
        clusters: &mut Vec<Cluster>,
        namespace: Option<&str>,
    ) -> Result<(), Error> {
        let mut unlisted = self.management_clusters().await?;
        unlisted.retain(|it| !clusters.iter().any(|one| one.management_id() == it.id()));
        let owners = unlisted.iter().filter_map(ManagementCluster::owner);
        for owner in owners.filter(|it| namespace.is_none_or(|wanted| it.namespace == wanted)) {
            if let Lookup::Present(fresh) = self.look(&owner).await? {
                clusters.retain(|one| one.reference() != owner);
                clusters.push(Cluster(fresh));
            }
        }
        Ok(())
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
                return Ok(WaitStatus::Done(fresh));
            }
            let reason = format!(
                "Rancher has not given the cluster an id yet. {}",
                fresh.message()
            );
            Ok(WaitStatus::pending(WaitFor::Creation, reason.trim()))
        };
        self.until(&format!("the id of {}", cluster.reference()), look)
            .await
    }
}
