//! One machine that is to go: finding it, and what its removal does.

use super::{Lifting, guard};
use crate::cluster::preflight::{self, Disruption};
use crate::cluster::{Terms, require_cluster};
use crate::kube::{Error, Lookup, ObjectRef, label};
use crate::rancher::machine::{EXCLUDE_DRAINING, is_instance_id};
use crate::rancher::{Cluster, Machine, Machines, Pen, Rancher};
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::{failure, listed};

pub(super) const SKIP_DRAIN: [(&str, Option<&str>); 2] = [
    (EXCLUDE_DRAINING, Some("true")),
    (
        "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach",
        Some("true"),
    ),
];

/// As it was when it was found.
pub struct Removal {
    pub(super) cluster: Cluster,
    pub(super) machine: Machine,
    pub(super) reference: ObjectRef,
    pub(super) force: bool,
    /// How many working etcd members must stay, for a removal that is routine.
    pub(super) floor: Option<usize>,
    has_siblings: bool,
}

impl Removal {
    /// Finds the machine among the cluster's own; `None` if it is definitely gone. Writes nothing.
    pub async fn prepare(
        rancher: &Rancher,
        cluster_id: &str,
        name: &str,
        force: bool,
    ) -> Result<Option<Self>, Diagnostic> {
        let cluster = require_cluster(rancher, cluster_id)
            .await
            .map_err(|error| error.at("cluster_id"))?;
        let failed = |error| {
            failure(
                format!("list the machines of cluster {}", cluster.reference()),
                &error,
            )
        };
        let machines = rancher.machines(&cluster).await.map_err(failed)?;
        let kind = rancher.machine_kind().await.map_err(failed)?;
        let name = name.trim();
        let namesakes = machines
            .all
            .iter()
            .filter(|machine| !name.is_empty() && machine.node_name() == name);
        let machine = match (machines.find(name), Vec::from_iter(namesakes).as_slice()) {
            (Lookup::Present(machine), _) => machine,
            (_, [machine]) if is_instance_id(name) => *machine,
            (Lookup::Gone, [])
                if label::is_subdomain(name)
                    && rancher.look(&kind.named(cluster.namespace(), name)).await
                        == Ok(Lookup::Gone) =>
            {
                return Ok(None);
            }
            (_, namesakes) => return Err(not_found(&cluster, &machines, namesakes, name)),
        };
        Ok(Some(Self {
            reference: kind.named(machine.namespace(), machine.name()),
            machine: machine.clone(),
            cluster,
            force,
            floor: None,
            has_siblings: machines
                .staying()
                .any(|other| other.name() != machine.name()),
        }))
    }

    /// For a resource that ends the host itself, and has no `force`. `floor` working etcd members
    /// must stay.
    pub async fn routine(
        rancher: &Rancher,
        cluster: &Cluster,
        machine: &Machine,
        floor: usize,
    ) -> Result<Self, Diagnostic> {
        let reference = rancher.machine_reference(cluster, machine.name()).await;
        let failed = |error| failure(format!("read machine {}", machine.name()), &error);
        Ok(Self {
            reference: reference.map_err(failed)?,
            machine: machine.clone(),
            cluster: cluster.clone(),
            force: false,
            floor: Some(floor),
            // The guards keep the last one.
            has_siblings: true,
        })
    }

    /// Completes "To do that, …".
    pub(super) fn how_to_force(&self) -> String {
        match self.floor {
            None => "set force".into(),
            Some(_) => format!(
                "run `terraform-provider-rke2 remove-node --force {} {}`",
                self.cluster.reference(),
                self.machine.name()
            ),
        }
    }

    /// For a removal that [`Removal::prepare`] finds no machine for.
    pub fn nothing_to_do(name: &str) -> String {
        format!(
            "There is no machine {:?}, so nothing is removed. It may be gone already.",
            name.trim()
        )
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
            None if self.floor.is_some() => "Its host can then be ended.".into(),
            None => "Its host is left as it is: terminate it afterwards.".into(),
        }
    }

    /// What else the deletion does to the cluster, as sentences. Fails with what not even `force`
    /// overrides. Writes nothing.
    pub async fn side_effects(&self, rancher: &Rancher) -> Result<Vec<String>, Diagnostic> {
        let lifting = self.clear_way(rancher).await?;
        Ok(self
            .restarts()
            .into_iter()
            .chain(lifting.map(Lifting::announcement))
            .collect())
    }

    /// Which server a node joined is in its plan, and a cluster's owner cannot read that.
    pub(super) fn restarts(&self) -> Option<String> {
        (self.machine.roles().is_server() && !self.machine.node_name().is_empty()).then(|| {
            "Every node that joined through it restarts, to join another: some workers, and all \
             other servers if it is the init node."
                .into()
        })
    }

    /// The pre-flight check, which `force` skips along with the drain.
    pub async fn preflight(
        &self,
        rancher: &Rancher,
        terms: &Terms,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        if !self.force && !self.machine.node_name().is_empty() {
            let disruption = Disruption::of_removal(&self.cluster, [&self.machine]);
            preflight::review(rancher, &disruption, terms, diagnostics).await?;
        }
        Ok(())
    }

    /// Refuses what not even `force` overrides, and says what a pause calls for.
    pub async fn clear_way(&self, rancher: &Rancher) -> Result<Option<Lifting>, Diagnostic> {
        let failed = |error| failure(format!("check the removal of {}", self.subject()), &error);
        let refuse = |reason| self.refusal(reason).advise("Nothing was deleted.");

        let survey = rancher.survey(&self.cluster).await.map_err(failed)?;
        let target = match survey.machines.find(self.machine.name()) {
            Lookup::Present(target) => target,
            Lookup::Gone | Lookup::Unseen(_) => &self.machine,
        };
        let unlisted = rancher.unlisted_nodes(&self.cluster, &survey.machines);
        let unlisted = unlisted.await.map_err(failed)?;
        if let Some(reason) = guard::shared_node(target, &self.others(&survey.machines), &unlisted)
        {
            return Err(refuse(reason));
        }
        if !survey.is_paused {
            return Ok(None);
        }
        let cluster = rancher.reread(&self.cluster).await.map_err(failed)?;
        let control_plane = rancher.control_plane(&cluster).await;
        let control_plane = control_plane
            .and_then(Lookup::certain)
            .map_err(failed)?
            .unwrap_or_default();
        Lifting::plan(&cluster, &control_plane, target, self.force)
            .map(Some)
            .map_err(refuse)
    }

    pub(super) fn refusal(&self, reason: String) -> Diagnostic {
        Diagnostic::error(format!("Refusing to remove {}", self.subject()), reason)
    }

    pub(super) async fn delete(&self, pen: &Pen) -> Result<(), Error> {
        // This comes first, or the drain would start evicting pods.
        if self.force {
            self.annotate(pen, &SKIP_DRAIN).await?;
        }
        let deleted = pen.delete(&self.reference, self.machine.uid()).await;
        self.unless_gone(pen, deleted).await
    }

    pub(super) async fn annotate(
        &self,
        pen: &Pen,
        annotations: &[(&str, Option<&str>)],
    ) -> Result<(), Error> {
        let written = pen
            .annotate(&self.reference, self.machine.uid(), annotations)
            .await;
        self.unless_gone(pen, written).await
    }

    /// A write that fails because the machine has gone meanwhile is no failure.
    pub(super) async fn unless_gone(
        &self,
        rancher: &Rancher,
        written: Result<(), Error>,
    ) -> Result<(), Error> {
        match written {
            Err(Error::NotFound(_)) => Ok(()),
            Err(Error::Forbidden(_)) if self.remaining(rancher).await == Ok(Lookup::Gone) => Ok(()),
            other => other,
        }
    }

    /// The machine as it is now.
    pub(super) async fn remaining(&self, rancher: &Rancher) -> Result<Lookup<Machine>, Error> {
        let found = Lookup::from_read(rancher.get(&self.reference).await)?;
        // A standard user's role names the machines that exist. If it still names the cluster and
        // the other machines, this one was dropped because it is gone.
        if let Lookup::Unseen(Error::Forbidden(_)) = found {
            rancher.get(&self.cluster.reference()).await?;
            let machines = rancher.machines(&self.cluster).await?;
            let is_blind = self.has_siblings && machines.all.is_empty();
            if !is_blind && !machines.lists(self.machine.name()) {
                return Ok(Lookup::Gone);
            }
        }
        Ok(found
            .map(Machine)
            .unless_namesake(|live| live.uid() == self.machine.uid()))
    }

    pub(super) fn others(&self, machines: &Machines) -> Vec<Machine> {
        let others = machines
            .all
            .iter()
            .filter(|machine| machine.name() != self.machine.name());
        others.cloned().collect()
    }
}

fn not_found(
    cluster: &Cluster,
    machines: &Machines,
    namesakes: &[&Machine],
    name: &str,
) -> Diagnostic {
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
        "The rke2_nodes data source lists the names.".into()
    };
    let detail = format!(
        "Cluster {} has no machine {name:?}. {advice}",
        cluster.reference()
    );
    Diagnostic::error("Machine not found", detail).at("machine")
}
