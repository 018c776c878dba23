//! What "ready" means for `rke2_cluster_sync`, and waiting for it.

use std::mem::take;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;

use crate::cluster::state::{ChangedPaths, ClusterState};
use crate::cluster::wait::SETTLING;
use crate::kube::{Error, Reason, Reporter, WaitCondition, WaitFor, WaitStatus};
use crate::rancher::{Cluster, Machine, Machines, ManagementNode, Rancher, Reachability, Role};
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
            diagnostics.push(Diagnostic::invalid(name, detail));
        }
    }
}

/// Holds once every look has found the cluster ready for the whole confirmation period.
struct Confirmation<'a> {
    rancher: &'a Rancher,
    arguments: &'a Value,
    cluster: &'a Cluster,
    held: Duration,
    last_seen: Option<Instant>,
}

#[async_trait]
impl WaitCondition for Confirmation<'_> {
    type Output = ();

    async fn check(&mut self) -> Result<WaitStatus<()>, Error> {
        let (rancher, arguments) = (self.rancher, self.arguments);
        let (held, last_seen) = (take(&mut self.held), self.last_seen.take());
        let state = ClusterState::read_whole(rancher, rancher.reread(self.cluster).await?).await?;
        let mut status = check(rancher, arguments, &state).await?;
        if status == WaitStatus::Done(()) && arguments.get("wait_catalogs").is_true() {
            status = rancher
                .check_catalogs(state.cluster.management_id())
                .await?;
        }
        if let WaitStatus::Pending(reason) = status {
            // The caller has added the time in which a cluster that looks ready must stay so.
            return match rancher.deadline.remaining().saturating_sub(SETTLING) {
                Duration::ZERO => Err(Error::TimedOut(reason.message)),
                left => Ok(WaitStatus::Pending(reason.look_again_within(left))),
            };
        }
        // An outage between two looks is time in which nothing was seen.
        let gap = last_seen.map(|previous| previous.elapsed().min(BETWEEN_CHECKS));
        (self.held, self.last_seen) = (held + gap.unwrap_or_default(), Some(Instant::now()));
        // Rancher reports a cluster as ready for some seconds after it hands out a change.
        let needed = match state.is_quiet() {
            true => confirmation(arguments),
            false => confirmation(arguments).max(SETTLING),
        };
        let message = format!(
            "the cluster is ready, and must stay so for {} seconds",
            needed.as_secs()
        );
        Ok(match needed.saturating_sub(self.held) {
            Duration::ZERO => WaitStatus::Done(()),
            left => WaitStatus::Pending(
                Reason::new(WaitFor::Confirmation, message)
                    .look_again_within(left.min(WHILE_CONFIRMING)),
            ),
        })
    }
}

/// Looks once, asking only Rancher and nothing in the cluster.
pub async fn check(
    rancher: &Rancher,
    arguments: &Value,
    state: &ClusterState,
) -> Result<WaitStatus<()>, Error> {
    let machines = state.known_machines()?;
    let (lag, unlisted) = tokio::try_join!(
        state.lag_with_pools(rancher, &ChangedPaths::Whole),
        rancher.unlisted_nodes(&state.cluster, machines)
    )?;
    let is_disconnected = state.reachability() != Reachability::Ready;
    let disconnection = is_disconnected.then(|| "Rancher cannot reach the cluster's API".into());
    let mut reasons = shortfalls(arguments, machines, &unlisted);
    reasons.extend(lag.map(|lag| lag.message).or(disconnection));
    if reasons.is_empty() {
        return Ok(WaitStatus::Done(()));
    }
    let unready = Vec::from_iter(machines.all.iter().filter(|one| !one.is_ready()));
    if !unready.is_empty() {
        reasons.push(format!("not ready: {}", Machine::describe(unready)));
    }
    Ok(WaitStatus::pending(WaitFor::NodeReady, reasons.join("; ")))
}

pub async fn wait(rancher: &Rancher, arguments: &Value, cluster: &Cluster) -> Result<(), Error> {
    let mut condition = Confirmation {
        rancher,
        arguments,
        cluster,
        held: Duration::ZERO,
        last_seen: None,
    };
    let reporter = Reporter::new(format!("cluster {}", cluster.reference()));
    rancher.poller(reporter).run(&mut condition).await
}

/// An `unlisted` node stands in for its machine, which the user cannot see.
fn shortfalls(arguments: &Value, machines: &Machines, unlisted: &[ManagementNode]) -> Vec<String> {
    let is_empty = machines.all.is_empty() && unlisted.is_empty();
    let shortfall = |role| {
        let seen = machines
            .staying()
            .filter(|machine| machine.roles().has(role));
        let unseen = unlisted.iter().filter(|node| node.has(role));
        let holders = Vec::from_iter(
            seen.map(Machine::is_ready)
                .chain(unseen.map(ManagementNode::is_ready)),
        );
        let ready = holders.iter().filter(|is_ready| **is_ready).count();
        match count(arguments, minimum_argument(role)) {
            wanted if ready < wanted => Some(format!("{ready} of {wanted} {role} nodes are ready")),
            // Rancher's own message does not say which of the three roles it lacks.
            _ if holders.is_empty() && !is_empty => Some(format!("no {role} node has registered")),
            _ => None,
        }
    };
    Role::ALL.into_iter().filter_map(shortfall).collect()
}

/// From the first of `state_confirm` checks to the last.
pub fn confirmation(arguments: &Value) -> Duration {
    let gaps = count(arguments, "state_confirm").saturating_sub(1);
    BETWEEN_CHECKS.saturating_mul(gaps.try_into().unwrap_or(u32::MAX))
}

fn count(arguments: &Value, name: &str) -> usize {
    let count = arguments.get(name).as_int().unwrap_or_default();
    count.try_into().unwrap_or_default()
}
