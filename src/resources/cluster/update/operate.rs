//! The step of an apply that runs one snapshot, restore or rotation.

use super::Apply;
use crate::common::failure;
use crate::operations::{Operation, Request, Runner};
use crate::rancher::Cluster;
use crate::resources::cluster::triggers;
use crate::terraform::Diagnostic;

impl Apply<'_> {
    /// Runs the operation if it is due.
    pub(super) async fn operate(
        &mut self,
        operation: Operation,
        was_healthy: bool,
    ) -> Result<(), Diagnostic> {
        let Some(mut request) = self
            .requests
            .iter()
            .find(|request| request.operation == operation)
            .cloned()
        else {
            return Ok(());
        };
        // It then stands in for the snapshot that `snapshot_before_upgrade` would take.
        request.is_fallback = self.review.snapshots_first(&self.review.edit.shown, &[]);
        let cluster = self.read().await?;
        self.review
            .check_request(
                self.rancher,
                &cluster,
                &request,
                &self.deadline,
                &mut Vec::new(),
            )
            .await?;
        let ran = self.run_request(&cluster, &request).await;

        let cluster = self.remember_operations(cluster).await;
        if ran.is_ok() {
            self.requests
                .retain(|request| request.operation != operation);
            triggers::set_block(
                &mut self.known.value,
                operation,
                triggers::block(self.review.planned, operation).clone(),
            );
        }
        self.save();
        ran.map_err(|error| {
            error.advise(if self.known.private.operations.was_superseded(operation) {
                "Raise its generation to run it again."
            } else {
                "Apply again to resume waiting for it, or to retry it if it failed. It never runs \
                 twice."
            })
        })?;

        let can_settle = was_healthy || operation == Operation::Restore || request.is_resumed();
        if can_settle
            && self.review.planned.get("wait_for_rollout").as_bool() != Some(false)
            && cluster.has_been_ready()
        {
            self.wait(None, &cluster).await?;
        }
        Ok(())
    }

    pub(super) async fn run_request(
        &mut self,
        cluster: &Cluster,
        request: &Request,
    ) -> Result<(), Diagnostic> {
        let report = |line: &str| log::info!("cluster {}: {line}", cluster.reference());
        Runner {
            rancher: self.rancher,
            cluster,
            deadline: &self.deadline,
            report: &report,
        }
        .run(request, &mut self.outcome.diagnostics)
        .await
    }

    /// A running operation would install a new version itself, on all etcd nodes at once.
    pub(super) async fn await_idle(&self, cluster: &Cluster) -> Result<(), Diagnostic> {
        if self.review.planned.get("wait_for_rollout").as_bool() == Some(false) {
            return Ok(());
        }
        let runner = Runner {
            rancher: self.rancher,
            cluster,
            deadline: &self.deadline,
            report: &|_| {},
        };
        runner.await_idle().await.map_err(|error| {
            failure(
                format!("start the upgrade of cluster {}", cluster.reference()),
                &error,
            )
            .advise(
                "Nothing was written. Apply again once that has finished, or set wait_for_rollout \
                 = false to upgrade regardless.",
            )
        })
    }

    /// Notes how requests ended before a later one hides it. If this fails, the next refresh does
    /// it.
    async fn remember_operations(&mut self, cluster: Cluster) -> Cluster {
        let Ok(cluster) = self.rancher.reread(&cluster, &self.deadline).await else {
            return cluster;
        };
        self.known
            .value
            .set("resource_version", cluster.resource_version());
        if let Err(error) = self
            .known
            .private
            .operations
            .refresh(self.rancher, &cluster, &self.deadline)
            .await
        {
            log::debug!(
                "the operations of {} were not refreshed: {error}",
                cluster.reference()
            );
        }
        cluster
    }
}
