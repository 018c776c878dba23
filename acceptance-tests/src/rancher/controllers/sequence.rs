//! The order in which one pass runs the controllers.

use std::time::Instant;

use super::memory::InMemoryState;
use super::{
    Pass, access, capi_cluster, control_plane, deletion, deployments, finalizers, machine_status,
    machines, management_cluster, planner, status, workload,
};
use crate::rancher::http::Outcome;
use crate::rancher::json::{CREATOR, Json};
use crate::rancher::world::Hold;

pub(super) async fn run(pass: &mut Pass<'_>) -> Outcome<()> {
    if pass.world.holds(Hold::Controllers) {
        return Ok(());
    }
    let uid = pass.cluster["metadata"]["uid"].text().to_owned();
    if uid != pass.memory.uid {
        if !pass.memory.uid.is_empty() && !deletion::collect_garbage(pass).await? {
            return Ok(());
        }
        let creator = pass.cluster.annotation(CREATOR).to_owned();
        *pass.memory = InMemoryState {
            uid,
            creator,
            first_seen: Some(Instant::now()),
            ..InMemoryState::default()
        };
    }
    if pass.cluster.is_null() {
        return Ok(());
    }
    if pass.cluster.is_deleting() {
        return deletion::finalize(pass).await;
    }
    control_plane::apply_empty_set(pass).await?;
    finalizers::add(pass).await?;
    management_cluster::create(pass);
    control_plane::generate(pass).await?;
    capi_cluster::load(pass).await?;
    deployments::reconcile(pass).await?;
    machines::add_bootstraps(pass).await?;
    planner::reconcile(pass).await?;
    machine_status::reconcile(pass).await?;
    workload::publish(pass);
    status::publish(pass).await?;
    access::reconcile(pass).await
}
