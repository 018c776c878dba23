//! Which snapshots, restores and rotations are running, and how earlier ones ended.

mod history;
mod status;

pub use history::OperationHistory;
pub use status::{CanStart, OperationStatus, can_start, running_operation};
