//! The provisioning cluster: how to find one, and what its status means.

use std::fmt;
use std::ops::Deref;

use futures_util::future::BoxFuture;

use super::{Pool, Rancher};
use crate::kube::{Check, Deadline, Error, Kind, Object, ObjectRef, until};

pub const CLUSTER: Kind = Kind {
    group: "provisioning.cattle.io",
    version: "v1",
    plural: "clusters",
    name: "Cluster",
};

pub const DEFAULT_NAMESPACE: &str = "fleet-default";

/// A cluster as a user may name it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClusterId {
    Named(ObjectRef),
    /// The `c-m-…` id of the cluster's management twin.
    Management(String),
}

impl ClusterId {
    pub const FORMS: &str = "A cluster is named as namespace/name (fleet-default/prod), by its \
        bare name in fleet-default (prod), or by its management id (c-m-abcd1234).";

    pub fn parse(text: &str) -> Option<Self> {
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
        };
        let text = text.trim();
        match text.split_once('/') {
            Some((namespace, name)) => (is_name(namespace) && is_name(name))
                .then(|| Self::Named(CLUSTER.named(namespace, name))),
            None if !is_name(text) => None,
            None if text.starts_with("c-m-") => Some(Self::Management(text.to_owned())),
            None => Some(Self::Named(CLUSTER.named(DEFAULT_NAMESPACE, text))),
        }
    }
}

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(reference) => reference.fmt(f),
            Self::Management(id) => f.write_str(id),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster(pub Object);

impl Deref for Cluster {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

impl Cluster {
    pub fn reference(&self) -> ObjectRef {
        CLUSTER.named(self.namespace(), self.name())
    }

    /// The `c-m-…` id; empty for a moment after creation.
    pub fn management_id(&self) -> &str {
        self.text("/status/clusterName")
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
    /// `None` if there is no such cluster; for a management id, none that the user can see.
    pub fn find_cluster<'a>(
        &'a self,
        id: &'a ClusterId,
        deadline: &'a Deadline,
    ) -> BoxFuture<'a, Result<Option<Cluster>, Error>> {
        Box::pin(async move {
            let reference = match id {
                ClusterId::Named(reference) => reference.clone(),
                ClusterId::Management(id) => {
                    let clusters = self.clusters(None, deadline).await?;
                    match clusters
                        .iter()
                        .find(|cluster| cluster.management_id() == id)
                    {
                        Some(cluster) => cluster.reference(),
                        // A cluster's own name can start with `c-m-` too.
                        None => CLUSTER.named(DEFAULT_NAMESPACE, id),
                    }
                }
            };
            Ok(self.find(&reference, deadline).await?.map(Cluster))
        })
    }

    /// The clusters that the user can see, of every kind.
    pub async fn clusters(
        &self,
        namespace: Option<&str>,
        deadline: &Deadline,
    ) -> Result<Vec<Cluster>, Error> {
        let listing = self.list(CLUSTER, namespace, None, deadline).await?;
        Ok(listing.objects.into_iter().map(Cluster).collect())
    }

    /// Reads a cluster again, and makes sure that it is still the same one and is staying.
    pub async fn reread(&self, cluster: &Cluster, deadline: &Deadline) -> Result<Cluster, Error> {
        match self.client.get(&cluster.reference(), deadline).await? {
            fresh if fresh.uid() != cluster.uid() => Err(Error::Replaced),
            fresh if fresh.is_terminating() => Err(Error::Terminating),
            fresh => Ok(Cluster(fresh)),
        }
    }

    /// The cluster once it has its `c-m-…` id, which a new one lacks for a moment.
    pub async fn with_management_id(
        &self,
        cluster: &Cluster,
        deadline: &Deadline,
    ) -> Result<Cluster, Error> {
        if !cluster.management_id().is_empty() {
            return Ok(cluster.clone());
        }
        let look = || async {
            let fresh = self.reread(cluster, deadline).await?;
            if !fresh.management_id().is_empty() {
                return Ok(Check::Done(fresh));
            }
            let reason = format!(
                "Rancher has not given the cluster an id yet. {}",
                fresh.message()
            );
            Ok(Check::Pending(reason.trim().into()))
        };
        until(
            &format!("the id of {}", cluster.reference()),
            deadline,
            look,
        )
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_of_id() {
        let parse = |text| ClusterId::parse(text).map(|id| id.to_string());
        assert_eq!(parse("team/prod").as_deref(), Some("team/prod"));
        assert_eq!(parse("prod\n").as_deref(), Some("fleet-default/prod"));
        assert_eq!(
            ClusterId::parse("c-m-abcd1234"),
            Some(ClusterId::Management("c-m-abcd1234".into()))
        );
        for malformed in ["", "/prod", "team/", "a/b/c", "..", "a b", "team/prod?x"] {
            assert_eq!(parse(malformed), None, "{malformed}");
        }
    }
}
