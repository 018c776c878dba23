//! What a roll waits for, once nothing can be done.

use super::Rules;
use crate::kube::{Reason, WaitFor};
use crate::node_group::instance::{GroupInstance, InstancePhase::*};
use crate::node_group::state::is_not_reporting;
use crate::node_group::step::{RollStep, refusal, wait};
use crate::rancher::Machine;

impl<'a> Rules<'a, '_> {
    pub(super) fn outstanding(&self) -> Option<RollStep<'a>> {
        let (state, removes) = (self.state, self.planner.limit.removes_nodes());
        let awaited = |instance: &&GroupInstance| match instance.phase {
            Joining | Unhealthy => true,
            Terminating => {
                let matters =
                    state.history.has_servers || self.planner.targets.contains_key(instance.id());
                removes && matters && instance.is_ending() && instance.machine.is_some()
            }
            _ => false,
        };
        if let Some(instance) = state.instances.iter().find(awaited) {
            let id = instance.id();
            if !instance.is(Terminating) {
                return Some(unready(instance));
            }
            let message = format!("AWS is terminating instance {id}");
            return Some(wait(WaitFor::Termination, id, message));
        }
        if !state.is_launched() {
            let failure = state.reading.activity.failure.iter();
            let failure = String::from_iter(failure.map(|cause| format!(": {cause}")));
            let message = format!("AWS has yet to launch an instance{failure}");
            return Some(wait(WaitFor::Launch, "", message));
        }
        let orphaned = state.orphaned_machines.iter().filter(|_| removes);
        if let Some(machine) = orphaned.clone().find(|one| !is_not_reporting(one)) {
            let name = machine.name();
            return Some(wait(
                WaitFor::NodeTimeout,
                name,
                format!(
                    "the instance of machine {name} was terminated. The machine will be deleted once \
                 Rancher sees that its node has stopped reporting"
                ),
            ));
        }
        let dead = self.left.iter().filter(|one| one.is(Dead));
        let mut stuck = orphaned.chain(dead.filter_map(|one| one.machine.as_ref()));
        if let Some(loss) = stuck.find_map(|machine| refusal(state, machine)) {
            return Some(self.dead_workers().unwrap_or_else(|| self.run.hold(loss)));
        }
        match self.left.first() {
            Some(instance) => Some(self.await_capacity(instance)),
            None => self.final_check(),
        }
    }

    fn await_capacity(&self, instance: &GroupInstance) -> RollStep<'a> {
        let mut instances = self.state.instances.iter();
        let is_unready = |one: &&GroupInstance| one.is(Working) && !one.is_ready();
        if let Some(other) = instances.clone().find(is_unready) {
            return unready(other);
        }
        let id = instance.id();
        let is_cover = |one: &&GroupInstance| one.is_ready() && one.id() != id;
        let ready = instances.clone().filter(is_cover).count();
        let desired = self.state.reading.group.desired;
        let Some(rejected) = instances.find(|one| one.is_rejected()) else {
            let message = format!(
                "instance {id} stays until the group has enough ready nodes with its roles ({ready} \
                 of {desired} are ready)"
            );
            return wait(WaitFor::Capacity, id, message);
        };
        let message = format!(
            "{} came as a replacement and is outdated itself, and the group has too few ready \
             nodes to do without it. Remove it or the node on standby with \
             `terraform-provider-rke2 remove-node`, and apply again",
            rejected.describe()
        );
        self.run
            .hold(Reason::new(WaitFor::Capacity, message).about(rejected.id()))
    }

    fn final_check(&self) -> Option<RollStep<'a>> {
        let mut due = self.state.due();
        if let Some(instance) = due.find(|one| self.planner.targets.contains_key(one.id())) {
            return Some(RollStep::Stop(format!(
                "{} has to be replaced for another reason than the plan showed. Plan again",
                instance.describe()
            )));
        }
        let machines = &self.state.reading.machines;
        // Another group's dead machine can block Rancher indefinitely.
        if self.run.is_past_grace && machines.iter().any(Machine::is_dead) {
            return None;
        }
        self.configuring()
    }

    pub(super) fn configuring(&self) -> Option<RollStep<'a>> {
        let mut machines = self.state.reading.machines.iter();
        let machine = machines.find(|one| one.is_being_configured())?;
        let message = format!("Rancher is configuring {}", Machine::describe([machine]));
        Some(wait(WaitFor::Planner, machine.name(), message))
    }
}

fn unready<'a>(instance: &GroupInstance) -> RollStep<'a> {
    let id = instance.id();
    let message = match &instance.machine {
        None => format!("instance {id} has not registered with Rancher yet"),
        Some(machine) => format!(
            "instance {id} is not ready: {}",
            Machine::describe([machine])
        ),
    };
    wait(WaitFor::NodeReady, id, message)
}
