//! Snapshots, restores and rotations, for both the cluster's blocks and the actions.
//!
//! To Rancher each is a counter in the spec, and any difference fires it. So the number in a
//! configuration is never sent. It is compared with a record on the cluster, and Rancher gets one
//! more than the highest number that it knows.

pub mod blocks;
mod busy;
mod checks;
mod known_bad;
mod listing;
mod memory;
mod operation;
mod progress;
mod record;
mod request;
mod restore;
mod rewrite;
mod run;
mod stalls;

pub use busy::running;
pub use checks::{Checked, check};
pub use memory::Memory;
pub use operation::Operation;
pub use record::{Record, Trigger};
pub use request::Request;
pub use rewrite::Rewrite;
pub use run::{Runner, withdraw};
