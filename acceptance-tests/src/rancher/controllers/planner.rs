//! The planner's controller: one pass over a control plane, and the status that it leaves.
//!
//! Follows Rancher's `pkg/controllers/capr/planner/controller.go`, `Process` in
//! `pkg/capr/planner/planner.go`, and `pkg/controllers/capr/rkecontrolplane/controlplane.go`.

use serde_json::{Value, json};

use super::machines::Role;
use super::{Pass, capi_cluster, hosts, operations, tiers};
use crate::rancher::http::Outcome;
use crate::rancher::json::{Json, Verdict, condition_in, set_condition};
use crate::rancher::kind::Kind;
use crate::rancher::profile::Behaviour;
use crate::rancher::world::Hold;

/// Why a pass of the planner stopped early.
pub(super) enum Stop {
    Waiting(String),
    /// Rancher logs these and discards the pass, so the status stays as it was.
    HardError,
    /// A hard error about what the spec names. Its conditions reach the next handler, which saves them.
    Failed(String),
}

pub(super) type Step = Result<(), Stop>;

pub(super) fn wait(message: impl Into<String>) -> Step {
    Err(Stop::Waiting(message.into()))
}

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
    let is_behind = !pass.memory.hosts.values().all(hosts::Host::is_in_sync);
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
                set_condition(status, kind, Verdict("False", "Error", &message));
            }
            return;
        }
        Err(Stop::Waiting(message)) => {
            set_condition(&mut next, "Ready", Verdict::waiting(&message));
            let behind = Verdict::waiting("RKEControlPlane has not been fully reconciled yet");
            set_condition(&mut next, "Reconciled", behind);
        }
        Ok(()) => {
            pass.memory.holds_beacon = false;
            for kind in ["Ready", "Stable", "Reconciled"] {
                set_condition(&mut next, kind, Verdict::TRUE);
            }
            next["appliedSpec"] = as_planned(&plane["spec"]);
        }
    }
    *status = next;
}

/// `addChartConfigs` in `config.go` writes the cluster's id into the spec's own maps.
pub(crate) fn as_planned(spec: &Value) -> Value {
    let mut planned = spec.clone();
    let charts = planned
        .get_mut("chartValues")
        .and_then(Value::as_object_mut);
    for values in charts.into_iter().flat_map(|charts| charts.values_mut()) {
        let cattle = ["global", "cattle"]
            .into_iter()
            .try_fold(values, |parent, key| {
                Some(parent.as_object_mut()?.entry(key).or_insert(json!({})))
            });
        if let Some(Value::Object(cattle)) = cattle {
            cattle.insert("clusterId".into(), spec["managementClusterName"].clone());
        }
    }
    planned
}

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

fn process(pass: &mut Pass, plane: &Value, status: &mut Value) -> Step {
    let members = pass.members();
    let is_filled = |role: &Role| members.iter().any(|machine| role.is_held_by(machine));
    if pass.state.profile.has(Behaviour::PlannerNeedsAllRoles) && !Role::ALL.iter().all(is_filled) {
        set_condition(status, "Stable", Verdict::FALSE);
        if is_initialized(status) {
            set_initialized(pass, status, false);
        }
        operations::force_out_deleted_members(pass)?;
        return wait(
            "waiting for at least one control plane, etcd, and worker node to be registered",
        );
    }
    set_condition(status, "Provisioned", Verdict::TRUE);
    operations::run(pass, plane, status)?;
    if pass.memory.paused {
        return wait("CAPI cluster or RKEControlPlane is paused");
    }
    let has_data = |machine: &Value| Role::Etcd.is_held_by(machine) && pass.host(machine).is_some();
    let machines = pass.owned(Kind::Machine);
    if is_bootstrapped(status) && !machines.iter().any(|machine| has_data(machine)) {
        set_condition(status, "Stable", Verdict::FALSE);
        return wait(
            "rkecontrolplane was already initialized but no etcd machines exist that have plans, \
             indicating the etcd plane has been entirely replaced. Restoration from etcd snapshot \
             is required.",
        );
    }
    tiers::reconcile_all(pass, plane, status, &plane["spec"]["upgradeStrategy"])
}
