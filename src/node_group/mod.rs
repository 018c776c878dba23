//! Replacing the instances of an autoscaling group, and removing its nodes when it goes.
//!
//! Reading AWS and Rancher gives a [`NodeGroupState`], from which a planner picks one step. Nothing
//! else carries a roll from one step to the next, so a run that is killed loses nothing.

mod annotation;
mod capacity;
mod destroy_planner;
mod executor;
mod health;
mod history;
mod instance;
mod limit;
mod obstacles;
mod origin;
mod plan;
mod planner;
mod policy;
mod reader;
#[cfg(test)]
mod simulation;
mod state;
mod step;
#[cfg(test)]
mod tests;

pub use annotation::GroupAnnotation;
pub use destroy_planner::{DestroyPlanner, holds_etcd, takes_etcd};
pub use executor::{RollContext, RollExecutor};
pub use history::InstanceHistory;
pub use limit::{InstanceCounts, ReplacementLimit};
pub use plan::{NodeGroupPlan, TemplateChange, check_group_drains};
pub use planner::{PausedPlanner, RollPlanner, UnmarkPlanner};
pub use policy::RollPolicy;
pub use reader::NodeGroupReader;
pub use state::NodeGroupState;
