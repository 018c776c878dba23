//! The planner's controller: one pass over a control plane, and the status that it leaves.
//!
//! Follows Rancher's `pkg/controllers/capr/planner/controller.go`, `Process` in
//! `pkg/capr/planner/planner.go`, and `pkg/controllers/capr/rkecontrolplane/controlplane.go`.

use serde_json::Value;

use super::machines::Role;
use super::memory::Host;
use super::node_plan::as_planned;
use super::plane_status::{is_bootstrapped, is_initialized, is_ready, set_initialized};
use super::step::{Step, Stop, wait};
use super::{Pass, capi_cluster, hosts, operations, tiers};
use crate::rancher::http::Outcome;
use crate::rancher::json::{ConditionStatus, Json, set_condition};
use crate::rancher::kind::Kind;
use crate::rancher::profile::Behaviour;
use crate::rancher::world::Hold;

pub(super) async fn reconcile(pass: &mut Pass<'_>) -> Outcome<()> {
    hosts::run_agents(pass);
    let Some(plane) = pass.control_plane() else {
        return Ok(());
    };
    let mut status = plane["status"].clone();
    if pass.is_reachable() {
        status["agentConnected"] = true.into();
    } else {
        status.take_field("agentConnected");
    }
    if !pass.world.holds(Hold::Planner) {
        // Another handler writes this, before the planner has looked.
        status["observedGeneration"] = plane["metadata"]["generation"].clone();
        if !is_ready(&status) || has_noticed(pass, &plane) {
            run(pass, &plane, &mut status);
        }
    }
    let is_behind = !pass.memory.hosts.values().all(Host::is_in_sync);
    pass.state.world(pass.key, |world| {
        world.has_unapplied_plans = is_behind;
        world.init_node.clone_from(&pass.memory.init_node);
    });
    capi_cluster::save(pass).await?;
    pass.state
        .set_status(Kind::ControlPlane, &plane, status)
        .await?;
    operations::snapshot::publish(pass).await
}

/// A `Ready` outlasts both a new spec and the pass that hands out minor changes.
fn has_noticed(pass: &mut Pass, plane: &Value) -> bool {
    let handed_out = pass.memory.last_handed_out;
    if handed_out.is_some_and(|at| at.elapsed() < pass.timing.recheck) {
        pass.again = true;
        return false;
    }
    let given = given(plane);
    pass.memory.planned == given || pass.has_waited("stale", given, pass.timing.stale)
}

fn given(plane: &Value) -> String {
    let metadata = &plane["metadata"];
    format!("{} {}", metadata["generation"], metadata["annotations"])
}

fn run(pass: &mut Pass, plane: &Value, status: &mut Value) {
    pass.memory.planned = given(plane);
    pass.memory.holds_beacon = true;
    pass.memory.lacks_source = false;
    let mut next = status.clone();
    match process(pass, plane, &mut next) {
        Err(Stop::HardError) => return,
        Err(Stop::Failed(message)) => {
            pass.memory.lacks_source = true;
            for kind in ["Ready", "Reconciled"] {
                set_condition(status, kind, ConditionStatus("False", "Error", &message));
            }
            return;
        }
        Err(Stop::Waiting(message)) => {
            set_condition(&mut next, "Ready", ConditionStatus::waiting(&message));
            let behind =
                ConditionStatus::waiting("RKEControlPlane has not been fully reconciled yet");
            set_condition(&mut next, "Reconciled", behind);
        }
        Ok(()) => {
            pass.memory.holds_beacon = false;
            for kind in ["Ready", "Stable", "Reconciled"] {
                set_condition(&mut next, kind, ConditionStatus::TRUE);
            }
            next["appliedSpec"] = as_planned(&plane["spec"]);
        }
    }
    *status = next;
}

fn process(pass: &mut Pass, plane: &Value, status: &mut Value) -> Step {
    let members = pass.members();
    let is_filled = |role: &Role| members.iter().any(|machine| role.is_held_by(machine));
    if pass.state.profile.has(Behaviour::PlannerNeedsAllRoles) && !Role::ALL.iter().all(is_filled) {
        set_condition(status, "Stable", ConditionStatus::FALSE);
        if is_initialized(status) {
            set_initialized(pass, status, false);
        }
        operations::force_out_deleted_members(pass)?;
        return wait(
            "waiting for at least one control plane, etcd, and worker node to be registered",
        );
    }
    set_condition(status, "Provisioned", ConditionStatus::TRUE);
    operations::run(pass, plane, status)?;
    if pass.memory.paused {
        return wait("CAPI cluster or RKEControlPlane is paused");
    }
    let has_data = |machine: &Value| Role::Etcd.is_held_by(machine) && pass.host(machine).is_some();
    let machines = pass.owned(Kind::Machine);
    if is_bootstrapped(status) && !machines.iter().any(|machine| has_data(machine)) {
        set_condition(status, "Stable", ConditionStatus::FALSE);
        return wait(
            "rkecontrolplane was already initialized but no etcd machines exist that have plans, \
             indicating the etcd plane has been entirely replaced. Restoration from etcd snapshot \
             is required.",
        );
    }
    tiers::reconcile_all(pass, plane, status, &plane["spec"]["upgradeStrategy"])
}
