//! Replacing an instance that still has a node: Standby first, and the removal once it is spare.

use super::Rules;
use crate::kube::{Reason, WaitFor};
use crate::node_group::instance::{GroupInstance, InstancePhase::*};
use crate::node_group::step::RollStep;

impl<'a> Rules<'a, '_> {
    pub(super) fn replace(&self) -> Option<RollStep<'a>> {
        self.left.first()?;
        let (state, wanted) = (self.state, self.state.policy.version);
        if let Some(version) = state.launches().filter(|version| *version != wanted) {
            return Some(self.run.hold(Reason::new(
                WaitFor::AutoscalingGroup,
                format!(
                    "the group launches version {version} of its template, and \
                     launch_template_version is {wanted}. Set both to the same version"
                ),
            )));
        }
        let dead = self.left.iter().filter(|one| one.is(Dead));
        match dead.min_by_key(|one| (!one.is_rejected(), !one.is_on_standby())) {
            Some(_) if state.history.has_servers => None,
            Some(dead) => self.replace_dead_worker(dead),
            None => self.replace_outdated(),
        }
    }

    /// It too stays until a new instance has joined. Nodes also look dead when the network is.
    fn replace_dead_worker(&self, dead: &'a GroupInstance) -> Option<RollStep<'a>> {
        if !self.state.is_filled() && !dead.is_rejected() {
            None
        } else if dead.is_on_standby() || self.state.room() == 0 {
            Some(self.remove(dead.machine.as_ref()?))
        } else {
            Some(RollStep::EnterStandby(vec![dead]))
        }
    }

    fn replace_outdated(&self) -> Option<RollStep<'a>> {
        let state = self.state;
        let step = match self.left.iter().find(|one| state.can_spare(one, &[])) {
            Some(instance) => self.remove_spare(instance)?,
            None => self.enter_standby()?,
        };
        if let Some(step) = self.configuring() {
            return Some(step);
        }
        if !state.history.has_servers || matches!(step, RollStep::Stop(_)) {
            return Some(step);
        }
        // A server that has ended counts as a working member until it is seen not to report.
        let is_ending = |one: &GroupInstance| one.is_ending() && one.machine.is_some();
        if !state.orphaned_machines.is_empty() || state.instances.iter().any(is_ending) {
            return None;
        }
        let step = if self.run.has_snapshot {
            step
        } else {
            RollStep::Snapshot
        };
        Some(self.dead_workers().unwrap_or(step))
    }

    /// Workers that went on standby together go together, so that a roll takes few looks.
    fn remove_spare(&self, first: &'a GroupInstance) -> Option<RollStep<'a>> {
        let state = self.state;
        let step = self.remove(first.machine.as_ref()?);
        let is_alike = |one: &GroupInstance| one.is_on_standby() && one.is_ready();
        if state.history.has_servers || !is_alike(first) || !matches!(step, RollStep::Remove(..)) {
            return Some(step);
        }
        let mut spare = Vec::new();
        for instance in self.left.iter().copied().filter(|one| is_alike(one)) {
            spare.extend(state.can_spare(instance, &spare).then_some(instance));
        }
        let is_coming = |one: &GroupInstance| {
            one.is_surge && (one.is(Joining) || (one.is(Working) && !one.is_ready()))
        };
        let more_may_come = state.instances.iter().any(is_coming)
            || (!state.is_launched() && !self.run.is_past_grace);
        match spare.len() {
            count if count < state.on_standby().count() && more_may_come => None,
            ..=1 => Some(step),
            _ => Some(RollStep::RemoveInTurn(
                (spare.iter().filter_map(|one| one.machine.as_ref())).collect(),
            )),
        }
    }

    /// Standby takes an instance out of the group's load balancers, so one always stays.
    fn enter_standby(&self) -> Option<RollStep<'a>> {
        let state = self.state;
        let next = self.left.iter().filter(|one| one.is_in_service());
        let mut next = Vec::from_iter(next.filter_map(|one| Some((*one, one.machine.as_ref()?))));
        next.sort_by_cached_key(|(one, machine)| (one.is_ready(), machine.roles().iter().count()));
        next.truncate(state.room());
        let unready = next.iter().filter(|(one, _)| !one.is_ready()).count();
        let is_wanted = !next.is_empty();
        next.truncate(unready.saturating_add(state.spare_targets()));
        if !next.is_empty() {
            return Some(RollStep::EnterStandby(
                next.into_iter().map(|(one, _)| one).collect(),
            ));
        }
        let stop = state.target_obstacle().filter(|_| is_wanted);
        stop.map(RollStep::Stop)
    }
}
