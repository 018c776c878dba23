//! What an apply waits for, with one condition in each file.
//!
//! The cluster's own conditions cannot say whether a write has reached the nodes: just after it,
//! they still describe the spec before.

mod addons;
mod deletion;
mod health;
mod marker;
mod operation;
mod ready_evidence;
mod rebuild;
mod rollout;
mod snapshot;
mod unfinished;

pub use addons::{Ended, Origin, find_addon, wait_for_addons};
pub use deletion::{await_deletion, held_by_finalizers};
pub use health::HealthCondition;
pub use marker::{RolloutMarker, WOKEN_FOR, trigger_note, was_triggered};
pub use operation::{await_no_operation, await_operation};
pub use ready_evidence::SETTLING;
pub use rebuild::{Rebuild, digest};
pub use rollout::{RolloutCondition, deferred};
pub use snapshot::NewSnapshots;
pub use unfinished::{UnfinishedRollouts, check_rolled_out, explain_unfinished};
