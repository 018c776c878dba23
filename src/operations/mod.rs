//! Snapshots, restores and rotations, for both the cluster's blocks and the actions.
//!
//! To Rancher each is a counter in the spec, and any difference fires it. So the number in a
//! configuration is never sent. It is compared with a record on the cluster, and Rancher gets one
//! more than the highest number that it knows.

mod busy;
mod checks;
mod known_bad;
mod listing;
mod progress;
mod record;
mod request;
pub mod restore;
mod run;
mod stalls;

pub use checks::{Allowances, Checked, check};
pub use progress::Progress;
pub use record::Record;
pub use request::{Operation, Request, Trigger};
pub use run::{Runner, withdraw};
pub use stalls::{RESTORE_WITH_DEAD_NODES, ROTATE_WITH_DEAD_NODES};
