//! The Cluster API cluster, of which only `spec.paused` matters here.
//!
//! Follows `pauseCAPICluster` in Rancher's `pkg/capr/planner/planner.go`.

use serde_json::json;

use super::Pass;
use crate::rancher::http::Outcome;
use crate::rancher::kind::Kind;

/// Creates it, and reads whether it is paused: anybody may have changed that.
pub(super) async fn load(pass: &mut Pass<'_>) -> Outcome<()> {
    pass.memory.paused = is_paused(pass);
    pass.memory.was_paused = pass.memory.paused;
    if pass.control_plane().is_some() && pass.owned(Kind::CapiCluster).is_empty() {
        let cluster = json!({"metadata": {"name": pass.key.name}, "spec": {}});
        pass.state
            .create(Kind::CapiCluster, &pass.key.namespace, cluster)
            .await?;
    }
    Ok(())
}

/// Stores what the planner made of it.
pub(super) async fn save(pass: &Pass<'_>) -> Outcome<()> {
    if pass.memory.paused != pass.memory.was_paused {
        let patch = json!({"spec": {"paused": pass.memory.paused}});
        pass.state
            .patch(Kind::CapiCluster, pass.key, &patch)
            .await?;
    }
    Ok(())
}

fn is_paused(pass: &Pass) -> bool {
    let cluster = pass.state.cache.get(Kind::CapiCluster, pass.key);
    cluster.is_some_and(|cluster| cluster["spec"]["paused"] == true)
}
