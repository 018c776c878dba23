//! When an apply waits for the nodes.

use crate::rancher::{Cluster, Role};
use crate::terraform::Value;

/// By default only a cluster that can finish on its own is waited for. Any other may need nodes
/// that the same apply creates afterwards.
pub fn should_wait(planned: &Value, was_healthy: bool, cluster: &Cluster) -> bool {
    let pools = cluster.pools();
    let is_covered = |role| {
        pools
            .iter()
            .any(|pool| pool.roles().has(role) && pool.quantity() > 0 && !pool.is_paused())
    };
    planned
        .get("wait_for_rollout")
        .as_bool()
        .unwrap_or(was_healthy || Role::ALL.into_iter().all(is_covered))
}
