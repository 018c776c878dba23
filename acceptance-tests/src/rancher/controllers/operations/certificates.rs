//! Certificate rotation. It has no phases and no failure state: a bad node stalls it.
//!
//! Follows Rancher's `pkg/capr/planner/certificaterotation.go`.

use serde_json::Value;

use crate::rancher::controllers::Pass;
use crate::rancher::controllers::machines::Role;
use crate::rancher::controllers::plane_status::is_initialized;
use crate::rancher::controllers::step::{Step, wait};
use crate::rancher::json::Json;
use crate::rancher::world::Operation::CertificateRotation;

const DONE: &str = "certificateRotationGeneration";

pub(super) fn advance(pass: &mut Pass, plane: &Value, status: &mut Value) -> Step {
    let request = &plane["spec"]["rotateCertificates"];
    let generation = request["generation"].as_i64().unwrap_or_default();
    if request.is_null()
        || !is_initialized(status)
        || status[DONE].as_i64().unwrap_or_default() == generation
    {
        pass.memory.operations.rotating_certificates = None;
        return Ok(());
    }
    if pass
        .memory
        .operations
        .rotating_certificates
        .replace(generation)
        != Some(generation)
    {
        pass.start(CertificateRotation);
    }
    pass.memory.paused = true;
    let mut machines = pass.with_roles(&Role::ALL);
    machines.retain(|machine| is_affected(request["services"].items(), machine));
    machines.sort_by_key(
        |machine| match Role::SERVER.map(|role| role.is_held_by(machine)) {
            [true, false] => 0,
            [true, true] => 1,
            [false, true] => 2,
            [false, false] => 3,
        },
    );
    for machine in &machines {
        let what = format!("[{}] certificate rotation", machine.name());
        if pass.is_failing(CertificateRotation) || !pass.may_leave(CertificateRotation, "") {
            return wait(format!("waiting for {what}"));
        }
        pass.assign(machine, &what, &["restarted"])?;
    }
    pass.memory.paused = false;
    status[DONE] = generation.into();
    wait("certificate rotation done")
}

fn is_affected(services: &[Value], machine: &Value) -> bool {
    let has = |service: &Value| match service.text() {
        "rke2-server" | "k3s-server" | "kubelet" => true,
        "etcd" => Role::Etcd.is_held_by(machine),
        "api-server" | "kube-proxy" | "auth-proxy" if Role::Worker.is_held_by(machine) => true,
        _ => Role::ControlPlane.is_held_by(machine),
    };
    services.is_empty() || services.iter().any(has)
}
