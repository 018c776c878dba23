//! Telling whether an object exists.

use futures_util::future::BoxFuture;
use serde_json::json;

use super::shared_list::Route;
use super::{CLUSTER, Cluster, ClusterId, DEFAULT_NAMESPACE, Rancher};
use crate::kube::{Error, LOCAL, Lookup, Object, ObjectRef, Request};

/// The annotation in which Rancher's webhook records who created an object.
pub const CREATOR_ANNOTATION: &str = "field.cattle.io/creatorId";

impl Rancher {
    /// One read, so a standard user's deleted object is unseen.
    pub async fn look(&self, reference: &ObjectRef) -> Result<Lookup<Object>, Error> {
        self.api().look(reference).await
    }

    /// A standard user gets 403 both for a deleted object and for one that they lost access to.
    /// Only a dry-run create of the same name tells the two apart.
    pub fn find<'a>(
        &'a self,
        reference: &'a ObjectRef,
    ) -> BoxFuture<'a, Result<Lookup<Object>, Error>> {
        Box::pin(async move {
            let reason = match Lookup::from_read(self.get(reference).await)? {
                Lookup::Unseen(Error::Forbidden(reason)) => reason,
                answer => return Ok(answer),
            };
            let reason = match self.probe_name(reference).await {
                Ok(()) => return Ok(Lookup::Gone),
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(Error::AlreadyExists(_)) => format!("it exists, but {reason}"),
                Err(_) => reason,
            };
            Ok(Lookup::Unseen(Error::Forbidden(reason)))
        })
    }

    /// Whether a name is taken, and by what if the user may read it. An outage is an error.
    pub async fn find_name(&self, reference: &ObjectRef) -> Result<Lookup<Option<Object>>, Error> {
        let refusal = match Lookup::from_read(self.get(reference).await)? {
            Lookup::Unseen(refusal @ Error::Forbidden(_)) => refusal,
            Lookup::Unseen(error) => return Err(error),
            answer => return Ok(answer.map(Some)),
        };
        match self.probe_name(reference).await {
            // It is the namespace that is not found.
            Ok(()) | Err(Error::NotFound(_)) => Ok(Lookup::Gone),
            Err(Error::AlreadyExists(_)) => Ok(Lookup::Present(None)),
            Err(Error::Forbidden(_) | Error::Invalid(_)) => Ok(Lookup::Unseen(refusal)),
            Err(error) => Err(error),
        }
    }

    /// Like [`Rancher::find`], from a list that a fleet's refreshes share. A standard user's comes
    /// from a cache, so a copy is taken only if it is no older than the `version` that state has seen.
    pub async fn refresh_cluster(
        &self,
        reference: &ObjectRef,
        version: Option<u64>,
    ) -> Result<Lookup<Object>, Error> {
        let collection = CLUSTER.v1_name();
        let routes = [
            Route {
                path: CLUSTER.path(LOCAL, None),
                size: "limit",
            },
            Route {
                path: vec!["v1", &collection],
                size: "pagesize",
            },
        ];
        let (shared, id) = (&self.cache.clusters, reference.to_string());
        let listed = shared.take(self, &routes, &id).await.map(Object);
        let is_current = |listed: &Object| {
            version.is_some() && listed.resource_version().parse().ok() >= version
        };
        match listed.filter(is_current) {
            Some(listed) => Ok(Lookup::Present(listed)),
            None => self.find(reference).await,
        }
    }

    /// Whether the object is proved not to exist.
    pub async fn is_gone(&self, reference: &ObjectRef) -> bool {
        self.find(reference).await == Ok(Lookup::Gone)
    }

    pub async fn find_cluster(&self, id: &ClusterId) -> Result<Lookup<Cluster>, Error> {
        let id = match id {
            ClusterId::Named(reference) => return Ok(self.find(reference).await?.map(Cluster)),
            ClusterId::Management(id) => id,
        };
        let listing = self.list(CLUSTER, None, None).await?;
        let mut clusters = listing.objects.into_iter().map(Cluster);
        let listed = clusters.find(|cluster| cluster.management_id() == id);
        let reference = match listed {
            // A standard user's list can lack a new cluster for minutes.
            None if listing.filtered => match self.management_cluster(id).await {
                Err(error) if error.is_invisible() => None,
                found => found?.owner(),
            },
            listed => listed.map(|one| one.reference()),
        };
        // A cluster's own name can start with `c-m-` too.
        let reference = reference.unwrap_or_else(|| CLUSTER.named(DEFAULT_NAMESPACE, id));
        Ok(match self.find(&reference).await? {
            Lookup::Gone if listing.filtered => Lookup::Unseen(Error::NotFound(format!(
                "cluster {id} is not among those that the token's user can see"
            ))),
            answer => answer.map(Cluster),
        })
    }

    async fn probe_name(&self, reference: &ObjectRef) -> Result<(), Error> {
        let mut probe = reference.skeleton();
        // The webhook checks this annotation on a dry run, but does not add it.
        probe["metadata"]["annotations"] = json!({CREATOR_ANNOTATION: self.user_id().await?});
        if reference.kind == CLUSTER {
            probe["spec"] = json!({});
        }
        let request = Request::post(reference.collection_path(), &probe);
        self.send(&request.query("dryRun", "All")).await.map(drop)
    }
}
