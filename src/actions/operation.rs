//! The snapshot, restore and rotation actions. They run what the cluster's blocks run.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::timeout;
use crate::common::{
    Session, cluster_id_attribute, failure, listed, require_cluster, validate_cluster_id,
};
use crate::kube::Deadline;
use crate::operations::{self, Allowances, Operation, Request, Runner, Trigger};
use crate::rancher::{Cluster, Rancher};
use crate::terraform::{
    Action, Attribute, Block, Diagnostic, Diagnostics, Path, Progress, Type, Value,
};
use crate::{fields, rollout, spec};

pub struct OperationAction(pub Arc<Session>, pub Operation);

#[async_trait]
impl Action for OperationAction {
    fn schema(&self) -> Block {
        let operation = self.1;
        let description = format!(
            "{} It runs each time it is invoked, and returns when it has finished. If an earlier \
             invocation left the same request unfinished, it waits for that one instead. Needs \
             Terraform 1.14; elsewhere, use the block `{}` of `rke2_cluster_v2`.",
            operation.block().doc,
            operation.block().name
        );
        let waiver = operation.waiver().map(|waiver| {
            let doc = format!("Add `{waiver}` to go ahead although a machine is, or may be, dead.");
            Attribute::optional("allow_unsafe_changes", Type::set(Type::String), &doc)
        });
        let start_over = (operation == Operation::Restore).then(|| {
            Attribute::optional(
                "start_over",
                Type::Bool,
                "Restore again although the same restore is unfinished, instead of waiting for \
                 that one.",
            )
        });
        fields::arguments(&description, operation.arguments())
            .with_attributes([
                cluster_id_attribute(),
                timeout::attribute(operation.default_timeout()),
            ])
            .with_attributes(waiver.into_iter().chain(start_over))
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_cluster_id(config, diagnostics);
        fields::validate(self.1.arguments(), config, &Path::default(), diagnostics);
        self.1.validate(config, &Path::default(), diagnostics);
        diagnostics.extend(self.timeout(config).err());
        if config
            .get("allow_unsafe_changes")
            .items()
            .iter()
            .filter_map(Value::as_str)
            .any(|entry| Some(entry) != self.1.waiver())
        {
            let detail = format!(
                "The only entry that applies here is {:?}.",
                self.1.waiver().unwrap_or_default()
            );
            diagnostics.push(
                Diagnostic::error("Invalid allow_unsafe_changes", detail)
                    .at("allow_unsafe_changes"),
            );
        }
    }

    async fn plan(&self, config: &Value, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
        let unchecked = |reason: &str| {
            Diagnostic::warning(format!("The {} could not be checked", self.1), reason)
                .advise("It is checked before it runs.")
        };
        let Some((rancher, deadline)) = self.0.briefly().ok().filter(|_| !config.has_unknown())
        else {
            diagnostics.push(unchecked(
                "Some of its arguments, or the provider's settings, are unknown until apply.",
            ));
            return Ok(());
        };
        // The same apply may be about to create the cluster, or its nodes.
        match require_cluster(rancher, config.get("cluster_id").text(), &deadline).await {
            Ok(cluster) if !cluster.has_been_ready() => {
                diagnostics.push(unchecked("The cluster has no running nodes yet."));
                Ok(())
            }
            Ok(cluster) => self
                .check(rancher, &cluster, config, &deadline, diagnostics)
                .await
                .map(drop),
            Err(missing) => {
                diagnostics.push(unchecked(&missing.detail));
                Ok(())
            }
        }
    }

    async fn invoke(
        &self,
        config: &Value,
        progress: Progress<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let (rancher, deadline) = self.0.within(self.timeout(config)?)?;
        let cluster = require_cluster(rancher, config.get("cluster_id").text(), &deadline).await?;
        let request = self
            .check(rancher, &cluster, config, &deadline, &mut Vec::new())
            .await?;
        let baseline = rollout::Baseline::take(rancher, &cluster, &deadline).await;
        let was_healthy = baseline.is_ok_and(|baseline| baseline.is_healthy());
        Runner {
            rancher,
            cluster: &cluster,
            deadline: &deadline,
            report: progress,
        }
        .run(&request, diagnostics)
        .await?;
        if was_healthy || self.1 == Operation::Restore || request.is_resumed() {
            progress("waiting for every node to be ready");
            rollout::wait(rancher, &cluster, &deadline).await?;
        }
        Ok(())
    }
}

impl OperationAction {
    fn timeout(&self, config: &Value) -> Result<Duration, Diagnostic> {
        timeout::limit(config, self.1.default_timeout())
    }

    async fn check(
        &self,
        rancher: &Rancher,
        cluster: &Cluster,
        config: &Value,
        deadline: &Deadline,
        diagnostics: &mut Diagnostics,
    ) -> Result<Request, Diagnostic> {
        let mut request = Request::new(self.1, Trigger::once(), config);
        if config.get("start_over").as_bool() != Some(true) {
            let unreadable = |error| failure(format!("check for an unfinished {}", self.1), &error);
            let control_plane = rancher.control_plane(cluster, deadline).await;
            if let Some(control_plane) = control_plane.map_err(unreadable)? {
                request = request.or_resumed(cluster, &control_plane);
            }
        }
        let allowances = Allowances(config.get("allow_unsafe_changes"));
        let checked = operations::check(
            rancher,
            (cluster, cluster.kubernetes_version()),
            &request,
            allowances,
            deadline,
            diagnostics,
        )
        .await?;

        let mut warning = Diagnostic::warning(
            format!("Cluster {}: {}", cluster.reference(), self.1),
            format!("This action {}.", checked.announcement),
        );
        let rewritten = checked
            .rewrite
            .map(|rewrite| spec::differences(cluster.spec(), rewrite.applied_to(cluster).spec()));
        if let Some(rewritten) = rewritten.filter(|rewritten| !rewritten.is_empty()) {
            warning = warning.advise(format!(
                "Rancher puts back the snapshot's {}. An action cannot see the cluster's \
                 configuration: change it to match, or its next apply undoes that.",
                listed(rewritten)
            ));
        }
        diagnostics.push(warning);
        Ok(request)
    }
}
