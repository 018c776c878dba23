//! Whether a cluster can spare a machine. Rancher itself checks nothing.

use crate::common::counted;
use crate::rancher::{Health, Machine, Role};

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Go,
    /// Not while something else is under way.
    Wait(String),
    Refuse(String),
}

/// Judges the removal of `target`. `is_claimed` tells which of the `others` another removal may
/// be about to delete.
pub fn judge(
    target: &Machine,
    others: &[Machine],
    is_claimed: impl Fn(&Machine) -> bool,
) -> Verdict {
    let is_leaving = |machine: &Machine| machine.is_terminating() || is_claimed(machine);
    if is_member(target)
        && let Some(first) = others
            .iter()
            .find(|other| is_member(other) && is_leaving(other))
    {
        return Verdict::Wait(format!(
            "etcd machine {} is being removed, and members go one at a time",
            first.name()
        ));
    }
    let staying: Vec<_> = others
        .iter()
        .filter(|other| !other.is_terminating())
        .collect();
    if let Some(loss) = lost_role(target, &staying).or_else(|| lost_quorum(target, &staying)) {
        return Verdict::Refuse(loss);
    }
    let unclaimed: Vec<_> = others.iter().filter(|other| !is_leaving(other)).collect();
    match lost_role(target, &unclaimed) {
        Some(_) => Verdict::Wait("another removal is about to take a node of the same role".into()),
        None => Verdict::Go,
    }
}

/// Whether etcd, as far as the machines show, can no longer agree to drop a member.
pub fn has_lost_quorum(target: &Machine, others: &[Machine]) -> bool {
    let members: Vec<_> = others
        .iter()
        .chain([target])
        .filter(|machine| is_member(machine))
        .collect();
    is_member(target)
        && members.iter().filter(|member| is_up(member)).count() < quorum(members.len())
}

/// Whether the node is beyond draining. Every node looks silent while the cluster is out of
/// reach, so it takes a control-plane node that is up to believe it.
pub fn is_gone_for_good(target: &Machine, others: &[Machine]) -> bool {
    target.health() == Health::Gone
        && others
            .iter()
            .any(|other| other.roles().has(Role::ControlPlane) && is_up(other))
}

pub fn is_up(machine: &Machine) -> bool {
    machine.health() == Health::Up && !machine.is_dead()
}

/// A machine that has registered but not joined has no vote.
fn is_member(machine: &Machine) -> bool {
    machine.roles().has(Role::Etcd) && !machine.node_name().is_empty()
}

fn quorum(members: usize) -> usize {
    members / 2 + 1
}

fn lost_role(target: &Machine, staying: &[&Machine]) -> Option<String> {
    target.roles().iter().find_map(|role| {
        let peers: Vec<_> = staying
            .iter()
            .filter(|other| other.roles().has(role))
            .collect();
        if peers.is_empty() {
            Some(format!(
                "It is the cluster's last {role} node. Add another first."
            ))
        } else if is_up(target) && !peers.iter().any(|peer| is_up(peer)) {
            Some(format!(
                "It is the cluster's last working {role} node. Repair or add another first."
            ))
        } else {
            None
        }
    })
}

fn lost_quorum(target: &Machine, staying: &[&Machine]) -> Option<String> {
    if !is_member(target) {
        return None;
    }
    let (up, down): (Vec<_>, Vec<_>) = staying
        .iter()
        .copied()
        .filter(|other| is_member(other))
        .partition(|other| is_up(other));
    let (left, up_now) = (up.len() + down.len(), up.len() + usize::from(is_up(target)));
    if up_now < quorum(left + 1) {
        Some(format!(
            "etcd has lost quorum, with {up_now} of {} up, so it cannot drop a member. Repair a \
             member, or restore a snapshot.",
            counted(left + 1, "member")
        ))
    } else if up.len() < quorum(left) {
        Some(format!(
            "It would break etcd quorum, leaving {} of {} up. First repair or remove {}.",
            up.len(),
            counted(left, "member"),
            Machine::describe(down)
        ))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::kube::Object;
    use crate::kube::strategies::seeded;

    /// Roles `e`, `c` and `w`; then `-` if unhealthy, `!` if silent, `?` if not joined, `x` if
    /// being deleted and `*` if claimed.
    fn machine(code: &str) -> Machine {
        let mut machine = json!({"metadata": {"name": code}});
        for (letter, role) in ['e', 'c', 'w'].into_iter().zip(Role::ALL) {
            machine["metadata"]["labels"][role.label()] = code.contains(letter).to_string().into();
        }
        if code.contains('x') {
            machine["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
        }
        if !code.contains('?') {
            let health = [('!', "Unknown"), ('-', "False")]
                .into_iter()
                .find(|(sign, _)| code.contains(*sign));
            let status = health.map_or("True", |(_, status)| status);
            machine["status"] = json!({"nodeRef": {"name": code}, "conditions": [{"type": "NodeHealthy", "status": status}]});
        }
        Machine(Object(machine))
    }

    fn machines(codes: &str) -> Vec<Machine> {
        codes.split_whitespace().map(machine).collect()
    }

    fn verdict(target: &str, others: &str) -> Verdict {
        judge(&machine(target), &machines(others), |other| {
            other.name().contains('*')
        })
    }

    #[test]
    fn lets_go_what_the_cluster_can_spare() {
        for (target, others) in [
            ("w", "ec w"),
            ("w!", "ec w!"),
            ("w", "ec w w*"),
            ("ec", "ec w"),
            ("ec", "ec ec w"),
            ("ec!", "ec ec w"),
            ("ec!", "ec ec ec? w"),
            ("ec?", "ec ec! w"),
            ("e", "e e e e! c w"),
        ] {
            assert_eq!(verdict(target, others), Verdict::Go, "{target} of {others}");
        }
    }

    #[test]
    fn refuses_the_last_of_a_role_and_the_loss_of_quorum() {
        for (target, others, reason) in [
            ("w", "ec", "last worker"),
            ("w!", "ec", "last worker"),
            ("w", "ec wx", "last worker"),
            ("w", "ec w! w?", "last working worker"),
            ("c", "e w", "last control-plane"),
            ("ec", "ec? w", "last working etcd"),
            ("ec", "ec ec! w", "leaving 1 of 2 members up"),
            ("ec", "ec ec- w", "leaving 1 of 2 members up"),
            ("ec!", "ec w", "lost quorum"),
            ("ec!", "ec? w", "lost quorum"),
            ("e!", "e e e! c w", "lost quorum"),
        ] {
            let verdict = verdict(target, others);
            assert!(
                matches!(&verdict, Verdict::Refuse(said) if said.contains(reason)),
                "{target} of {others}: {verdict:?}"
            );
        }
    }

    #[test]
    fn waits_its_turn() {
        for (target, others) in [
            ("ec", "ec ec ec ecx w"),
            ("ec", "ec ec ec ec* w"),
            ("w", "ec w*"),
        ] {
            assert!(
                matches!(verdict(target, others), Verdict::Wait(_)),
                "{target} of {others}"
            );
        }
    }

    #[test]
    fn skips_the_drain_only_of_a_node_that_is_seen_to_be_silent() {
        let skips = |target, others| is_gone_for_good(&machine(target), &machines(others));
        assert!(skips("w!", "ec w"));
        assert!(!skips("w-", "ec w"));
        assert!(!skips("w!", "ec! w!"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_is_allowed_leaves_quorum_and_every_working_role(
            target in "(e|c|w|ec|ecw)[-!?]?",
            others in "((e|c|w|ec|ecw)[-!?]?[x*]? ){0,6}",
        ) {
            if verdict(&target, &others) == Verdict::Go {
                let works = |code: &&str| !code.contains(['-', '!', '?']);
                let left: Vec<_> = others.split_whitespace().filter(|code| !code.contains(['x', '*'])).collect();
                for role in target.matches(['e', 'c', 'w']) {
                    prop_assert!(left.iter().any(|code| code.contains(role) && (works(code) || !works(&&*target))));
                }
                if target.contains('e') && !target.contains('?') {
                    let members: Vec<_> = left.into_iter().filter(|code| code.contains('e') && !code.contains('?')).collect();
                    prop_assert!(2 * members.iter().copied().filter(works).count() > members.len());
                }
            }
        }
    }
}
