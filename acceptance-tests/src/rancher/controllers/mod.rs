//! Rancher's and Cluster API's controllers. A change wakes its cluster, and one pass then runs
//! them all in order against the cache.

pub(crate) mod access;
mod capi_cluster;
mod control_plane;
mod deletion;
mod deployments;
mod finalizers;
mod hosts;
mod init_node;
mod machine_deletion;
mod machine_status;
pub(crate) mod machines;
mod management_cluster;
mod memory;
pub(crate) mod node_plan;
pub(crate) mod operations;
mod pass;
mod plane_status;
mod planner;
mod pools;
pub(crate) mod queue;
mod sequence;
mod status;
mod step;
mod tiers;
mod triggers;
pub(crate) mod typed;
mod worker;
mod workload;

use self::pass::Pass;
pub(super) use self::triggers::on_change;
