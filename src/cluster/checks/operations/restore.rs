//! What a restore needs. Rancher checks none of it until the cluster is stopped and its data
//! deleted.

use jiff::Timestamp;

use super::{Operation, Request, Rewrite};
use crate::kube::{Lookup, label};
use crate::rancher::{Cluster, ControlPlane, Machines, Rancher, Snapshot};
use crate::terraform::Diagnostic;
use crate::wording::{counted, failure, listed};

/// What to do about a restore that has stopped moving.
pub(super) const REMEDY: &str = "Restores have stalled at \"waiting for probes\" for 45 minutes \
    and then healed (rancher/rancher#42895); restarting rke2-server on the node named above has \
    cleared it. In phase Shutdown, a dead machine is holding the restore: remove it with \
    rke2_remove_node and force. Rancher never reports a restore as failed, and only its log has the error. \
    To start over, raise the block's generation, or set the action's start_over.";

/// Gives the words for the restore, and what it rewrites.
pub(super) async fn check(
    rancher: &Rancher,
    cluster: &Cluster,
    request: &Request,
    machines: &Machines,
) -> Result<(String, Option<Rewrite>), Diagnostic> {
    let name = request.snapshot_name();
    let refusal = |reason: String| {
        let detail = format!("Snapshot {name:?} {reason}. Nothing was sent to Rancher.");
        Diagnostic::error(
            format!("Cannot restore cluster {}", cluster.reference()),
            detail,
        )
    };
    let snapshot = if label::is_subdomain(name) {
        rancher.snapshot(cluster, name).await
    } else {
        Ok(Lookup::Gone)
    };
    let action = format!("check the restore of cluster {}", cluster.reference());
    let snapshot = snapshot.map_err(|error| failure(action, &error))?;
    let choose_another = "Choose one from the data source rke2_etcd_snapshots: the name is the \
                          object's, not the file's.";
    let Lookup::Present(snapshot) = snapshot else {
        let reason = "does not exist, or the token's user cannot see it";
        return Err(refusal(reason.into()).advise(choose_another));
    };
    if let Some(reason) = unusable(&snapshot, cluster, machines) {
        return Err(refusal(reason).advise(choose_another));
    }

    let rewrite = match snapshot.cluster_spec().filter(|_| request.rewrites_spec()) {
        Some(snapshot_spec) => Some(Rewrite {
            snapshot_spec,
            everything: request.restore_mode() == "all",
        }),
        None if request.rewrites_spec() => {
            return Err(
                refusal("does not hold the cluster's spec of the time".into())
                    .advise("Restore it with restore_rke_config = \"none\"."),
            );
        }
        None => None,
    };
    let announcement = format!(
        "restores snapshot {name}, {}. The whole cluster goes down, workloads included, and \
         whatever changed in it since then is lost",
        age(&snapshot)
    );
    Ok((announcement, rewrite))
}

/// Names the unfinished operations that a restore would take off the cluster.
pub(super) fn superseding_warning(
    cluster: &Cluster,
    control_plane: &ControlPlane,
) -> Option<Diagnostic> {
    let describe = |operation: Operation| {
        let state = operation.under_way(cluster, control_plane)?;
        Some(format!("a {operation} ({state})"))
    };
    let unfinished: Vec<_> = Operation::ALL.into_iter().filter_map(describe).collect();
    (!unfinished.is_empty()).then(|| {
        Diagnostic::warning(
            format!(
                "The restore of {} supersedes an unfinished operation",
                cluster.reference()
            ),
            format!(
                "It does not wait for {}, which is dropped for good.",
                listed(unfinished)
            ),
        )
    })
}

fn unusable(snapshot: &Snapshot, cluster: &Cluster, machines: &Machines) -> Option<String> {
    if snapshot.cluster_name() != cluster.name() {
        Some(format!(
            "belongs to another cluster, {}",
            snapshot.cluster_name()
        ))
    } else if snapshot.status() != "successful" {
        Some(format!(
            "cannot be used, since its status is {}",
            snapshot.status()
        ))
    } else if !snapshot.is_in_s3()
        && !machines.are_hidden()
        && !machines.staying().any(|machine| snapshot.is_on(machine))
    {
        Some(format!(
            "is a local file on node {}, whose machine is gone",
            snapshot.node_name()
        ))
    } else {
        None
    }
}

fn age(snapshot: &Snapshot) -> String {
    let Some(taken) = snapshot.created_at() else {
        return "of unknown age".into();
    };
    let minutes =
        usize::try_from(Timestamp::now().duration_since(taken).as_mins()).unwrap_or_default();
    let age = match minutes {
        ..120 => counted(minutes, "minute"),
        120..2880 => counted(minutes / 60, "hour"),
        _ => counted(minutes / 1440, "day"),
    };
    format!("taken {age} ago at {taken}")
}
