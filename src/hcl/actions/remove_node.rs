//! `rke2_remove_node`: deletes one Machine, and waits until it is gone.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::cluster::checks::Removal;
use crate::cluster::plan::{ApplyOptions, IgnoredBudgets, UnsafeChange};
use crate::hcl::cluster_id::{cluster_id_attribute, validate_cluster_id};
use crate::hcl::{Session, timeouts};
use crate::kube::Reporter;
use crate::rancher::Rancher;
use crate::terraform::Presence::{Optional, Required};
use crate::terraform::{Action, Block, Diagnostic, Diagnostics, Result, SendProgress, Value};

const DESCRIPTION: &str = "Removes one node by deleting its Machine, and waits until it is gone. \
                           Use it before terminating an instance, or after one has died: a stale \
                           Machine stalls every later rollout.\n\nThe node is drained first, \
                           unless it has stopped reporting. The action refuses to break etcd \
                           quorum, to remove the last node, or last working node, of a role, to \
                           start a drain that can never end, and to act while the cluster is \
                           unreachable. Concurrent removals run one at a time. Removing a server \
                           restarts the nodes that joined through it, and removing a dead machine \
                           withdraws a certificate rotation that has stalled. A custom node's host \
                           is left running; a pool's machine is destroyed and replaced.\n\nNeeds \
                           Terraform 1.14. Elsewhere, `terraform-provider-rke2 remove-node \
                           CLUSTER_ID MACHINE` does the same.";

const UNSAFE_CHANGES: &[UnsafeChange] = &[UnsafeChange::BlockedDrain];
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(15);

pub struct RemoveNode(pub Arc<Session>);

#[async_trait]
impl Action for RemoveNode {
    fn schema(&self) -> Block {
        Block::new(
            DESCRIPTION,
            [
                cluster_id_attribute(),
                Required.text(
                    "machine",
                    "The Machine's name, which is `machine_name` in `rke2_nodes`, or the EC2 \
                     instance id that its node is named after. If the Machine no longer exists, \
                     the action only warns.",
                ),
                Optional.flag(
                    "force",
                    "Skips the drain and the checks, for disaster recovery or a deletion that is \
                     stuck. It unpauses the cluster, and does not wait for etcd to drop a member \
                     where that may never happen. This can destroy the cluster's data. The removal \
                     is still refused if another machine has the same node name. Defaults to \
                     `false`.",
                ),
                UnsafeChange::attribute(UNSAFE_CHANGES),
                IgnoredBudgets::attribute(),
                timeouts::action_attribute(DEFAULT_TIMEOUT),
            ],
        )
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_cluster_id(config, diagnostics);
        UnsafeChange::validate(UNSAFE_CHANGES, config, diagnostics);
        IgnoredBudgets::validate(config, diagnostics);
        diagnostics.extend(timeouts::action_limit(config, DEFAULT_TIMEOUT).err());
    }

    /// Only warns: the same apply may bring the nodes that make the removal safe.
    async fn plan(&self, config: &Value, diagnostics: &mut Diagnostics) -> Result {
        if let Ok(rancher) = self.0.briefly()
            && !config.has_unknown()
        {
            let announcement = announcement(&rancher, config, diagnostics).await;
            diagnostics.push(announcement.unwrap_or_else(Diagnostic::into_warning));
        }
        Ok(())
    }

    async fn invoke(
        &self,
        config: &Value,
        progress: SendProgress<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        let applier = self
            .0
            .applier(timeouts::action_limit(config, DEFAULT_TIMEOUT)?)?;
        let Some(removal) = prepare(&applier, config).await? else {
            diagnostics.push(nothing_to_do(config));
            return Ok(());
        };
        let reporter = Reporter::new(removal.subject()).with_listener(progress);
        applier
            .remove_node(&removal, &ApplyOptions::of(config), &reporter)
            .await
    }
}

fn nothing_to_do(config: &Value) -> Diagnostic {
    let detail = Removal::nothing_to_do(config.get("machine").text());
    Diagnostic::warning("No node is removed", detail)
}

async fn prepare(rancher: &Rancher, config: &Value) -> Result<Option<Removal>> {
    let [cluster_id, machine] = ["cluster_id", "machine"].map(|name| config.get(name).text());
    Removal::prepare(rancher, cluster_id, machine, config.get("force").is_true()).await
}

async fn announcement(
    rancher: &Rancher,
    config: &Value,
    diagnostics: &mut Diagnostics,
) -> Result<Diagnostic> {
    let Some(removal) = prepare(rancher, config).await? else {
        return Ok(nothing_to_do(config));
    };
    let options = ApplyOptions::of(config);
    if let Err(refusal) = removal.preflight(rancher, &options, diagnostics).await {
        let warning = refusal.into_warning();
        diagnostics.push(warning.advise("The removal would currently be refused."));
    }
    removal.announcement(rancher).await
}
