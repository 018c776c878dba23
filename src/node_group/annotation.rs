//! The annotation by which a cluster tells that it has an `rke2_node_group`.

use crate::aws::Group;
use crate::cluster::apply::Applier;
use crate::kube::Error;
use crate::rancher::{Cluster, NODE_GROUP_PREFIX};
use crate::seal::sha256;
use crate::terraform::Diagnostic;
use crate::wording::failure;

#[derive(Debug, PartialEq, Eq)]
pub struct GroupAnnotation {
    /// One for each autoscaling group.
    pub key: String,
    value: String,
}

impl GroupAnnotation {
    /// `id` tells a resource from the one that replaces it for the same group.
    pub fn new(arn: &str, name: &str, id: &str) -> Self {
        let digest = sha256(&format!("{}:{name}", Group::place(arn).join(":")));
        Self {
            key: format!("{NODE_GROUP_PREFIX}{digest:.16}"),
            value: format!("{name} {id}").trim_end().into(),
        }
    }

    pub fn is_on(&self, cluster: &Cluster) -> bool {
        cluster.annotation(&self.key) == self.value
    }

    /// Whether a later resource stands for the group.
    pub fn is_superseded(&self, cluster: &Cluster) -> bool {
        !cluster.annotation(&self.key).is_empty() && !self.is_on(cluster)
    }

    pub async fn write(&self, applier: &Applier, cluster: &Cluster) -> Result<(), Diagnostic> {
        let written = applier.annotate_cluster(cluster, &self.key, |_| Some(self.value.clone()));
        written.await.map_err(|error| self.failed(cluster, &error))
    }

    /// Another value is a successor's, and stays.
    pub async fn remove(&self, applier: &Applier, cluster: &Cluster) -> Result<(), Diagnostic> {
        let unless_own = |value: &str| (value != self.value).then(|| value.to_owned());
        let written = applier.annotate_cluster(cluster, &self.key, unless_own);
        written.await.map_err(|error| self.failed(cluster, &error))
    }

    fn failed(&self, cluster: &Cluster, error: &Error) -> Diagnostic {
        let (key, cluster) = (&self.key, cluster.reference());
        let action = format!("write annotation {key} of cluster {cluster}");
        failure(action, error)
    }
}
