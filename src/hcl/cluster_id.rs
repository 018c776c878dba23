//! The `cluster_id` argument.

use crate::cluster::state::{require_cluster, require_managed_cluster};
use crate::rancher::{Cluster, ClusterId, Rancher};
use crate::terraform::Presence::Required;
use crate::terraform::{Attribute, Diagnostic, Diagnostics, Result, Value};

pub fn cluster_id_attribute() -> Attribute {
    Required.text(
        "cluster_id",
        "The cluster, as `namespace/name` or as its `c-m-…` id.",
    )
}

pub async fn cluster_of(rancher: &Rancher, value: &Value) -> Result<Cluster> {
    require_cluster(rancher, value.get("cluster_id").text()).await
}

/// Waits for the `c-m-…` id that a new cluster lacks for a moment.
pub async fn managed_cluster_of(rancher: &Rancher, value: &Value) -> Result<Cluster> {
    require_managed_cluster(rancher, value.get("cluster_id").text()).await
}

pub fn validate_cluster_id(config: &Value, diagnostics: &mut Diagnostics) {
    let id = config.get("cluster_id").as_str();
    if id.is_some_and(|id| ClusterId::parse(id).is_none()) {
        diagnostics.push(Diagnostic::invalid("cluster_id", ClusterId::FORMS));
    }
}
