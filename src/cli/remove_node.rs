//! `remove-node`: the `rke2_remove_node` action, for where there are no actions.

use std::io::{self, Write};
use std::time::Duration;

use super::{Outcome, with_session};
use crate::cluster::checks::Removal;
use crate::cluster::plan::{AllowedChanges, ApplyOptions, IgnoredBudgets, Syntax, UnsafeChange};
use crate::fields::duration;
use crate::kube::Reporter;

/// Remove one node from a cluster in the Rancher named by RANCHER_URL and RANCHER_TOKEN_KEY
///
/// Drains the node unless it has stopped reporting, deletes its Machine, and waits until that is
/// gone. Refuses to break etcd quorum, to take the last node of a role, or to start a drain that
/// can never end.
#[derive(clap::Args)]
pub struct RemoveNode {
    /// The cluster, as namespace/name or as its c-m-… id
    cluster_id: String,
    /// The Machine's name, such as custom-0a1b2c3d4e5f, or its node's if that is an EC2 instance id
    machine: String,
    /// Skip the drain and the checks of etcd and roles, for disaster recovery. This can destroy the cluster's data
    #[arg(long)]
    force: bool,
    /// Go ahead although a disruption budget can never let the drain end
    #[arg(long)]
    allow_blocked_drain: bool,
    /// A disruption budget for the pre-flight check to ignore. The name may end in *
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = IgnoredBudgets::parse_entry)]
    ignore_budget: Vec<String>,
    /// How long to wait
    #[arg(long, default_value = "15m", value_parser = duration::parse_timeout)]
    timeout: Duration,
}

impl RemoveNode {
    pub fn run(self) -> Outcome {
        // A closed pipe must not stop a removal half way.
        let progress = |line: &str| drop(writeln!(io::stdout(), "{line}"));
        with_session(async |session| {
            let applier = session.applier(self.timeout)?;
            let removal =
                Removal::prepare(&applier, &self.cluster_id, &self.machine, self.force).await?;
            let Some(removal) = removal else {
                progress(&Removal::nothing_to_do(&self.machine));
                return Ok(());
            };

            let allowed = self
                .allow_blocked_drain
                .then_some(UnsafeChange::BlockedDrain);
            let options = ApplyOptions {
                allowed: AllowedChanges(Vec::from_iter(allowed)),
                ignored_budgets: IgnoredBudgets(self.ignore_budget.clone()),
                syntax: Syntax::CommandLine,
                ..ApplyOptions::default()
            };
            let reporter = Reporter::new(removal.subject()).with_listener(&progress);
            applier.remove_node(&removal, &options, &reporter).await
        })
    }
}
