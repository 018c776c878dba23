//! Knowing that a cluster's spec has reached its nodes.
//!
//! The cluster's own conditions cannot say: just after a write they still describe the spec before.

mod pools;

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Value as Json, json};
use tokio::time::Instant;

use crate::common::failure;
use crate::kube::{Check, Deadline, Error, Wait};
use crate::rancher::{Cluster, ControlPlane, Machine, Rancher};
use crate::spec;
use crate::terraform::Diagnostic;

/// With no applied spec to go by, the conditions must hold this long to be believed.
const SETTLING: Duration = Duration::from_secs(15);
/// Rancher updates a pool's deployment just after the control plane, so one look is not enough.
const POOL_SETTLING: Duration = Duration::from_millis(300);
/// Rancher reports a missing machine config or credential until its caches catch up.
const SPEC_ERROR_GRACE: Duration = Duration::from_secs(45);

pub const CARRIES_ON: &str = "The change is stored and Rancher carries on with it. Plans warn \
    until it has finished. To have later applies wait longer, raise their timeout.";

/// Looks once at whether the cluster, as just read, is rolled out and healthy.
pub async fn check(
    rancher: &Rancher,
    cluster: &Cluster,
    deadline: &Deadline,
) -> Result<Check<()>, Error> {
    Ok(match look(rancher, cluster, deadline).await? {
        Check::Done(_) => Check::Done(()),
        Check::Pending(reason) => Check::Pending(reason),
    })
}

/// Waits until the cluster's spec is rolled out. A timeout names the machines behind it.
pub fn wait<'a>(
    rancher: &'a Rancher,
    cluster: &'a Cluster,
    deadline: &'a Deadline,
) -> BoxFuture<'a, Result<(), Diagnostic>> {
    Box::pin(async move {
        let Err(error) = poll(rancher, cluster, deadline).await else {
            return Ok(());
        };
        let unfinished = explain(
            rancher,
            cluster,
            format!("finish the rollout of cluster {}", cluster.reference()),
            &error,
            deadline,
        )
        .await;
        Err(unfinished.advise(match error {
            Error::TimedOut(_) | Error::Interrupted => CARRIES_ON,
            _ => "The change is stored. Correct the cause, and apply again.",
        }))
    })
}

/// For the refreshes after a wait that did not end well; `None` once the rollout has finished.
pub async fn reminder(
    rancher: &Rancher,
    cluster: &Cluster,
    what: &str,
    deadline: &Deadline,
) -> Option<Diagnostic> {
    match check(rancher, cluster, deadline).await {
        Ok(Check::Done(())) => None,
        Ok(Check::Pending(reason)) => Some(Diagnostic::warning(
            format!("{what} is still rolling out the last apply"),
            format!("Last heard: {reason}."),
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

async fn poll(rancher: &Rancher, cluster: &Cluster, deadline: &Deadline) -> Result<(), Error> {
    let what = format!("the rollout of {}", cluster.reference());
    let mut wait = Wait::new(&what, deadline);
    let (mut done_since, mut refused_since) = (None, None);
    loop {
        let check = async {
            let cluster = rancher.reread(cluster, deadline).await?;
            match cluster.spec_error() {
                Some(reason)
                    if refused_since.get_or_insert_with(Instant::now).elapsed()
                        > SPEC_ERROR_GRACE =>
                {
                    return Err(Error::Invalid(reason));
                }
                Some(_) => {}
                None => refused_since = None,
            }
            Ok(match look(rancher, &cluster, deadline).await? {
                Check::Done(settling)
                    if done_since.get_or_insert_with(Instant::now).elapsed() >= settling =>
                {
                    Check::Done(())
                }
                Check::Done(_) => {
                    Check::Pending("the cluster looks ready, and must stay so for a moment".into())
                }
                Check::Pending(reason) => {
                    done_since = None;
                    Check::Pending(reason)
                }
            })
        };
        if wait.step(check.await).await?.is_some() {
            return Ok(());
        }
    }
}

/// The error for a wait on a cluster that did not end well. `action` completes "Cannot …".
pub async fn explain(
    rancher: &Rancher,
    cluster: &Cluster,
    action: String,
    error: &Error,
    deadline: &Deadline,
) -> Diagnostic {
    let diagnostic = failure(action, error);
    if !matches!(error, Error::TimedOut(_)) {
        return diagnostic;
    }
    match rancher
        .machines(cluster, &deadline.renewed(Duration::from_secs(5)))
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

/// When done, says for how long that has to stay true.
fn look<'a>(
    rancher: &'a Rancher,
    cluster: &'a Cluster,
    deadline: &'a Deadline,
) -> BoxFuture<'a, Result<Check<Duration>, Error>> {
    Box::pin(async move {
        let pending = |fallback: &str| {
            Ok(Check::Pending(
                Some(cluster.message())
                    .filter(|said| !said.is_empty())
                    .unwrap_or(fallback.into()),
            ))
        };
        if cluster.is_terminating() || cluster.spec_error().is_some() {
            return pending("Rancher cannot act on the cluster");
        }
        let control_plane = match rancher.control_plane(cluster, deadline).await {
            Ok(Some(control_plane)) => Some(control_plane),
            Ok(None) => return pending("Rancher has not created the control plane yet"),
            // Cluster members may not read it.
            Err(error) if error.is_invisible() => None,
            Err(error) => return Err(error),
        };
        if let Some(reason) = control_plane
            .as_ref()
            .and_then(|control_plane| lag(cluster, control_plane))
        {
            return Ok(Check::Pending(reason));
        }
        if let Some(reason) = pools::lag(rancher, cluster, deadline).await? {
            return Ok(Check::Pending(reason));
        }
        let is_proven =
            control_plane.is_some_and(|control_plane| !control_plane.applied_spec().is_null());
        if !cluster.is_settled() || (!is_proven && cluster.is_behind()) {
            return pending("Rancher has not reported the cluster as updated yet");
        }
        Ok(Check::Done(match (is_proven, cluster.pools().is_empty()) {
            (false, _) => SETTLING,
            (true, false) => POOL_SETTLING,
            (true, true) => Duration::ZERO,
        }))
    })
}

/// Why the control plane has not finished with the cluster's spec; `None` if it has.
fn lag(cluster: &Cluster, control_plane: &ControlPlane) -> Option<String> {
    let wanted = as_cluster_spec(&flattened(cluster.spec()));
    let is_current = |spec: &Json| spec::differences(&as_cluster_spec(spec), &wanted).is_empty();
    let has_whole_spec = control_plane
        .cluster_spec()
        .is_none_or(|copy| spec::differences(&copy, cluster.spec()).is_empty());
    let applied = control_plane.applied_spec();

    if !is_current(control_plane.spec()) || !has_whole_spec {
        Some("Rancher has not passed the change to the control plane yet".into())
    } else if !control_plane.is("Ready") {
        Some(
            Some(control_plane.message())
                .filter(|said| !said.is_empty())
                .unwrap_or("the control plane is not ready".into()),
        )
    } else if control_plane.is_behind() || !(applied.is_null() || is_current(applied)) {
        Some(
            "Rancher has not started on the change and gives no reason. If this lasts, its log \
             has the error, often a missing or unauthorized Secret"
                .into(),
        )
    } else {
        None
    }
}

const TOP_LEVEL: [&str; 3] = [
    "kubernetesVersion",
    "agentEnvVars",
    "localClusterAuthEndpoint",
];

/// A cluster's spec in the control plane's shape, where the members of `rkeConfig` are at the top.
fn flattened(cluster_spec: &Json) -> Json {
    let mut members = cluster_spec["rkeConfig"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    members.retain(|key, _| !key.starts_with("machinePool"));
    members.extend(TOP_LEVEL.map(|key| (key.to_owned(), cluster_spec[key].clone())));
    Json::Object(members)
}

/// The way back, so that the field tables can compare two of them.
fn as_cluster_spec(control_plane_spec: &Json) -> Json {
    let mut spec: Json = TOP_LEVEL
        .iter()
        .map(|key| (*key, control_plane_spec[key].clone()))
        .collect();
    spec["rkeConfig"] = json!(control_plane_spec);
    spec
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kube::Object;

    fn lags(wanted: Json, given: Json, applied: Json) -> bool {
        let cluster = Cluster(Object(json!({"spec": {"rkeConfig": wanted}})));
        let status =
            json!({"appliedSpec": applied, "conditions": [{"type": "Ready", "status": "True"}]});
        lag(
            &cluster,
            &ControlPlane(Object(json!({"spec": given, "status": status}))),
        )
        .is_some()
    }

    #[test]
    fn a_stale_ready_is_not_a_rollout() {
        let (old, new) = (
            json!({"machineGlobalConfig": {}}),
            json!({"machineGlobalConfig": {"debug": false}}),
        );
        assert!(lags(new.clone(), old.clone(), old.clone()));
        assert!(lags(new.clone(), new.clone(), old.clone()));
        assert!(lags(old.clone(), new.clone(), new.clone()));
        assert!(!lags(new.clone(), new.clone(), new));
    }

    #[test]
    fn what_rancher_adds_when_it_saves_is_no_lag() {
        let saved = json!({"chartValues": null, "clusterName": "demo", "dataDirectories": {},
            "upgradeStrategy": {"workerDrainOptions": {"enabled": false, "ignoreDaemonSets": null, "timeout": 0}}});
        assert!(!lags(
            json!({"machinePools": [{"name": "a"}]}),
            saved.clone(),
            saved
        ));
    }
}
