//! The pre-flight check: what inside a cluster would block or endanger a change to its nodes.
//!
//! A `DrainPlan` says what the change does. An inspection compares that with the cluster, and what
//! it finds becomes warnings and refusals.

mod budget;
mod drain;
mod finding;
mod hazards;
mod health;
mod inspection;
#[cfg(test)]
mod tests;

pub use finding::{CheckId, PreflightFinding};
pub use inspection::{Preflight, check, check_drains, inspect_drains, inspect_restart};
