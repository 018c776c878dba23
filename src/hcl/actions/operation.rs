//! The snapshot, restore and rotation actions. They run what the cluster's blocks run.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::cluster::apply::{Operate, StateRecorder};
use crate::cluster::checks::check_action;
use crate::cluster::checks::preflight::check_drains;
use crate::cluster::plan::{ApplyOptions, DrainPlan, UnsafeChange};
use crate::cluster::spec::{self, Operation, Request, Trigger};
use crate::cluster::state::ClusterState;
use crate::fields;
use crate::hcl::cluster_id::{cluster_id_attribute, cluster_of, validate_cluster_id};
use crate::hcl::{OrCannot, Session, timeouts};
use crate::kube::{Lookup, Reporter};
use crate::rancher::{Cluster, Rancher};
use crate::terraform::Presence::Optional;
use crate::terraform::{
    Action, Attribute, Block, Diagnostic, Diagnostics, Path, Result, SendProgress, Type, Value,
};
use crate::wording::listed;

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
        let unsafe_change = self.unsafe_change().map(|name| {
            let doc = format!("Add `{name}` to go ahead although a machine is, or may be, dead.");
            Attribute::optional(UnsafeChange::ATTRIBUTE, Type::set(Type::String), &doc)
        });
        let start_over = (operation == Operation::Restore).then(|| {
            Optional.flag(
                "start_over",
                "Restore again although the same restore is unfinished, instead of waiting for \
                 that one.",
            )
        });
        fields::arguments(&description, operation.arguments())
            .with_attributes([
                cluster_id_attribute(),
                timeouts::action_attribute(operation.default_timeout()),
            ])
            .with_attributes(unsafe_change.into_iter().chain(start_over))
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_cluster_id(config, diagnostics);
        fields::validate(self.1.arguments(), config, &Path::default(), diagnostics);
        self.1.validate(config, &Path::default(), diagnostics);
        diagnostics.extend(self.timeout(config).err());
        let allowed = self.unsafe_change();
        let given = config.get(UnsafeChange::ATTRIBUTE).items();
        if given
            .iter()
            .filter_map(Value::as_str)
            .any(|entry| Some(entry) != allowed)
        {
            let allowed = allowed.unwrap_or_default();
            let detail = format!("The only entry that applies here is {allowed:?}.");
            diagnostics.push(Diagnostic::invalid(UnsafeChange::ATTRIBUTE, detail));
        }
    }

    async fn plan(&self, config: &Value, diagnostics: &mut Diagnostics) -> Result {
        let unchecked = |reason: &str| {
            Diagnostic::warning(format!("The {} could not be checked", self.1), reason)
                .advise("It is checked before it runs.")
        };
        let Some(rancher) = self.0.briefly().ok().filter(|_| !config.has_unknown()) else {
            diagnostics.push(unchecked(
                "Some of its arguments, or the provider's settings, are unknown until apply.",
            ));
            return Ok(());
        };
        // The same apply may be about to create the cluster, or its nodes.
        match cluster_of(&rancher, config).await {
            Ok(cluster) if cluster.has_been_ready() => {
                self.announce(&rancher, &cluster, config, diagnostics)
                    .await?
            }
            Ok(_) => diagnostics.push(unchecked("The cluster has no running nodes yet.")),
            Err(missing) => diagnostics.push(unchecked(&missing.detail)),
        }
        Ok(())
    }

    async fn invoke(
        &self,
        config: &Value,
        progress: SendProgress<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        let applier = self.0.applier(self.timeout(config)?)?;
        let cluster = cluster_of(&applier, config).await?;
        let reporter =
            &Reporter::new(format!("cluster {}", cluster.reference())).with_listener(progress);
        let write = Operate {
            cluster: &cluster.reference(),
            request: &self.request(&applier, &cluster, config).await?,
            update: None,
            reporter,
        };
        let mut recorder = Invocation {
            progress,
            diagnostics,
        };
        let options = ApplyOptions::of(config);
        Ok(applier.apply(write, &options, &mut recorder).await?)
    }
}

struct Invocation<'a> {
    progress: SendProgress<'a>,
    diagnostics: &'a mut Diagnostics,
}

impl StateRecorder for Invocation<'_> {
    fn diagnostics(&mut self) -> &mut Diagnostics {
        self.diagnostics
    }

    fn rolling_out(&mut self, is_under_way: bool) {
        if is_under_way {
            (self.progress)("waiting for every node to be ready");
        }
    }
}

impl OperationAction {
    fn unsafe_change(&self) -> Option<&'static str> {
        UnsafeChange::of_operation(self.1).map(UnsafeChange::name)
    }

    fn timeout(&self, config: &Value) -> Result<Duration> {
        timeouts::action_limit(config, self.1.default_timeout())
    }

    /// A wait for the same request, if an earlier invocation left that going.
    async fn request(
        &self,
        rancher: &Rancher,
        cluster: &Cluster,
        config: &Value,
    ) -> Result<Request> {
        let request = Request::new(self.1, Trigger::once(), config);
        if config.get("start_over").is_true() {
            return Ok(request);
        }
        let found = rancher.control_plane(cluster).await;
        let action = format!("check for an unfinished {}", self.1);
        Ok(match found.and_then(Lookup::certain).or_cannot(action)? {
            Some(control_plane) => request.or_resumed(cluster, &control_plane),
            None => request,
        })
    }

    async fn announce(
        &self,
        rancher: &Rancher,
        cluster: &Cluster,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        let request = self.request(rancher, cluster, config).await?;
        let options = ApplyOptions::of(config);
        let state = ClusterState::read(rancher, cluster.clone()).await;
        let state = state.or_cannot(format!("check the {}", self.1))?;
        let checked = check_action(rancher, &state, &request, &options, diagnostics).await?;

        let mut warning = Diagnostic::warning(
            format!("Cluster {}: {}", cluster.reference(), self.1),
            format!("This action {}.", checked.announcement),
        );
        let rewritten = checked.restored_spec.map(|restored_spec| {
            spec::differences(cluster.spec(), restored_spec.applied_to(cluster).spec())
        });
        if let Some(rewritten) = rewritten.filter(|rewritten| !rewritten.is_empty()) {
            warning = warning.advise(format!(
                "Rancher puts back the snapshot's {}. An action cannot see the cluster's \
                 configuration: change the configuration to match, or the next apply overwrites \
                 the restored values.",
                listed(rewritten)
            ));
        }
        diagnostics.push(warning);
        if self.1.is_rotation() {
            let mut drain_plan = DrainPlan::new(cluster, &state);
            if DrainPlan::may_drain(cluster) {
                drain_plan.add_rotation(&state, rancher.version().await.ok());
            }
            check_drains(rancher, drain_plan, &options, diagnostics).await?;
        }
        Ok(())
    }
}
