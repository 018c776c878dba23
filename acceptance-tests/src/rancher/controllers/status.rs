//! The cluster's status, which mostly mirrors its control plane's.
//!
//! Follows `pkg/controllers/provisioningv2/{cluster,provisioningcluster}/controller.go`.

use serde_json::Value;

use super::Pass;
use crate::rancher::http::Outcome;
use crate::rancher::json::{ConditionStatus, condition, set_condition};
use crate::rancher::kind::Kind;
use crate::rancher::profile::Behaviour;

pub(super) async fn publish(pass: &mut Pass<'_>) -> Outcome<()> {
    let plane = pass.control_plane().unwrap_or_default();
    let mut status = pass.cluster["status"].clone();
    status["clusterName"] = pass.memory.management_id.as_str().into();
    status["observedGeneration"] = pass.cluster["metadata"]["generation"].clone();
    let connected = plane["status"]["agentConnected"] == true;
    if connected {
        // These never go back.
        status["ready"] = true.into();
        status["agentDeployed"] = true.into();
        status["clientSecretName"] = format!("{}-kubeconfig", pass.key.name).into();
    }
    let was_ready = status["ready"] == true;
    set_condition(&mut status, "Created", ConditionStatus::TRUE);
    set_condition(&mut status, "Reconciling", ConditionStatus::of(!was_ready));
    set_condition(&mut status, "Stalled", ConditionStatus::FALSE);
    let error = pass.memory.error.as_deref();
    set_condition(
        &mut status,
        "RKECluster",
        error.map_or(ConditionStatus::TRUE, |error| {
            ConditionStatus("False", "Error", error)
        }),
    );

    let progress = match condition(&plane, "Ready") {
        Value::Null => ConditionStatus::waiting("CAPI cluster does not exist"),
        ready => ConditionStatus::copied(ready),
    };
    let has = |behaviour| pass.state.profile.has(behaviour);
    let is_stable = match condition(&plane, "Stable") {
        Value::Null => !plane["status"]["appliedSpec"].is_null(),
        stable => stable["status"] == "True",
    };
    let follows = has(Behaviour::ProvisionedFollowsRollout);
    let provisioned = if is_stable && !follows {
        ConditionStatus::TRUE
    } else {
        progress
    };
    set_condition(&mut status, "Provisioned", provisioned);
    if follows || is_stable || was_ready {
        set_condition(&mut status, "Updated", progress);
    }
    if follows {
        status["fleetWorkspaceName"] = pass.key.namespace.as_str().into();
    }

    // The management cluster's knows nothing of rollouts.
    let ready = match (connected, was_ready) {
        _ if has(Behaviour::ReadyFollowsRollout) || (follows && !is_stable) => progress,
        (true, _) => ConditionStatus::TRUE,
        (false, true) => ConditionStatus("False", "Disconnected", "Cluster agent is not connected"),
        (false, false) => ConditionStatus::waiting("Waiting for API to be available"),
    };
    set_condition(&mut status, "Ready", ready);
    if !has(Behaviour::ReadyFollowsRollout) {
        set_condition(&mut status, "Connected", ConditionStatus::of(connected));
    }
    pass.state
        .set_status(Kind::Cluster, &pass.cluster, status)
        .await
}
