//! The planner, which brings nodes to the control plane's spec, tier by tier.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde_json::{Value, json};

use super::control_plane::CLUSTER_SPEC;
use super::machines::Role;
use super::{Pass, operations};
use crate::rancher::http::Outcome;
use crate::rancher::json::{Json, Verdict, condition_in, set_condition};
use crate::rancher::kind::Kind;
use crate::rancher::world::{Health, Hold};

const TIERS: [&str; 4] = ["bootstrap", "etcd", "control plane", "worker"];

/// The parts of the spec that reach a node without a server role.
const WORKER_FIELDS: [&str; 8] = [
    "agentEnvVars",
    "kubernetesVersion",
    "machineGlobalConfig",
    "machineSelectorConfig",
    "machineSelectorFiles",
    "networking",
    "provisionGeneration",
    "registries",
];

#[derive(Clone, PartialEq)]
pub(super) struct Plan {
    digest: u64,
    pub version: String,
}

/// Why a pass of the planner stopped early.
pub(super) enum Stop {
    Waiting(String),
    /// Rancher logs these and discards the pass, so the status stays as it was.
    HardError,
}

pub(super) type Step = Result<(), Stop>;

pub(super) fn wait(message: impl Into<String>) -> Step {
    Err(Stop::Waiting(message.into()))
}

pub(super) async fn reconcile(pass: &mut Pass<'_>) -> Outcome<()> {
    let Some(plane) = pass
        .control_plane()
        .filter(|_| !pass.world.holds(Hold::Planner))
    else {
        return Ok(());
    };
    let generation = &plane["metadata"]["generation"];
    let mut status = plane["status"].clone();
    // Another handler writes this, before the planner has looked: `Ready` is stale for a while.
    status["observedGeneration"] = generation.clone();
    let changed = status["appliedSpec"] != plane["spec"] && is_ready(&status);
    if !changed || pass.has_waited("stale", generation.to_string(), pass.timing.stale) {
        let step = plan(pass, &plane, &mut status);
        if matches!(step, Err(Stop::HardError)) {
            return Ok(());
        }
        report(pass, &plane, &mut status, &step);
    }
    pass.state
        .set_status(Kind::ControlPlane, &plane, status)
        .await?;
    operations::snapshot::publish(pass).await
}

pub(super) fn is_ready(status: &Value) -> bool {
    condition_in(status, "Ready")["status"] == "True"
}

pub(super) fn is_bootstrapped(status: &Value) -> bool {
    condition_in(status, "Bootstrapped")["status"] == "True"
}

fn plan(pass: &mut Pass, plane: &Value, status: &mut Value) -> Step {
    let machines = pass.members();
    let has = |role: &Role| machines.iter().any(|machine| role.is_held_by(machine));
    if pass.state.profile.is_old() && !has(&Role::Etcd) {
        return wait("waiting for viable init node");
    }
    if !Role::ALL.iter().all(has) {
        return wait(
            "waiting for at least one control plane, etcd, and worker node to be registered",
        );
    }
    operations::run(pass, plane, status)?;
    if pass.memory.paused {
        return wait("CAPI cluster or RKEControlPlane is paused");
    }
    let holds_data = |machine: &Arc<Value>| {
        Role::Etcd.is_held_by(machine) && pass.memory.plans.contains_key(machine.name())
    };
    if is_bootstrapped(status) && !machines.iter().any(holds_data) {
        return wait(
            "rkecontrolplane was already initialized but no etcd machines exist that have plans, indicating the \
             etcd plane has been entirely replaced. Restoration from etcd snapshot is required.",
        );
    }
    roll_out(pass, plane, &machines)
}

fn report(pass: &Pass, plane: &Value, status: &mut Value, step: &Step) {
    let old = pass.state.profile.is_old();
    let verdict = match step {
        Err(Stop::Waiting(message)) => Verdict::waiting(message),
        _ => Verdict::TRUE,
    };
    for kind in ["Ready", "Provisioned", "Reconciled"] {
        set_condition(status, kind, verdict);
    }
    if step.is_ok() {
        status["appliedSpec"] = plane["spec"].clone();
        set_condition(status, "Bootstrapped", Verdict::TRUE);
        status["ready"] = true.into();
        status["initialized"] = true.into();
        if !old {
            set_condition(status, "Stable", Verdict::TRUE);
            status["initialization"] = json!({"controlPlaneInitialized": true});
        }
    }
    let serves = |machine: &Arc<Value>| {
        Role::ControlPlane.is_held_by(machine)
            && pass.memory.plans.contains_key(machine.name())
            && pass.world.health_of(machine.name()) != Health::Dead
    };
    if status["initialized"] == true && !pass.world.agent_down && pass.members().iter().any(serves)
    {
        status["agentConnected"] = true.into();
    } else {
        status.take_field("agentConnected");
    }
}

fn roll_out(pass: &mut Pass, plane: &Value, machines: &[Arc<Value>]) -> Step {
    let is_etcd = |machine: &&Arc<Value>| Role::Etcd.is_held_by(machine);
    let joined = machines
        .iter()
        .filter(is_etcd)
        .find(|machine| pass.memory.plans.contains_key(machine.name()));
    let init_node = joined
        .or_else(|| machines.iter().find(is_etcd))
        .map(|machine| machine.name());
    let tier_of = |machine: &Value| match Role::SERVER.map(|role| role.is_held_by(machine)) {
        _ if Some(machine.name()) == init_node => "bootstrap",
        [true, _] => "etcd",
        [false, true] => "control plane",
        [false, false] => "worker",
    };

    pass.memory.behind.clear();
    for tier in TIERS {
        let members = machines.iter().filter(|machine| tier_of(machine) == tier);
        let mut behind: Vec<_> = members
            .map(|machine| (machine, desired_plan(plane, machine)))
            .collect();
        behind.retain(|(machine, plan)| pass.memory.plans.get(machine.name()) != Some(plan));
        let subject = behind
            .iter()
            .map(|(machine, plan)| format!("{} {} ", machine.name(), plan.digest))
            .collect();
        if !behind.is_empty()
            && !pass.world.holds(Hold::Rollout)
            && pass.has_waited("tier", subject, pass.timing.tier)
        {
            let alive = behind.extract_if(.., |(machine, _)| {
                pass.world.health_of(machine.name()) != Health::Dead
            });
            pass.memory
                .plans
                .extend(alive.map(|(machine, plan)| (machine.name().to_owned(), plan)));
        }
        pass.memory
            .behind
            .extend(behind.iter().map(|(machine, _)| machine.name().to_owned()));

        let waiting: Vec<_> = machines
            .iter()
            .filter(|machine| tier_of(machine) == tier && detail(pass, machine).is_some())
            .collect();
        match waiting.as_slice() {
            [] => {}
            [only] => {
                return wait(format!(
                    "configuring {tier} node(s) {}: {}",
                    only.name(),
                    detail(pass, only).unwrap_or_default()
                ));
            }
            several => return wait(format!("configuring {tier} node(s) {}", names(several))),
        }
    }
    for tier in TIERS {
        let is_dead = |machine: &&Arc<Value>| {
            tier_of(machine) == tier && pass.world.health_of(machine.name()) == Health::Dead
        };
        let dead: Vec<_> = machines.iter().filter(is_dead).collect();
        if !dead.is_empty() {
            return wait(format!("non-ready {tier} machine(s) {}", names(&dead)));
        }
    }
    Ok(())
}

/// What the planner is waiting for on one machine, if anything.
pub(super) fn detail(pass: &Pass, machine: &Value) -> Option<&'static str> {
    if !pass.memory.plans.contains_key(machine.name()) {
        Some("waiting for agent to check in and apply initial plan")
    } else if pass.memory.behind.contains(machine.name()) {
        Some("waiting for plan to be applied")
    } else {
        (pass.world.health_of(machine.name()) == Health::Unhealthy)
            .then_some("waiting for probes: kubelet")
    }
}

pub(super) fn desired_plan(plane: &Value, machine: &Value) -> Plan {
    let mut hasher = DefaultHasher::new();
    let is_server = Role::SERVER.iter().any(|role| role.is_held_by(machine));
    for (field, value) in plane["spec"].fields() {
        if WORKER_FIELDS.contains(&field.as_str())
            || (is_server && !operations::FIELDS.contains(&field.as_str()))
        {
            (field, value).hash(&mut hasher);
        }
    }
    // Their plans embed the whole spec, for snapshots.
    if Role::ControlPlane.is_held_by(machine) {
        plane.annotation(CLUSTER_SPEC).hash(&mut hasher);
    }
    Plan {
        digest: hasher.finish(),
        version: plane["spec"]["kubernetesVersion"].text().to_owned(),
    }
}

fn names(machines: &[&Arc<Value>]) -> String {
    let first: Vec<_> = machines
        .iter()
        .take(3)
        .map(|machine| machine.name())
        .collect();
    match machines.len() - first.len() {
        0 => first.join(","),
        more => format!("{} and {more} more", first.join(",")),
    }
}
