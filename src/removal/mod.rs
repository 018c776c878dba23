//! Removing one node, for the action and the subcommand. No other code deletes a Machine.

mod finish;
mod guard;
mod pause;
mod turn;

pub use guard::Verdict;

use crate::common::{failure, listed, require_cluster};
use crate::kube::{Check, Deadline, Error, ObjectRef, Wait};
use crate::rancher::{Cluster, Machine, Machines, Rancher};
use crate::terraform::{Diagnostic, Progress};
use pause::Lifting;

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

    /// What else the deletion does to the cluster, as sentences. Fails with what not even `force`
    /// overrides. Writes nothing.
    pub async fn side_effects(&self, deadline: &Deadline) -> Result<Vec<String>, Diagnostic> {
        let lifting = self.clear_way(deadline).await?;
        Ok(self
            .restarts()
            .into_iter()
            .chain(lifting.map(Lifting::announcement))
            .collect())
    }

    /// Which server a node joined is in its plan, and a cluster's owner cannot read that.
    fn restarts(&self) -> Option<String> {
        (self.machine.roles().is_server() && !self.machine.node_name().is_empty()).then(|| {
            "Every node that joined through it restarts, to join another: some workers, and all \
             other servers if it is the init node."
                .into()
        })
    }

    async fn clear_way(&self, deadline: &Deadline) -> Result<Option<Lifting>, Diagnostic> {
        let failed = |error| failure(format!("check the removal of {}", self.subject()), &error);
        let refuse = |reason| self.refusal(reason).advise("Nothing was deleted.");
        let rancher = self.rancher;
        let survey = rancher
            .survey(&self.cluster, deadline)
            .await
            .map_err(failed)?;
        let target = survey.machines.named(self.machine.name());
        let target = target.unwrap_or(&self.machine);
        let unlisted = rancher.unlisted_nodes(&self.cluster, &survey.machines, deadline);
        let unlisted = unlisted.await.map_err(failed)?;
        if let Some(reason) = guard::shared_node(target, &self.others(&survey.machines), &unlisted)
        {
            return Err(refuse(reason));
        }
        if !survey.is_paused {
            return Ok(None);
        }
        let cluster = rancher
            .reread(&self.cluster, deadline)
            .await
            .map_err(failed)?;
        let control_plane = rancher.control_plane(&cluster, deadline).await;
        let control_plane = control_plane.map_err(failed)?.unwrap_or_default();
        Lifting::plan(&cluster, &control_plane, target, self.force)
            .map(Some)
            .map_err(refuse)
    }

    fn refusal(&self, reason: String) -> Diagnostic {
        Diagnostic::error(format!("Refusing to remove {}", self.subject()), reason)
    }

    /// Deletes the machine once the guards allow it, and waits until it is gone.
    pub async fn run(&self, progress: Progress<'_>, deadline: &Deadline) -> Result<(), Diagnostic> {
        let failed = |error| failure(format!("remove {}", self.subject()), &error);
        let lifting = self.clear_way(deadline).await?;
        if self.force {
            self.delete(deadline).await.map_err(failed)?;
        } else if !self.machine.is_terminating()
            && let Some(loss) = self
                .delete_in_turn(progress, deadline)
                .await
                .map_err(failed)?
        {
            return Err(self.refusal(loss).advise(
                "Nothing was deleted. To remove it anyway, as in disaster recovery, set force.",
            ));
        }
        progress(&format!("Deleting {}", self.subject()));

        self.restarts().inspect(|restarts| progress(restarts));
        if let Err(error) = self.finish(lifting, progress, deadline).await {
            return Err(failed(error).advise(format!(
                "The deletion goes on in Rancher, and running this again waits for it. {}",
                self.remedy(deadline).await
            )));
        }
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
            Err(Error::Forbidden(_)) if self.remaining(deadline).await == Ok(None) => Ok(()),
            other => other,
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
