//! Snapshots, restores and rotations, for both the cluster's blocks and the actions.
//!
//! To Rancher each is a counter in the spec, and any difference fires it. So the number in a
//! configuration is never sent. It is compared with a record on the cluster, and Rancher gets one
//! more than the highest number that it knows.

pub mod blocks;
mod operation;
mod record;
mod request;

pub use operation::Operation;
pub use record::{Record, Trigger};
pub use request::{Request, RestoredSpec};
