//! Waiting for snapshots, restores and rotations to end.

use super::explain_unfinished;
use crate::cluster::spec::Operation;
use crate::cluster::state::{ClusterState, OperationStatus, running_operation};
use crate::kube::{Error, Reason, Reporter, WaitFor, WaitStatus};
use crate::rancher::{Cluster, Rancher};
use crate::terraform::Diagnostic;

/// What to do about a restore that has stopped moving.
const RESTORE_REMEDY: &str = "Restores have stalled at \"waiting for probes\" for 45 minutes and \
                              then healed (rancher/rancher#42895); restarting rke2-server on the \
                              node named above has cleared it. In phase Shutdown, a dead machine \
                              is blocking the restore: remove it with rke2_remove_node and force. \
                              Rancher never reports a restore as failed, and only its log has the \
                              error. To start over, raise the block's generation, or set the \
                              action's start_over.";

/// Until no operation is running, whoever asked for it. One that a user cannot follow is not
/// waited for.
pub async fn await_no_operation(
    rancher: &Rancher,
    cluster: &Cluster,
    reporter: &Reporter<'_>,
) -> Result<(), Error> {
    let look = || async {
        let state = ClusterState::reread(rancher, cluster).await?;
        let running = match state.known_control_plane() {
            Err(Error::Forbidden(_)) => None,
            plane => running_operation(&state.cluster, &plane?),
        };
        Ok(running
            .map(|running| Reason::new(WaitFor::Operation, running))
            .into())
    };
    rancher.poller(reporter.clone()).until(look).await
}

/// Until the request with this number has finished. The nodes may then still be restarting.
pub async fn await_operation(
    rancher: &Rancher,
    cluster: &Cluster,
    operation: Operation,
    number: i64,
    reporter: &Reporter<'_>,
) -> Result<(), Diagnostic> {
    let what = format!("{operation} of cluster {}", cluster.reference());
    let look = || async {
        let state = ClusterState::reread(rancher, cluster).await?;
        let (cluster, control_plane) = (&state.cluster, state.known_control_plane()?);
        Ok(match operation.progress(number, cluster, &control_plane) {
            OperationStatus::Running(phase) => {
                WaitStatus::pending(WaitFor::Operation, cluster.spec_error().unwrap_or(phase))
            }
            ended => WaitStatus::Done(ended),
        })
    };
    let ended = match rancher.poller(reporter.clone()).until(look).await {
        Ok(ended) => ended,
        Err(error) => {
            let action = format!("finish the {what}");
            let unfinished = explain_unfinished(rancher, cluster, action, &error).await;
            let remedy = matches!(error, Error::TimedOut(_)).then(|| remedy(operation));
            let advice = remedy.into_iter().chain([REQUEST_STANDS]);
            return Err(advice.fold(unfinished, Diagnostic::advise));
        }
    };
    let detail = match (ended, operation) {
        (OperationStatus::Failed, Operation::RotateKeys) => {
            "Rancher reports the phase Failed. If the release cannot rotate keys, nothing was \
             touched; otherwise restore the snapshot that was taken first."
        }
        (OperationStatus::Failed, _) => {
            "Rancher reports the phase Failed, although the cluster may look ready. The log of \
             rke2-server on the etcd nodes has the cause."
        }
        (OperationStatus::Superseded, _) => {
            "Another writer replaced or removed the request before it was seen to finish."
        }
        _ => {
            reporter.report(&format!("the {what} has finished"));
            return Ok(());
        }
    };
    Err(Diagnostic::error(format!("The {what} failed"), detail))
}

const REQUEST_STANDS: &str = "The operation is still requested, and Rancher continues it.";

/// What to do about an operation that has stopped moving.
fn remedy(operation: Operation) -> &'static str {
    match operation {
        Operation::Restore => RESTORE_REMEDY,
        Operation::RotateKeys => {
            "A key rotation that fails midway freezes in its phase, and only Rancher's log has the \
             error. To recover, restore the snapshot that was taken first."
        }
        Operation::Snapshot => {
            "An etcd node that does not answer blocks the snapshot indefinitely. If the node is \
             dead, remove it with rke2_remove_node."
        }
        Operation::RotateCertificates => {
            "A node that does not answer blocks the rotation indefinitely. Removing that node with \
             rke2_remove_node withdraws the rotation; then request it again."
        }
    }
}
