//! Before an upgrade is written: taking a snapshot, or waiting for a running operation.

use super::operate::OperationRunner;
use super::{Applier, StateRecorder, edit};
use crate::cluster::checks::can_snapshot;
use crate::cluster::plan::{ApplyOptions, BeforeUpgrade, ClusterUpdate};
use crate::cluster::spec::Request;
use crate::cluster::spec::pointer::VERSION;
use crate::cluster::state::{Blockers, ClusterState};
use crate::cluster::wait::await_no_operation;
use crate::kube::Reporter;
use crate::rancher::Machine;
use crate::terraform::Diagnostic;
use crate::wording::failure;

const NOT_STARTED: &str = "The upgrade was not started, because it could not be undone without a \
                           snapshot. To upgrade without one, set snapshot_before_upgrade = false.";

impl Applier {
    /// It is refused whenever the upgrade would be, so that no snapshot is taken in vain.
    pub async fn prepare_upgrade(
        &self,
        update: &ClusterUpdate<'_>,
        before_upgrade: BeforeUpgrade,
        recorder: &mut dyn StateRecorder,
    ) -> Result<(), Diagnostic> {
        let state = edit::check(self, update, recorder).await?;
        let (cluster, reference) = (&state.cluster, &update.reference);
        if !cluster.has_been_ready() || !update.edit.on(cluster).changes(VERSION) {
            return Ok(());
        }
        let reporter = &Reporter::new(format!("cluster {reference}"));
        if before_upgrade == BeforeUpgrade::Snapshot {
            if let Some(request) = snapshot(&state, &update.options)? {
                let runner = OperationRunner {
                    client: &self.client,
                    cluster,
                    reporter,
                };
                let taken = runner.run(&request, recorder.diagnostics()).await;
                return taken.map_err(|error| error.advise(NOT_STARTED));
            }
            recorder.diagnostics().push(Diagnostic::warning(
                format!("No snapshot was taken before the upgrade of cluster {reference}"),
                "An earlier upgrade has not finished, and a snapshot would make Rancher install \
                 that version on every etcd node at once. To go back, restore the snapshot from \
                 before the earlier upgrade.",
            ));
        }
        if update.options.wait == Some(false) {
            return Ok(());
        }
        let idle = await_no_operation(self, cluster, reporter).await;
        idle.map_err(|error| {
            failure(format!("start the upgrade of cluster {reference}"), &error).advise(
                "The new version was not written. Apply again once that operation has finished, \
                 or set wait_for_rollout = false to upgrade regardless.",
            )
        })
    }
}

/// The snapshot to take; `None` halfway through another upgrade, where none can be.
fn snapshot(state: &ClusterState, options: &ApplyOptions) -> Result<Option<Request>, Diagnostic> {
    // Beside a dead worker Rancher 2.15 takes a snapshot, but lists it only once that worker is
    // gone. What replaces the worker comes after the upgrade is written.
    let is_demanded =
        options.snapshot_before_upgrade == Some(true) && Blockers::of(state).owners().is_empty();
    let mut request = Request::fallback_snapshot();
    request.is_fallback = !state.seen().any(Machine::is_dead) || is_demanded;
    Ok(can_snapshot(state)?.then_some(request))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::with_spec;
    use crate::rancher::Cluster;
    use crate::rancher::machine::fixtures::machines;

    /// Whether a snapshot is taken, and must be listed before the upgrade starts.
    fn must_be_listed(applied: &str, codes: &str, wish: Option<bool>) -> Result<Option<bool>, ()> {
        let plane = json!({"status": {"appliedSpec": {"kubernetesVersion": applied}}});
        let cluster = Cluster(with_spec(json!({"kubernetesVersion": "new"})));
        let state = ClusterState::of_machines(cluster, machines(codes)).with_plane(plane);
        let options = ApplyOptions {
            snapshot_before_upgrade: wish,
            ..ApplyOptions::default()
        };
        let request = snapshot(&state, &options).map_err(drop)?;
        Ok(request.map(|request| request.is_fallback))
    }

    #[test]
    fn a_snapshot_is_skipped_only_halfway_through_an_upgrade() {
        assert_eq!(must_be_listed("new", "ec w", None), Ok(Some(true)));
        assert_eq!(must_be_listed("old", "ec w!", None), Ok(None));
        assert_eq!(must_be_listed("old", "ec w", Some(true)), Ok(None));
        assert_eq!(must_be_listed("new", "ec w!", None), Ok(Some(false)));
        assert_eq!(must_be_listed("new", "ec w!", Some(true)), Ok(Some(true)));
        assert_eq!(must_be_listed("new", "ec ec ec! w", None), Err(()));
    }
}
