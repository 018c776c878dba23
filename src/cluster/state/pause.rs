//! A paused cluster deletes no machine. A rotation pauses it until every node has answered, so a
//! dead node blocks the rotation, and the rotation blocks that node's removal.

use serde::{Deserialize, Serialize};

use super::ClusterState;
use crate::cluster::spec::{Operation, Record};
use crate::kube::{Error, Lookup};
use crate::rancher::{Cluster, ControlPlane, Rancher};

/// What a removal does about a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unpause {
    /// Rancher pauses the cluster again for as long as this is requested.
    pub withdraws: Option<Operation>,
}

/// What the routine removal of a dead machine would do about a pause, from least to most. A refresh
/// notes it, so that the plan shows it and the apply does no more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PauseEffect {
    #[default]
    Nothing,
    Unpause,
    WithdrawRotation,
}

impl PauseEffect {
    /// The machines are read only during or after an operation that pauses.
    pub async fn on(rancher: &Rancher, cluster: &Cluster) -> Result<Self, Error> {
        let effect = match rancher.control_plane(cluster).await? {
            Lookup::Present(control_plane) => Self::of_paused(cluster, &control_plane),
            Lookup::Gone | Lookup::Unseen(_) => Self::Nothing,
        };
        let is_real = !effect.is_nothing()
            && ClusterState::read_whole(rancher, cluster.clone())
                .await?
                .is_paused();
        Ok(if is_real { effect } else { Self::Nothing })
    }

    pub fn of_paused(cluster: &Cluster, control_plane: &ControlPlane) -> Self {
        Unpause::plan(cluster, control_plane, true, false).map_or(Self::Nothing, Unpause::effect)
    }

    pub fn is_nothing(&self) -> bool {
        *self == Self::Nothing
    }

    pub fn announcement(self) -> Option<String> {
        let withdraws = (self == Self::WithdrawRotation).then_some(Operation::RotateCertificates);
        (!self.is_nothing()).then(|| Unpause { withdraws }.announcement())
    }
}

impl Unpause {
    pub fn effect(self) -> PauseEffect {
        (self.withdraws).map_or(PauseEffect::Unpause, |_| PauseEffect::WithdrawRotation)
    }

    /// Fails with the reason why the pause has to stay. `is_lost` says that the machine is dead, or
    /// has never joined.
    pub fn plan(
        cluster: &Cluster,
        control_plane: &ControlPlane,
        is_lost: bool,
        force: bool,
    ) -> Result<Self, String> {
        let state = |operation: Operation| operation.under_way(cluster, control_plane);
        let lift = |withdraws| Ok(Self { withdraws });
        if let Some(state) = state(Operation::Restore) {
            // A restore pauses the cluster only after the shutdown. Before, a rotation left it so.
            match Operation::Restore.phase(control_plane) {
                "" | "Started" | "Shutdown" if is_lost || force => lift(None),
                _ => Err(format!(
                    "The cluster is paused during a restore ({state}), so no machine can be \
                     deleted. Wait for the restore to end."
                )),
            }
        } else if let Some(state) = state(Operation::RotateCertificates) {
            if is_lost || force {
                return lift(Some(Operation::RotateCertificates));
            }
            Err(format!(
                "A certificate rotation has paused the cluster ({state}), so no machine can be \
                 deleted. Wait for the rotation to end. If it has stalled on this machine, force \
                 withdraws the rotation."
            ))
        } else if let Some(state) = state(Operation::RotateKeys) {
            if force {
                return lift(Some(Operation::RotateKeys));
            }
            Err(format!(
                "A key rotation has paused the cluster ({state}), so no machine can be deleted. \
                 Wait for the rotation to end. If it has stalled on this machine, force withdraws \
                 the rotation halfway: then restore the snapshot that was taken first."
            ))
        } else if force || Record::of(cluster).has_withdrawn_rotation(cluster, control_plane) {
            lift(None)
        } else {
            Err(format!(
                "The cluster is paused, although no operation is running, so no machine can be \
                 deleted. Set spec.paused to false on the Cluster API cluster {}, or remove the \
                 node with force, which also unpauses the cluster.",
                cluster.reference()
            ))
        }
    }

    pub fn announcement(self) -> String {
        match self.withdraws {
            None => "The cluster is unpaused.".into(),
            Some(operation) => format!(
                "The {operation} that has paused the cluster is withdrawn, unfinished: request it \
                 again afterwards."
            ),
        }
    }
}
