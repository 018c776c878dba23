//! What keeps a cluster from being done with a write.

use super::footprint::Footprint;
use crate::cluster::Census;
use crate::kube::Condition;
use crate::rancher::ControlPlane;
use crate::wording::listed;

impl Census {
    /// The control plane, if it reports what it has applied. Rancher before 2.7.2 does not.
    pub(super) fn witness(&self) -> Option<&ControlPlane> {
        self.plane().filter(|plane| !plane.applied_spec().is_null())
    }

    /// Why the control plane has not been given the change; `None` if it has, or cannot be seen.
    pub(super) fn not_passed_on(&self, change: &Footprint) -> Option<String> {
        if self.control_plane.is_gone() {
            return Some("Rancher has not created the control plane yet".into());
        }
        let (plane, wanted) = (self.plane()?, self.cluster.spec());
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
    pub(super) fn unplanned(&self, change: &Footprint) -> Vec<String> {
        self.witness().map_or_else(Vec::new, |plane| {
            change.missing_from_control_plane(plane.applied_spec(), self.cluster.spec())
        })
    }

    /// An error of the planner's own, or of a node that failed its plan.
    pub(super) fn error(&self) -> Option<String> {
        let failed = self.seen().filter_map(|machine| {
            let plan = machine
                .condition("PlanApplied")
                .filter(Condition::is_false)?;
            Some(format!("{}: {}", machine.name(), plan.message()))
        });
        let ready = self.plane().and_then(|plane| plane.condition("Ready"));
        let of_planner = ready
            .filter(Condition::is_false)
            .map(|ready| ready.message());
        of_planner.into_iter().chain(failed).next()
    }

    /// Why the cluster, its pools aside, does not look done with the change; `None` if it does.
    pub(super) fn lag(&self, change: &Footprint) -> Option<String> {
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
        if let Some(plane) = self.plane() {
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
