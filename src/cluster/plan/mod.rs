//! From an update to its steps and their effects on nodes. Nothing here does I/O.

mod addons;
mod drains;
pub mod effects;
mod health_check;
mod ignored_budgets;
mod options;
pub mod output;
mod steps;
mod unsafe_changes;
mod update;

pub use addons::{Addons, ChartId, SYSTEM, values_secrets};
pub use drains::{DrainPlan, DrainRules, NodeDrain, Upgrade};
pub use health_check::HealthCheck;
pub use ignored_budgets::IgnoredBudgets;
pub use options::{ApplyOptions, Deferrable, Syntax};
pub use output::{EffectKind, EffectRow};
pub use steps::{BeforeUpgrade, PlanContext, Step, StepKind, all_effects, steps};
pub use unsafe_changes::{AllowedChanges, UnsafeChange};
pub use update::{ClusterUpdate, SpecEdit};
