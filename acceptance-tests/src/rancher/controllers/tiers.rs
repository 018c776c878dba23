//! Brings nodes to their plans, tier by tier and within each tier's concurrency.
//!
//! Follows `fullReconcile` and `reconcile` in Rancher's `pkg/capr/planner/planner.go`, with
//! `drain.go` and `messages.go`, and `pkg/controllers/capr/machinedrain`.

use std::sync::Arc;

use serde_json::Value;

use super::machines::{Role, node_name};
use super::memory::Assignment;
use super::node_plan::{self, Plan};
use super::plane_status::{is_initialized, set_initialized};
use super::step::{Step, Stop, wait};
use super::{Pass, init_node, machine_status};
use crate::rancher::json::{ConditionStatus, Json, set_condition};
use crate::rancher::kind::Kind;
use crate::rancher::profile::Behaviour;
use crate::rancher::world::Health;
use crate::workload::drain::{Drain, Progress};

const WAITING_FOR_PLAN: &str = "waiting for plan to be applied";

struct Tier<'a> {
    name: &'static str,
    machines: Vec<Arc<Value>>,
    concurrency: &'a str,
    drain: &'a Value,
}

/// What a tier that is done has to say of machines that are not healthy. It stops nothing.
type Remark = Option<String>;

/// A null `strategy` stands for one at a time and no drain, as in a restore.
pub(super) fn reconcile_all(
    pass: &mut Pass,
    plane: &Value,
    status: &mut Value,
    strategy: &Value,
) -> Step {
    let init = init_node::elect(pass)?;
    let server_drain = &strategy["controlPlaneDrainOptions"];
    let bootstrapped = reconcile_init_node(pass, plane, server_drain);
    set_condition(status, "Bootstrapped", ConditionStatus::TRUE);
    let mut remark = bootstrapped?;

    let members = pass.members();
    let mut run = |pass: &mut Pass, name, holds: &dyn Fn(&Value) -> bool, concurrency, drain| {
        let mut machines = members.clone();
        machines.retain(|machine| machine.name() != init.name() && holds(machine));
        let tier = Tier {
            name,
            machines,
            concurrency,
            drain,
        };
        remark = remark.take().or(reconcile(pass, plane, &tier)?);
        Step::Ok(())
    };
    let is_etcd = |machine: &Value| Role::Etcd.is_held_by(machine);
    let is_control_plane = |machine: &Value| Role::ControlPlane.is_held_by(machine);
    run(pass, "etcd", &is_etcd, "1", server_drain)?;
    let at_once = strategy["controlPlaneConcurrency"].text();
    run(
        pass,
        "control plane",
        &is_control_plane,
        at_once,
        server_drain,
    )?;
    if init_node::control_planes(pass).is_empty() {
        return wait("waiting for control plane to be available");
    }
    if !is_initialized(status) {
        set_initialized(pass, status, true);
        return wait("marking control plane as initialized");
    }
    run(
        pass,
        "worker",
        &|machine| !is_etcd(machine) && !is_control_plane(machine),
        strategy["workerConcurrency"].text(),
        &strategy["workerDrainOptions"],
    )?;
    remark.map_or(Ok(()), wait)
}

pub(super) fn reconcile_init_node(
    pass: &mut Pass,
    plane: &Value,
    drain: &Value,
) -> Result<Remark, Stop> {
    let tier = Tier {
        name: "bootstrap",
        machines: vec![init_node::elect(pass)?],
        concurrency: "1",
        drain,
    };
    reconcile(pass, plane, &tier)
}

/// A machine's ordinary plan, and the server that it names.
pub(super) fn desired(pass: &Pass, plane: &Value, machine: &Value) -> Result<(Plan, String), Stop> {
    let server = init_node::server_of(pass, machine);
    Ok((node_plan::desired(pass, plane, machine, &server)?, server))
}

pub(super) fn update_plan(pass: &mut Pass, machine: &Value, (plan, server): (Plan, String)) {
    pass.hand_out(machine, Assignment::Ordinary(plan));
    if let Some(host) = pass.host_mut(machine) {
        host.joined_to = server;
    }
}

#[derive(Clone, Copy, PartialEq)]
enum PlanProgress {
    Uncordoning,
    Draining,
    OutOfSync,
    Ready,
}

fn reconcile(pass: &mut Pass, plane: &Value, tier: &Tier) -> Result<Remark, Stop> {
    let plans = tier.machines.iter().map(|one| desired(pass, plane, one));
    let plans = plans.collect::<Result<Vec<_>, _>>()?;
    let limit = concurrency(tier.concurrency, tier.machines.len())?;
    let entries = || tier.machines.iter().zip(&plans);
    let mut unavailable = entries()
        .filter(|(machine, (plan, _))| is_unavailable(pass, machine, plan))
        .count();
    let is_connected = pass.is_reachable();

    let mut standings = Vec::new();
    for (machine, wanted) in entries() {
        let plan_message = plan_message(pass, machine);
        let mut messages = machine_status::troubles(machine);
        messages.extend(plan_message.map(str::to_owned));
        let was_unavailable = is_unavailable(pass, machine, &wanted.0);
        let never_healthy = pass.fails_probes(machine);
        let mut standing = PlanProgress::OutOfSync;
        match pass.host(machine).map(|host| (host, &host.assigned)) {
            Some((_, Assignment::Ordinary(old))) if *old == wanted.0 => {
                if plan_message.is_some() {
                } else if pass.host(machine).is_some_and(|host| host.cordoned) {
                    messages.push(uncordon(pass, machine));
                    standing = PlanProgress::Uncordoning;
                } else if Role::ControlPlane.is_held_by(machine) && !is_connected {
                    messages.push("waiting for cluster agent to connect".into());
                } else {
                    standing = PlanProgress::Ready;
                }
            }
            // A minor change adds no message, so the pass can go on to report `Ready`.
            Some((_, Assignment::Ordinary(old))) if old.major == wanted.0.major => {
                update_plan(pass, machine, wanted.clone());
            }
            None => update_plan(pass, machine, wanted.clone()),
            Some((host, _))
                if host.cordoned
                    || host.failed
                    || (never_healthy && !host.was_healthy)
                    || limit == 0
                    || unavailable < limit =>
            {
                unavailable += usize::from(!was_unavailable);
                let progress = drain(pass, machine, &wanted.0, tier.drain);
                if progress == Progress::Done {
                    update_plan(pass, machine, wanted.clone());
                    messages.extend(plan_message.is_none().then(|| WAITING_FOR_PLAN.into()));
                } else {
                    messages.push(match progress {
                        Progress::Stuck(error) => {
                            format!("error draining machine {}: {error}", machine.name())
                        }
                        _ => "draining node".into(),
                    });
                    standing = PlanProgress::Draining;
                }
            }
            Some(_) => {}
        }
        standings.push((machine.name(), standing, messages.join(", ")));
    }
    report(pass, tier, &standings)
}

/// Sets each machine's `Reconciled`, and stops the pass if one has a message.
fn report(
    pass: &mut Pass,
    tier: &Tier,
    standings: &[(&str, PlanProgress, String)],
) -> Result<Remark, Stop> {
    for (machine, standing, message) in standings {
        let message = (*standing != PlanProgress::Ready).then(|| message.clone());
        let progress = &mut pass.memory.progress;
        progress.insert((*machine).to_owned(), message.unwrap_or_default());
    }
    let describe = |wanted: PlanProgress, silent_too: bool| {
        let group: Vec<_> = standings
            .iter()
            .filter(|(_, standing, message)| {
                *standing == wanted && (silent_too || !message.is_empty())
            })
            .collect();
        let names: Vec<_> = group.iter().take(3).map(|(name, ..)| *name).collect();
        let detail = match group.as_slice() {
            [(_, _, message)] => format!(": {message}"),
            [_, _, _, more @ ..] if !more.is_empty() => format!(" and {} more", more.len()),
            _ => String::new(),
        };
        let is_waiting = group.iter().any(|(.., message)| !message.is_empty());
        is_waiting.then(|| names.join(",") + &detail)
    };
    for (standing, verb) in [
        (PlanProgress::Uncordoning, "uncordoning"),
        (PlanProgress::Draining, "draining"),
        (PlanProgress::OutOfSync, "configuring"),
    ] {
        if let Some(machines) = describe(standing, true) {
            let message = format!("{verb} {} node(s) {machines}", tier.name);
            return Err(Stop::Waiting(message));
        }
    }
    let unhealthy = describe(PlanProgress::Ready, false);
    Ok(unhealthy.map(|machines| format!("non-ready {} machine(s) {machines}", tier.name)))
}

fn plan_message(pass: &Pass, machine: &Value) -> Option<&'static str> {
    match pass.host(machine) {
        None => Some("waiting for agent to check in and apply initial plan"),
        Some(host) if host.applied.is_none() => {
            Some("waiting for agent to check in and apply initial plan")
        }
        Some(_) if pass.fails_probes(machine) => Some(match pass.health(machine) {
            Health::FailingEtcd => "waiting for probes: etcd",
            _ => "waiting for probes: kubelet",
        }),
        Some(host) if host.is_in_sync() => None,
        Some(host) if host.failed => Some("failure while applying plan"),
        Some(_) => Some(WAITING_FOR_PLAN),
    }
}

/// A dead machine that has been handed a plan stays so, and keeps its slot.
fn is_unavailable(pass: &Pass, machine: &Value, wanted: &Plan) -> bool {
    pass.host(machine).is_some_and(|host| {
        let is_current = matches!(&host.assigned, Assignment::Ordinary(plan) if plan == wanted);
        !host.is_in_sync() || host.cordoned || (is_current && pass.fails_probes(machine))
    })
}

/// Zero is no limit.
fn concurrency(setting: &str, machines: usize) -> Result<usize, Stop> {
    if setting.is_empty() {
        return Ok(1);
    }
    setting.parse().or_else(|_| {
        let percent = setting.trim_end_matches('%').parse::<f64>();
        let percent = percent.map_err(|_| Stop::HardError)?;
        Ok((machines as f64 * percent / 100.0).ceil() as usize)
    })
}

/// A node that need not be drained is done.
fn drain(pass: &mut Pass, machine: &Value, wanted: &Plan, options: &Value) -> Progress {
    let has_drain_hash = pass.state.profile.has(Behaviour::DrainHash);
    let is_due = match pass.host(machine).and_then(|host| host.applied.as_ref()) {
        None => false,
        Some(Assignment::Task { .. }) => !has_drain_hash,
        Some(Assignment::Ordinary(old)) if has_drain_hash => old.drain_hash != wanted.drain_hash,
        Some(Assignment::Ordinary(old)) => old.restart_stamp != wanted.restart_stamp,
    };
    let is_alone = pass.owned(Kind::Machine).len() == 1;
    if !is_due || options["enabled"] != true || is_alone {
        return Progress::Done;
    }
    if pass.host(machine).is_some_and(|host| !host.cordoned) {
        pass.state.world(pass.key, |world| {
            world.drained.push(node_name(machine).to_owned());
        });
    }
    if let Some(host) = pass.host_mut(machine) {
        host.cordoned = true;
    }
    let progress = pass.drain(machine, Drain::Upgrade(options.clone()));
    if progress == Progress::Done {
        pass.stop_draining(machine);
    }
    progress
}

/// Another controller does this, so the node keeps its slot until the planner's next pass. It first
/// finishes any drain that it has begun, though nothing needs that any more. Gives the message.
fn uncordon(pass: &mut Pass, machine: &Value) -> String {
    let unfinished = pass.host(machine).and_then(|host| host.drain.clone());
    match unfinished.map_or(Progress::Done, |drain| pass.drain(machine, drain)) {
        Progress::Stuck(error) => {
            return format!("error undraining machine {}: {error}", machine.name());
        }
        Progress::Done if pass.is_reachable() => {
            if let Some(host) = pass.host_mut(machine) {
                (host.cordoned, host.drain) = (false, None);
            }
            pass.again = true;
        }
        _ => {}
    }
    "waiting for uncordon to finish".into()
}
