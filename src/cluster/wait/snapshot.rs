//! Waiting for a snapshot's object, without which it cannot be restored.
//!
//! Rancher 2.15 lists none while its planner waits for anything, and tries again each minute.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::state::ClusterState;
use crate::kube::{Error, Reporter, WaitFor, WaitStatus};
use crate::rancher::{Cluster, Machine, Rancher};

/// Three of Rancher's attempts.
const LONGEST: Duration = Duration::from_secs(200);
/// Older Ranchers list it at once, whatever the planner does.
const WITH_A_DEAD_MACHINE: Duration = Duration::from_secs(10);

/// The snapshots that a cluster had before a request.
pub struct NewSnapshots<'a> {
    rancher: &'a Rancher,
    cluster: &'a Cluster,
    earlier: HashSet<String>,
}

impl<'a> NewSnapshots<'a> {
    pub async fn before_request(rancher: &'a Rancher, cluster: &'a Cluster) -> Result<Self, Error> {
        let snapshots = rancher.snapshots(cluster).await?;
        let names = snapshots.iter().map(|snapshot| snapshot.name().to_owned());
        Ok(Self {
            rancher,
            cluster,
            earlier: names.collect(),
        })
    }

    /// The names of the new snapshots, once there is one that can be restored.
    pub async fn await_new(&self, reporter: &Reporter<'_>) -> Result<Vec<String>, Error> {
        let (started, rancher) = (Instant::now(), self.rancher.within(LONGEST));
        let look = || async {
            let mut snapshots = rancher.snapshots(self.cluster).await?;
            snapshots.retain(|snapshot| {
                !self.earlier.contains(snapshot.name()) && snapshot.status() == "successful"
            });
            if !snapshots.is_empty() {
                let names = snapshots.iter().map(|snapshot| snapshot.name().to_owned());
                return Ok(WaitStatus::Done(names.collect()));
            }
            let state = ClusterState::read(&rancher, self.cluster.clone()).await?;
            let machines = state.known_machines()?;
            let mut reason = "Rancher has not listed the snapshot yet".to_owned();
            let unready: Vec<_> = machines.staying().filter(|one| !one.is_ready()).collect();
            if !unready.is_empty() {
                reason += &format!(
                    ", and lists none while machines are not ready: {}",
                    Machine::describe(unready)
                );
            }
            if started.elapsed() > WITH_A_DEAD_MACHINE && machines.staying().any(Machine::is_dead) {
                return Err(Error::TimedOut(reason));
            }
            Ok(WaitStatus::pending(WaitFor::SnapshotObject, reason))
        };
        rancher.poller(reporter.clone()).until(look).await
    }
}
