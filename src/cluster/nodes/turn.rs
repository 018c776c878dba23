//! Taking turns, so that two removals cannot each count on the machine that the other deletes.
//!
//! A removal marks its machine as claimed, and only then reads the others. Of two that overlap, at
//! least one sees the other's claim and steps back. A lock on the cluster would be simpler, but
//! on some Ranchers any write there reorders the API server's arguments and so restarts it.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};

use super::{Removal, Verdict, guard};
use crate::kube::{Check, Error, Lookup};
use crate::rancher::{Machine, Machines, Pen, Rancher, Role, Survey};
use crate::terraform::Progress;
use crate::wording::listed;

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

impl Removal {
    /// What the guards say now, without writing anything.
    pub async fn judge(&self, rancher: &Rancher) -> Result<Verdict, Error> {
        let survey = rancher.survey(&self.cluster).await?;
        let machines = &survey.machines;
        let target = match machines.find(self.machine.name()) {
            Lookup::Present(target) if !target.is_terminating() => target,
            Lookup::Unseen(reason) if !self.remaining(rancher).await?.is_gone() => {
                return Ok(Verdict::Wait(reason.to_string()));
            }
            // Somebody else has deleted it, so there is nothing left to protect.
            _ => return Ok(Verdict::Go),
        };
        if !survey.is_reachable && !target.node_name().is_empty() {
            return Ok(Verdict::Refuse(OUT_OF_REACH.into()));
        }
        if target.roles().has(Role::Etcd)
            && let Some(reason) = self.unseen_members(rancher, machines).await?
        {
            return Ok(Verdict::Wait(reason));
        }
        let mut others = self.others(machines);
        if machines.may_be_incomplete {
            others = match reread(rancher, &survey, others).await {
                // A machine that was deleted a moment ago is refused, and is still in the list.
                Err(error @ Error::Forbidden(_)) => return Ok(Verdict::Wait(error.to_string())),
                fresh => fresh?,
            };
        }
        Ok(
            match (guard::judge(target, &others, is_claimed), self.floor) {
                (Verdict::Go, Some(floor)) => guard::judge_routine(target, &others, floor),
                (verdict, _) => verdict,
            },
        )
    }

    /// Returns what would be lost if the guards refuse.
    pub(super) async fn delete_in_turn(
        &self,
        pen: &Pen,
        progress: Progress<'_>,
    ) -> Result<Option<String>, Error> {
        let mut wait = pen.wait("the removal's turn");
        let mut said = String::new();
        loop {
            let check = match self.take_turn(pen).await {
                Ok(Verdict::Go) => Ok(Check::Done(None)),
                Ok(Verdict::Refuse(loss)) => Ok(Check::Done(Some(loss))),
                Ok(Verdict::Wait(reason)) => {
                    if reason != said {
                        progress(&format!("Waiting: {reason}"));
                        said.clone_from(&reason);
                    }
                    Ok(Check::Pending(format!(
                        "nothing was deleted, because {reason}"
                    )))
                }
                // Waiting would not give the user the right to write.
                Err(error @ Error::Forbidden(_)) => return Err(error),
                Err(error) => Err(error),
            };
            if let Some(refusal) = wait.step(check).await? {
                return Ok(refusal);
            }
        }
    }

    /// Deletes the machine if the guards allow it both before and after claiming it.
    async fn take_turn(&self, pen: &Pen) -> Result<Verdict, Error> {
        let verdict = self.judge(pen).await?;
        if verdict != Verdict::Go {
            return Ok(verdict);
        }
        let turn = pen.within(TURN);
        self.annotate(&turn, &[(CLAIM, Some(&Timestamp::now().to_string()))])
            .await?;
        let verdict = match self.judge(&turn).await? {
            Verdict::Go if turn.deadline.has_passed() => {
                Verdict::Wait("Rancher answers too slowly to check safely".into())
            }
            verdict => verdict,
        };
        if verdict == Verdict::Go {
            self.delete(&turn).await?;
        } else {
            self.annotate(pen, &[(CLAIM, None)]).await?;
            // Two that stepped back together must not come forward together.
            pen.deadline
                .pause(Duration::from_millis(fastrand::u64(..500)))
                .await?;
        }
        Ok(verdict)
    }

    /// A hidden etcd member could be dead, and would still count against quorum.
    async fn unseen_members(
        &self,
        rancher: &Rancher,
        machines: &Machines,
    ) -> Result<Option<String>, Error> {
        let mut unlisted = rancher.unlisted_nodes(&self.cluster, machines).await?;
        unlisted.retain(|node| node.is_etcd());
        let names = listed(unlisted.iter().map(|node| node.name()));
        Ok((!unlisted.is_empty()).then(|| {
            format!(
                "the token's user sees no machine for etcd node {names}, so quorum cannot be \
                 checked"
            )
        }))
    }
}

/// A standard user's list can lack a claim made a moment ago. Leaving a worker out only makes the
/// guards stricter.
async fn reread(
    rancher: &Rancher,
    survey: &Survey,
    listed: Vec<Machine>,
) -> Result<Vec<Machine>, Error> {
    let (servers, mut workers): (Vec<_>, Vec<_>) = listed
        .into_iter()
        .partition(|machine| machine.roles().is_server());
    workers.sort_by_key(|worker| (worker.is_terminating(), !guard::is_up(worker)));
    workers.truncate(WORKERS_TO_REREAD);
    let reads = stream::iter(servers.into_iter().chain(workers))
        .map(|machine| async move { survey.reread(rancher, &machine).await?.certain() });
    let fresh: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
    Ok(fresh.into_iter().flatten().collect())
}

fn is_claimed(machine: &Machine) -> bool {
    let claimed_at = machine.annotation(CLAIM).parse::<Timestamp>();
    claimed_at.is_ok_and(|at| Timestamp::now().duration_since(at).abs() < CLAIM_LASTS)
}
