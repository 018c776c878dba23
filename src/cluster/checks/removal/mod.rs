//! The checks before a Machine is deleted. Rancher itself checks nothing.

pub mod rules;
mod target;

pub use rules::RemovalDecision;
pub use target::{CLAIM, Removal};
