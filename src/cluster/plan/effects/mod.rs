//! What a change does to nodes. Nothing here does I/O.

mod effect;
mod node_classes;
mod node_plan;
mod node_settings;
mod of_change;
mod pools;
mod summary;
#[cfg(test)]
mod tests;

pub use effect::{Effect, Nodes, SideEffect, worst};
pub use node_plan::{Drain, NodeEffect, RancherInfo};
pub use node_settings::NodeSettings;
pub use of_change::{changed_charts, depends_on_version, effects_of, effects_on, node_effects};
pub use pools::{PoolChange, Rejoin, pool_changes};
pub use summary::{EffectSummary, describe};
