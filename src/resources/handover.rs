//! New content in a Secret or a credential that clusters hand to their nodes: saying so in the
//! plan, and seeing it through in the apply.
//!
//! Rancher's planner watches only the Secrets of files. The others would lie in wait, and restart
//! nodes at whatever next wakes it.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use crate::common::{Session, Tracked, failure, listed};
use crate::kube::{ANNOTATION_PREFIX, Deadline, Error, ObjectRef};
use crate::rancher::secret::Recipients;
use crate::rancher::{CONTROL_PLANE, Cluster, Rancher};
use crate::rollout::{self, Baseline};
use crate::terraform::{Attribute, Diagnostic, Diagnostics, Outcome, Type, Value};

const WAIT: &str = "wait_for_rollout";
/// The planner reads Secrets from a cache, which must have the new content before it is woken.
const CACHE_LAG: Duration = Duration::from_secs(1);
/// Ctrl-C does not cut the waking short, so it must be brief.
const WAKING: Duration = Duration::from_secs(15);
const LIES_IN_WAIT: &str = "Rancher takes it up at the cluster's next change, however small, and \
    restarts the nodes then.";

pub fn attribute() -> Attribute {
    Attribute::optional(
        WAIT,
        Type::Bool,
        "Whether an edit waits until the nodes that get the content have it. By default it waits \
         for each cluster that was healthy before. Rancher starts on it at once either way.",
    )
}

/// The warning for a plan that writes new content. `what` names the object, in lower case.
pub async fn forecast(session: &Session, secret: &ObjectRef, what: &str) -> Option<Diagnostic> {
    let (rancher, deadline) = session.briefly().ok()?;
    let users = match users(rancher, secret, &deadline).await {
        Ok(users) => users,
        Err(error) => {
            let detail = format!("The clusters that use it could not be looked up: {error}.");
            return Some(Diagnostic::warning(
                format!("Changing {what} may restart nodes"),
                detail,
            ));
        }
    };
    let (restarting, others): (Vec<_>, Vec<_>) = users
        .iter()
        .map(|cluster| {
            (
                restarted(&cluster.recipients_of(secret)),
                cluster.reference(),
            )
        })
        .partition(|(nodes, _)| nodes.is_some());
    let restarts = restarting
        .iter()
        .map(|(nodes, cluster)| format!("{} of cluster {cluster}", nodes.unwrap_or_default()));
    let restart = (!restarting.is_empty()).then(|| {
        format!(
            "This restarts rke2 on {}, as the upgrade_strategy allows.",
            listed(restarts)
        )
    });
    let delivery = (!others.is_empty()).then(|| {
        let clusters = listed(others.iter().map(|(_, cluster)| cluster));
        format!("Nodes of {clusters} get a new file, with rke2 left running.")
    });
    let verb = match (&restart, &delivery) {
        (Some(_), _) => "restarts",
        (None, Some(_)) => "reaches",
        (None, None) => return None,
    };
    let detail = Vec::from_iter(restart.into_iter().chain(delivery)).join(" ");
    Some(Diagnostic::warning(
        format!("Changing {what} {verb} nodes"),
        detail,
    ))
}

fn restarted(recipients: &BTreeSet<Recipients>) -> Option<&'static str> {
    let has = |nodes| recipients.contains(&nodes);
    match (has(Recipients::Etcd), has(Recipients::Selected)) {
        _ if has(Recipients::All) => Some("every node"),
        (true, true) => Some("the etcd nodes and the selected nodes"),
        (true, false) => Some("the etcd nodes"),
        (false, true) => Some("the selected nodes"),
        (false, false) => None,
    }
}

async fn users(
    rancher: &Rancher,
    secret: &ObjectRef,
    deadline: &Deadline,
) -> Result<Vec<Cluster>, Error> {
    let mut clusters = rancher.clusters(None, deadline).await?;
    clusters
        .retain(|cluster| !cluster.is_terminating() && !cluster.recipients_of(secret).is_empty());
    Ok(clusters)
}

/// The clusters that use an object, as they stood before the write.
#[derive(Default)]
pub struct Handover(Vec<(Cluster, Baseline)>);

impl Handover {
    /// Comes just before the write. A user who may not list clusters may still make that.
    pub async fn prepare(
        object: &Tracked<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self, Diagnostic> {
        let (rancher, deadline) = (object.rancher, &object.deadline);
        let look = async {
            let users = users(rancher, &object.reference, deadline).await?;
            let baselines = users
                .iter()
                .map(|cluster| Baseline::take(rancher, cluster, deadline));
            let baselines = join_all(baselines)
                .await
                .into_iter()
                .collect::<Result<Vec<_>, _>>()?;
            Ok(Self(users.into_iter().zip(baselines).collect()))
        };
        look.await.or_else(|error: Error| {
            let failed = object.failure("find the clusters that use", &error);
            if error.is_transient() || error == Error::Interrupted {
                return Err(failed.advise("Nothing was written."));
            }
            diagnostics.push(
                failed
                    .into_warning()
                    .advise(format!("If one does, {LIES_IN_WAIT}")),
            );
            Ok(Self::default())
        })
    }

    /// Saves `value` as the state, wakes each planner, and waits. Gives an error for each rollout
    /// that did not finish.
    pub async fn finish(
        self,
        object: &mut Tracked<'_>,
        value: Value,
        outcome: &mut Outcome,
    ) -> Vec<Diagnostic> {
        let wish = value.get(WAIT).as_bool();
        outcome.state = Some(object.state(value.clone()));
        if self.0.is_empty() {
            return Vec::new();
        }
        tokio::time::sleep(CACHE_LAG).await;
        let woken = join_all(self.0.iter().map(|(cluster, _)| wake(object, cluster))).await;

        let mut watched = Vec::new();
        for ((cluster, baseline), woken) in self.0.iter().zip(woken) {
            match woken {
                Ok(()) if wish.unwrap_or(baseline.is_healthy()) => {
                    watched.push((cluster, baseline))
                }
                Ok(()) if wish.is_some() || !cluster.has_been_ready() => {}
                Ok(()) => outcome.diagnostics.push(unhealthy_warning(object, cluster)),
                Err(error) => {
                    let action = format!(
                        "have cluster {} take up the new {}",
                        cluster.reference(),
                        object.what
                    );
                    outcome
                        .diagnostics
                        .push(failure(action, &error).into_warning().advise(LIES_IN_WAIT));
                }
            }
        }
        let (rancher, deadline) = (object.rancher, &object.deadline);
        let waits = watched
            .iter()
            .map(|(cluster, baseline)| rollout::wait_since(rancher, baseline, cluster, deadline));
        let unfinished = Vec::from_iter(join_all(waits).await.into_iter().filter_map(Result::err));
        object.tracking.rolling_out |= !unfinished.is_empty();
        outcome.state = Some(object.state(value));
        unfinished
    }
}

/// Annotates the control plane, which a cluster's owner may do. A write to the cluster itself
/// would pass the webhook, and that can change its spec.
async fn wake(object: &Tracked<'_>, cluster: &Cluster) -> Result<(), Error> {
    let (rancher, deadline) = (
        object.rancher,
        Deadline::after(WAKING, CancellationToken::new()),
    );
    let Some(plane) = rancher.control_plane(cluster, &deadline).await? else {
        return Ok(());
    };
    let reference = CONTROL_PLANE.named(plane.namespace(), plane.name());
    let key = format!("{ANNOTATION_PREFIX}woken-for");
    let note = format!("{} at {}", object.reference, jiff::Timestamp::now());
    rancher
        .client
        .annotate(&reference, plane.uid(), &[(&key, Some(&note))], &deadline)
        .await
}

fn unhealthy_warning(object: &Tracked<'_>, cluster: &Cluster) -> Diagnostic {
    Diagnostic::warning(
        format!("Cluster {} was not waited for", cluster.reference()),
        format!(
            "It was not healthy before {} {} changed. Its nodes get the new content as Rancher \
             reaches them, and may restart then.",
            object.what, object.reference
        ),
    )
}

/// For a refresh: warns until the rollouts that an apply left unfinished are done.
pub async fn remind(object: &mut Tracked<'_>, diagnostics: &mut Diagnostics) {
    let (rancher, deadline) = (object.rancher, &object.deadline);
    if object.tracking.rolling_out
        && let Ok(users) = users(rancher, &object.reference, deadline).await
    {
        let reminders = users.iter().map(|cluster| async move {
            let what = format!("Cluster {}", cluster.reference());
            rollout::reminder(rancher, cluster, &what, deadline).await
        });
        let warnings = Vec::from_iter(join_all(reminders).await.into_iter().flatten());
        object.tracking.rolling_out = !warnings.is_empty();
        diagnostics.extend(warnings);
    }
}
