//! The protection against deleting a cluster by accident.

use crate::cluster::state::ClusterState;
use crate::kube::ObjectRef;
use crate::terraform::{Diagnostic, Value};
use crate::wording::counted;

const OVERRIDE: &str = "RKE2_ALLOW_DESTROY";

/// Why a cluster is to be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    Destroy,
    Replace,
    /// A new name or namespace.
    Rename,
}

impl Deletion {
    /// The start of the sentence that says what would be lost, and the way to keep the cluster.
    fn wording(self) -> (&'static str, &'static str) {
        match self {
            Self::Destroy => (
                "Destroying",
                "If its resource has only been renamed, or put in a module, add a moved block from \
                 the old address to the new one. A removed block leaves the cluster running \
                 without Terraform.",
            ),
            Self::Replace => (
                "Replacing",
                "To keep the cluster, plan without the -replace, replace_triggered_by or taint \
                 that causes the replacement.",
            ),
            Self::Rename => (
                "A new name or fleet_namespace replaces the cluster. Replacing",
                "To keep it, put the old name and fleet_namespace back.",
            ),
        }
    }
}

pub fn is_protected(cluster: &ObjectRef, arguments: &Value) -> bool {
    let id = cluster.to_string();
    let is_named =
        std::env::var(OVERRIDE).is_ok_and(|ids| ids.split(',').any(|named| named.trim() == id));
    arguments.get("deletion_protection").as_bool() != Some(false) && !is_named
}

/// Refuses while a protected cluster may have machines, and warns for any other.
/// `state` is why there is none, if so.
pub fn check_deletion(
    id: &ObjectRef,
    state: Result<&ClusterState, String>,
    cause: Deletion,
    is_protected: bool,
) -> Result<Option<Diagnostic>, Diagnostic> {
    if matches!(state, Ok(state) if state.cluster.is_terminating()) {
        return Ok(None);
    }
    let (act, remedy) = cause.wording();
    let loss = match state.and_then(ClusterState::counted) {
        Ok(machines) if machines.is_empty() => return Ok(None),
        Ok(machines) => format!(
            "{act} it would delete its {} and everything that runs on them.",
            counted(machines.len(), "machine")
        ),
        Err(reason) => format!(
            "{act} it would delete any machines that it has, and they could not be counted: \
             {reason}."
        ),
    };
    if !is_protected {
        let summary = format!("Cluster {id} will be deleted");
        return Ok(Some(Diagnostic::warning(summary, loss)));
    }
    let refusal = Diagnostic::error(format!("Cluster {id} is protected from deletion"), loss);
    Err(refusal.advise(remedy).advise(format!(
        "To do it on purpose, set deletion_protection = false and apply that first. If you cannot \
         apply that change, run with {OVERRIDE}={id}."
    )))
}
