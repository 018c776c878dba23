//! How far a control plane has come, as its status says.
//!
//! Follows Rancher's `pkg/capr/planner/planner.go`.

use serde_json::{Value, json};

use super::Pass;
use crate::rancher::json::condition_in;
use crate::rancher::profile::Behaviour;

pub(super) fn is_ready(status: &Value) -> bool {
    condition_in(status, "Ready")["status"] == "True"
}

pub(super) fn is_bootstrapped(status: &Value) -> bool {
    condition_in(status, "Bootstrapped")["status"] == "True"
}

pub(super) fn is_initialized(status: &Value) -> bool {
    status["initialized"] == true || status["initialization"]["controlPlaneInitialized"] == true
}

pub(super) fn set_initialized(pass: &Pass, status: &mut Value, initialized: bool) {
    if pass.state.profile.has(Behaviour::ClusterApiV1Beta2) {
        status["initialization"] = json!({"controlPlaneInitialized": initialized});
    } else {
        status["initialized"] = initialized.into();
        status["ready"] = initialized.into();
    }
}
