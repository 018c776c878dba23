//! The tie between a resource and the cluster that its `cluster_id` named when it was created.

use serde::{Deserialize, Serialize};

use super::{failure, require_cluster};
use crate::kube::{Deadline, Error, ObjectRef};
use crate::rancher::{CLUSTER, Cluster, ClusterId, Rancher};
use crate::terraform::{Diagnostic, Path, Plan, State, Value};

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

    /// `None` if the cluster is definitely gone, even if another has its name now.
    pub async fn cluster(
        &self,
        rancher: &Rancher,
        deadline: &Deadline,
    ) -> Result<Option<Cluster>, Error> {
        let found = rancher
            .find(&CLUSTER.named(&self.namespace, &self.name), deadline)
            .await?;
        Ok(found
            .map(Cluster)
            .filter(|cluster| cluster.management_id() == self.management_id))
    }

    /// Plans `cluster_id`. Another name for the same cluster is no change, and any other cluster
    /// replaces the resource.
    pub fn plan(&self, prior: &State, config: &Value, plan: &mut Plan) {
        let (before, wanted) = (prior.value.get("cluster_id"), config.get("cluster_id"));
        let is_same = match ClusterId::parse(wanted.text()) {
            Some(ClusterId::Named(named)) => named == CLUSTER.named(&self.namespace, &self.name),
            Some(ClusterId::Management(id)) => id == self.management_id,
            None => false,
        };
        if is_same || wanted == before {
            plan.value.set("cluster_id", before.clone());
        } else {
            plan.value.set("cluster_id", wanted.clone());
            plan.replace.push(Path::from("cluster_id"));
        }
    }
}

/// Like [`require_cluster`], and waits for the `c-m-…` id that a new cluster lacks for a moment.
pub async fn require_managed_cluster(
    rancher: &Rancher,
    id: &str,
    deadline: &Deadline,
) -> Result<Cluster, Diagnostic> {
    let cluster = require_cluster(rancher, id, deadline)
        .await
        .map_err(|error| error.at("cluster_id"))?;
    let found = rancher.with_management_id(&cluster, deadline).await;
    found.map_err(|error| failure(format!("read cluster {}", cluster.reference()), &error))
}
