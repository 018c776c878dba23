//! Finding the cluster that a `cluster_id` argument or an import names.

use super::failure;
use crate::kube::Deadline;
use crate::rancher::{Cluster, ClusterId, Rancher};
use crate::terraform::{Attribute, Diagnostic, Diagnostics, Type, Value};

pub fn cluster_id_attribute() -> Attribute {
    Attribute::required(
        "cluster_id",
        Type::String,
        "The cluster, as `namespace/name` or as its `c-m-…` id.",
    )
}

pub fn validate_cluster_id(config: &Value, diagnostics: &mut Diagnostics) {
    let id = config.get("cluster_id").as_str();
    if id.is_some_and(|id| ClusterId::parse(id).is_none()) {
        diagnostics
            .push(Diagnostic::error("Invalid cluster_id", ClusterId::FORMS).at("cluster_id"));
    }
}

/// The cluster must exist. It may be an imported or hosted one, such as a Harvester cluster.
pub async fn require_any_cluster(
    rancher: &Rancher,
    id: &str,
    deadline: &Deadline,
) -> Result<Cluster, Diagnostic> {
    let not_found = || {
        let detail = format!("Cluster {id:?} was not found, or the token's user cannot see it.");
        Diagnostic::error("Cluster not found", detail).advise(ClusterId::FORMS)
    };
    let parsed = ClusterId::parse(id).ok_or_else(not_found)?;
    let found = rancher.find_cluster(&parsed, deadline).await;
    found
        .map_err(|error| failure(format!("read cluster {parsed}"), &error))?
        .ok_or_else(not_found)
}

/// The cluster must exist and be one that Rancher provisions.
pub async fn require_cluster(
    rancher: &Rancher,
    id: &str,
    deadline: &Deadline,
) -> Result<Cluster, Diagnostic> {
    let cluster = require_any_cluster(rancher, id, deadline).await?;
    if !cluster.is_provisioned_by_rancher() {
        return Err(Diagnostic::error(
            format!(
                "Cluster {} is not provisioned by Rancher",
                cluster.reference()
            ),
            "It is an imported or hosted cluster, with no rkeConfig. This provider manages only \
             the RKE2 and K3s clusters that Rancher itself provisions.",
        ));
    }
    Ok(cluster)
}
