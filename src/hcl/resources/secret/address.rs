//! Where a Secret is: in which cluster, and under which id.

use super::schema;
use crate::cluster::require_managed_cluster;
use crate::kube::{ObjectRef, label};
use crate::rancher::secret::SECRET;
use crate::rancher::{ClusterId, Rancher};
use crate::terraform::{Diagnostic, Value};

/// The Secret in state. Its id has the cluster's management id, however `cluster_id` is spelled.
pub fn locate(value: &Value) -> ObjectRef {
    parse_id(value.get("id").text()).unwrap_or_else(|| as_written(value))
}

/// A management id is taken as it is: a user may have a Secret in a cluster that they cannot read.
pub async fn resolve(rancher: &Rancher, value: &Value) -> Result<ObjectRef, Diagnostic> {
    let mut reference = as_written(value);
    reference.cluster = match ClusterId::parse(&reference.cluster) {
        Some(ClusterId::Management(id)) => id,
        _ => require_managed_cluster(rancher, &reference.cluster)
            .await?
            .management_id()
            .to_owned(),
    };
    Ok(reference)
}

fn as_written(value: &Value) -> ObjectRef {
    let namespace = Some(value.get("namespace").text()).filter(|name| !name.is_empty());
    ObjectRef {
        cluster: value.get("cluster_id").text().to_owned(),
        ..SECRET.named(
            namespace.unwrap_or(schema::DEFAULT_NAMESPACE),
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
