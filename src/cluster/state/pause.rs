//! A paused cluster deletes no machine. A rotation pauses it until every node has answered, so a
//! dead node holds up the rotation, and the rotation holds up that node's removal.

use crate::cluster::operations::{Operation, Record};
use crate::rancher::{Cluster, ControlPlane, Health, Machine};

/// What a removal does about a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lifting {
    /// Rancher pauses the cluster again for as long as this is requested.
    pub withdraws: Option<Operation>,
}

impl Lifting {
    /// Fails with the reason why the pause has to stay.
    pub fn plan(
        cluster: &Cluster,
        control_plane: &ControlPlane,
        target: &Machine,
        force: bool,
    ) -> Result<Self, String> {
        let state = |operation: Operation| operation.under_way(cluster, control_plane);
        let is_lost = target.is_dead() || target.health() == Health::NotJoined;
        let lift = |withdraws| Ok(Self { withdraws });
        if let Some(state) = state(Operation::Restore) {
            // A restore pauses the cluster only after the shutdown. Before, a rotation left it so.
            match Operation::Restore.phase(control_plane) {
                "" | "Started" | "Shutdown" if is_lost || force => lift(None),
                _ => Err(format!(
                    "The cluster is paused during a restore ({state}), and deletes no machine. \
                     Wait for that to end."
                )),
            }
        } else if let Some(state) = state(Operation::RotateCertificates) {
            if is_lost || force {
                return lift(Some(Operation::RotateCertificates));
            }
            Err(format!(
                "A certificate rotation has paused the cluster ({state}), and it deletes no \
                 machine. Wait for that to end. If this machine is what it has stalled on, force \
                 withdraws the rotation."
            ))
        } else if let Some(state) = state(Operation::RotateKeys) {
            if force {
                return lift(Some(Operation::RotateKeys));
            }
            Err(format!(
                "A key rotation has paused the cluster ({state}), and it deletes no machine. Wait \
                 for that to end. If it has stalled on this machine, force withdraws the rotation \
                 halfway: then restore the snapshot that was taken first."
            ))
        } else if force || Record::of(cluster).has_withdrawn_rotation(cluster, control_plane) {
            lift(None)
        } else {
            Err(
                "The cluster is paused, although no operation is running, and it deletes no \
                 machine. Whoever set spec.paused on its Cluster API cluster can take that off; \
                 so does force."
                    .into(),
            )
        }
    }

    /// As a sentence.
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
