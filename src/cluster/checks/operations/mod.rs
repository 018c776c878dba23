//! What is checked before a snapshot, a restore or a rotation is requested.

mod dead_machines;
mod known_faults;
mod request;
mod restore;

pub use request::{CheckedOperation, check_action, check_block};
