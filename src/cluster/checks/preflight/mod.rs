//! The pre-flight check: what inside a cluster would block or endanger a change to its nodes.
//!
//! A [`Disruption`] says what the change does. An inspection holds that against the cluster and gives
//! [`Finding`]s, which [`review`] and [`guard`] turn into warnings and refusals.

mod budget;
mod disruption;
mod drain;
mod finding;
mod hazards;
mod health;
mod inspection;
mod removed_apis;
#[cfg(test)]
mod tests;
mod verdict;

pub use disruption::Disruption;
pub use finding::{Finding, Topic};
pub use inspection::foresee;
pub use verdict::{guard, review};
