//! What "ready" means for `rke2_cluster_sync`, and waiting for it.

use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::rollout;
use crate::kube::{Check, Error};
use crate::rancher::{Cluster, Machine, Machines, Node, Rancher, Role};
use crate::terraform::{Diagnostic, Diagnostics, Value};

const BETWEEN_CHECKS: Duration = Duration::from_secs(5);
/// Looks come closer than the checks, so that a short break is seen too.
const WHILE_CONFIRMING: Duration = Duration::from_secs(1);

pub fn minimum_argument(role: Role) -> &'static str {
    match role {
        Role::Etcd => "min_etcd_nodes",
        Role::ControlPlane => "min_control_plane_nodes",
        Role::Worker => "min_worker_nodes",
    }
}

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    let minimums = Role::ALL.map(|role| (minimum_argument(role), 0));
    for (name, least) in minimums.into_iter().chain([("state_confirm", 1)]) {
        let count = config.get(name);
        let is_valid = count.as_int().is_some_and(|count| count >= least);
        if !(is_valid || count.is_null() || count.is_unknown()) {
            let detail = format!("Set {name} to a whole number from {least} up, or leave it out.");
            diagnostics.push(Diagnostic::error(format!("Invalid {name}"), detail).at(name));
        }
    }
}

/// The conditions that a resource's arguments set.
pub struct Readiness<'a> {
    pub rancher: &'a Rancher,
    pub arguments: &'a Value,
}

impl Readiness<'_> {
    /// Looks once, asking only Rancher and nothing in the cluster.
    pub async fn check(&self, cluster: &Cluster) -> Result<Check<()>, Error> {
        let (rollout, machines, connection) = tokio::try_join!(
            rollout::check(self.rancher, cluster),
            self.rancher.machines(cluster),
            self.rancher.check_connection(cluster.management_id()),
        )?;
        let unlisted = self.rancher.unlisted_nodes(cluster, &machines);
        let mut reasons = self.shortfalls(&machines, &unlisted.await?);
        if let (Check::Pending(reason), _) | (_, Check::Pending(reason)) = (rollout, connection) {
            reasons.push(reason);
        }
        if reasons.is_empty() {
            return Ok(Check::Done(()));
        }
        let stragglers: Vec<_> = machines
            .all
            .iter()
            .filter(|machine| !machine.is_ready())
            .collect();
        if !stragglers.is_empty() {
            reasons.push(format!("not ready: {}", Machine::describe(stragglers)));
        }
        Ok(Check::Pending(reasons.join("; ")))
    }

    /// Waits until every look has found the cluster ready for the whole confirmation period.
    pub async fn wait(&self, cluster: &Cluster) -> Result<(), Error> {
        let what = format!("cluster {}", cluster.reference());
        let mut wait = self.rancher.wait(&what);
        let (mut held, mut last_seen) = (Duration::ZERO, None);
        loop {
            let check = self.check_afresh(cluster).await;
            if check != Ok(Check::Done(())) {
                (held, last_seen) = (Duration::ZERO, None);
                wait.step(check).await?;
                continue;
            }
            // An outage between two looks is time in which nothing was seen.
            if let Some(previous) = last_seen.replace(Instant::now()) {
                held += previous.elapsed().min(BETWEEN_CHECKS);
            }
            let left = confirmation(self.arguments).saturating_sub(held);
            if left.is_zero() {
                return Ok(());
            }
            if self.rancher.deadline.has_passed() {
                return Err(Error::TimedOut(format!(
                    "it had been ready for {} of the {} seconds that state_confirm asks for",
                    held.as_secs(),
                    confirmation(self.arguments).as_secs()
                )));
            }
            self.rancher
                .deadline
                .pause(left.min(WHILE_CONFIRMING))
                .await?;
        }
    }

    async fn check_afresh(&self, cluster: &Cluster) -> Result<Check<()>, Error> {
        let cluster = self.rancher.reread(cluster).await?;
        match self.check(&cluster).await? {
            Check::Done(()) if self.arguments.get("wait_catalogs").as_bool() == Some(true) => {
                self.rancher.check_catalogs(cluster.management_id()).await
            }
            check => Ok(check),
        }
    }

    /// An `unlisted` node stands in for its machine, which the user cannot see.
    fn shortfalls(&self, machines: &Machines, unlisted: &[Node]) -> Vec<String> {
        let is_empty = machines.all.is_empty() && unlisted.is_empty();
        let shortfall = |role| {
            let seen = machines
                .staying()
                .filter(|machine| machine.roles().has(role));
            let unseen = unlisted.iter().filter(|node| node.has(role));
            let holders = Vec::from_iter(
                seen.map(Machine::is_ready)
                    .chain(unseen.map(Node::is_ready)),
            );
            let ready = holders.iter().filter(|is_ready| **is_ready).count();
            match count(self.arguments, minimum_argument(role)) {
                wanted if ready < wanted => {
                    Some(format!("{ready} of {wanted} {role} nodes are ready"))
                }
                // Rancher's own message does not say which of the three roles it lacks.
                _ if holders.is_empty() && !is_empty => {
                    Some(format!("no {role} node has registered"))
                }
                _ => None,
            }
        };
        Role::ALL.into_iter().filter_map(shortfall).collect()
    }
}

/// From the first of `state_confirm` checks to the last.
pub fn confirmation(arguments: &Value) -> Duration {
    let gaps = count(arguments, "state_confirm").saturating_sub(1);
    BETWEEN_CHECKS.saturating_mul(gaps.try_into().unwrap_or(u32::MAX))
}

fn count(arguments: &Value, name: &str) -> usize {
    let count = arguments.get(name).as_int();
    count
        .and_then(|count| count.try_into().ok())
        .unwrap_or_default()
}
