//! Finding the clusters that use an object.

use std::collections::BTreeSet;

use super::{Dependency, Sort, Use};
use crate::cluster::impact::Impact;
use crate::kube::{Error, LOCAL, items, text};
use crate::rancher::{CLUSTER, Cluster, Pool, Rancher};
use crate::wording::listed;

pub struct Dependent {
    pub cluster: Cluster,
    pub uses: BTreeSet<Use>,
}

/// Among those that the user can see, and with those that are being deleted.
pub async fn find(rancher: &Rancher, object: &Dependency) -> Result<Vec<Dependent>, Error> {
    let reference = &object.reference;
    let clusters = match object.sort {
        // A spec can name only what is in Rancher's own cluster.
        _ if reference.cluster != LOCAL => Vec::new(),
        Sort::Secret | Sort::Credential => rancher.clusters(None).await?,
        Sort::MachineConfig => {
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
    };
    let dependent = |cluster| {
        let uses = object.uses_in(&cluster);
        (!uses.is_empty()).then_some(Dependent { cluster, uses })
    };
    Ok(clusters.into_iter().filter_map(dependent).collect())
}

/// The dependents whose nodes would get new content.
pub async fn reached(rancher: &Rancher, object: &Dependency) -> Result<Vec<Dependent>, Error> {
    let mut dependents = find(rancher, object).await?;
    dependents.retain(|one| !one.cluster.is_terminating() && one.impact() > Impact::None);
    Ok(dependents)
}

/// Those of them that can have a rollout to finish. One that has never run is waiting for nodes.
pub async fn running(rancher: &Rancher, object: &Dependency) -> Result<Vec<Cluster>, Error> {
    let clusters = reached(rancher, object)
        .await?
        .into_iter()
        .map(|one| one.cluster);
    Ok(clusters.filter(Cluster::has_been_ready).collect())
}

impl Dependent {
    /// What new content in the object does to its nodes.
    pub fn impact(&self) -> Impact {
        self.uses.iter().map(Use::impact).max().unwrap_or_default()
    }

    /// The pools that are built from the object.
    pub fn pools(&self) -> impl Iterator<Item = Pool<'_>> {
        let pools = self.cluster.pools().into_iter();
        pools.filter(|pool| self.uses.contains(&Use::Template(pool.name().to_owned())))
    }

    /// "pools a and b of cluster fleet-default/prod".
    pub fn pool_names(&self) -> String {
        let names = Vec::from_iter(self.pools().map(|pool| pool.name()));
        let noun = if names.len() == 1 { "pool" } else { "pools" };
        format!(
            "{noun} {} of cluster {}",
            listed(names),
            self.cluster.reference()
        )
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
