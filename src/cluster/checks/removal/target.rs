//! One machine that is to go: finding it, checking its removal, and saying what that does.

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};

use super::rules::{self, RemovalDecision};
use crate::cluster::checks::preflight::check_drains;
use crate::cluster::checks::rejoin_warning;
use crate::cluster::plan::{ApplyOptions, DrainPlan, Syntax};
use crate::cluster::state::{ClusterState, PauseEffect, Unpause, require_cluster};
use crate::kube::{Error, Lookup, ObjectRef, label};
use crate::rancher::machine::is_instance_id;
use crate::rancher::{Cluster, Machine, Machines, Rancher, Role};
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::{failure, listed, listed_if_any};

/// Holds the time of the claim.
pub const CLAIM: &str = "terraform-provider-rke2/removal-claimed-at";
/// After this, a claim is taken to be left over from a run that died.
const CLAIM_LASTS: SignedDuration = SignedDuration::from_mins(2);
/// One working worker that stays is enough, so a large cluster is not read machine by machine.
const WORKERS_TO_REREAD: usize = 8;
const READS_AT_ONCE: usize = 8;

const OUT_OF_REACH: &str = "Rancher cannot reach the cluster's API, so the health of its nodes is \
                            unknown, and a drain would never end. If etcd has lost quorum, remove \
                            its dead members with force, and restore a snapshot.";

/// As it was when it was found.
pub struct Removal {
    pub cluster: Cluster,
    pub machine: Machine,
    pub reference: ObjectRef,
    pub force: bool,
    /// How many working etcd members must stay, for a removal that is routine.
    pub min_etcd_nodes: Option<usize>,
    /// The most that it may do about a pause; `None` for any.
    shown: Option<PauseEffect>,
    has_siblings: bool,
    /// The only machines that the checks read, if they do not read all.
    among: Option<Vec<Machine>>,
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
        let action = format!("list the machines of cluster {}", cluster.reference());
        let failed = |error| failure(&action, &error);
        let machines = rancher.machines(&cluster).await.map_err(failed)?;
        let kind = rancher.machine_kind().await.map_err(failed)?;
        let name = name.trim();
        let same_name =
            (machines.all.iter()).filter(|machine| !name.is_empty() && machine.node_name() == name);
        let machine = match (machines.find(name), Vec::from_iter(same_name).as_slice()) {
            (Lookup::Present(machine), _) => machine,
            (_, [machine]) if is_instance_id(name) => *machine,
            (Lookup::Gone, [])
                if label::is_subdomain(name)
                    && rancher.look(&kind.named(cluster.namespace(), name)).await
                        == Ok(Lookup::Gone) =>
            {
                return Ok(None);
            }
            (_, same_name) => return Err(not_found(&cluster, &machines, same_name, name)),
        };
        Ok(Some(Self {
            reference: kind.named(machine.namespace(), machine.name()),
            machine: machine.clone(),
            cluster,
            force,
            min_etcd_nodes: None,
            shown: None,
            among: None,
            has_siblings: machines
                .staying()
                .any(|other| other.name() != machine.name()),
        }))
    }

    /// For a resource that ends the host itself, and has no `force`. `min_etcd_nodes` working etcd members
    /// must stay.
    pub async fn routine(
        rancher: &Rancher,
        cluster: &Cluster,
        machine: &Machine,
        min_etcd_nodes: usize,
    ) -> Result<Self, Diagnostic> {
        let reference = rancher.machine_reference(cluster, machine.name()).await;
        let failed = |error| failure(format!("read machine {}", machine.name()), &error);
        Ok(Self {
            reference: reference.map_err(failed)?,
            machine: machine.clone(),
            cluster: cluster.clone(),
            force: false,
            min_etcd_nodes: Some(min_etcd_nodes),
            shown: None,
            among: None,
            // The rules keep the last one.
            has_siblings: true,
        })
    }

    /// Refuses to do more about a pause than the plan has shown.
    pub fn within(self, shown: PauseEffect) -> Self {
        let shown = Some(shown);
        Self { shown, ..self }
    }

    /// For one of many workers whose drains have passed the pre-flight check together. The rules
    /// count on the `cover` alone, and leaving a worker out only makes them stricter. `all` is a
    /// recent list of the cluster's machines.
    pub fn covered_by(self, cover: &[&Machine], all: &[Machine]) -> Self {
        let matters = |one: &&Machine| {
            one.roles().is_server()
                || one.host_name() == self.machine.host_name()
                || cover.iter().any(|it| it.name() == one.name())
        };
        let among = Some(all.iter().filter(matters).cloned().collect());
        Self { among, ..self }
    }

    /// Completes "To do that, …".
    pub fn how_to_force(&self, syntax: Syntax) -> String {
        match (self.min_etcd_nodes, syntax) {
            (None, Syntax::Hcl) => "set force".into(),
            (None, Syntax::CommandLine) => "pass --force".into(),
            (Some(_), _) => format!(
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
        let (name, cluster) = (self.machine.name(), self.cluster.reference());
        format!("machine {name} ({roles}) of cluster {cluster}")
    }

    /// What follows the deletion, as a sentence.
    pub fn host_outcome(&self) -> String {
        match self.machine.pool() {
            Some(pool) => format!("Its host is destroyed, and pool {pool} builds another."),
            None if self.min_etcd_nodes.is_some() => "Its host can then be terminated.".into(),
            None => "Its host is left as it is: terminate it afterwards.".into(),
        }
    }

    /// Which server a node joined is in its plan, and a cluster's owner cannot read that.
    pub fn restarts(&self) -> Option<String> {
        (self.machine.roles().is_server() && !self.machine.node_name().is_empty()).then(|| {
            "Every node that joined through this server restarts to join another one. That means \
             some workers, and all other servers if this is the init node."
                .into()
        })
    }

    /// The pre-flight check, which `force` skips along with the drain.
    pub async fn preflight(
        &self,
        rancher: &Rancher,
        options: &ApplyOptions,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        if self.restarts().is_some() {
            diagnostics.extend(rejoin_warning(rancher, &self.cluster, &[&self.machine]).await);
        }
        if !self.force && !self.machine.node_name().is_empty() && self.among.is_none() {
            let drain_plan = DrainPlan::of_removal(&self.cluster, [&self.machine]);
            check_drains(rancher, drain_plan, options, diagnostics).await?;
        }
        Ok(())
    }

    /// Refuses what not even `force` overrides, and says what a pause calls for.
    pub async fn precheck(&self, rancher: &Rancher) -> Result<Option<Unpause>, Diagnostic> {
        let failed = |error| self.unchecked(&error);
        let refuse = |reason| self.refusal(reason).advise("The machine was not deleted.");

        let state = self.read_state(rancher).await.map_err(failed)?;
        let machines = state.known_machines().map_err(failed)?;
        let target = match machines.find(self.machine.name()) {
            Lookup::Present(target) => target,
            Lookup::Gone | Lookup::Unseen(_) => &self.machine,
        };
        let unlisted = rancher.unlisted_nodes(&self.cluster, machines);
        let unlisted = unlisted.await.map_err(failed)?;
        if let Some(reason) = rules::shared_node(target, &self.others(machines), &unlisted) {
            return Err(refuse(reason));
        }
        if !state.is_paused() {
            return Ok(None);
        }
        let plane = state.known_control_plane().map_err(failed)?;
        let is_lost = target.is_dead() || !target.has_joined();
        let unpause = Unpause::plan(&state.cluster, &plane, is_lost, self.force).map_err(refuse)?;
        if self.shown.is_some_and(|shown| unpause.effect() > shown) {
            return Err(refuse(format!(
                "The cluster is paused, so the removal would do more than the plan showed: {} Plan \
                 again.",
                unpause.announcement()
            )));
        }
        Ok(Some(unpause))
    }

    /// Of a cluster that is being deleted too, whose machines may need help to go.
    pub async fn read_state(&self, rancher: &Rancher) -> Result<ClusterState, Error> {
        let cluster = rancher.get(&self.cluster.reference()).await?;
        if cluster.uid() != self.cluster.uid() {
            return Err(Error::Replaced);
        }
        ClusterState::read_among(rancher, Cluster(cluster), self.among.as_deref()).await
    }

    fn unchecked(&self, error: &Error) -> Diagnostic {
        failure(format!("check the removal of {}", self.subject()), error)
    }

    pub fn refusal(&self, reason: String) -> Diagnostic {
        Diagnostic::error(format!("Refusing to remove {}", self.subject()), reason)
    }

    pub async fn remaining(&self, rancher: &Rancher) -> Result<Lookup<Machine>, Error> {
        let found = Lookup::from_read(rancher.get(&self.reference).await)?;
        // A standard user's role names the machines that exist. If it still names the cluster and
        // the other machines, this one was dropped because it is gone.
        if let Lookup::Unseen(Error::Forbidden(_)) = found {
            rancher.get(&self.cluster.reference()).await?;
            let machines = match &self.among {
                Some(among) => rancher.machines_again(&self.cluster, among).await?,
                None => rancher.machines(&self.cluster).await?,
            };
            let is_blind = self.has_siblings && machines.all.is_empty();
            if !is_blind && !machines.lists(self.machine.name()) {
                return Ok(Lookup::Gone);
            }
        }
        Ok(found
            .map(Machine::unconfirmed)
            .unless_recreated(|live| live.uid() == self.machine.uid()))
    }

    pub fn others(&self, machines: &Machines) -> Vec<Machine> {
        let mut others = machines.all.clone();
        others.retain(|other| other.name() != self.machine.name());
        others
    }

    /// What the rules say now, without writing anything.
    pub async fn decide(&self, rancher: &Rancher) -> Result<RemovalDecision, Error> {
        let state = self.read_state(rancher).await?;
        let machines = state.known_machines()?;
        let target = match machines.find(self.machine.name()) {
            Lookup::Present(target) if !target.is_terminating() => target,
            Lookup::Unseen(reason) if !self.remaining(rancher).await?.is_gone() => {
                return Ok(RemovalDecision::Wait(reason.to_string()));
            }
            // Somebody else has deleted it, so there is nothing left to protect.
            _ => return Ok(RemovalDecision::Go),
        };
        if !state.is_reachable() && !target.node_name().is_empty() {
            return Ok(RemovalDecision::Refuse(OUT_OF_REACH.into()));
        }
        if target.roles().has(Role::Etcd)
            && let Some(reason) = self.unseen_members(rancher, machines).await?
        {
            return Ok(RemovalDecision::Wait(reason));
        }
        let mut others = self.others(machines);
        if machines.may_be_incomplete {
            others = match reread(rancher, &state, others).await {
                // A machine that was deleted a moment ago is refused, and is still in the list.
                Err(error @ Error::Forbidden(_)) => {
                    return Ok(RemovalDecision::Wait(error.to_string()));
                }
                fresh => fresh?,
            };
        }
        Ok(rules::decision(
            target,
            &others,
            is_claimed,
            self.min_etcd_nodes,
        ))
    }

    /// Only a warning: the same apply may bring the nodes that make the removal safe.
    pub async fn announcement(&self, rancher: &Rancher) -> Result<Diagnostic, Diagnostic> {
        let subject = self.subject();
        let unpause = self.precheck(rancher).await?.map(Unpause::announcement);
        let effects = [Some(self.host_outcome()), self.restarts(), unpause];
        let effects = Vec::from_iter(effects.into_iter().flatten()).join(" ");
        let decision = self.decide(rancher).await;
        let decision = decision.map_err(|error| self.unchecked(&error))?;
        let deletes = |detail| Diagnostic::warning(format!("This deletes {subject}"), detail);
        Ok(match (decision, self.force) {
            (RemovalDecision::Refuse(loss), false) => Diagnostic::warning(
                format!("Removing {subject} would currently be refused"),
                loss,
            ),
            (RemovalDecision::Refuse(loss), true) => deletes(format!(
                "The node is not drained, and force overrides this refusal: {loss} {effects}"
            )),
            (_, true) => deletes(format!("The node is not drained. {effects}")),
            (_, false) => deletes(effects),
        })
    }

    /// A hidden etcd member could be dead, and would still count against quorum.
    async fn unseen_members(
        &self,
        rancher: &Rancher,
        machines: &Machines,
    ) -> Result<Option<String>, Error> {
        let unlisted = rancher.unlisted_nodes(&self.cluster, machines).await?;
        let members = unlisted.iter().filter(|node| node.is_etcd());
        Ok(listed_if_any(members.map(|node| node.name())).map(|names| {
            format!(
                "the token's user sees no machine for etcd node {names}, so quorum cannot be \
                 checked"
            )
        }))
    }
}

/// A standard user's list can lack a claim made a moment ago. Leaving a worker out only makes the
/// rules stricter.
async fn reread(
    rancher: &Rancher,
    state: &ClusterState,
    listed: Vec<Machine>,
) -> Result<Vec<Machine>, Error> {
    let (servers, mut workers): (Vec<_>, Vec<_>) = listed
        .into_iter()
        .partition(|machine| machine.roles().is_server());
    workers.sort_by_key(|worker| (worker.is_terminating(), !worker.is_up()));
    workers.truncate(WORKERS_TO_REREAD);
    let reads = stream::iter(servers.into_iter().chain(workers))
        .map(|machine| async move { state.reread_machine(rancher, &machine).await?.certain() });
    let fresh: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
    Ok(fresh.into_iter().flatten().collect())
}

fn is_claimed(machine: &Machine) -> bool {
    let claimed_at = machine.annotation(CLAIM).parse::<Timestamp>();
    claimed_at.is_ok_and(|at| Timestamp::now().duration_since(at).abs() < CLAIM_LASTS)
}

fn not_found(
    cluster: &Cluster,
    machines: &Machines,
    same_name: &[&Machine],
    name: &str,
) -> Diagnostic {
    let advice = if !same_name.is_empty() {
        format!(
            "That is the name of a Node. Give the name of its Machine: {}.",
            listed(same_name.iter().map(|machine| machine.name()))
        )
    } else if machines.may_be_incomplete {
        "It may have been removed already, or the token's user may not have access to it yet. The \
         rke2_nodes data source lists the names."
            .into()
    } else {
        "The rke2_nodes data source lists the names.".into()
    };
    let cluster = cluster.reference();
    let detail = format!("Cluster {cluster} has no machine {name:?}. {advice}");
    Diagnostic::error("Machine not found", detail).at("machine")
}
