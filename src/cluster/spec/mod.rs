//! The arguments of a cluster: where each one lives in Rancher's object, and what changing it does.

mod agents;
mod api_server_args;
mod arguments;
pub mod bundled;
mod change;
pub mod charts;
pub mod components;
pub mod cron;
#[cfg(test)]
pub mod fixtures;
mod impact;
pub mod injected;
pub mod manifest;
pub mod node_config;
pub mod nulls;
pub mod operations;
pub mod owners;
pub mod pointer;
mod pools;
mod redactor;
mod references;
mod rke_config;
pub mod sealed;
pub mod selectors;
#[cfg(test)]
mod tests;
pub mod triggers;
mod upgrades;

pub use agents::{AGENT_VAR_DIR, agent_env_vars, is_variable_name};
pub use api_server_args::ApiServerArgs;
pub use arguments::{DECLARED, FIELDS, differences, encode};
pub use change::Change;
pub use impact::Impact;
pub use operations::{Operation, Record, Request, RestoredSpec, Trigger};
pub use pools::POOL;
pub use redactor::Redactor;
pub use references::{ReferencedKind, ReferencedObject, Use, own_registry, takes_global_login};
pub use rke_config::in_rke_config;
pub use upgrades::drain_options;
