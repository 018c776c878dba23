//! Counting a cluster's machines, for decisions that must not mistake "hidden" for "none".

use futures_util::future::BoxFuture;

use crate::kube::{Deadline, Error, text};
use crate::rancher::{Cluster, ControlPlane, Machine, Rancher};

const UNCONFIRMED: &str =
    "the token's user sees none, but the control plane does not confirm that there are none";

/// What is known of a cluster's nodes.
#[derive(Clone, Debug)]
pub struct Census {
    /// Those not being deleted, or why they cannot be counted. Then there may be any number.
    pub machines: Result<Vec<Machine>, String>,
    /// A standard user's list can lack machines that are new.
    pub may_be_incomplete: bool,
    /// The version that the control plane last rolled out; empty if unknown.
    pub applied_version: String,
}

impl Census {
    /// Fails only on an interrupt: any other failure means that there may be machines.
    pub fn take<'a>(
        rancher: &'a Rancher,
        cluster: &'a Cluster,
        deadline: &'a Deadline,
    ) -> BoxFuture<'a, Result<Self, Error>> {
        Box::pin(async move {
            let (listed, control_plane) = tokio::join!(
                rancher.machines(cluster, deadline),
                rancher.control_plane(cluster, deadline)
            );
            let may_be_incomplete = listed
                .as_ref()
                .map_or(true, |listed| listed.may_be_incomplete);
            let shows_machines = control_plane.as_ref().map_or(true, |found| {
                found.as_ref().is_some_and(ControlPlane::shows_machines)
            }) || cluster.has_been_ready()
                || cluster.pools().iter().any(|pool| pool.quantity() > 0);
            let machines = match listed {
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => Err(error.to_string()),
                Ok(listed) if listed.all.is_empty() && may_be_incomplete && shows_machines => {
                    Err(UNCONFIRMED.into())
                }
                Ok(listed) => Ok(listed.staying().cloned().collect()),
            };
            let applied = control_plane
                .ok()
                .flatten()
                .map(|found| text(&found.applied_spec()["kubernetesVersion"]).to_owned());
            Ok(Self {
                machines,
                may_be_incomplete,
                applied_version: applied.unwrap_or_default(),
            })
        })
    }

    pub fn may_have_machines(&self) -> bool {
        !self.machines.as_ref().is_ok_and(Vec::is_empty)
    }

    pub fn listed(&self) -> &[Machine] {
        self.machines.as_deref().unwrap_or_default()
    }
}
