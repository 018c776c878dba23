//! The tie between a resource and the cluster that its `cluster_id` named when it was created.

use serde::{Deserialize, Serialize};

use crate::kube::{Error, Lookup, ObjectRef};
use crate::rancher::{CLUSTER, Cluster, ClusterId, Rancher};
use crate::terraform::{Path, Plan, State, Value};

/// Both names of one cluster, as private state. Empty after a move, until the first refresh.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Binding {
    namespace: String,
    name: String,
    /// Never used twice, so it also tells the cluster from a later one of the same name.
    pub management_id: String,
}

impl Binding {
    pub fn to(cluster: &Cluster) -> Self {
        Self::new(&cluster.reference(), cluster.management_id())
    }

    pub fn new(cluster: &ObjectRef, management_id: &str) -> Self {
        Self {
            namespace: cluster.namespace.clone(),
            name: cluster.name.clone(),
            management_id: management_id.into(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.name.is_empty()
    }

    /// Gone too if another cluster has its name now.
    pub async fn cluster(&self, rancher: &Rancher) -> Result<Lookup<Cluster>, Error> {
        let found = rancher
            .find(&CLUSTER.named(&self.namespace, &self.name))
            .await?;
        Ok(found
            .map(Cluster)
            .unless_namesake(|cluster| cluster.management_id() == self.management_id))
    }

    /// Whether the cluster is proved to be gone or going, and all that is in it too.
    pub async fn has_ended(&self, rancher: &Rancher) -> bool {
        !self.is_empty()
            && match self.cluster(rancher).await {
                Ok(Lookup::Gone) => true,
                Ok(Lookup::Present(cluster)) => cluster.is_terminating(),
                Ok(Lookup::Unseen(_)) | Err(_) => false,
            }
    }

    pub fn is_named_by(&self, id: &Value) -> bool {
        match ClusterId::parse(id.text()) {
            Some(ClusterId::Named(named)) => named == CLUSTER.named(&self.namespace, &self.name),
            Some(ClusterId::Management(id)) => id == self.management_id,
            None => false,
        }
    }

    /// Plans `cluster_id`. Another name for the same cluster is no change, and any other cluster
    /// replaces the resource.
    pub fn plan(&self, prior: &State, config: &Value, plan: &mut Plan) {
        let (before, wanted) = (prior.value.get("cluster_id"), config.get("cluster_id"));
        if self.is_named_by(wanted) || wanted == before {
            plan.value.set("cluster_id", before.clone());
        } else {
            plan.value.set("cluster_id", wanted.clone());
            plan.replace.push(Path::from("cluster_id"));
        }
    }
}
