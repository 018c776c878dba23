//! How large a cluster can be.

use super::{Finding, Input};
use crate::terraform::Diagnostic;

/// What etcd stores of one object.
const LARGEST_CLUSTER: usize = 1536 << 10;
/// Rancher's default `public-api-body-limit`.
const LARGEST_REQUEST: usize = 1 << 20;

/// Refuses a cluster that cannot be stored, and warns of one that may not get there.
pub fn check(Input { change, what, .. }: &Input) -> Vec<Finding> {
    let size = change.after.spec().to_string().len();
    let too_large = |limit: &str| {
        let detail = format!("Its arguments take {} KiB, and {limit}.", size >> 10);
        Diagnostic::error(format!("{what} is too large"), detail)
            .advise("Install large manifests and charts by another route, such as Fleet or Helm.")
    };
    match size {
        _ if size <= LARGEST_REQUEST || !change.changes("/spec") => Vec::new(),
        ..=LARGEST_CLUSTER => {
            let risk = too_large("by default Rancher takes 1,024 KiB in one request");
            Finding::warnings([risk.into_warning()])
        }
        _ => Finding::refusal(Some(too_large("etcd stores 1,536 KiB"))),
    }
}
