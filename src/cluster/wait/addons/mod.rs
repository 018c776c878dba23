//! The manifest and the charts, which RKE2 applies by itself once the servers have their files.

mod cautions;
mod chart;
mod concealer;
mod manifest;
mod progress;
mod selection;
mod waiting;

pub use cautions::{cautions, cautions_at_create};
pub use selection::Addons;
pub use waiting::wait;
