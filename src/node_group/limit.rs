//! What a plan has shown, and so what it lets an apply do.

use std::collections::BTreeMap;

use self::ReplacementCause::*;
use super::NodeGroupState;
use crate::cluster::state::PauseEffect;
use crate::wording::{counted, listed};

/// Why an instance is replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplacementCause {
    Outdated,
    Dead,
    NeverJoined,
}

/// It has counts and no ids, since an autoscaler changes those between the plan and the apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InstanceCounts {
    pub outdated: usize,
    pub dead: usize,
    pub never_joined: usize,
}

impl InstanceCounts {
    pub fn count(&mut self, reason: ReplacementCause) -> &mut usize {
        match reason {
            Outdated => &mut self.outdated,
            Dead => &mut self.dead,
            NeverJoined => &mut self.never_joined,
        }
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// "2 outdated instances and 1 dead instance".
    pub fn describe(self) -> String {
        let kinds = [
            (self.outdated, "outdated instance"),
            (self.dead, "dead instance"),
            (self.never_joined, "never-joined instance"),
        ];
        let present = kinds.into_iter().filter(|(count, _)| *count > 0);
        listed(present.map(|(count, noun)| counted(count, noun)))
    }
}

/// The default lets nothing be done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReplacementLimit {
    pub shown: InstanceCounts,
    /// Whether the plan told what the removal of a server does.
    pub has_servers: bool,
    pub pause: PauseEffect,
}

impl ReplacementLimit {
    pub fn removes_nodes(&self) -> bool {
        self.shown.outdated > 0 || self.shown.dead > 0
    }

    /// The count under which each instance that is due was shown. `None` if any count is exceeded.
    pub fn admit(&self, state: &NodeGroupState) -> Option<BTreeMap<String, ReplacementCause>> {
        let listed = state.due().filter_map(|one| {
            let was_outdated = one.is_outdated || one.is_on_standby();
            Some((Some(one.id()), one.reason()?, was_outdated))
        });
        let orphaned = state.orphaned_machines.iter();
        let orphaned = orphaned.map(|_| (None, Dead, true));
        let mut due = Vec::from_iter(listed.chain(orphaned));
        due.sort_by_key(|(.., was_outdated)| *was_outdated);

        let (mut left, mut admitted) = (self.shown, BTreeMap::new());
        for (id, reason, was_outdated) in due {
            // One that was shown as outdated may have died since.
            let outdated = was_outdated.then_some(Outdated);
            let mut causes = [reason].into_iter().chain(outdated);
            let shown_as = causes.find(|it| *left.count(*it) > 0)?;
            *left.count(shown_as) -= 1;
            admitted.extend(id.map(|id| (id.to_owned(), shown_as)));
        }
        Some(admitted)
    }
}
