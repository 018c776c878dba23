//! How a cluster stood just before a write: whether to wait for it, and what to hold it against.

use super::sighting::Sighting;
use crate::kube::{Deadline, Error};
use crate::rancher::{Cluster, ControlPlane, Health, Machine, Rancher, Role};

pub struct Baseline(pub(super) Sighting);

impl Baseline {
    /// Fails only on an interrupt. What cannot be read makes the wait more careful.
    pub async fn take(
        rancher: &Rancher,
        cluster: &Cluster,
        deadline: &Deadline,
    ) -> Result<Self, Error> {
        match Sighting::take(rancher, cluster.clone(), deadline).await {
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(_) => Ok(Self::unseen(cluster)),
            Ok(sighting) => Ok(Self(sighting)),
        }
    }

    /// For a cluster whose control plane and machines were not looked at.
    pub fn unseen(cluster: &Cluster) -> Self {
        Self(Sighting {
            cluster: cluster.clone(),
            control_plane: None,
            machines: None,
        })
    }

    /// Whether a rollout can finish with the nodes that there are. One that is under way, or stuck
    /// on something that the next change may put right, is no ill health.
    pub fn is_healthy(&self) -> bool {
        let Sighting {
            cluster,
            control_plane,
            machines,
        } = &self.0;
        let staying = || machines.iter().flat_map(|machines| machines.staying());
        let is_filled = |role| staying().any(|machine| machine.roles().has(role));
        let is_up = |machine: &Machine| machine.health() == Health::Up;
        cluster.is_settled()
            || (control_plane
                .as_ref()
                .is_some_and(ControlPlane::is_connected)
                && Role::ALL.into_iter().all(is_filled)
                && staying().all(is_up))
    }
}
