//! Knowing that a write has reached a cluster's nodes.
//!
//! The cluster's own conditions cannot say: just after a write they still describe the spec before.

mod footprint;
mod lag;
mod pools;
mod proof;
mod rebuild;
mod status;
mod watch;

pub use rebuild::Rebuild;
pub use status::{check, explain, reminder, reminders, unapplied};

pub(super) use watch::{wait, wait_for_all, wait_since};
