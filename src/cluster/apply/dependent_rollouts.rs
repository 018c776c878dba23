//! Getting an object's new content to the nodes that use it.
//!
//! Rancher's planner watches only the Secrets of files. A change to any other would restart nodes
//! at some later reconcile, so the apply triggers one.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};

use super::rollouts::{Cause, Rollout};
use crate::cluster::plan::{Addons, ApplyOptions};
use crate::cluster::spec::ReferencedObject;
use crate::cluster::state::{ClusterState, ReferencingCluster, referencing};
use crate::cluster::wait::{Rebuild, RolloutMarker, WOKEN_FOR, digest, trigger_note};
use crate::kube::{Deadline, Error, Object, Written};
use crate::rancher::{CONTROL_PLANE, Cluster, Rancher, WriteClient};
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::failure;

/// The planner reads Secrets from a cache, which must have the new content before it reconciles.
const CACHE_LAG: Duration = Duration::from_secs(1);
/// Ctrl-C does not cut the waking short, so it must be brief.
const TRIGGER_TIMEOUT: Duration = Duration::from_secs(15);
const UNDELIVERED: &str = "the next change to that cluster, even a small one, will deliver it and \
    restart the nodes.";

/// The rollouts that a write will start, with their clusters as they stood before it.
pub async fn prepare(
    rancher: &Rancher,
    object: &ReferencedObject,
    options: &ApplyOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Rollout>, Diagnostic> {
    let error = match expected(rancher, object).await {
        Ok(rollouts) => return Ok(rollouts),
        Err(error) => error,
    };
    if object.is_machine_config() {
        // Rancher starts a rebuild by itself.
        if options.wait == Some(false) && error != Error::Interrupted {
            return Ok(Vec::new());
        }
        return Err(
            failure(format!("find the pools of {object}"), &error).advise(
                "Nothing was written. To write the change without waiting for the pools, set \
                 wait_for_rollout = false.",
            ),
        );
    }
    let failed = failure(format!("find the clusters that use {object}"), &error);
    if error.is_transient() || error == Error::Interrupted {
        return Err(failed.advise("Nothing was written."));
    }
    // A user who may not list clusters may still write a Secret.
    let advice = format!("If a cluster uses it, {UNDELIVERED}");
    diagnostics.push(failed.into_warning().advise(advice));
    Ok(Vec::new())
}

/// What the marker of an edit of this machine config says of its pools.
pub fn origin(rollouts: &[Rollout], live: &Object) -> String {
    let origins = rollouts.iter().filter_map(|one| match &one.cause {
        Cause::Rebuild(_, rebuild) => Some(rebuild.origin(live, RolloutMarker::details(live))),
        _ => None,
    });
    Vec::from_iter(origins).join(" ")
}

/// Gives the rollouts that `written` has started, once their planners are awake.
pub async fn start(
    rollouts: Vec<Rollout>,
    client: &WriteClient,
    object: &ReferencedObject,
    written: &Written,
) -> Vec<Rollout> {
    let Written { before, stored, .. } = written;
    if object.is_machine_config() {
        // The driver may have put back the very default that was taken out. If nothing was
        // left to write, a killed run of the same plan has written it.
        let is_rebuilt = before == stored || digest(before) != digest(stored);
        return if is_rebuilt { rollouts } else { vec![] };
    }
    if !rollouts.is_empty() {
        tokio::time::sleep(CACHE_LAG).await;
    }
    deliver(client, object, RolloutMarker::on(stored), rollouts).await
}

/// Makes Rancher reconcile each cluster, for the write of `object` that has this marker.
pub async fn deliver(
    client: &WriteClient,
    object: &ReferencedObject,
    marker: &str,
    rollouts: Vec<Rollout>,
) -> Vec<Rollout> {
    let client = &client.ending(Deadline::unstoppable(TRIGGER_TIMEOUT));
    let note = &trigger_note(object, marker);
    let deliver = async |mut rollout: Rollout| {
        if let Err(error) = trigger_reconcile(client, &rollout.cluster, note).await {
            let cluster = rollout.cluster.reference();
            let failed = failure(format!("deliver {object} to cluster {cluster}"), &error);
            rollout.cause = Cause::Undelivered(failed.advise(format!(
                "The {} was updated, but cluster {cluster} has not received it. Apply again with a \
                 token that may patch the cluster's RKEControlPlane. Otherwise {UNDELIVERED}",
                object.kind.noun()
            )));
        }
        rollout
    };
    join_all(rollouts.into_iter().map(deliver)).await
}

pub async fn expected(rancher: &Rancher, object: &ReferencedObject) -> Result<Vec<Rollout>, Error> {
    let expect = async |dependent: ReferencingCluster| {
        let before = ClusterState::read(rancher, dependent.cluster.clone()).await?;
        let cause = match object.is_machine_config() {
            true => Cause::Rebuild(object.clone(), Rebuild::expect(rancher, dependent).await?),
            false => Cause::Content,
        };
        Ok(Rollout::new(before, cause, Addons::default()))
    };
    let dependents = referencing::reached(rancher, object).await?;
    try_join_all(dependents.into_iter().map(expect)).await
}

/// Annotates the control plane, which a cluster's owner may do. A write to the cluster itself
/// would pass the webhook, and that can change its spec.
async fn trigger_reconcile(
    client: &WriteClient,
    cluster: &Cluster,
    note: &str,
) -> Result<(), Error> {
    let Some(plane) = client.control_plane(cluster).await?.certain()? else {
        return Ok(());
    };
    let reference = CONTROL_PLANE.named(plane.namespace(), plane.name());
    client
        .annotate(&reference, plane.uid(), &[(WOKEN_FOR, Some(note))])
        .await
}
