//! The manifest and the charts, which RKE2 applies by itself once the servers have their files.

mod chart;
mod condition;
mod manifest;
mod objects;
mod patience;

pub use condition::{Ended, Origin, wait_for_addons};
pub use manifest::find_addon;
