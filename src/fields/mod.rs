//! Tables of [`Field`]s. Each argument is declared once; its schema, its checks and its way to
//! JSON and back all come from that declaration. Nothing here does I/O.
//!
//! The functions take a table and values of its shape, and pass other attributes through.
//!
//! - Every optional argument is also computed, and state holds Rancher's value for it, with
//!   `""`, `0` or `false` for none. So a plan shows what a write would replace.
//! - [`Owned`] records what the configuration set. Only that is removed when it is left out.
//! - Values are compared by meaning, so another spelling is never a change.

mod codec;
mod compare;
mod conflicts;
mod convert;
pub mod duration;
mod field;
mod ignored;
mod intent;
mod items;
mod owned;
mod parts;
mod plan;
pub mod quantity;
mod read;
mod removals;
mod schema;
#[cfg(test)]
mod tests;
pub mod untracked;
mod validate;
mod write;

pub use codec::Codec;
pub use compare::{differences, equivalent, reordered};
pub use conflicts::conflicts;
pub use convert::{from_upstream, to_config};
pub use field::{Field, Kind, Layout, Literal, OnChange, Rule, Scope};
pub use ignored::as_planned;
pub use intent::intent;
pub use owned::Owned;
pub use parts::{HEADING, marked};
pub use plan::{Planned, plan};
pub use read::{read_all, refresh};
pub use removals::Removals;
pub use schema::{arguments, block};
pub use validate::validate;
pub use write::write;
