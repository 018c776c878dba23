//! Whether a group can take one more instance, or do with one fewer.

use super::NodeGroupState;
use super::instance::{GroupInstance, InstancePhase::*};
use crate::aws::Lifecycle;
use crate::cluster::state::Etcd;
use crate::rancher::{Machine, Role, Roles};

impl NodeGroupState {
    /// Whether the desired capacity is there without this instance and those that go `before` it:
    /// all of it ready, with its roles, and none of it a replacement that is outdated itself.
    pub(super) fn can_spare(&self, instance: &GroupInstance, before: &[&GroupInstance]) -> bool {
        let is_next = instance.aws.lifecycle == Lifecycle::Standby
            || (instance.is_in_service() && self.is_unfit_surge(instance));
        if !is_next || instance.machine.is_none() {
            return false;
        }
        // Once it has a successor of its own, the roles of the older instances do not matter.
        let is_succeeded = self.is_succeeded(instance);
        let counts = |other: &GroupInstance| match other.is_rejected() {
            // Or two of them would keep each other indefinitely.
            true => instance.is_rejected() && self.has_roles_of(other, instance),
            false => is_succeeded || self.has_roles_of(other, instance),
        };
        let stays = |other: &GroupInstance| {
            let mut leaving = before.iter().copied().chain([instance]);
            leaving.all(|one| one.id() != other.id())
        };
        self.is_met_by(|other| other.is_ready() && stays(other) && counts(other))
    }

    /// Whether it alone is on standby, and an instance with its roles has become ready since.
    fn is_succeeded(&self, instance: &GroupInstance) -> bool {
        let mut all = self.instances.iter();
        let is_successor =
            |one: &GroupInstance| one.is_surge && one.is_ready() && self.can_replace(one, instance);
        all.clone()
            .all(|one| one.is_on_standby() == (one.id() == instance.id()))
            && all.any(is_successor)
    }

    /// Such a one goes first, covered by the instance on standby, so that AWS tries again.
    fn is_unfit_surge(&self, instance: &GroupInstance) -> bool {
        self.on_standby()
            .any(|waiting| !self.can_replace(instance, waiting))
    }

    fn can_replace(&self, other: &GroupInstance, instance: &GroupInstance) -> bool {
        !other.is_rejected() && self.has_roles_of(other, instance)
    }

    fn has_roles_of(&self, other: &GroupInstance, instance: &GroupInstance) -> bool {
        let roles = instance.machine.as_ref().map(Machine::roles);
        self.lacks(other, roles.iter().flat_map(Roles::iter))
            .is_empty()
    }

    /// Those of the roles that it does not have, unless their loss is allowed.
    pub(super) fn lacks(
        &self,
        instance: &GroupInstance,
        roles: impl Iterator<Item = Role>,
    ) -> Vec<Role> {
        let its = instance.machine.as_ref().map(Machine::roles);
        let is_lacking = |role: &Role| its.as_ref().is_some_and(|its| !its.has(*role));
        let lacking = roles.filter(is_lacking);
        lacking.filter(|_| !self.policy.may_lose_roles).collect()
    }

    /// How many etcd members a removal has counted on, for it to check again under its claim.
    pub fn min_etcd_nodes(&self, leaving: &Machine) -> usize {
        let machines = self.instance_machines();
        let staying = machines.filter(|one| one.name() != leaving.name() && !one.is_terminating());
        Etcd::of(staying).working.min(Etcd::REDUNDANT)
    }

    /// Whether AWS has an instance for every place.
    pub(super) fn is_launched(&self) -> bool {
        self.is_met_by(GroupInstance::is_in_service)
    }

    /// Whether all of those have joined. An outdated replacement counts only if it cannot happen again.
    pub(super) fn is_filled(&self) -> bool {
        let is_pinned = self.launches() == Some(self.policy.version);
        let has_joined = |one: &GroupInstance| one.is(Working) || one.is(Dead);
        self.is_met_by(|one| {
            one.is_in_service() && has_joined(one) && (is_pinned || !one.is_rejected())
        })
    }

    /// The version that the group launches; `None` for `$Latest` and `$Default`.
    pub(super) fn launches(&self) -> Option<i64> {
        self.reading.group.template.as_ref()?.version
    }

    /// How many more may go on standby. Until a new instance is ready, there is only the canary.
    pub(super) fn room(&self) -> usize {
        let is_new =
            |one: &GroupInstance| one.is_in_service() && one.is_ready() && !one.is_outdated;
        let (mut all, on_standby) = (self.instances.iter(), self.on_standby().count());
        if on_standby == 0 && !self.is_filled() {
            return 0;
        }
        let goes_alone = self.history.has_servers
            || all.clone().any(GroupInstance::is_rejected)
            || !all.any(is_new);
        let most = if goes_alone { 1 } else { self.surge() };
        most.saturating_sub(on_standby)
    }

    pub(super) fn surge(&self) -> usize {
        let all = self.instances.iter();
        let staying = all.filter(|one| !one.is_on_standby() && !one.is(Terminating));
        self.policy.surge(staying.count() + self.unreplaced())
    }

    /// How many working instances Standby may take out of the group's load balancers.
    pub(super) fn spare_targets(&self) -> usize {
        if !self.reading.group.has_targets || self.policy.may_lose_targets {
            return usize::MAX;
        }
        let targets = self.instances.iter().filter(|one| one.is_in_service());
        targets
            .filter(|one| one.is_ready())
            .count()
            .saturating_sub(1)
    }

    /// How many are on standby with no instance in their place.
    pub(super) fn unreplaced(&self) -> usize {
        let surge = self.instances.iter().filter(|one| one.is_surge);
        let surge = surge.filter(|one| !one.is(Terminating)).count();
        self.on_standby().count().saturating_sub(surge)
    }

    fn is_met_by(&self, counts: impl Fn(&GroupInstance) -> bool) -> bool {
        let listed = self.instances.iter().filter(|instance| counts(instance));
        listed.map(|instance| instance.aws.weight).sum::<usize>() >= self.reading.group.desired
    }
}
