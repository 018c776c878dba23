//! Rotation of the keys that encrypt secrets.
//!
//! Follows Rancher's `pkg/capr/planner/encryptionkeyrotation.go`.

use serde_json::Value;

use super::runs::{forget, next_phase};
use crate::harness::lock;
use crate::rancher::controllers::Pass;
use crate::rancher::controllers::machines::Role;
use crate::rancher::controllers::plane_status::is_ready;
use crate::rancher::controllers::step::{Step, Stop, wait};
use crate::rancher::json::Json;
use crate::rancher::world::Operation::KeyRotation;

const FIELD: &str = "rotateEncryptionKeys";
const PHASE: &str = "rotateEncryptionKeysPhase";
const LEADER: &str = "rotateEncryptionKeysLeader";
const PHASES: [&str; 7] = [
    "Prepare",
    "PostPrepareRestart",
    "Rotate",
    "PostRotateRestart",
    "Reencrypt",
    "PostReencryptRestart",
    "Done",
];

pub(super) fn advance(pass: &mut Pass, plane: &Value, status: &mut Value) -> Step {
    let request = &plane["spec"][FIELD];
    if request.is_null() {
        return forget(status, FIELD);
    }
    // This is checked on every pass, so an old `Done` fails when the version leaves the list.
    if !is_supported(pass, plane["spec"]["kubernetesVersion"].text()) {
        status[FIELD] = request.clone();
        status[PHASE] = "Failed".into();
        return Ok(());
    }
    let phase = status[PHASE].text().to_owned();
    match next_phase(&PHASES, &phase) {
        Some(next) => proceed(pass, request, status, &phase, next),
        None if status[FIELD] != *request && is_ready(status) => start(pass, request, status),
        None => Ok(()),
    }
}

fn is_supported(pass: &Pass, version: &str) -> bool {
    let version = version.replace("+k3s", "+rke2r");
    let has_feature = |release: &Value| {
        release["featureVersions"]["encryption-key-rotation"]
            .text()
            .starts_with("2.")
    };
    lock(&pass.state.releases)
        .iter()
        .any(|release| release["version"] == version && has_feature(release))
}

fn start(pass: &mut Pass, request: &Value, status: &mut Value) -> Step {
    let generation = request["generation"].as_i64().ok_or(Stop::HardError)?;
    pass.start(KeyRotation);
    status[FIELD] = request.clone();
    status[PHASE] = if pass.is_failing(KeyRotation) {
        "Failed"
    } else {
        "Prepare"
    }
    .into();
    // Nodes skip a generation that they have already run, and the rotation then jams.
    if !pass
        .memory
        .operations
        .used_key_generations
        .insert(generation)
    {
        pass.memory.operations.failing.insert(KeyRotation);
    }
    wait("refreshing encryption key rotation state")
}

fn proceed(pass: &mut Pass, request: &Value, status: &mut Value, phase: &str, next: &str) -> Step {
    let servers = pass.with_roles(&Role::SERVER);
    let leader = servers
        .iter()
        .find(|machine| Role::ControlPlane.is_held_by(machine))
        .ok_or(Stop::HardError)?;
    let what = format!("encryption key rotation [{phase}]");
    let mut run_phase = || match phase {
        _ if pass.is_failing(KeyRotation) || !pass.may_leave(KeyRotation, phase) => false,
        "Prepare" | "Rotate" | "Reencrypt" => {
            let event = format!("keys {}", phase.to_lowercase());
            pass.assign(leader, &what, &[&event]).is_ok()
        }
        _ => servers
            .iter()
            .all(|server| pass.assign(server, &what, &["restarted"]).is_ok()),
    };
    let current = if run_phase() { next } else { phase };
    let leader = leader.name();
    if current != phase {
        // A running rotation adopts a new number rather than starting again.
        status[FIELD] = request.clone();
        status[PHASE] = current.into();
    }
    pass.memory.paused = current != "Done";
    if current == "Done" {
        status.take_field(LEADER);
        return wait("refreshing encryption key rotation state");
    }
    status[LEADER] = leader.into();
    wait(format!(
        "waiting for encryption key rotation [{current}] for machine [{leader}]"
    ))
}
