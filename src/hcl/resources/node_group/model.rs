//! What state knows of a group, and the way from there to its cluster and to AWS.

use serde::{Deserialize, Serialize};

use super::schema::{self, ARN, NAME};
use crate::aws::Autoscaling;
use crate::hcl::Session;
use crate::hcl::private::Binding;
use crate::kube::Error;
use crate::node_group::{GroupAnnotation, InstanceHistory, NodeGroupReader};
use crate::rancher::{Cluster, Rancher};
use crate::terraform::{Result, Value};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    pub cluster: Binding,
    pub group: InstanceHistory,
    /// Drawn by the create, for the annotation on the cluster.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub record_id: String,
}

impl Private {
    /// `None` if it is definitely gone.
    pub async fn cluster(&self, rancher: &Rancher, state: &Value) -> Result<Option<Cluster>> {
        let action = format!("read the cluster of node group {}", state.get(NAME).text());
        self.cluster.require(rancher, state, &action).await
    }

    pub fn is_bound_to(&self, cluster: &Cluster) -> bool {
        self.cluster.is_empty() || self.cluster == Binding::to(cluster)
    }

    /// The instance history that applies to this cluster. `state` names the cluster that it is of.
    pub fn history_for(&self, cluster: &Cluster, state: &Value) -> InstanceHistory {
        match self.is_bound_to(cluster) {
            true => self.group.clone(),
            false => self.group.leaving(state.get("cluster_id").text()),
        }
    }

    pub fn annotation(&self, state: &Value) -> GroupAnnotation {
        let (arn, name) = (state.get(ARN).text(), state.get(NAME).text());
        GroupAnnotation::new(arn, name, &self.record_id)
    }
}

/// The group must be in the account and region of `arn`, if that is given.
pub async fn reader<'a>(
    session: &Session,
    cluster: &'a Cluster,
    arguments: &Value,
    arn: &'a str,
) -> Result<NodeGroupReader<'a>, Error> {
    let connection = session.aws.to(schema::region(arguments)).await?;
    Ok(NodeGroupReader {
        aws: Autoscaling::new(connection, arguments.get(NAME).text()),
        cluster,
        arn,
        may_be_gone: false,
    })
}
