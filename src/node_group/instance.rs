//! One instance of a group, with its machine.

use std::time::Duration;

use jiff::Timestamp;

use self::InstancePhase::*;
use super::RollPolicy;
use super::history::Seen;
use super::limit::ReplacementCause;
use super::state::NodeGroupReading;
use crate::aws::{Instance, Lifecycle};
use crate::rancher::Machine;

/// Holds the time at which a roll set the machine's instance aside. It tells that instance from one
/// that somebody has put on standby to look into it.
pub const RETIRING: &str = "terraform-provider-rke2/retiring-since";
/// From a roll's mark to its standby, with retries and clocks that differ.
const MARK_LASTS: Duration = Duration::from_mins(15);

#[derive(Clone, Debug)]
pub struct GroupInstance {
    pub aws: Instance,
    pub machine: Option<Machine>,
    pub phase: InstancePhase,
    pub is_outdated: bool,
    /// Worked out once, since each rule asks it of every instance.
    pub has_ready_machine: bool,
    /// Whether it came after another was put on standby, and so is taken for that one's replacement.
    pub is_surge: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstancePhase {
    Joining,
    NeverJoined,
    Working,
    /// Not seen to work, and not yet dead.
    Unhealthy,
    Dead,
    /// Its machine is being deleted.
    Draining,
    /// It had a node, and has no machine now.
    Removed,
    Terminating,
    /// Somebody else has put it on standby, so it is theirs.
    StandbyByOthers,
    /// It has no machine here, and is or was a node of another cluster.
    Foreign,
}

impl GroupInstance {
    pub fn id(&self) -> &str {
        &self.aws.id
    }

    pub fn is(&self, phase: InstancePhase) -> bool {
        self.phase == phase
    }

    pub fn is_in_service(&self) -> bool {
        self.aws.lifecycle == Lifecycle::InService
    }

    /// Whether AWS has been asked for its replacement.
    pub fn is_on_standby(&self) -> bool {
        self.aws.is_on_standby() && !self.is(StandbyByOthers)
    }

    pub fn is_ready(&self) -> bool {
        self.is(Working) && self.has_ready_machine
    }

    /// Whether AWS is about to end it.
    pub fn is_ending(&self) -> bool {
        self.is(Terminating) && !self.aws.is_retained
    }

    /// Whether a roll has put it on standby, and has no cause to replace it any more.
    pub fn may_return(&self) -> bool {
        self.aws.lifecycle == Lifecycle::Standby && self.is(Working) && !self.is_outdated
    }

    pub fn marked_at(&self) -> Option<Timestamp> {
        self.machine.as_ref()?.annotation(RETIRING).parse().ok()
    }

    /// Its machine, if that has a roll's mark although the instance is in service.
    pub fn stale_mark(&self) -> Option<&Machine> {
        let is_marked =
            |one: &&Machine| !one.annotation(RETIRING).is_empty() && !one.is_terminating();
        (self.machine.as_ref().filter(is_marked)).filter(|_| self.is_in_service())
    }

    /// A replacement that has to be replaced itself.
    pub fn is_rejected(&self) -> bool {
        self.is_surge && self.is_outdated
    }

    /// Whether it is replaced only if it is outdated or on standby.
    pub fn is_living(&self) -> bool {
        match self.phase {
            Joining | Working | Unhealthy => true,
            Draining => self.is_on_standby() && !self.machine.iter().any(Machine::is_dead),
            _ => false,
        }
    }

    pub fn reason(&self) -> Option<ReplacementCause> {
        let has_no_node = self.machine.iter().any(|one| !one.has_joined());
        match self.phase {
            Terminating | StandbyByOthers | Foreign => None,
            _ if self.is_living() => {
                (self.is_outdated || self.is_on_standby()).then_some(ReplacementCause::Outdated)
            }
            NeverJoined => Some(ReplacementCause::NeverJoined),
            Draining if has_no_node => Some(ReplacementCause::NeverJoined),
            _ => Some(ReplacementCause::Dead),
        }
    }

    /// "instance i-0abc (machine custom-1: waiting for probes)".
    pub fn describe(&self) -> String {
        let Some(machine) = &self.machine else {
            return format!("instance {} (no machine)", self.id());
        };
        let said = format!("machine {}: {}", machine.name(), machine.message());
        let said = said.trim_end_matches([':', ' ']);
        format!("instance {} ({said})", self.id())
    }
}

impl InstancePhase {
    pub fn of(
        instance: &Instance,
        machine: Option<&Machine>,
        seen: &Seen,
        reading: &NodeGroupReading,
        policy: &RollPolicy,
    ) -> Self {
        let (standby_since, now) = (reading.activity.on_standby.get(&instance.id), reading.now);
        let is_others_doing = |machine: &Machine| {
            let mark = machine.annotation(RETIRING);
            mark.is_empty()
                || standby_since.is_some_and(|at| has_lasted(mark.parse().ok(), MARK_LASTS, *at))
        };
        // Without a machine to say so, it may be one that a killed apply had yet to terminate.
        let is_left_by_others = instance.is_on_standby() && machine.is_some_and(is_others_doing);
        let since = Timestamp::from_second(seen.since).ok();
        let is_overdue = has_lasted(since, policy.join_timeout, now);
        match (instance.lifecycle, machine) {
            (Lifecycle::Terminating, _) => Terminating,
            (Lifecycle::Pending, _) => Joining,
            _ if is_left_by_others => StandbyByOthers,
            (_, None) if !seen.other_cluster.is_empty() => Foreign,
            (_, None) if seen.has_joined || instance.is_on_standby() => Removed,
            (_, Some(machine)) if machine.is_terminating() => Draining,
            (_, Some(machine)) if machine.has_joined() => Self::of_node(machine, policy, now),
            _ if is_overdue => NeverJoined,
            _ => Joining,
        }
    }

    fn of_node(machine: &Machine, policy: &RollPolicy, now: Timestamp) -> Self {
        if machine.is_up() {
            Working
        } else if machine.is_dead() && has_lasted(machine.health_since(), policy.dead_after, now) {
            Dead
        } else {
            Unhealthy
        }
    }
}

/// A start that is not known has lasted no time.
pub fn has_lasted(since: Option<Timestamp>, length: Duration, now: Timestamp) -> bool {
    let passed = since.and_then(|since| Duration::try_from(now.duration_since(since)).ok());
    passed.is_some_and(|passed| passed >= length)
}
