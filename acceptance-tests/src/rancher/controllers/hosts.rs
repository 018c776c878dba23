//! The hosts behind the machines: their plan secrets, their system agents, and the workload
//! cluster that they add up to.
//!
//! Follows Rancher's `pkg/capr/planner/store.go` and `pkg/controllers/capr/plansecret`.

use std::time::Instant;

use serde_json::Value;

use super::Pass;
use super::machines::{Role, node_name};
use super::memory::{Assignment, Host};
use super::node_plan::Plan;
use crate::rancher::json::Json;
use crate::rancher::kind::Kind;
use crate::rancher::world::{Event, Health, Hold};

impl Pass<'_> {
    pub(super) fn host(&self, machine: &Value) -> Option<&Host> {
        self.memory.hosts.get(machine.name())
    }

    pub(super) fn host_mut(&mut self, machine: &Value) -> Option<&mut Host> {
        self.memory.hosts.get_mut(machine.name())
    }

    pub(super) fn health(&self, machine: &Value) -> Health {
        self.world.health_of(machine.name())
    }

    pub(super) fn has_node(&self, machine: &Value) -> bool {
        self.host(machine)
            .is_some_and(|host| host.started_with.is_some())
    }

    /// Only an agent that is alive reports a failing probe.
    pub(super) fn fails_probes(&self, machine: &Value) -> bool {
        matches!(
            self.health(machine),
            Health::Unhealthy | Health::FailingProbe | Health::FailingEtcd
        ) && self.host(machine).is_some_and(|host| {
            host.is_in_sync() && matches!(host.assigned, Assignment::Ordinary(_))
        })
    }

    /// Writes a machine's plan secret, which wakes the planner again.
    pub(super) fn hand_out(&mut self, machine: &Value, assigned: Assignment) {
        let handed_at = Instant::now();
        self.again = true;
        self.memory.last_handed_out = Some(handed_at);
        if let Some(host) = self.host_mut(machine) {
            (host.assigned, host.handed_at) = (assigned, handed_at);
            (host.failed, host.was_healthy) = (false, false);
            return;
        }
        let host = Host {
            assigned,
            applied: None,
            handed_at,
            failed: false,
            was_healthy: false,
            joined_to: String::new(),
            cordoned: false,
            drain: None,
            started_with: None,
            running: false,
            is_member: false,
            lost_node: false,
        };
        self.memory.hosts.insert(machine.name().to_owned(), host);
    }

    /// Whether the workload cluster's API answers: a control-plane node runs, and etcd has quorum.
    pub(super) fn has_api(&self) -> bool {
        let machines = self.owned(Kind::Machine);
        let is_up = |machine: &Value| {
            self.host(machine).is_some_and(|host| host.running)
                && self.health(machine) != Health::Dead
        };
        let members = machines
            .iter()
            .filter(|machine| self.host(machine).is_some_and(|host| host.is_member));
        let up = members.clone().filter(|member| is_up(member)).count();
        let serves = |machine: &Value| Role::ControlPlane.is_held_by(machine) && is_up(machine);
        2 * up > members.count() + self.memory.orphaned_members
            && machines.iter().any(|machine| serves(machine))
    }

    /// Whether Rancher can reach that API.
    pub(super) fn is_reachable(&self) -> bool {
        !self.world.agent_down && self.has_api()
    }

    pub(super) fn record(&self, machine: &Value, what: &str) {
        let event = Event::new(node_name(machine), what);
        self.state.world(self.key, |world| world.events.push(event));
    }
}

/// Has each agent that is alive apply the plan that it was handed.
pub(super) fn run_agents(pass: &mut Pass) {
    for machine in pass.owned(Kind::Machine) {
        let (health, fails_probes) = (pass.health(&machine), pass.fails_probes(&machine));
        let is_stopped = health == Health::Dead || pass.world.holds(Hold::Rollout);
        let duration = pass.timing.plan;
        let Some(host) = pass.host_mut(&machine) else {
            continue;
        };
        if host.is_in_sync() {
            host.was_healthy |= !fails_probes;
        } else if is_stopped {
        } else if host.handed_at.elapsed() < duration {
            pass.again = true;
        } else if health == Health::FailingInstall {
            host.failed = true;
        } else {
            host.failed = false;
            host.applied = Some(host.assigned.clone());
            let assignment = host.assigned.clone();
            apply(pass, &machine, assignment);
        }
    }
}

fn apply(pass: &mut Pass, machine: &Value, assignment: Assignment) {
    match assignment {
        Assignment::Ordinary(plan) => {
            if Role::ControlPlane.is_held_by(machine) {
                pass.memory.disk.files.extend(plan.manifests.clone());
            }
            start_if_needed(pass, machine, plan);
            pass.record(machine, "ran install");
        }
        Assignment::Task { id, events } => {
            for event in &events {
                pass.record(machine, event);
            }
            pass.record(machine, &format!("ran {id}"));
            if let Some(host) = pass.host_mut(machine) {
                host.running &= !events.iter().any(|event| event == "stopped");
            }
        }
    }
}

fn start_if_needed(pass: &mut Pass, machine: &Value, plan: Plan) {
    let Some(host) = pass.host_mut(machine) else {
        return;
    };
    let stamps = |plan: &Plan| (plan.restart_stamp, plan.environment);
    let stamp = host.started_with.as_ref().map(stamps);
    if host.running && stamp == Some(stamps(&plan)) {
        return;
    }
    (host.started_with, host.running) = (Some(plan.clone()), true);
    host.is_member = Role::Etcd.is_held_by(machine);
    if host.cordoned {
        pass.record(machine, "cordoned");
    }
    if Role::ControlPlane.is_held_by(machine) {
        pass.memory.disk.start_server(&plan.version, &plan.cni);
    }
    if stamp.is_some() {
        return pass.record(machine, "restarted");
    }
    pass.record(machine, "started");
    for other in pass.owned(Kind::Machine) {
        if other.name() != machine.name()
            && node_name(&other) == node_name(machine)
            && let Some(host) = pass.host_mut(&other)
        {
            (host.lost_node, host.is_member) = (true, false);
        }
    }
}
