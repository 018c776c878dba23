//! The one-off operations. Each starts when its field in the spec differs from the status, in
//! either direction, and blocks all that follows it until it is done.
//!
//! Follows `Process` in Rancher's `pkg/capr/planner`.

mod certificates;
mod encryption_keys;
mod restore;
mod runs;
pub(crate) mod snapshot;

use serde_json::Value;

pub(super) use self::restore::force_out_deleted_members;
use super::Pass;
use super::step::Step;

pub(super) const FIELDS: [&str; 4] = [
    "etcdSnapshotCreate",
    "etcdSnapshotRestore",
    "rotateCertificates",
    "rotateEncryptionKeys",
];

pub(super) fn run(pass: &mut Pass, plane: &Value, status: &mut Value) -> Step {
    snapshot::advance(pass, plane, status)?;
    restore::advance(pass, plane, status)?;
    certificates::advance(pass, plane, status)?;
    encryption_keys::advance(pass, plane, status)
}
