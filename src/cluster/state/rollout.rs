//! What keeps a cluster from being done with a write.

use super::pools::pools_lag;
use super::{ChangedPaths, ClusterState};
use crate::kube::{Error, Reason, WaitFor};
use crate::rancher::{ControlPlane, Machine, Rancher};
use crate::wording::listed_if_any;

impl ClusterState {
    /// The control plane, if it reports what it has applied. Rancher before 2.7.2 does not.
    pub fn applied_plane(&self) -> Option<&ControlPlane> {
        self.plane().filter(|plane| !plane.applied_spec().is_null())
    }

    /// Why the control plane has not been given the change; `None` if it has, or cannot be seen.
    pub fn not_passed_on(&self, change: &ChangedPaths) -> Option<String> {
        if self.control_plane.is_gone() {
            return Some("Rancher has not created the control plane yet".into());
        }
        let (plane, wanted) = (self.plane()?, self.cluster.spec());
        let missing = match plane.cluster_spec() {
            Some(copy) => change.missing_from_copy(&copy, wanted),
            None => change.missing_from_control_plane(plane.spec(), wanted),
        };
        listed_if_any(missing).map(|missing| {
            format!("Rancher has not passed the change of {missing} to the control plane yet")
        })
    }

    /// The arguments of the change with which the planner has not been through every node.
    pub fn unplanned(&self, change: &ChangedPaths) -> Vec<String> {
        self.applied_plane().map_or_else(Vec::new, |plane| {
            change.missing_from_control_plane(plane.applied_spec(), self.cluster.spec())
        })
    }

    /// An error of the planner's own, or of a node that failed its plan.
    pub fn error(&self) -> Option<String> {
        let of_machine = |one: &Machine| Some(format!("{}: {}", one.name(), one.plan_failure()?));
        (self.plane().and_then(ControlPlane::error)).or_else(|| self.seen().find_map(of_machine))
    }

    /// Why the cluster, its pools aside, does not look done with the change; `None` if it does.
    pub fn lag(&self, change: &ChangedPaths) -> Option<Reason> {
        let cluster = &self.cluster;
        let because = |kind, said: String, fallback: &str| match said.as_str() {
            "" => Some(Reason::new(kind, fallback)),
            _ => Some(Reason::new(kind, said)),
        };
        if cluster.is_terminating() || cluster.spec_error().is_some() {
            let fallback = "Rancher cannot act on the cluster";
            return because(WaitFor::Spec, cluster.message(), fallback);
        }
        if let Some(message) = self.not_passed_on(change) {
            return Some(Reason::new(WaitFor::Spec, message));
        }
        if let Some(plane) = self.plane() {
            if !plane.is_ready() {
                let fallback = "the control plane is not ready";
                return because(WaitFor::Planner, self.planner_report(), fallback);
            }
            let unplanned = listed_if_any(self.unplanned(change));
            if plane.is_behind() || unplanned.is_some() {
                let what = unplanned.as_deref().unwrap_or("the change");
                let message = format!(
                    "Rancher has not applied {what} and gives no reason. If this lasts, look for \
                     the error in Rancher's log. A missing Secret is a common cause"
                );
                return Some(Reason::new(WaitFor::Planner, message));
            }
        }
        if !cluster.is_settled() || (self.applied_plane().is_none() && cluster.is_behind()) {
            let fallback = "Rancher has not reported the cluster as updated yet";
            let message = self.with_node_names(&cluster.message());
            return because(WaitFor::Planner, message, fallback);
        }
        None
    }

    /// Like [`ClusterState::lag`], with the pools, whose deployments are read only at the end.
    pub async fn lag_with_pools(
        &self,
        rancher: &Rancher,
        change: &ChangedPaths,
    ) -> Result<Option<Reason>, Error> {
        match self.lag(change) {
            None => pools_lag(rancher, &self.cluster, self.machines.as_ref().ok()).await,
            lag => Ok(lag),
        }
    }
}
