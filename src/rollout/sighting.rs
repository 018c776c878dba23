//! One look at a cluster, its control plane and its machines, and what keeps it from being done.

use super::change::Change;
use crate::common::listed;
use crate::kube::{Condition, Deadline, Error};
use crate::rancher::{Cluster, ControlPlane, Machines, Rancher};

pub struct Sighting {
    pub cluster: Cluster,
    /// `None` if the user may not read it, as a cluster member may not. Empty if there is none yet.
    pub control_plane: Option<ControlPlane>,
    /// `None` if the user may not list them.
    pub machines: Option<Machines>,
}

impl Sighting {
    pub async fn take(
        rancher: &Rancher,
        cluster: Cluster,
        deadline: &Deadline,
    ) -> Result<Self, Error> {
        let (control_plane, machines) = tokio::join!(
            rancher.control_plane(&cluster, deadline),
            rancher.machines(&cluster, deadline)
        );
        Ok(Self {
            control_plane: if_visible(control_plane)?.map(Option::unwrap_or_default),
            machines: if_visible(machines)?,
            cluster,
        })
    }

    /// The control plane, if it reports what it has applied. Rancher before 2.7.2 does not.
    pub fn witness(&self) -> Option<&ControlPlane> {
        let plane = self.control_plane.as_ref();
        plane.filter(|plane| !plane.applied_spec().is_null())
    }

    /// Why the control plane has not been given the change; `None` if it has, or cannot be seen.
    pub fn not_passed_on(&self, change: &Change) -> Option<String> {
        let (plane, wanted) = (self.control_plane.as_ref()?, self.cluster.spec());
        if plane.name().is_empty() {
            return Some("Rancher has not created the control plane yet".into());
        }
        let missing = match plane.cluster_spec() {
            Some(copy) => change.missing_from_copy(&copy, wanted),
            None => change.missing_from_control_plane(plane.spec(), wanted),
        };
        (!missing.is_empty()).then(|| {
            let missing = listed(missing);
            format!("Rancher has not passed the change of {missing} to the control plane yet")
        })
    }

    /// The arguments of the change with which the planner has not been through every node.
    pub fn unplanned(&self, change: &Change) -> Vec<String> {
        self.witness().map_or_else(Vec::new, |plane| {
            change.missing_from_control_plane(plane.applied_spec(), self.cluster.spec())
        })
    }

    /// An error of the planner's own, or of a node that failed its plan.
    pub fn error(&self) -> Option<String> {
        let of_planner = self
            .control_plane
            .iter()
            .map(|plane| plane.condition("Ready"));
        let machines = self.machines.iter().flat_map(Machines::staying);
        let failed = machines.filter_map(|machine| {
            let plan = machine
                .condition("PlanApplied")
                .filter(Condition::is_false)?;
            Some(format!("{}: {}", machine.name(), plan.message()))
        });
        let of_planner = of_planner.flatten().filter(Condition::is_false);
        of_planner.map(|ready| ready.message()).chain(failed).next()
    }

    /// Why the cluster, its pools aside, does not look done with the change; `None` if it does.
    pub fn lag(&self, change: &Change) -> Option<String> {
        let cluster = &self.cluster;
        let or = |said: String, fallback: &str| match said.as_str() {
            "" => Some(fallback.to_owned()),
            _ => Some(said),
        };
        if cluster.is_terminating() || cluster.spec_error().is_some() {
            return or(cluster.message(), "Rancher cannot act on the cluster");
        }
        if let Some(reason) = self.not_passed_on(change) {
            return Some(reason);
        }
        if let Some(plane) = &self.control_plane {
            if !plane.is("Ready") {
                return or(plane.message(), "the control plane is not ready");
            }
            let unplanned = self.unplanned(change);
            if plane.is_behind() || !unplanned.is_empty() {
                let what = or(listed(unplanned), "the change")?;
                return Some(format!(
                    "Rancher has not applied {what} and gives no reason. If this lasts, its log \
                     has the error, often a missing Secret"
                ));
            }
        }
        if !cluster.is_settled() || (self.witness().is_none() && cluster.is_behind()) {
            return or(
                cluster.message(),
                "Rancher has not reported the cluster as updated yet",
            );
        }
        None
    }
}

fn if_visible<T>(read: Result<T, Error>) -> Result<Option<T>, Error> {
    match read {
        Err(error) if error.is_invisible() => Ok(None),
        read => read.map(Some),
    }
}
