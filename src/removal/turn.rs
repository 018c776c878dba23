//! Taking turns, so that two removals cannot each count on the machine that the other deletes.
//!
//! A removal marks its machine as claimed, and only then reads the others. Of two that overlap, at
//! least one sees the other's claim and steps back. A lock on the cluster would be simpler, but
//! on some Ranchers any write there reorders the API server's arguments and so restarts it.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};

use super::Removal;
use super::guard::{self, Verdict};
use crate::common::listed;
use crate::kube::{Deadline, Error};
use crate::rancher::{Machine, Machines, Role};

/// Holds the time of the claim.
const CLAIM: &str = "terraform-provider-rke2/removal-claimed-at";
/// After this, a claim is taken to be left over from a run that died.
const CLAIM_LASTS: SignedDuration = SignedDuration::from_mins(2);
/// From claiming to deleting. The rest of the claim's life allows for clocks that differ.
const TURN: Duration = Duration::from_secs(30);
/// One working worker that stays is enough, so a large cluster is not read machine by machine.
const WORKERS_TO_REREAD: usize = 8;
const READS_AT_ONCE: usize = 8;

const OUT_OF_REACH: &str = "Rancher cannot reach the cluster's API, so the health of its nodes is \
                            unknown, and a drain would never end. If etcd has lost quorum, remove \
                            its dead members with force, and restore a snapshot.";

impl Removal<'_> {
    /// What the guards say now, without writing anything.
    pub async fn judge(&self, deadline: &Deadline) -> Result<Verdict, Error> {
        let survey = self.rancher.survey(&self.cluster, deadline).await?;
        let machines = &survey.machines;
        let Some(target) = machines
            .named(self.machine.name())
            .filter(|target| !target.is_terminating())
        else {
            // Somebody else has deleted it, so there is nothing left to protect.
            return Ok(Verdict::Go);
        };
        if !survey.is_reachable && !target.node_name().is_empty() {
            return Ok(Verdict::Refuse(OUT_OF_REACH.into()));
        }
        if target.roles().has(Role::Etcd)
            && let Some(reason) = self.unseen_members(machines, deadline).await?
        {
            return Ok(Verdict::Wait(reason));
        }
        let mut others = self.others(machines);
        if machines.may_be_incomplete {
            others = match self.reread(others, deadline).await {
                // A machine that was deleted a moment ago is refused, and is still in the list.
                Err(error @ Error::Forbidden(_)) => return Ok(Verdict::Wait(error.to_string())),
                fresh => fresh?
                    .into_iter()
                    .map(|one| survey.corrected(one))
                    .collect(),
            };
        }
        Ok(guard::judge(target, &others, is_claimed))
    }

    /// Deletes the machine if the guards allow it both before and after claiming it.
    pub(super) async fn take_turn(&self, deadline: &Deadline) -> Result<Verdict, Error> {
        let verdict = self.judge(deadline).await?;
        if verdict != Verdict::Go {
            return Ok(verdict);
        }
        let turn = deadline.within(TURN);
        self.annotate(&[(CLAIM, Some(&Timestamp::now().to_string()))], &turn)
            .await?;
        let verdict = match self.judge(&turn).await? {
            Verdict::Go if turn.has_passed() => {
                Verdict::Wait("Rancher answers too slowly to check safely".into())
            }
            verdict => verdict,
        };
        if verdict == Verdict::Go {
            self.delete(&turn).await?;
        } else {
            self.annotate(&[(CLAIM, None)], deadline).await?;
            // Two that stepped back together must not come forward together.
            deadline
                .pause(Duration::from_millis(fastrand::u64(..500)))
                .await?;
        }
        Ok(verdict)
    }

    /// A hidden etcd member could be dead, and would still count against quorum.
    async fn unseen_members(
        &self,
        machines: &Machines,
        deadline: &Deadline,
    ) -> Result<Option<String>, Error> {
        let mut unlisted = self
            .rancher
            .unlisted_nodes(&self.cluster, machines, deadline)
            .await?;
        unlisted.retain(|node| node.is_etcd());
        let names = listed(unlisted.iter().map(|node| node.name()));
        Ok((!unlisted.is_empty()).then(|| {
            format!(
                "the token's user sees no machine for etcd node {names}, so quorum cannot be \
                 checked"
            )
        }))
    }

    /// A standard user's list comes from a cache, which can lack a claim made a moment ago.
    /// Leaving a worker out only makes the guards stricter.
    async fn reread(
        &self,
        listed: Vec<Machine>,
        deadline: &Deadline,
    ) -> Result<Vec<Machine>, Error> {
        let (servers, mut workers): (Vec<_>, Vec<_>) = listed
            .into_iter()
            .partition(|machine| machine.roles().is_server());
        workers.sort_by_key(|worker| (worker.is_terminating(), !guard::is_up(worker)));
        workers.truncate(WORKERS_TO_REREAD);
        let reads = stream::iter(servers.into_iter().chain(workers)).map(|machine| async move {
            let reference = self
                .reference
                .kind
                .named(machine.namespace(), machine.name());
            match self.rancher.client.get(&reference, deadline).await {
                Ok(fresh) => Ok(Some(Machine(fresh))),
                Err(Error::NotFound(_)) => Ok(None),
                Err(error) => Err(error),
            }
        });
        let fresh: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
        Ok(fresh.into_iter().flatten().collect())
    }
}

fn is_claimed(machine: &Machine) -> bool {
    let claimed_at = machine.annotation(CLAIM).parse::<Timestamp>();
    claimed_at.is_ok_and(|at| Timestamp::now().duration_since(at).abs() < CLAIM_LASTS)
}
