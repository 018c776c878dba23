//! Everything that has a name in HCL: its schema, and a few calls into `cluster`.

pub mod actions;
mod change_outputs;
mod cluster_id;
mod cluster_view;
pub mod data_sources;
mod deferred;
pub mod ephemerals;
mod failure;
pub mod functions;
mod kube_config;
mod name_conflict;
mod private;
pub mod resources;
mod session;
mod timeouts;
mod token_outputs;
mod warnings;
mod write_only;

use failure::OrCannot;
pub use session::Session;
