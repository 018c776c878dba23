//! `ClusterState`: one reading of a cluster, which every check and every wait uses.

use futures_util::future::BoxFuture;

use crate::kube::{Error, Lookup, text};
use crate::rancher::{
    Cluster, ControlPlane, HealthEvidence, Machine, Machines, Rancher, Reachability, Role,
};

const UNCONFIRMED: &str =
    "the token's user sees none, but the control plane does not confirm that there are none";

#[derive(Clone, Debug)]
pub struct ClusterState {
    pub cluster: Cluster,
    /// Gone if there is none yet. A cluster member may not read it.
    pub control_plane: Lookup<ControlPlane>,
    pub machines: Result<Machines, Error>,
    /// What the machines' health rests on. Without it, no node counts as up.
    pub evidence: Result<HealthEvidence, Error>,
}

impl ClusterState {
    /// Fails only on an interrupt. What cannot be read makes checks and waits more careful.
    pub fn read(rancher: &Rancher, cluster: Cluster) -> BoxFuture<'_, Result<Self, Error>> {
        Self::read_among(rancher, cluster, None)
    }

    /// With only these machines, if they are given, for a cost that does not grow with the cluster.
    pub fn read_among<'a>(
        rancher: &'a Rancher,
        cluster: Cluster,
        among: Option<&'a [Machine]>,
    ) -> BoxFuture<'a, Result<Self, Error>> {
        Box::pin(async move {
            let machines = match among {
                Some(some) => rancher.machines_again(&cluster, some),
                None => rancher.machines(&cluster),
            };
            let (control_plane, mut machines, reachability, is_paused) = tokio::join!(
                rancher.control_plane(&cluster),
                machines,
                rancher.reachability(&cluster),
                rancher.is_paused(&cluster)
            );
            let mut listed = machines.iter().flat_map(|machines| &machines.all);
            let was_paused = listed.any(Machine::has_met_pause);
            let evidence = async {
                let is_paused = match is_paused? {
                    Lookup::Present(is_paused) => is_paused,
                    Lookup::Gone | Lookup::Unseen(_) => was_paused,
                };
                Ok(HealthEvidence {
                    reachability: reachability?,
                    is_paused,
                    nodes: match is_paused || was_paused {
                        true => Some(rancher.nodes(cluster.management_id()).await?),
                        false => None,
                    },
                })
            };
            let evidence = evidence.await;
            if let (Ok(machines), Ok(evidence)) = (&mut machines, &evidence) {
                let listed = machines.all.drain(..);
                machines.all = listed.map(|one| one.with_evidence(evidence)).collect();
            }
            let state = Self {
                cluster,
                control_plane: control_plane.unwrap_or_else(Lookup::Unseen),
                machines,
                evidence,
            };
            if state.errors().any(|error| *error == Error::Interrupted) {
                return Err(Error::Interrupted);
            }
            Ok(state)
        })
    }

    /// Like [`ClusterState::read`], for a caller that can look again: an outage is an error.
    pub async fn read_whole(rancher: &Rancher, cluster: Cluster) -> Result<Self, Error> {
        let state = Self::read(rancher, cluster).await?;
        let outage = state.errors().find(|error| !error.is_invisible()).cloned();
        outage.map_or(Ok(state), Err)
    }

    /// Reads the cluster itself again too. Fails if that is being deleted, or is another by now.
    pub async fn reread(rancher: &Rancher, cluster: &Cluster) -> Result<Self, Error> {
        Self::read(rancher, rancher.reread(cluster).await?).await
    }

    /// For a cluster whose control plane and machines were not looked at.
    pub fn unseen(cluster: Cluster) -> Self {
        let unread = Error::NotServed("it was not read".into());
        Self {
            cluster,
            control_plane: Lookup::Unseen(unread.clone()),
            machines: Err(unread.clone()),
            evidence: Err(unread),
        }
    }

    fn errors(&self) -> impl Iterator<Item = &Error> {
        let of_control_plane = match &self.control_plane {
            Lookup::Unseen(error) => Some(error),
            Lookup::Present(_) | Lookup::Gone => None,
        };
        (of_control_plane.into_iter())
            .chain(self.machines.as_ref().err())
            .chain(self.evidence.as_ref().err())
    }

    /// For a caller that cannot go on without the machines and their health.
    pub fn known_machines(&self) -> Result<&Machines, Error> {
        let known = (self.machines.as_ref()).and_then(|all| self.evidence.as_ref().map(|_| all));
        known.map_err(Error::clone)
    }

    /// Likewise for the control plane, which is empty if there is none yet.
    pub fn known_control_plane(&self) -> Result<ControlPlane, Error> {
        Ok(self.control_plane.clone().certain()?.unwrap_or_default())
    }

    /// Reads a listed machine by itself, since a standard user's list comes from a cache.
    pub async fn reread_machine(
        &self,
        rancher: &Rancher,
        listed: &Machine,
    ) -> Result<Lookup<Machine>, Error> {
        let evidence = self.evidence.as_ref().map_err(Error::clone)?;
        let reference = rancher.machine_reference(&self.cluster, listed.name());
        let found = rancher.look(&reference.await?).await?;
        Ok(found.map(|fresh| Machine::new(fresh, evidence)))
    }

    pub fn reachability(&self) -> Reachability {
        (self.evidence.as_ref()).map_or(Reachability::Unknown, |known| known.reachability)
    }

    pub fn is_reachable(&self) -> bool {
        self.reachability().is_reachable()
    }

    pub fn is_paused(&self) -> bool {
        self.evidence.as_ref().is_ok_and(|known| known.is_paused)
    }

    pub fn plane(&self) -> Option<&ControlPlane> {
        match &self.control_plane {
            Lookup::Present(plane) => Some(plane),
            Lookup::Gone | Lookup::Unseen(_) => None,
        }
    }

    /// Empty if the control plane cannot be seen, or reports none.
    pub fn applied_version(&self) -> &str {
        (self.plane()).map_or("", |plane| text(&plane.applied_spec()["kubernetesVersion"]))
    }

    /// With those that are being deleted.
    pub fn listed(&self) -> impl Iterator<Item = &Machine> {
        self.machines.iter().flat_map(|machines| &machines.all)
    }

    /// The machines that were seen and are not being deleted. There may be more.
    pub fn seen(&self) -> impl Iterator<Item = &Machine> {
        self.machines.iter().flat_map(Machines::staying)
    }

    /// Those machines, or why they cannot be counted. Then there may be any number.
    pub fn counted(&self) -> Result<Vec<&Machine>, String> {
        let has_had_some = || {
            let pools = self.cluster.pools();
            let is_shown = self.plane().is_none_or(ControlPlane::shows_machines);
            (is_shown && !self.control_plane.is_gone())
                || self.cluster.has_been_ready()
                || pools.iter().any(|pool| pool.quantity() > 0)
        };
        match &self.machines {
            Err(error) => Err(error.to_string()),
            Ok(machines) if machines.are_hidden() && has_had_some() => Err(UNCONFIRMED.into()),
            Ok(machines) => Ok(machines.staying().collect()),
        }
    }

    pub fn may_have_machines(&self) -> bool {
        !self.counted().is_ok_and(|machines| machines.is_empty())
    }

    /// A standard user's list can lack machines that are new.
    pub fn may_be_incomplete(&self) -> bool {
        !(self.machines.as_ref()).is_ok_and(|machines| !machines.may_be_incomplete)
    }

    /// Whether a rollout can finish with the nodes that there are. One that is under way, or stuck
    /// on something that the next change may put right, is no ill health.
    pub fn is_healthy(&self) -> bool {
        let is_filled = |role| self.seen().any(|machine| machine.roles().has(role));
        self.cluster.is_settled()
            || (Role::ALL.into_iter().all(is_filled) && self.seen().all(Machine::is_up))
    }
}

#[cfg(test)]
impl ClusterState {
    /// A cluster that has just these machines, and whose control plane was not looked at.
    pub fn of_machines(cluster: Cluster, all: Vec<Machine>) -> Self {
        let machines = Machines {
            all,
            may_be_incomplete: false,
        };
        Self {
            machines: Ok(machines),
            evidence: Ok(HealthEvidence::default()),
            ..Self::unseen(cluster)
        }
    }

    pub fn with_plane(mut self, plane: serde_json::Value) -> Self {
        self.control_plane = Lookup::Present(ControlPlane(crate::kube::Object(plane)));
        self
    }
}
