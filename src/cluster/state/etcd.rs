//! The one rule of etcd's quorum, for every change that takes members away.

use crate::rancher::{Machine, Role};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Etcd {
    pub members: usize,
    /// Those that are up and pass the etcd probe. One whose health is unknown is not.
    pub working: usize,
}

/// Why etcd does not survive a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuorumLoss {
    NoMemberLeft,
    /// Rancher deletes a pool's machines together, and each needs a quorum to leave.
    MajorityGoesAtOnce,
    /// Without a quorum, etcd cannot drop a member.
    AlreadyLost,
    TooFewWork,
}

impl Etcd {
    /// The fewest members that can lose one.
    pub const REDUNDANT: usize = 3;

    pub fn of<'a>(machines: impl IntoIterator<Item = &'a Machine>) -> Self {
        let members = machines.into_iter().filter(|one| one.is_etcd_member());
        members.fold(Self::default(), |etcd, member| Self {
            members: etcd.members + 1,
            working: etcd.working + usize::from(member.serves(Role::Etcd)),
        })
    }

    pub fn has_quorum(self) -> bool {
        self.working > self.members / 2
    }

    /// What is wrong with going from these members to those of them that are `left`.
    pub fn shrink_to(self, left: Self) -> Option<QuorumLoss> {
        match self.members.saturating_sub(left.members) {
            0 => None,
            _ if left.members == 0 => Some(QuorumLoss::NoMemberLeft),
            leaving if leaving > self.members / 2 => Some(QuorumLoss::MajorityGoesAtOnce),
            _ if !self.has_quorum() => Some(QuorumLoss::AlreadyLost),
            _ => (!left.has_quorum()).then_some(QuorumLoss::TooFewWork),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::QuorumLoss::{AlreadyLost, MajorityGoesAtOnce, NoMemberLeft, TooFewWork};
    use super::*;
    use crate::rancher::machine::fixtures::machines;

    #[test]
    fn members_go_only_while_a_working_majority_stays() {
        for (before, left, expected) in [
            ("e e e", "e e", None),
            ("e e", "e", None),
            ("e e e e e e", "e e e", None),
            ("e e e!", "e e", None),
            ("e! e! e e?", "e! e! e", None),
            ("e w", "w", Some(NoMemberLeft)),
            ("e e e", "e", Some(MajorityGoesAtOnce)),
            ("e e!", "e", Some(AlreadyLost)),
            ("e~ e~ e~", "e~ e~", Some(AlreadyLost)),
            ("e e e#", "e e#", Some(TooFewWork)),
            ("e e e~", "e e~", Some(TooFewWork)),
        ] {
            let [from, to] = [before, left].map(|codes| Etcd::of(&machines(codes)));
            assert_eq!(from.shrink_to(to), expected, "{before} to {left}");
        }
    }
}
