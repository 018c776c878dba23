//! Finding the clusters that use an object.

use std::collections::BTreeSet;

use crate::cluster::spec::{Impact, ReferencedKind, ReferencedObject, Use, takes_global_login};
use crate::kube::{Error, LOCAL, items, text};
use crate::rancher::{CLUSTER, Cluster, Pool, Rancher};
use crate::wording::{listed, listed_if_any};

#[derive(Clone)]
pub struct ReferencingCluster {
    pub cluster: Cluster,
    pub uses: BTreeSet<Use>,
}

/// Among those that the user can see, and with those that are being deleted.
pub async fn find(
    rancher: &Rancher,
    object: &ReferencedObject,
) -> Result<Vec<ReferencingCluster>, Error> {
    let clusters = candidates(rancher, object).await?;
    let registry = pulled_registry(rancher, object).await?;
    let user = |cluster| ReferencingCluster::on(object, registry.as_deref(), cluster);
    Ok(clusters.into_iter().filter_map(user).collect())
}

/// The clusters that could use the object.
async fn candidates(rancher: &Rancher, object: &ReferencedObject) -> Result<Vec<Cluster>, Error> {
    let reference = &object.reference;
    Ok(match object.kind {
        // A spec can name only what is in Rancher's own cluster.
        _ if reference.cluster != LOCAL => Vec::new(),
        ReferencedKind::Secret | ReferencedKind::Credential => rancher.clusters(None).await?,
        ReferencedKind::MachineConfig => {
            let config = rancher.get(reference).await?;
            let mut owners = items(config.at("/metadata/ownerReferences")).iter();
            match owners.find(|owner| owner["kind"] == CLUSTER.name) {
                Some(owner) => {
                    let owner = CLUSTER.named(&reference.namespace, text(&owner["name"]));
                    Vec::from_iter(rancher.find(&owner).await?.certain()?.map(Cluster))
                }
                // Rancher records the owner late, and not while the cluster's spec has an error.
                None => rancher.clusters(Some(&reference.namespace)).await?,
            }
        }
    })
}

/// The default registry, if the object is one of Rancher's global pull secrets. No spec names those.
async fn pulled_registry(
    rancher: &Rancher,
    object: &ReferencedObject,
) -> Result<Option<String>, Error> {
    let reference = &object.reference;
    match reference.cluster == LOCAL && reference.namespace == "cattle-system" {
        true => rancher.registry_pulled_with(&reference.name).await,
        false => Ok(None),
    }
}

/// Like [`find`], for a decision to change the object or take it away. A standard user's list comes
/// from a cache, so each cluster is read again.
pub async fn current(
    rancher: &Rancher,
    object: &ReferencedObject,
) -> Result<Vec<ReferencingCluster>, Error> {
    let (mut referencing, registry) = (Vec::new(), pulled_registry(rancher, object).await?);
    let user = |cluster| ReferencingCluster::on(object, registry.as_deref(), cluster);
    let clusters = candidates(rancher, object).await?;
    for listed in clusters.into_iter().filter_map(user) {
        let found = rancher.find(&listed.cluster.reference()).await?.certain()?;
        referencing.extend(found.map(Cluster).and_then(user));
    }
    Ok(referencing)
}

/// The dependents whose nodes would get new content.
pub async fn reached(
    rancher: &Rancher,
    object: &ReferencedObject,
) -> Result<Vec<ReferencingCluster>, Error> {
    let mut referencing = current(rancher, object).await?;
    referencing.retain(|one| !one.cluster.is_terminating() && one.impact() > Impact::None);
    Ok(referencing)
}

impl ReferencingCluster {
    fn on(object: &ReferencedObject, registry: Option<&str>, cluster: Cluster) -> Option<Self> {
        let mut uses = object.uses_in(&cluster);
        let pulls = registry.is_some_and(|registry| takes_global_login(&cluster, registry));
        uses.extend(pulls.then_some(Use::EveryNode));
        (!uses.is_empty()).then_some(Self { cluster, uses })
    }

    /// "cluster fleet-default/a and cluster fleet-default/b", if there are any.
    pub fn names(all: &[Self]) -> Option<String> {
        let name = |one: &Self| format!("cluster {}", one.cluster.reference());
        listed_if_any(all.iter().map(name))
    }

    /// What new content in the object does to its nodes.
    pub fn impact(&self) -> Impact {
        self.uses.iter().map(Use::impact).max().unwrap_or_default()
    }

    pub fn pools(&self) -> impl Iterator<Item = Pool<'_>> {
        let pools = self.cluster.pools().into_iter();
        pools.filter(|pool| self.uses.contains(&Use::Template(pool.name().to_owned())))
    }

    /// "pools a and b of cluster fleet-default/prod".
    pub fn pool_names(&self) -> String {
        let names = Vec::from_iter(self.pools().map(|pool| pool.name()));
        let noun = if names.len() == 1 { "pool" } else { "pools" };
        let cluster = self.cluster.reference();
        format!("{noun} {} of cluster {cluster}", listed(names))
    }

    /// What logs in with the object, in words.
    pub fn logins(&self) -> impl Iterator<Item = String> {
        let cluster = format!("cluster {}", self.cluster.reference());
        self.uses.iter().filter_map(move |how| match how {
            Use::Provisioning(None) => Some(cluster.clone()),
            Use::Provisioning(Some(pool)) => Some(format!("pool {pool} of {cluster}")),
            Use::Snapshots => Some(format!("the etcd snapshots of {cluster}")),
            _ => None,
        })
    }
}
