//! Reading Cluster API's objects, at the version that this Rancher serves.

use futures_util::future::BoxFuture;

use super::machine::POOL_LABEL;
use super::write_client::WriteClient;
use super::{Cluster, Machine, Machines, Rancher};
use crate::kube::{Error, Kind, LOCAL, Lookup, Object, ObjectRef, Request, text};

const GROUP: &str = "cluster.x-k8s.io";
const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";

impl Rancher {
    /// Tells which there are. Whether their nodes are up takes a `ClusterState`.
    pub fn machines<'a>(&'a self, cluster: &'a Cluster) -> BoxFuture<'a, Result<Machines, Error>> {
        Box::pin(async move {
            let kind = self.machine_kind().await?;
            let label = Some((CLUSTER_LABEL, cluster.name()));
            let listing = self.list(kind, Some(cluster.namespace()), label).await?;
            let mut all = Vec::from_iter(listing.objects.into_iter().map(Machine::unconfirmed));
            all.sort_by(|a, b| a.name().cmp(b.name()));
            Ok(Machines {
                all,
                may_be_incomplete: listing.filtered,
            })
        })
    }

    /// Those of these that are still there, each read by itself.
    pub fn machines_again<'a>(
        &'a self,
        cluster: &'a Cluster,
        listed: &'a [Machine],
    ) -> BoxFuture<'a, Result<Machines, Error>> {
        Box::pin(async move {
            let mut machines = Machines::default();
            for machine in listed {
                let reference = self.machine_reference(cluster, machine.name()).await?;
                match self.look(&reference).await? {
                    Lookup::Present(fresh) => machines.all.push(Machine::unconfirmed(fresh)),
                    Lookup::Unseen(_) => machines.may_be_incomplete = true,
                    Lookup::Gone => {}
                }
            }
            machines.all.sort_by(|a, b| a.name().cmp(b.name()));
            Ok(machines)
        })
    }

    /// The machines of every other cluster that the user can see, each with its cluster's name.
    pub async fn machines_beside(
        &self,
        cluster: &Cluster,
    ) -> Result<Vec<(String, Machine)>, Error> {
        let listing = self.list(self.machine_kind().await?, None, None).await?;
        let named = listing.objects.into_iter().map(|one| {
            let holder = format!("{}/{}", one.namespace(), one.label(CLUSTER_LABEL));
            (holder, Machine::unconfirmed(one))
        });
        let own = cluster.reference().to_string();
        Ok(named.filter(|(holder, _)| *holder != own).collect())
    }

    /// A standard user is forbidden a machine that is gone. It is taken to be so if they see the
    /// others, and no node has it.
    pub async fn machine(&self, cluster: &Cluster, name: &str) -> Result<Lookup<Machine>, Error> {
        let reference = self.machine_reference(cluster, name).await?;
        let found = self.look(&reference).await?;
        if let Lookup::Unseen(Error::Forbidden(_)) = found {
            let (machines, nodes) =
                tokio::try_join!(self.machines(cluster), self.nodes(cluster.management_id()))?;
            let has_node = nodes.iter().any(|node| node.machine_name() == name);
            if !machines.are_hidden() && !machines.lists(name) && !has_node {
                return Ok(Lookup::Gone);
            }
        }
        Ok(found.map(Machine::unconfirmed))
    }

    pub async fn machine_reference(
        &self,
        cluster: &Cluster,
        name: &str,
    ) -> Result<ObjectRef, Error> {
        Ok(self.machine_kind().await?.named(cluster.namespace(), name))
    }

    /// Whether Cluster API has been told to leave the cluster alone.
    pub async fn is_paused(&self, cluster: &Cluster) -> Result<Lookup<bool>, Error> {
        let found = self.look(&self.capi_reference(cluster).await?).await?;
        Ok(found.map(|capi_cluster| is_paused(&capi_cluster)))
    }

    async fn capi_reference(&self, cluster: &Cluster) -> Result<ObjectRef, Error> {
        let kind = self.cluster_api("clusters", "Cluster").await?;
        Ok(kind.named(cluster.namespace(), cluster.name()))
    }

    pub async fn machine_kind(&self) -> Result<Kind, Error> {
        self.cluster_api("machines", "Machine").await
    }

    /// A Cluster API kind at the version that this Rancher uses: `v1beta2` from 2.14.
    async fn cluster_api(&self, plural: &'static str, name: &'static str) -> Result<Kind, Error> {
        let discover = || async {
            let request = Request::get(["k8s", "clusters", LOCAL, "apis", GROUP]).optional();
            match self.send(&request).await {
                Ok(group) if group["preferredVersion"]["version"] == "v1beta2" => Ok("v1beta2"),
                Err(error) if !error.is_invisible() => Err(error),
                _ => Ok("v1beta1"),
            }
        };
        let version = self.cache.cluster_api_version.get_or_try_init(discover);
        Ok(Kind::new(GROUP, version.await?, plural, name))
    }

    /// The MachineDeployments behind a cluster's pools, by pool name; none if they cannot be seen.
    pub async fn pool_deployments(
        &self,
        cluster: &Cluster,
    ) -> Result<Vec<(String, Object)>, Error> {
        let kind = self
            .cluster_api("machinedeployments", "MachineDeployment")
            .await?;
        let deployments = match self.list(kind, Some(cluster.namespace()), None).await {
            Ok(listing) => listing.objects,
            Err(error) if error.is_invisible() => Vec::new(),
            Err(error) => return Err(error),
        };
        let prefix = format!("{}-", cluster.name());
        // Long names end in a hash, so the template's label is the better key.
        let with_pool = |deployment: Object| {
            let pool = match text(&deployment.at("/spec/template/metadata/labels")[POOL_LABEL]) {
                "" => deployment.name().strip_prefix(&prefix)?,
                pool => pool,
            };
            Some((pool.to_owned(), deployment))
        };
        let is_ours = |one: &Object| one.text("/spec/clusterName") == cluster.name();
        let ours = deployments.into_iter().filter(is_ours);
        Ok(ours.filter_map(with_pool).collect())
    }
}

fn is_paused(capi_cluster: &Object) -> bool {
    capi_cluster.at("/spec/paused") == true
}

impl WriteClient {
    /// Lets Cluster API work on the cluster again.
    pub async fn unpause(&self, cluster: &Cluster) -> Result<(), Error> {
        let unpaused = |live: &Object| {
            let mut target = live.clone();
            if is_paused(live) {
                target.set(&["spec", "paused"], Some(false.into()));
            }
            Ok::<_, Error>(target)
        };
        let reference = self.capi_reference(cluster).await?;
        self.update(&reference, "", unpaused).await.map(drop)
    }
}
