//! AWS's APIs. Nothing here runs, or reads a credential, until a node group or `check` asks.

mod autoscaling;
mod connection;
mod credentials;
mod group;
mod history;
mod http;
mod launch_template;

pub use autoscaling::Autoscaling;
pub use connection::{AssumeRole, Connections, Settings};
#[cfg(test)]
pub use group::Template;
pub use group::{Group, Instance, Lifecycle};
pub use history::History;
