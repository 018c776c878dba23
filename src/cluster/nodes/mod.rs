//! Removing one node, for the action and the subcommand. No other code deletes a Machine.

mod finish;
mod guard;
mod pause;
mod removal;
mod turn;

pub use guard::Verdict;
pub use pause::Lifting;
pub use removal::Removal;
