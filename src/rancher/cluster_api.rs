//! Reading Cluster API's objects, at the version that this Rancher serves.

use futures_util::future::BoxFuture;

use super::machine::POOL_LABEL;
use super::{Cluster, Machine, Machines, Pen, Rancher};
use crate::kube::{Error, Kind, LOCAL, Lookup, Object, ObjectRef, Request, text};

const GROUP: &str = "cluster.x-k8s.io";
const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";

impl Rancher {
    pub fn machines<'a>(&'a self, cluster: &'a Cluster) -> BoxFuture<'a, Result<Machines, Error>> {
        Box::pin(async move {
            let kind = self.machine_kind().await?;
            let listing = self
                .list(
                    kind,
                    Some(cluster.namespace()),
                    Some((CLUSTER_LABEL, cluster.name())),
                )
                .await?;
            let mut all: Vec<_> = listing.objects.into_iter().map(Machine).collect();
            all.sort_by(|a, b| a.name().cmp(b.name()));
            Ok(Machines {
                all,
                may_be_incomplete: listing.filtered,
            })
        })
    }

    /// A standard user is forbidden a machine that is gone. It is taken to be so if they see the
    /// others, and no node has it.
    pub async fn machine(&self, cluster: &Cluster, name: &str) -> Result<Lookup<Machine>, Error> {
        let found = self
            .look(&self.machine_reference(cluster, name).await?)
            .await?;
        if let Lookup::Unseen(Error::Forbidden(_)) = found {
            let (machines, nodes) =
                tokio::try_join!(self.machines(cluster), self.nodes(cluster.management_id()))?;
            let has_node = nodes.iter().any(|node| node.machine_name() == name);
            if !machines.are_hidden() && !machines.lists(name) && !has_node {
                return Ok(Lookup::Gone);
            }
        }
        Ok(found.map(Machine))
    }

    pub async fn machine_reference(
        &self,
        cluster: &Cluster,
        name: &str,
    ) -> Result<ObjectRef, Error> {
        Ok(self.machine_kind().await?.named(cluster.namespace(), name))
    }

    pub async fn machine_kind(&self) -> Result<Kind, Error> {
        self.cluster_api("machines", "Machine").await
    }

    /// A Cluster API kind at the version that this Rancher uses: `v1beta2` from 2.14.
    pub(super) async fn cluster_api(
        &self,
        plural: &'static str,
        name: &'static str,
    ) -> Result<Kind, Error> {
        let discover = || async {
            let request = Request::get(["k8s", "clusters", LOCAL, "apis", GROUP]).optional();
            match self.send(&request).await {
                Ok(group) if group["preferredVersion"]["version"] == "v1beta2" => Ok("v1beta2"),
                Err(error) if !error.is_invisible() => Err(error),
                _ => Ok("v1beta1"),
            }
        };
        let version = self
            .cache
            .cluster_api_version
            .get_or_try_init(discover)
            .await?;
        Ok(Kind {
            group: GROUP,
            version,
            plural,
            name,
        })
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
        let pool_of = |deployment: &Object| match text(
            &deployment.at("/spec/template/metadata/labels")[POOL_LABEL],
        ) {
            "" => deployment.name().strip_prefix(&prefix).map(str::to_owned),
            pool => Some(pool.to_owned()),
        };
        let ours = deployments
            .into_iter()
            .filter(|deployment| deployment.text("/spec/clusterName") == cluster.name());
        Ok(ours
            .filter_map(|deployment| Some((pool_of(&deployment)?, deployment)))
            .collect())
    }
}

impl Pen {
    /// Sets one annotation, or removes it.
    pub async fn annotate_machine(
        &self,
        machine: &Machine,
        key: &str,
        value: Option<&str>,
    ) -> Result<(), Error> {
        let reference = self
            .machine_kind()
            .await?
            .named(machine.namespace(), machine.name());
        self.annotate(&reference, machine.uid(), &[(key, value)])
            .await
    }
}
