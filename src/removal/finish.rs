//! Seeing a deletion through: clearing what it would hang on, and waiting until it has ended.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::pause::Lifting;
use super::{Removal, SKIP_DRAIN, guard};
use crate::kube::{Check, Deadline, Error, Kind, Wait};
use crate::operations;
use crate::rancher::Machine;
use crate::terraform::Progress;

const SKIP_MEMBER_REMOVAL: [(&str, Option<&str>); 1] =
    [("rke.cattle.io/etcd-force-remove", Some("true"))];
const BOOTSTRAP: Kind = Kind {
    group: "rke.cattle.io",
    version: "v1",
    plural: "rkebootstraps",
    name: "RKEBootstrap",
};

/// Unpausing a cluster wakes none of its machines, and any write to one does.
const WOKEN: &str = "terraform-provider-rke2/woken-at";
const BETWEEN_WAKINGS: Duration = Duration::from_secs(5);

impl Removal<'_> {
    pub(super) async fn finish(
        &self,
        lifting: Option<Lifting>,
        progress: Progress<'_>,
        deadline: &Deadline,
    ) -> Result<(), Error> {
        self.skip_what_would_hang(progress, deadline).await?;
        if let Some(lifting) = lifting {
            progress(&lifting.announcement());
            if let Some(operation) = lifting.withdraws {
                operations::withdraw(self.rancher, &self.cluster, operation, deadline).await?;
            }
        }
        // Before Rancher 2.14, a machine does not show that it has met a pause.
        let may_be_asleep = lifting.is_some() || self.machine.is_terminating();
        let mut woken: Option<Instant> = None;
        let mut wait = Wait::new("the machine to go", deadline);
        loop {
            let look = async {
                let Some(machine) = self.remaining(deadline).await? else {
                    return Ok(Check::Done(()));
                };
                if (may_be_asleep || machine.is("Paused"))
                    && woken.is_none_or(|at| at.elapsed() > BETWEEN_WAKINGS)
                {
                    // A pass of the planner that began before the withdrawal may pause it again.
                    if lifting.is_some() {
                        self.rancher.unpause(&self.cluster, deadline).await?;
                    }
                    let now = Timestamp::now().to_string();
                    self.annotate(&[(WOKEN, Some(&now))], deadline).await?;
                    woken = Some(Instant::now());
                }
                Ok(Check::Pending(machine.deletion_message()))
            };
            if wait.step(look.await).await?.is_some() {
                return Ok(());
            }
        }
    }

    /// A silent node cannot be drained, and Rancher's hook can wait for ever to drop an etcd member.
    async fn skip_what_would_hang(
        &self,
        progress: Progress<'_>,
        deadline: &Deadline,
    ) -> Result<(), Error> {
        let survey = self.rancher.survey(&self.cluster, deadline).await?;
        let Some(target) = survey.machines.named(self.machine.name()) else {
            return Ok(());
        };
        let others = self.others(&survey.machines);
        if !self.force && guard::is_gone_for_good(target, &others) {
            progress("Its node has stopped reporting, so it is not drained");
            self.annotate(&SKIP_DRAIN, deadline).await?;
        }
        if self.force && guard::hook_may_hang(target, &others, survey.is_reachable) {
            let client = &self.rancher.client;
            let name = target.text("/spec/bootstrap/configRef/name");
            let reference = BOOTSTRAP.named(target.namespace(), name);
            if let Some(bootstrap) = client.get_if_visible(&reference, deadline).await? {
                progress("Rancher is told not to wait for etcd to drop the member");
                let told = client
                    .annotate(&reference, bootstrap.uid(), &SKIP_MEMBER_REMOVAL, deadline)
                    .await;
                self.unless_gone(told, deadline).await?;
            }
        }
        Ok(())
    }

    /// What may be holding the deletion up, as sentences.
    pub(super) async fn remedy(&self, deadline: &Deadline) -> String {
        let deadline = deadline.renewed(Duration::from_secs(5));
        let survey = self.rancher.survey(&self.cluster, &deadline).await;
        let mut dead = survey.map_or_else(|_| Vec::new(), |survey| self.others(&survey.machines));
        dead.retain(|other| other.is_dead() && !other.is_terminating());
        if guard::is_member(&self.machine) && !dead.is_empty() {
            format!(
                "A server goes only when every node that joined it has been given another, which \
                 dead machines hold up. Remove these too: {}.",
                Machine::describe(&dead)
            )
        } else {
            "If the drain is stuck, as on a pod disruption budget, set force to skip it.".into()
        }
    }

    /// The machine as it is now; `None` once it is gone.
    pub(super) async fn remaining(&self, deadline: &Deadline) -> Result<Option<Machine>, Error> {
        match self.rancher.client.get(&self.reference, deadline).await {
            Ok(live) if live.uid() == self.machine.uid() => Ok(Some(Machine(live))),
            Ok(_) | Err(Error::NotFound(_)) => Ok(None),
            // A standard user's role names the machines that exist. If it still names the cluster
            // and the other machines, this one was dropped because it is gone.
            Err(refusal @ Error::Forbidden(_)) => {
                self.rancher
                    .client
                    .get(&self.cluster.reference(), deadline)
                    .await?;
                let machines = self.rancher.machines(&self.cluster, deadline).await?;
                let is_gone = machines.named(self.machine.name()).is_none()
                    && !(self.has_siblings && machines.all.is_empty());
                if is_gone { Ok(None) } else { Err(refusal) }
            }
            Err(error) => Err(error),
        }
    }
}
