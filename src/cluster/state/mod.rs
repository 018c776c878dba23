//! How a cluster is now: its machines and their health, etcd, and what is rolled out or running.

mod blockers;
mod changed_paths;
mod cluster;
mod etcd;
mod find;
mod operations;
mod pause;
mod pools;
mod progress;
pub mod referencing;
mod rollout;
pub mod webhook;

pub use blockers::Blockers;
pub use changed_paths::ChangedPaths;
pub use cluster::ClusterState;
pub use etcd::{Etcd, QuorumLoss};
pub use find::{require_any_cluster, require_cluster, require_managed_cluster};
pub use operations::{CanStart, OperationHistory, OperationStatus, can_start, running_operation};
pub use pause::{PauseEffect, Unpause};
pub use pools::{altered_pools, pools_lag_in_place};
pub use progress::{Progress, Turn};
pub use referencing::ReferencingCluster;
