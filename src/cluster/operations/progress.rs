//! How far one request has got, which only the control plane's status says.

use serde_json::Value as Json;

use super::Operation;
use crate::kube::{Object, text};
use crate::rancher::ControlPlane;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// With its phase and Rancher's message.
    Running(String),
    Finished,
    Failed,
    /// Another request took its place, or it was taken out of the spec.
    Superseded,
}

impl Operation {
    /// The progress of the request with this number. Read the cluster before the control plane.
    pub fn progress(
        self,
        request: i64,
        cluster: &Object,
        control_plane: &ControlPlane,
    ) -> Progress {
        let is_in_spec = self.is_requested(cluster) && self.counter(cluster) == request;
        // Another snapshot's name restores again, even under the same number.
        let in_status = &control_plane.at("/status")[self.member()];
        let is_renewed = self == Self::Restore
            && is_in_spec
            && !self.have_same_arguments(self.requested(cluster), in_status);
        // Status and phase are written together, so an old phase never pairs with a new number.
        let phase = if self.taken_up(control_plane) == Some(request) && !is_renewed {
            self.phase(control_plane)
        } else {
            ""
        };
        match phase {
            "Finished" | "Done" => Progress::Finished,
            "Failed" => Progress::Failed,
            _ if !is_in_spec => Progress::Superseded,
            _ => {
                let phase = Some(format!("phase {phase}")).filter(|_| !phase.is_empty());
                let said = [phase.unwrap_or_default(), control_plane.message()];
                let said: Vec<_> = said.into_iter().filter(|part| !part.is_empty()).collect();
                Progress::Running(if said.is_empty() {
                    "Rancher has not started it yet".into()
                } else {
                    said.join(": ")
                })
            }
        }
    }

    /// What is happening to the request in the spec, whoever made it, if it has not ended.
    pub fn under_way(self, cluster: &Object, control_plane: &ControlPlane) -> Option<String> {
        match self.progress(self.counter(cluster), cluster, control_plane) {
            Progress::Running(state) => Some(state),
            _ => None,
        }
    }

    /// The number of the last request that the planner has started, or for certificates ended.
    pub(super) fn taken_up(self, control_plane: &ControlPlane) -> Option<i64> {
        let status = control_plane.at("/status");
        match (self, &status[self.member()]) {
            (Self::RotateCertificates, _) => Some(
                status["certificateRotationGeneration"]
                    .as_i64()
                    .unwrap_or_default(),
            ),
            (_, Json::Null) => None,
            (_, request) => Some(request["generation"].as_i64().unwrap_or_default()),
        }
    }

    pub(super) fn is_requested(self, cluster: &Object) -> bool {
        let request = self.requested(cluster);
        request.is_object() && (self != Self::Restore || !text(&request["name"]).is_empty())
    }

    pub fn phase(self, control_plane: &ControlPlane) -> &str {
        match self {
            Self::RotateCertificates => "Finished",
            _ => text(&control_plane.at("/status")[format!("{}Phase", self.member())]),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn progress_of_request_2(in_spec: i64, in_status: i64, phase: &str) -> Progress {
        let cluster =
            Object(json!({"spec": {"rkeConfig": {"etcdSnapshotCreate": {"generation": in_spec}}}}));
        let status = json!({"etcdSnapshotCreate": {"generation": in_status}, "etcdSnapshotCreatePhase": phase});
        Operation::Snapshot.progress(
            2,
            &cluster,
            &ControlPlane(Object(json!({"status": status}))),
        )
    }

    #[test]
    fn only_this_requests_phase_counts() {
        assert!(matches!(
            progress_of_request_2(2, 1, "Finished"),
            Progress::Running(_)
        ));
        assert!(matches!(
            progress_of_request_2(2, 1, "Failed"),
            Progress::Running(_)
        ));
        assert_eq!(
            progress_of_request_2(2, 2, "Started"),
            Progress::Running("phase Started".into())
        );
        assert_eq!(progress_of_request_2(2, 2, "Failed"), Progress::Failed);
        assert_eq!(progress_of_request_2(3, 2, "Finished"), Progress::Finished);
        assert_eq!(
            progress_of_request_2(3, 3, "Finished"),
            Progress::Superseded
        );
    }

    #[test]
    fn a_restore_has_finished_only_if_it_was_of_the_same_snapshot() {
        let restore = |name| json!({"name": name, "generation": 1});
        let cluster = Object(json!({"spec": {"rkeConfig": {"etcdSnapshotRestore": restore("b")}}}));
        let after = |name| {
            let status = json!({"etcdSnapshotRestore": restore(name), "etcdSnapshotRestorePhase": "Finished"});
            let control_plane = ControlPlane(Object(json!({"status": status})));
            Operation::Restore.progress(1, &cluster, &control_plane)
        };
        assert!(matches!(after("a"), Progress::Running(_)));
        assert_eq!(after("b"), Progress::Finished);
    }
}
