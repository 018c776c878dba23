//! The protection against deleting a cluster by accident.

use crate::cluster::Census;
use crate::kube::ObjectRef;
use crate::terraform::{Diagnostic, Value};
use crate::wording::counted;

const OVERRIDE: &str = "RKE2_ALLOW_DESTROY";

/// Whether these arguments of the cluster protect it.
pub fn is_protected(cluster: &ObjectRef, arguments: &Value) -> bool {
    let id = cluster.to_string();
    let is_named =
        std::env::var(OVERRIDE).is_ok_and(|ids| ids.split(',').any(|named| named.trim() == id));
    arguments.get("deletion_protection").as_bool() != Some(false) && !is_named
}

/// Refuses while a protected cluster may have machines, and warns for any other.
/// `census` is why there is none, if so, and
/// `act` starts the sentence that says what would be lost.
pub fn check_deletion(
    id: &ObjectRef,
    census: Result<&Census, String>,
    act: &str,
    is_protected: bool,
) -> Result<Option<Diagnostic>, Diagnostic> {
    if census
        .as_ref()
        .is_ok_and(|census| census.cluster.is_terminating())
    {
        return Ok(None);
    }
    let loss = match census.and_then(Census::counted) {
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
        return Ok(Some(Diagnostic::warning(
            format!("Cluster {id} will be deleted"),
            loss,
        )));
    }
    let refusal = Diagnostic::error(format!("Cluster {id} is protected from deletion"), loss);
    Err(refusal.advise(format!(
        "To do it on purpose, set deletion_protection = false and apply that first. Where that \
         cannot be applied, run with {OVERRIDE}={id}."
    )))
}
