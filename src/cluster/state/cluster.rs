//! One look at a cluster, its control plane and its machines. Guards and waits both rest on it.

use futures_util::future::BoxFuture;

use crate::kube::{Error, Lookup};
use crate::rancher::{Cluster, ControlPlane, Health, Machine, Machines, Rancher, Role};

const UNCONFIRMED: &str =
    "the token's user sees none, but the control plane does not confirm that there are none";

#[derive(Clone, Debug)]
pub struct Census {
    pub cluster: Cluster,
    /// Gone if there is none yet. A cluster member may not read it.
    pub control_plane: Lookup<ControlPlane>,
    pub machines: Result<Machines, Error>,
}

impl Census {
    /// Fails only on an interrupt. What cannot be read makes guards and waits more careful.
    pub fn take(rancher: &Rancher, cluster: Cluster) -> BoxFuture<'_, Result<Self, Error>> {
        Box::pin(async move {
            let (control_plane, machines) =
                tokio::join!(rancher.control_plane(&cluster), rancher.machines(&cluster));
            let control_plane = control_plane.unwrap_or_else(Lookup::Unseen);
            let census = Self {
                cluster,
                control_plane,
                machines,
            };
            if census.obstacles().any(|error| *error == Error::Interrupted) {
                return Err(Error::Interrupted);
            }
            Ok(census)
        })
    }

    /// Like [`Census::take`], for a caller that can look again: an outage is an error.
    pub async fn take_whole(rancher: &Rancher, cluster: Cluster) -> Result<Self, Error> {
        let census = Self::take(rancher, cluster).await?;
        let outage = census
            .obstacles()
            .find(|error| !error.is_invisible())
            .cloned();
        outage.map_or(Ok(census), Err)
    }

    /// For a cluster whose control plane and machines were not looked at.
    pub fn unseen(cluster: Cluster) -> Self {
        let unread = Error::NotServed("it was not read".into());
        Self {
            cluster,
            control_plane: Lookup::Unseen(unread.clone()),
            machines: Err(unread),
        }
    }

    fn obstacles(&self) -> impl Iterator<Item = &Error> {
        let of_control_plane = match &self.control_plane {
            Lookup::Unseen(error) => Some(error),
            Lookup::Present(_) | Lookup::Gone => None,
        };
        of_control_plane
            .into_iter()
            .chain(self.machines.as_ref().err())
    }

    pub fn plane(&self) -> Option<&ControlPlane> {
        match &self.control_plane {
            Lookup::Present(plane) => Some(plane),
            Lookup::Gone | Lookup::Unseen(_) => None,
        }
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
            || (self.plane().is_some_and(ControlPlane::is_connected)
                && Role::ALL.into_iter().all(is_filled)
                && self.seen().all(|machine| machine.health() == Health::Up))
    }
}
