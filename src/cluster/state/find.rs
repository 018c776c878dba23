//! Finding the cluster that a `cluster_id` argument or an import names.

use crate::kube::{Error, Lookup};
use crate::rancher::{Cluster, ClusterId, Rancher};
use crate::terraform::Diagnostic;
use crate::wording::failure;

/// The cluster must exist. It may be an imported or hosted one, such as a Harvester cluster.
pub async fn require_any_cluster(rancher: &Rancher, id: &str) -> Result<Cluster, Diagnostic> {
    let not_found = || {
        let detail = format!("Cluster {id:?} was not found, or the token's user cannot see it.");
        Diagnostic::error("Cluster not found", detail).advise(ClusterId::FORMS)
    };
    let parsed = ClusterId::parse(id).ok_or_else(not_found)?;
    match rancher.find_cluster(&parsed).await {
        Ok(Lookup::Present(cluster)) => Ok(cluster),
        Ok(Lookup::Gone | Lookup::Unseen(Error::NotFound(_))) => Err(not_found()),
        Ok(Lookup::Unseen(error)) | Err(error) => {
            Err(failure(format!("read cluster {parsed}"), &error))
        }
    }
}

pub async fn require_cluster(rancher: &Rancher, id: &str) -> Result<Cluster, Diagnostic> {
    let cluster = require_any_cluster(rancher, id).await?;
    if !cluster.is_provisioned_by_rancher() {
        let reference = cluster.reference();
        return Err(Diagnostic::error(
            format!("Cluster {reference} is not provisioned by Rancher"),
            "It is an imported or hosted cluster, with no rkeConfig. This provider manages only \
             the RKE2 and K3s clusters that Rancher itself provisions.",
        ));
    }
    Ok(cluster)
}

/// Like [`require_cluster`], and waits for the `c-m-…` id that a new cluster lacks for a moment.
pub async fn require_managed_cluster(rancher: &Rancher, id: &str) -> Result<Cluster, Diagnostic> {
    let cluster = require_cluster(rancher, id)
        .await
        .map_err(|error| error.at("cluster_id"))?;
    let found = rancher.with_management_id(&cluster).await;
    found.map_err(|error| failure(format!("read cluster {}", cluster.reference()), &error))
}
