//! The only way to change a cluster, or an object that clusters use.
//!
//! The [`Applier`] alone holds a [`WriteClient`](crate::rancher::WriteClient). A write that can
//! reach nodes is a `Mutation`, which it checks, sends and waits for. The others are its methods.

mod applier;
mod create;
mod delete;
mod dependent_rollouts;
mod edit;
mod health_gate;
mod load_balancers;
mod metadata;
mod name_locks;
mod object;
mod operate;
mod reapply;
mod remove_node;
mod rollouts;
mod upgrade;

pub use applier::{Applier, ApplyError, Stage, StateRecorder};
pub use create::{CreateCluster, CreateObject};
pub use delete::is_released;
pub use edit::EditCluster;
pub use health_gate::HealthGate;
pub use object::EditObject;
pub use operate::Operate;
