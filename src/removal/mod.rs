//! Removing one node, for the action and the subcommand. No other code deletes a Machine.

mod guard;
mod turn;

pub use guard::Verdict;

use crate::common::{failure, listed, require_cluster};
use crate::kube::{Check, Deadline, Error, Kind, ObjectRef, Wait, until};
use crate::rancher::{Cluster, Machine, Machines, Rancher};
use crate::terraform::{Diagnostic, Progress};

const SKIP_DRAIN: [(&str, Option<&str>); 2] = [
    (
        "machine.cluster.x-k8s.io/exclude-node-draining",
        Some("true"),
    ),
    (
        "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach",
        Some("true"),
    ),
];
const SKIP_MEMBER_REMOVAL: [(&str, Option<&str>); 1] =
    [("rke.cattle.io/etcd-force-remove", Some("true"))];

const BOOTSTRAP: Kind = Kind {
    group: "rke.cattle.io",
    version: "v1",
    plural: "rkebootstraps",
    name: "RKEBootstrap",
};

/// One machine that is to go, as it was when it was found.
pub struct Removal<'a> {
    rancher: &'a Rancher,
    cluster: Cluster,
    machine: Machine,
    reference: ObjectRef,
    force: bool,
    has_siblings: bool,
}

impl<'a> Removal<'a> {
    /// Finds the machine among the cluster's own. Writes nothing.
    pub async fn prepare(
        rancher: &'a Rancher,
        cluster_id: &str,
        name: &str,
        force: bool,
        deadline: &Deadline,
    ) -> Result<Self, Diagnostic> {
        let cluster = require_cluster(rancher, cluster_id, deadline)
            .await
            .map_err(|error| error.at("cluster_id"))?;
        let failed = |error| {
            failure(
                format!("list the machines of cluster {}", cluster.reference()),
                &error,
            )
        };
        let machines = rancher.machines(&cluster, deadline).await.map_err(failed)?;
        let kind = rancher.machine_kind(deadline).await.map_err(failed)?;
        let machine = machines
            .named(name.trim())
            .ok_or_else(|| not_found(&cluster, &machines, name.trim()))?;
        Ok(Self {
            rancher,
            reference: kind.named(machine.namespace(), machine.name()),
            machine: machine.clone(),
            cluster,
            force,
            has_siblings: machines
                .staying()
                .any(|other| other.name() != machine.name()),
        })
    }

    /// "machine custom-1 (worker) of cluster a/b".
    pub fn subject(&self) -> String {
        let roles = listed(self.machine.roles().iter());
        format!(
            "machine {} ({roles}) of cluster {}",
            self.machine.name(),
            self.cluster.reference()
        )
    }

    /// What follows the deletion, as a sentence.
    pub fn aftermath(&self) -> String {
        match self.machine.pool() {
            Some(pool) => format!("Its host is destroyed, and pool {pool} builds another."),
            None => "Its host is left as it is: terminate it afterwards.".into(),
        }
    }

    /// Deletes the machine once the guards allow it, and waits until it is gone.
    pub async fn run(&self, progress: Progress<'_>, deadline: &Deadline) -> Result<(), Diagnostic> {
        let failed = |error| failure(format!("remove {}", self.subject()), &error);
        if self.force {
            self.delete(deadline).await.map_err(failed)?;
        } else if !self.machine.is_terminating()
            && let Some(loss) = self
                .delete_in_turn(progress, deadline)
                .await
                .map_err(failed)?
        {
            let refusal = Diagnostic::error(format!("Refusing to remove {}", self.subject()), loss);
            return Err(refusal.advise(
                "Nothing was deleted. To remove it anyway, as in disaster recovery, set force.",
            ));
        }
        progress(&format!("Deleting {}", self.subject()));

        let gone = async {
            self.skip_what_would_hang(progress, deadline).await?;
            until("the machine to go", deadline, || self.check_gone(deadline)).await
        };
        gone.await.map_err(|error| {
            failed(error).advise(
                "The deletion goes on in Rancher, and running this again waits for it. If the \
                 drain is stuck, as on a pod disruption budget, set force to skip it.",
            )
        })?;
        progress(&format!(
            "Removed machine {}. {}",
            self.machine.name(),
            self.aftermath()
        ));
        Ok(())
    }

    /// Returns what would be lost if the guards refuse.
    async fn delete_in_turn(
        &self,
        progress: Progress<'_>,
        deadline: &Deadline,
    ) -> Result<Option<String>, Error> {
        let mut wait = Wait::new("the removal's turn", deadline);
        let mut said = String::new();
        loop {
            let check = match self.take_turn(deadline).await {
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

    async fn delete(&self, deadline: &Deadline) -> Result<(), Error> {
        // This comes first, or the drain would start evicting pods.
        if self.force {
            self.annotate(&SKIP_DRAIN, deadline).await?;
        }
        let deleted = self
            .rancher
            .client
            .delete(&self.reference, self.machine.uid(), deadline)
            .await;
        self.unless_gone(deleted, deadline).await
    }

    /// A silent node cannot be drained, and etcd without quorum cannot drop a member.
    async fn skip_what_would_hang(
        &self,
        progress: Progress<'_>,
        deadline: &Deadline,
    ) -> Result<(), Error> {
        let machines = self.rancher.machines(&self.cluster, deadline).await?;
        let Some(target) = machines.named(self.machine.name()) else {
            return Ok(());
        };
        let others = self.others(&machines);
        if !self.force && guard::is_gone_for_good(target, &others) {
            progress("Its node has stopped reporting, so it is not drained");
            self.annotate(&SKIP_DRAIN, deadline).await?;
        }
        if self.force && guard::has_lost_quorum(target, &others) {
            let client = &self.rancher.client;
            let reference = BOOTSTRAP.named(
                target.namespace(),
                target.text("/spec/bootstrap/configRef/name"),
            );
            if let Some(bootstrap) = client.get_if_visible(&reference, deadline).await? {
                progress(
                    "etcd has no quorum, so Rancher is told not to wait for it to drop the member",
                );
                let told = client
                    .annotate(&reference, bootstrap.uid(), &SKIP_MEMBER_REMOVAL, deadline)
                    .await;
                self.unless_gone(told, deadline).await?;
            }
        }
        Ok(())
    }

    async fn annotate(
        &self,
        annotations: &[(&str, Option<&str>)],
        deadline: &Deadline,
    ) -> Result<(), Error> {
        let written = self
            .rancher
            .client
            .annotate(&self.reference, self.machine.uid(), annotations, deadline)
            .await;
        self.unless_gone(written, deadline).await
    }

    /// A write that fails because the machine has gone meanwhile is no failure.
    async fn unless_gone(
        &self,
        written: Result<(), Error>,
        deadline: &Deadline,
    ) -> Result<(), Error> {
        match written {
            Err(Error::NotFound(_)) => Ok(()),
            Err(Error::Forbidden(_)) if self.check_gone(deadline).await == Ok(Check::Done(())) => {
                Ok(())
            }
            other => other,
        }
    }

    async fn check_gone(&self, deadline: &Deadline) -> Result<Check<()>, Error> {
        match self.rancher.client.get(&self.reference, deadline).await {
            Ok(live) if live.uid() == self.machine.uid() => {
                Ok(Check::Pending(Machine(live).deletion_message()))
            }
            Ok(_) | Err(Error::NotFound(_)) => Ok(Check::Done(())),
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
                if is_gone {
                    Ok(Check::Done(()))
                } else {
                    Err(refusal)
                }
            }
            Err(error) => Err(error),
        }
    }

    fn others(&self, machines: &Machines) -> Vec<Machine> {
        let others = machines
            .all
            .iter()
            .filter(|machine| machine.name() != self.machine.name());
        others.cloned().collect()
    }
}

/// A node's name is not accepted, since an autoscaling group can give it to a later instance.
fn not_found(cluster: &Cluster, machines: &Machines, name: &str) -> Diagnostic {
    let namesakes: Vec<_> = machines
        .all
        .iter()
        .filter(|machine| !name.is_empty() && machine.node_name() == name)
        .collect();
    let advice = if !namesakes.is_empty() {
        format!(
            "That is a node's name; give its machine's: {}.",
            listed(namesakes.iter().map(|machine| machine.name()))
        )
    } else if machines.may_be_incomplete {
        "It may have been removed already, or the token's user may not have access to it yet. The \
         rke2_nodes data source lists the names."
            .into()
    } else {
        "It may have been removed already. The rke2_nodes data source lists the names.".into()
    };
    let detail = format!(
        "Cluster {} has no machine {name:?}. {advice}",
        cluster.reference()
    );
    Diagnostic::error("Machine not found", detail).at("machine")
}
