//! Removing one node, for whoever asks. No other code deletes a Machine.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::time::Instant;

use super::Applier;
use super::operate::withdraw_operation;
use crate::cluster::checks::removal::{CLAIM, rules};
use crate::cluster::checks::{Removal, RemovalDecision};
use crate::cluster::diagnosis::Diagnosis;
use crate::cluster::plan::{ApplyOptions, Syntax};
use crate::cluster::state::Unpause;
use crate::kube::{Error, Kind, Lookup, Reporter, WaitCondition, WaitFor, WaitStatus};
use crate::rancher::machine::EXCLUDE_DRAINING;
use crate::rancher::{Machine, WriteClient};
use crate::terraform::Diagnostic;
use crate::wording::failure;

const SKIP_DRAIN: [(&str, Option<&str>); 2] = [
    (EXCLUDE_DRAINING, Some("true")),
    (
        "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach",
        Some("true"),
    ),
];

/// From claiming to deleting. The rest of the claim's life allows for clocks that differ.
const CLAIM_TO_DELETION: Duration = Duration::from_secs(30);
const SKIP_MEMBER_REMOVAL: [(&str, Option<&str>); 1] =
    [("rke.cattle.io/etcd-force-remove", Some("true"))];
const BOOTSTRAP: Kind = Kind::new("rke.cattle.io", "v1", "rkebootstraps", "RKEBootstrap");
/// Unpausing a cluster wakes none of its machines, and any write to one does.
const WOKEN: &str = "terraform-provider-rke2/woken-at";
const BETWEEN_WAKINGS: Duration = Duration::from_secs(5);

const NOT_DELETED: &str = "The machine was not deleted.";

impl Applier {
    /// Deletes the machine once the checks allow it, and waits until it is gone.
    pub async fn remove_node(
        &self,
        removal: &Removal,
        options: &ApplyOptions,
        reporter: &Reporter<'_>,
    ) -> Result<(), Diagnostic> {
        let unpause = removal.precheck(self).await?;
        // These are of no use once the machine is gone, so they cannot wait for the diagnostics.
        let mut warnings = Vec::new();
        let checked = removal.preflight(self, options, &mut warnings).await;
        for warning in warnings {
            reporter.report(&format!("{}. {}", warning.summary, warning.detail));
        }
        checked.map_err(|refusal| refusal.advise(NOT_DELETED))?;

        let run = RemovalRun {
            client: &self.client,
            removal,
            reporter,
            syntax: options.syntax,
        };
        if removal.force {
            run.delete().await.map_err(|error| run.failed(&error))?;
        } else if !removal.machine.is_terminating() {
            run.delete_if_safe().await?;
        }
        reporter.report(&format!("Deleting {}", removal.subject()));
        (removal.restarts()).inspect(|restarts| reporter.report(restarts));
        if let Err(error) = run.finish(unpause).await {
            let failed = Diagnosis::explain(self, &removal.cluster, run.failed(&error), &error);
            return Err(failed.await.advise(format!(
                "The deletion continues in Rancher. Run this again to wait for it. {}",
                run.remedy().await
            )));
        }
        let (name, host) = (removal.machine.name(), removal.host_outcome());
        reporter.report(&format!("Removed machine {name}. {host}"));
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct RemovalRun<'a> {
    client: &'a WriteClient,
    removal: &'a Removal,
    reporter: &'a Reporter<'a>,
    syntax: Syntax,
}

impl RemovalRun<'_> {
    fn failed(&self, error: &Error) -> Diagnostic {
        failure(format!("remove {}", self.removal.subject()), error)
    }

    async fn delete(&self) -> Result<(), Error> {
        // This comes first, or the drain would start evicting pods.
        if self.removal.force {
            self.annotate(&SKIP_DRAIN).await?;
        }
        let (reference, uid) = (&self.removal.reference, self.removal.machine.uid());
        let deleted = self.client.delete(reference, uid).await;
        self.unless_gone(deleted).await
    }

    async fn annotate(&self, annotations: &[(&str, Option<&str>)]) -> Result<(), Error> {
        let (reference, uid) = (&self.removal.reference, self.removal.machine.uid());
        let written = self.client.annotate(reference, uid, annotations).await;
        self.unless_gone(written).await
    }

    /// A write that fails because the machine has gone meanwhile is no failure.
    async fn unless_gone(&self, written: Result<(), Error>) -> Result<(), Error> {
        match written {
            Err(Error::NotFound(_)) => Ok(()),
            Err(Error::Forbidden(_))
                if self.removal.remaining(self.client).await == Ok(Lookup::Gone) =>
            {
                Ok(())
            }
            other => other,
        }
    }

    async fn delete_if_safe(&self) -> Result<(), Diagnostic> {
        let mut condition = Deleted {
            run: self,
            may_be_deleted: false,
        };
        let poller = self.client.poller(self.reporter.clone());
        match poller.run(&mut condition).await.flatten() {
            Ok(RemovalDecision::Refuse(loss)) => Err(self.removal.refusal(loss).advise(format!(
                "{NOT_DELETED} To remove it anyway, as in disaster recovery, {}.",
                self.removal.how_to_force(self.syntax)
            ))),
            Ok(_) => Ok(()),
            Err(error) if condition.may_be_deleted => Err(self.failed(&error)),
            Err(error) => Err(self.failed(&error).advise(NOT_DELETED)),
        }
    }

    async fn finish(&self, unpause: Option<Unpause>) -> Result<(), Error> {
        self.skip_what_would_hang().await?;
        if let Some(unpause) = unpause {
            self.reporter.report(&unpause.announcement());
            if let Some(operation) = unpause.withdraws {
                withdraw_operation(self.client, &self.removal.cluster, operation).await?;
            }
        }
        let mut condition = Gone {
            run: self,
            unpauses: unpause.is_some(),
            woken: None,
        };
        let poller = self.client.poller(self.reporter.clone());
        poller.run(&mut condition).await
    }

    /// A node that does not report cannot be drained, and Rancher's hook can wait for ever to drop
    /// an etcd member.
    async fn skip_what_would_hang(&self) -> Result<(), Error> {
        let (client, removal, reporter) = (self.client, self.removal, self.reporter);
        let state = removal.read_state(client).await?;
        let machines = state.known_machines()?;
        let Lookup::Present(target) = machines.find(removal.machine.name()) else {
            return Ok(());
        };
        let others = removal.others(machines);
        if !removal.force && rules::is_gone_for_good(target, &others) {
            reporter.report("Its node has stopped reporting, so it is not drained");
            self.annotate(&SKIP_DRAIN).await?;
        }
        if removal.force && rules::hook_may_hang(target, &others, state.is_reachable()) {
            let name = target.text("/spec/bootstrap/configRef/name");
            let reference = BOOTSTRAP.named(target.namespace(), name);
            if let Lookup::Present(bootstrap) = client.look(&reference).await? {
                reporter.report("Rancher is told not to wait for etcd to drop the member");
                let told = client.annotate(&reference, bootstrap.uid(), &SKIP_MEMBER_REMOVAL);
                self.unless_gone(told.await).await?;
            }
        }
        Ok(())
    }

    /// What may be holding the deletion up, as sentences.
    async fn remedy(&self) -> String {
        let (removal, brief) = (self.removal, self.client.renewed(Duration::from_secs(5)));
        let state = removal.read_state(&brief).await;
        let machines = state.and_then(|state| state.machines);
        let mut dead = removal.others(&machines.unwrap_or_default());
        dead.retain(|other| other.is_dead() && !other.is_terminating());
        if removal.machine.is_etcd_member() && !dead.is_empty() {
            format!(
                "Rancher removes a server only after moving the nodes that joined through it to \
                 another server, and dead machines block that step. Remove these too: {}.",
                Machine::describe(&dead)
            )
        } else {
            format!(
                "If the drain is stuck, as on a pod disruption budget, {} to skip it.",
                removal.how_to_force(self.syntax)
            )
        }
    }
}

/// Holds once the machine is deleted, or the rules refuse that.
///
/// It is a lock, so that two removals cannot each count on the machine that the other deletes.
///
/// A removal marks its machine as claimed, and only then reads the others. Of two that overlap, at
/// least one sees the other's claim and steps back. A lock on the cluster would be simpler, but
/// on some Ranchers any write there reorders the API server's arguments and so restarts it.
struct Deleted<'a> {
    run: &'a RemovalRun<'a>,
    may_be_deleted: bool,
}

#[async_trait]
impl WaitCondition for Deleted<'_> {
    type Output = Result<RemovalDecision, Error>;

    async fn check(&mut self) -> Result<WaitStatus<Self::Output>, Error> {
        Ok(match self.try_to_delete().await {
            Ok(RemovalDecision::Wait(reason)) => WaitStatus::pending(WaitFor::NodeRemoval, reason),
            // Waiting would not give the user the right to write.
            ended @ (Ok(_) | Err(Error::Forbidden(_))) => WaitStatus::Done(ended),
            Err(error) => return Err(error),
        })
    }
}

impl Deleted<'_> {
    /// Deletes the machine if the rules allow it both before and after claiming it.
    async fn try_to_delete(&mut self) -> Result<RemovalDecision, Error> {
        let (run, removal) = (self.run, self.run.removal);
        let decision = removal.decide(run.client).await?;
        if decision != RemovalDecision::Go {
            return Ok(decision);
        }
        let client = &run.client.within(CLAIM_TO_DELETION);
        let claimed = RemovalRun { client, ..*run };
        let now = Timestamp::now().to_string();
        claimed.annotate(&[(CLAIM, Some(&now))]).await?;
        let decision = match removal.decide(client).await? {
            RemovalDecision::Go if client.deadline.has_passed() => {
                RemovalDecision::Wait("Rancher answers too slowly to check safely".into())
            }
            decision => decision,
        };
        if decision == RemovalDecision::Go {
            self.may_be_deleted = true;
            claimed.delete().await?;
        } else {
            run.annotate(&[(CLAIM, None)]).await?;
            // Two that stepped back together must not come forward together.
            let jitter = Duration::from_millis(fastrand::u64(..500));
            run.client.deadline.pause(jitter).await?;
        }
        Ok(decision)
    }
}

/// Holds once the machine is gone. Until then it wakes a machine that a pause may have put to sleep.
struct Gone<'a> {
    run: &'a RemovalRun<'a>,
    unpauses: bool,
    woken: Option<Instant>,
}

#[async_trait]
impl WaitCondition for Gone<'_> {
    type Output = ();

    async fn check(&mut self) -> Result<WaitStatus<()>, Error> {
        let (client, removal) = (self.run.client, self.run.removal);
        let Some(machine) = removal.remaining(client).await?.certain()? else {
            return Ok(WaitStatus::Done(()));
        };
        // Before Rancher 2.14, a machine does not show that it has met a pause.
        let may_be_asleep =
            self.unpauses || removal.machine.is_terminating() || machine.has_met_pause();
        if may_be_asleep && self.woken.is_none_or(|at| at.elapsed() > BETWEEN_WAKINGS) {
            // A pass of the planner that began before the rotation was withdrawn may pause it
            // again.
            if self.unpauses {
                client.unpause(&removal.cluster).await?;
            }
            let now = Timestamp::now().to_string();
            self.run.annotate(&[(WOKEN, Some(&now))]).await?;
            self.woken = Some(Instant::now());
        }
        let message = machine.deletion_message();
        Ok(WaitStatus::pending(WaitFor::Deletion, message))
    }
}
