//! Where a Secret is: in which cluster, and under which id.

use super::schema::DEFAULT_NAMESPACE;
use crate::common::require_managed_cluster;
use crate::kube::{Deadline, ObjectRef, label};
use crate::rancher::Rancher;
use crate::rancher::secret::SECRET;
use crate::terraform::{Diagnostic, Value};

/// The id of Rancher's own cluster.
pub const LOCAL: &str = "local";

/// The Secret in state. Its id has the cluster's management id, however `cluster_id` is spelled.
pub fn locate(value: &Value) -> ObjectRef {
    parse_id(value.get("id").text()).unwrap_or_else(|| as_written(value))
}

/// A management id is taken as it is, since a user may have a Secret in a cluster that they cannot read.
pub async fn resolve(
    rancher: &Rancher,
    value: &Value,
    deadline: &Deadline,
) -> Result<ObjectRef, Diagnostic> {
    let mut reference = as_written(value);
    let is_management_id = reference.cluster == LOCAL
        || (reference.cluster.starts_with("c-") && !reference.cluster.contains('/'));
    if !is_management_id {
        let cluster = require_managed_cluster(rancher, &reference.cluster, deadline).await?;
        cluster.management_id().clone_into(&mut reference.cluster);
    }
    Ok(reference)
}

fn as_written(value: &Value) -> ObjectRef {
    let namespace = Some(value.get("namespace").text()).filter(|name| !name.is_empty());
    ObjectRef {
        cluster: value.get("cluster_id").text().to_owned(),
        ..SECRET.named(
            namespace.unwrap_or(DEFAULT_NAMESPACE),
            value.get("name").text(),
        )
    }
}

pub fn id(reference: &ObjectRef) -> String {
    format!("{}.{reference}", reference.cluster)
}

pub fn parse_id(id: &str) -> Option<ObjectRef> {
    let (place, name) = id.split_once('/')?;
    let (cluster, namespace) = place.split_once('.')?;
    let is_valid =
        label::is_dns_label(cluster) && label::is_dns_label(namespace) && label::is_subdomain(name);
    is_valid.then(|| ObjectRef {
        cluster: cluster.to_owned(),
        ..SECRET.named(namespace, name)
    })
}
