//! Looking once at how far a rollout has got.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value as Json;

use super::footprint::Footprint;
use super::pools;
use crate::cluster::Census;
use crate::cluster::dependents::{self, Dependency, Sort};
use crate::kube::{Check, Error};
use crate::rancher::{Cluster, ControlPlane, Machine, Rancher};
use crate::terraform::Diagnostic;
use crate::wording::failure;

/// Looks once at whether the cluster, as just read, is rolled out and healthy.
pub async fn check(rancher: &Rancher, cluster: &Cluster) -> Result<Check<()>, Error> {
    let now = Census::take_whole(rancher, cluster.clone()).await?;
    let lag = lag(rancher, &now, &Footprint::Whole).await?;
    Ok(lag.map_or(Check::Done(()), Check::Pending))
}

/// The arguments of a cluster's spec with which the planner has not been through every node.
pub fn unapplied(cluster: &Cluster, control_plane: &ControlPlane) -> Vec<String> {
    match control_plane.applied_spec() {
        Json::Null => Vec::new(),
        applied => Footprint::Whole.missing_from_control_plane(applied, cluster.spec()),
    }
}

/// For the refreshes after a wait that did not end well; `None` once the rollout has finished.
pub async fn reminder(rancher: &Rancher, cluster: &Cluster, what: &str) -> Option<Diagnostic> {
    match check(rancher, cluster).await {
        Ok(Check::Done(())) => None,
        Ok(Check::Pending(reason)) => Some(Diagnostic::warning(
            format!("{what} is still rolling out the last apply"),
            format!(
                "Last heard: {reason}. An apply waits for it, unless wait_for_rollout is false."
            ),
        )),
        Err(error) => Some(
            failure(
                format!("check the rollout of {}", cluster.reference()),
                &error,
            )
            .into_warning(),
        ),
    }
}

pub(super) async fn lag(
    rancher: &Rancher,
    now: &Census,
    change: &Footprint,
) -> Result<Option<String>, Error> {
    match now.lag(change) {
        None => pools::lag(rancher, &now.cluster, now.machines.as_ref().ok()).await,
        lag => Ok(lag),
    }
}

/// The error for a wait on a cluster that did not end well. `action` completes "Cannot …".
pub async fn explain(
    rancher: &Rancher,
    cluster: &Cluster,
    action: String,
    error: &Error,
) -> Diagnostic {
    let diagnostic = failure(action, error);
    if !matches!(error, Error::TimedOut(_)) {
        return diagnostic;
    }
    match rancher
        .renewed(Duration::from_secs(5))
        .machines(cluster)
        .await
    {
        Ok(machines) if machines.all.iter().all(Machine::is_ready) => diagnostic,
        Ok(machines) => diagnostic.advise(format!(
            "Not ready: {}.",
            Machine::describe(machines.all.iter().filter(|machine| !machine.is_ready()))
        )),
        Err(error) => diagnostic.advise(format!("The machines could not be listed: {error}.")),
    }
}

/// For a refresh: a warning for each rollout that an apply left unfinished and that still is.
pub async fn reminders(rancher: &Rancher, object: &Dependency) -> Result<Vec<Diagnostic>, Error> {
    let clusters = dependents::running(rancher, object).await?;
    let reminders = clusters.iter().map(|cluster| async move {
        let what = match object.sort {
            Sort::MachineConfig => object.title(),
            Sort::Secret | Sort::Credential => format!("Cluster {}", cluster.reference()),
        };
        reminder(rancher, cluster, &what).await
    });
    Ok(join_all(reminders).await.into_iter().flatten().collect())
}
