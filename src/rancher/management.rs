//! The management cluster that Rancher keeps beside each cluster, with the nodes, projects and catalogs that hang off its id.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde_json::Value as Json;

use super::machine::{INSTANCE_LABEL, MACHINE_ANNOTATION, instance_in};
use super::{CLUSTER, Cluster, Machines, Rancher, Role};
use crate::kube::{Error, Object, ObjectRef, Request, WaitFor, WaitStatus, items, text};

const OWNER_PREFIX: &str = "objectset.rio.cattle.io/owner-";

#[derive(Clone, Debug)]
pub struct ManagementNode(pub Json);

impl ManagementNode {
    pub fn name(&self) -> &str {
        text(&self.0["nodeName"])
    }

    pub fn is_etcd(&self) -> bool {
        self.0["etcd"] == true
    }

    pub fn has(&self, role: Role) -> bool {
        match role {
            Role::Etcd => self.is_etcd(),
            Role::ControlPlane => self.0["controlPlane"] == true,
            Role::Worker => self.0["worker"] == true,
        }
    }

    pub fn is_ready(&self) -> bool {
        self.readiness() == "True"
    }

    /// The status of its `Ready` condition.
    pub fn readiness(&self) -> &str {
        condition(&self.0, "Ready")
    }

    /// Empty until Cluster API has linked the two.
    pub fn machine_name(&self) -> &str {
        text(&self.0["annotations"][MACHINE_ANNOTATION])
    }

    pub fn instance_id(&self) -> Option<&str> {
        let label = text(&self.0["labels"][INSTANCE_LABEL]);
        instance_in(label, text(&self.0["providerId"]), self.name())
    }
}

/// Whether Rancher can reach a cluster's API. It takes some seconds to notice a change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reachability {
    /// Rancher has not said, or the agent is connected and the API does not answer.
    #[default]
    Unknown,
    /// The cluster's agent has no tunnel to Rancher.
    Disconnected,
    /// The API answers, and Rancher is still setting the cluster up.
    Provisioning,
    Ready,
}

impl Reachability {
    pub fn is_reachable(self) -> bool {
        matches!(self, Self::Provisioning | Self::Ready)
    }
}

/// A management cluster, as `/v3` has it.
pub struct ManagementCluster(Json);

impl ManagementCluster {
    pub fn reachability(&self) -> Reachability {
        match ["Connected", "Ready"].map(|kind| condition(&self.0, kind)) {
            ["False", _] => Reachability::Disconnected,
            ["True", "True"] => Reachability::Ready,
            ["True", ready] if ready != "False" => Reachability::Provisioning,
            _ => Reachability::Unknown,
        }
    }

    /// When its agent last connected or disconnected.
    pub fn connection_changed_at(&self) -> Option<Timestamp> {
        let mut conditions = items(&self.0["conditions"]).iter();
        let connected = conditions.find(|condition| condition["type"] == "Connected")?;
        text(&connected["lastUpdateTime"]).parse().ok()
    }

    /// The CA of its API server, as PEM. `None` until its agent has reported it.
    pub fn ca_certificate(&self) -> Option<String> {
        let pem = BASE64_STANDARD.decode(text(&self.0["caCert"])).ok()?;
        String::from_utf8(pem).ok().filter(|pem| !pem.is_empty())
    }

    pub fn id(&self) -> &str {
        text(&self.0["id"])
    }

    /// The cluster that it was made for. An imported one may have none.
    pub fn owner(&self) -> Option<ObjectRef> {
        let [kind, namespace, name] = ["gvk", "namespace", "name"]
            .map(|part| text(&self.0["annotations"][format!("{OWNER_PREFIX}{part}")]));
        let is_cluster = kind == "provisioning.cattle.io/v1, Kind=Cluster";
        is_cluster.then(|| CLUSTER.named(namespace, name))
    }

    pub fn is_being_removed(&self) -> bool {
        self.0["state"] == "removing"
    }
}

/// The status of a `/v3` object's condition; empty if it has none of that type.
fn condition<'a>(object: &'a Json, kind: &str) -> &'a str {
    let mut conditions = items(&object["conditions"]).iter();
    let found = conditions.find(|condition| condition["type"] == kind);
    found.map_or("", |condition| text(&condition["status"]))
}

/// The ids of the two projects that every cluster starts with; empty for one that was deleted.
#[derive(Clone, Debug)]
pub struct Projects {
    pub default: String,
    pub system: String,
}

impl Rancher {
    /// A standard user is forbidden one that does not exist.
    pub async fn management_cluster(&self, id: &str) -> Result<ManagementCluster, Error> {
        self.item("clusters", id).await.map(ManagementCluster)
    }

    /// Unlike a standard user's list of clusters, this one comes from no cache.
    pub(super) async fn management_clusters(&self) -> Result<Vec<ManagementCluster>, Error> {
        let listed = self.collection(|| Request::get(["v3", "clusters"])).await?;
        Ok(listed.into_iter().map(ManagementCluster).collect())
    }

    pub async fn reachability(&self, cluster: &Cluster) -> Result<Reachability, Error> {
        match cluster.management_id() {
            "" => Ok(Reachability::Unknown),
            id => Ok(self.management_cluster(id).await?.reachability()),
        }
    }

    /// Whether every enabled chart repository in the cluster has been downloaded.
    pub async fn check_catalogs(&self, management_id: &str) -> Result<WaitStatus<()>, Error> {
        let kind = "catalog.cattle.io.clusterrepos";
        let path = ["k8s", "clusters", management_id, "v1", kind];
        let repositories = match self.collection(|| Request::get(path).optional()).await {
            // Rancher's agent installs the kind, and then its own repositories.
            Err(Error::NotServed(_)) => Vec::new(),
            listed => listed?,
        };
        let is_missing = |repository: &Object| {
            repository.spec()["enabled"] != false
                && !repository.is("Downloaded")
                && !repository.is("OCIDownloaded")
        };
        let reason = if repositories.is_empty() {
            "the cluster has no catalogs yet".into()
        } else if let Some(missing) = repositories.into_iter().map(Object).find(is_missing) {
            format!("catalog {} has not been downloaded", missing.name())
        } else {
            return Ok(WaitStatus::Done(()));
        };
        Ok(WaitStatus::pending(WaitFor::Catalog, reason))
    }

    /// In order of name.
    pub async fn nodes(&self, management_id: &str) -> Result<Vec<ManagementNode>, Error> {
        let listed = self.belonging_to("nodes", management_id).await?;
        let mut nodes: Vec<_> = listed.into_iter().map(ManagementNode).collect();
        nodes.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(nodes)
    }

    /// The nodes whose machines a standard user's list lacks. Access to machines is granted one
    /// by one, and to nodes all at once.
    pub async fn unlisted_nodes(
        &self,
        cluster: &Cluster,
        machines: &Machines,
    ) -> Result<Vec<ManagementNode>, Error> {
        if !machines.may_be_incomplete || cluster.management_id().is_empty() {
            return Ok(Vec::new());
        }
        let mut nodes = self.nodes(cluster.management_id()).await?;
        nodes
            .retain(|node| !node.machine_name().is_empty() && !machines.lists(node.machine_name()));
        Ok(nodes)
    }

    pub async fn projects(&self, management_id: &str) -> Result<Projects, Error> {
        let projects = self.belonging_to("projects", management_id).await?;
        let labelled = |label: &str| {
            let found = projects.iter().find(|one| one["labels"][label] == "true");
            found.map_or("", |project| text(&project["id"])).to_owned()
        };
        Ok(Projects {
            default: labelled("authz.management.cattle.io/default-project"),
            system: labelled("authz.management.cattle.io/system-project"),
        })
    }

    async fn belonging_to(
        &self,
        collection: &str,
        management_id: &str,
    ) -> Result<Vec<Json>, Error> {
        let request = || Request::get(["v3", collection]).query("clusterId", management_id);
        let mut items = self.collection(request).await?;
        items.retain(|item| item["clusterId"] == management_id);
        Ok(items)
    }
}
