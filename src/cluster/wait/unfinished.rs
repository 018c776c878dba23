//! Looking once at a rollout that may be unfinished: in a refresh, or after a wait has failed.

use futures_util::future::join_all;
use tokio::time::Instant;

use super::rollout::confirmation;
use super::{Rebuild, RolloutMarker, SETTLING, was_triggered};
use crate::cluster::diagnosis::Diagnosis;
use crate::cluster::health::{Baseline, BaselineOwner};
use crate::cluster::plan::Deferrable;
use crate::cluster::spec::ReferencedObject;
use crate::cluster::state::{
    Blockers, ChangedPaths, ClusterState, ReferencingCluster, referencing,
};
use crate::kube::{Error, Object, ObjectRef, Reason, WaitFor, WaitStatus};
use crate::rancher::{Cluster, Rancher};
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::failure;

/// Empty once every rollout has finished.
#[derive(Default)]
pub struct UnfinishedRollouts {
    pub warnings: Diagnostics,
    pub deferrable: Deferrable,
}

impl UnfinishedRollouts {
    pub async fn of_cluster(rancher: &Rancher, cluster: &Cluster) -> Self {
        let what = format!("Cluster {}", cluster.reference());
        let look = settled(rancher, cluster).await;
        Self::of(cluster, &cluster.reference(), &what, look)
    }

    /// For the clusters that use `object`, as it is `live`.
    pub async fn of_dependents(
        rancher: &Rancher,
        object: &ReferencedObject,
        live: &Object,
    ) -> Result<Self, Error> {
        let (marker, origin) = (RolloutMarker::on(live), RolloutMarker::details(live));
        let check = async |user: ReferencingCluster| {
            let cluster = &user.cluster.clone();
            let look = async {
                let undelivered = match object.is_machine_config() {
                    true => Rebuild::expect(rancher, user).await?.lag(live, origin),
                    false => {
                        let plane = rancher.control_plane(cluster).await?.certain()?;
                        let is_woken =
                            plane.is_none_or(|plane| was_triggered(&plane, object, marker));
                        let message = format!("Rancher is not known to have read the new {object}");
                        (!is_woken).then(|| Reason::new(WaitFor::Planner, message))
                    }
                };
                let (state, lag) = settled(rancher, cluster).await?;
                Ok((state, undelivered.or(lag)))
            };
            let what = match object.is_machine_config() {
                true => object.title(),
                false => format!("Cluster {}", cluster.reference()),
            };
            Self::of(cluster, &object.reference, &what, look.await)
        };
        let mut running = referencing::reached(rancher, object).await?;
        // One that has never run is waiting for nodes.
        running.retain(|one| one.cluster.has_been_ready());
        let mut all = Self::default();
        for one in join_all(running.into_iter().map(check)).await {
            all.warnings.extend(one.warnings);
            all.deferrable.extend(one.deferrable);
        }
        Ok(all)
    }

    fn of(cluster: &Cluster, written: &ObjectRef, what: &str, look: Result<Lag, Error>) -> Self {
        let (reference, mut found) = (cluster.reference(), Self::default());
        let (state, lag) = match look {
            Ok(look) => look,
            Err(error) => {
                let failed = failure(format!("check the rollout of {reference}"), &error);
                found.warnings.push(failed.into_warning());
                return found;
            }
        };
        let owner = BaselineOwner::Object(written.clone());
        let baseline = state
            .plane()
            .and_then(|plane| Baseline::kept_on(plane, &owner));
        found.warnings.push(match (lag, baseline) {
            (None, None) => return found,
            (Some(reason), _) => Diagnostic::warning(
                format!("{what} is still rolling out the last apply"),
                format!(
                    "Rancher has not finished: {reason}. An apply waits for it, unless \
                     wait_for_rollout is false."
                ),
            ),
            // A refresh does not look inside the cluster.
            (None, Some(_)) => Diagnostic::warning(
                format!("{what} has not passed the health check of the last apply"),
                "The nodes have the change. The next apply waits until the workloads that were \
                 healthy before it are healthy again, unless wait_for_rollout is false.",
            ),
        });
        let owners = Blockers::of(&state).owners();
        if !owners.is_empty() {
            found.deferrable.insert(reference.to_string(), owners);
        }
        found
    }
}

/// The cluster, and why it is not rolled out.
type Lag = (ClusterState, Option<Reason>);

async fn read_lag(rancher: &Rancher, cluster: Cluster) -> Result<Lag, Error> {
    let now = ClusterState::read_whole(rancher, cluster).await?;
    let lag = now.lag_with_pools(rancher, &ChangedPaths::Whole).await?;
    Ok((now, lag))
}

/// A cluster that was written a moment ago must stay rolled out for a while.
async fn settled(rancher: &Rancher, cluster: &Cluster) -> Result<Lag, Error> {
    let started = Instant::now();
    let read = || async {
        let rancher = &rancher.briefly();
        read_lag(rancher, rancher.reread(cluster).await?).await
    };
    let look = || async {
        let found: Result<_, Error> = read().await;
        let left = SETTLING.saturating_sub(started.elapsed());
        Ok(match &found {
            Ok((now, None)) if !now.is_quiet() && !left.is_zero() => {
                WaitStatus::Pending(confirmation(left))
            }
            _ => WaitStatus::Done(found),
        })
    };
    let subject = format!("the rollout of {}", cluster.reference());
    let patient = rancher.renewed(SETTLING.saturating_add(rancher.patience()));
    patient.until(&subject, look).await?
}

/// Looks once at whether the cluster, as just read, is rolled out and healthy.
pub async fn check_rolled_out(
    rancher: &Rancher,
    cluster: &Cluster,
) -> Result<WaitStatus<()>, Error> {
    let (_, lag) = read_lag(rancher, cluster.clone()).await?;
    Ok(lag.into())
}

/// The error for a wait on a cluster that did not end well. `action` completes "Cannot …".
pub async fn explain_unfinished(
    rancher: &Rancher,
    cluster: &Cluster,
    action: String,
    error: &Error,
) -> Diagnostic {
    Diagnosis::explain(rancher, cluster, failure(action, error), error).await
}
