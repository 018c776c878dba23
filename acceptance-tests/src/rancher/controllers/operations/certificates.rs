//! Certificate rotation. It has no phases and no failure state: a bad node stalls it.

use serde_json::Value;

use crate::rancher::controllers::Pass;
use crate::rancher::controllers::planner::{Step, wait};
use crate::rancher::json::Json;
use crate::rancher::world::Operation::CertificateRotation;

const DONE: &str = "certificateRotationGeneration";

pub(super) fn advance(pass: &mut Pass, plane: &Value, status: &mut Value) -> Step {
    let request = &plane["spec"]["rotateCertificates"];
    let generation = request["generation"].as_i64().unwrap_or_default();
    if request.is_null()
        || status["initialized"] != true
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
    let machines = pass.joined();
    let dead = machines.iter().find(|machine| pass.is_dead(machine));
    if dead.is_some()
        || pass.is_failing(CertificateRotation)
        || !pass.may_leave(CertificateRotation, "")
    {
        let machine = dead
            .or(machines.first())
            .map_or("", |machine| machine.name());
        return wait(format!("waiting for [{machine}] certificate rotation"));
    }
    pass.memory.paused = false;
    status[DONE] = generation.into();
    wait("certificate rotation done")
}
