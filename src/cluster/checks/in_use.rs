//! What a plan says when it deletes a Secret, a credential or a machine config that is in use.

use crate::cluster::spec::{ReferencedKind, ReferencedObject};
use crate::cluster::state::{ReferencingCluster, referencing};
use crate::kube::Error;
use crate::rancher::Connection;
use crate::terraform::Diagnostic;

/// For a plan that deletes the object, or keeps it only from the clusters with these names.
pub async fn in_use_warning(
    connection: &Connection,
    object: &ReferencedObject,
    from: Option<&[String]>,
) -> Option<Diagnostic> {
    let mut found = match referencing::find(&connection.as_ref().ok()?.briefly(), object).await {
        Ok(found) => found,
        Err(Error::NotFound(_)) => return None,
        Err(error) => {
            let detail = format!("The clusters that use it could not be looked up: {error}.");
            let summary = format!("{} may be in use", object.title());
            return Some(Diagnostic::warning(summary, detail));
        }
    };
    found.retain(|ReferencingCluster { cluster, .. }| {
        let is_named = |names: &[String]| names.iter().any(|name| name == cluster.name());
        !cluster.is_terminating()
            && from
                .is_none_or(|names| is_named(names) && !object.authorizations(cluster).is_empty())
    });
    let consequence = match (object.kind, from) {
        (_, Some(_)) => "the apply refuses to remove the cluster's authorization",
        (ReferencedKind::Credential, None) => "the apply refuses to delete it",
        (ReferencedKind::Secret | ReferencedKind::MachineConfig, None) => {
            "it is removed from Terraform state but stays in Rancher, until an apply removes the \
             cluster's reference to it"
        }
    };
    let users = ReferencingCluster::names(&found)?;
    Some(Diagnostic::warning(
        format!("{} is in use", object.title()),
        format!("It is used by {users}. If it is still in use during the apply, {consequence}."),
    ))
}
