//! Whether a cluster can spare a machine. Rancher itself checks nothing.

use crate::rancher::{Health, Machine, Node, Role};
use crate::wording::counted;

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
    // A deletion that is under way may be waiting for this very machine, if that is dead.
    let goes_first = |other: &Machine| {
        if other.is_terminating() {
            !target.is_dead()
        } else {
            is_claimed(other)
        }
    };
    if is_member(target)
        && let Some(first) = others
            .iter()
            .find(|other| is_member(other) && goes_first(other))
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
    if let Some(loss) = lost_role(target, &staying)
        .or_else(|| lost_quorum(target, &staying))
        .or_else(|| dead_workers(target, &staying))
    {
        return Verdict::Refuse(loss);
    }
    let unclaimed: Vec<_> = others.iter().filter(|other| !is_leaving(other)).collect();
    match lost_role(target, &unclaimed) {
        Some(_) => Verdict::Wait("another removal is about to take a node of the same role".into()),
        None => Verdict::Go,
    }
}

/// What a routine replacement asks besides: members to spare, and no server that is restarting.
pub fn judge_routine(target: &Machine, others: &[Machine], floor: usize) -> Verdict {
    if !is_member(target) || !is_up(target) {
        return Verdict::Go;
    }
    let is_working = |other: &&Machine| is_member(other) && is_up(other) && !other.is_terminating();
    let left = others.iter().filter(is_working).count();
    let is_restarting = |other: &&Machine| other.roles().is_server() && other.is_being_configured();
    match others.iter().find(is_restarting) {
        Some(server) => Verdict::Wait(format!("Rancher is configuring server {}", server.name())),
        None if left < floor => Verdict::Refuse(format!(
            "It would leave {}, and min_etcd_nodes is {floor}. Add its replacement first, as \
             create_before_destroy does.",
            counted(left, "working etcd member")
        )),
        None => Verdict::Go,
    }
}

/// Cluster API drains and deletes a machine's node by name, and Rancher drops its etcd member by
/// name. So a stale machine takes with it whichever host has that name now.
pub fn shared_node(target: &Machine, others: &[Machine], unlisted: &[Node]) -> Option<String> {
    let name = Some(target.node_name()).filter(|name| !name.is_empty())?;
    let age = |machine: &Machine| machine.text("/metadata/creationTimestamp").to_owned();
    let has_the_node = |other: &&Machine| {
        let is_namesake = other.host_name() == name;
        let is_successor = match (is_up(target), is_up(other)) {
            (true, false) | (false, true) => is_up(other),
            _ => age(other) >= age(target),
        };
        is_namesake && is_successor && !other.is_terminating()
    };
    let hidden = unlisted
        .iter()
        .find(|node| node.name() == name && node.machine_name() != target.name());
    let successor = others.iter().find(has_the_node).map(|other| other.name());
    let successor = successor.or(hidden.map(Node::machine_name))?;
    Some(format!(
        "Machine {successor} has the same node name, {name}, and this deletion would drain and \
         delete that node. Not even force does that. Remove {successor} first, and this one \
         before its host joins again."
    ))
}

/// Whether Rancher's hook for an etcd member may never end. It needs the cluster's API, and waits
/// until every node that joined the member has been given another server.
pub fn hook_may_hang(target: &Machine, others: &[Machine], is_reachable: bool) -> bool {
    let members = || others.iter().chain([target]).filter(|one| is_member(one));
    let has_quorum = members().filter(|one| is_up(one)).count() >= quorum(members().count());
    is_member(target) && (!is_reachable || !has_quorum || others.iter().any(Machine::is_dead))
}

/// Whether the node is beyond draining. Every node falls silent when the servers fail, so it takes
/// a control-plane node that is up to believe it.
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
pub fn is_member(machine: &Machine) -> bool {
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

/// The first dead worker that is given another server keeps its slot, so the second never is.
fn dead_workers(target: &Machine, staying: &[&Machine]) -> Option<String> {
    let is_dead_worker = |other: &&Machine| other.is_dead() && !other.roles().is_server();
    let dead: Vec<_> = staying.iter().copied().filter(is_dead_worker).collect();
    let serves_workers = is_member(target) && target.roles().has(Role::ControlPlane);
    (serves_workers && dead.len() > 1).then(|| {
        format!(
            "Its deletion would wait for ever for dead workers to join another server. First \
             remove {}.",
            Machine::describe(dead)
        )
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
    use crate::kube::strategies::seeded;
    use crate::rancher::machine::fixtures::{machine, machines};

    /// A `*` marks a machine as claimed.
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
            ("ec!", "ec ec ec ec!x w"),
            ("ec", "ec ec w w!"),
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
            ("w^", "ec w!", "last working worker"),
            ("ec", "ec ec w w! w-", "dead workers"),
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
    fn a_routine_removal_keeps_the_floor_and_lets_servers_restart_first() {
        let routine = |target, others| judge_routine(&machine(target), &machines(others), 3);
        for (target, others) in [("ec", "ec ec ec wp"), ("ec!", "ec ec"), ("w", "ecp w")] {
            assert_eq!(routine(target, others), Verdict::Go, "{target} of {others}");
        }
        for others in ["ec ec", "ec ec ec?", "ec ec ec!", "ec ec ecx", "ec ec c"] {
            assert!(
                matches!(routine("ec", others), Verdict::Refuse(_)),
                "{others}"
            );
        }
        assert!(matches!(routine("ec", "ec ec ecp"), Verdict::Wait(_)));
    }

    #[test]
    fn skips_the_drain_only_of_a_node_that_is_seen_to_be_silent() {
        let skips = |target, others| is_gone_for_good(&machine(target), &machines(others));
        assert!(skips("w!", "ec w"));
        assert!(!skips("w-", "ec w"));
        assert!(!skips("w!", "ec! w!"));
    }

    #[test]
    fn of_two_machines_with_one_node_only_the_one_that_has_it_can_go() {
        let namesake = |code: &str, day: u8| {
            let mut machine = machine(code);
            machine.0.0["status"]["nodeRef"]["name"] = "shared".into();
            machine.0.0["metadata"]["creationTimestamp"] = format!("2026-01-0{day}").into();
            machine
        };
        let is_refused = |target, other| shared_node(&target, &[other], &[]).is_some();
        for (old, new) in [("w!", "w"), ("w", "w"), ("w!", "w-")] {
            assert!(
                is_refused(namesake(old, 1), namesake(new, 2)),
                "{old} {new}"
            );
            assert!(
                !is_refused(namesake(new, 2), namesake(old, 1)),
                "{old} {new}"
            );
        }
        assert!(!is_refused(namesake("w!", 1), machine("w")));

        let hidden =
            Node(json!({"nodeName": "shared", "annotations": {"cluster.x-k8s.io/machine": "new"}}));
        assert!(shared_node(&namesake("w!", 1), &[], &[hidden]).is_some());
    }

    #[test]
    fn force_skips_the_etcd_hook_only_where_it_may_hang() {
        let skips = |target, others, reachable| {
            hook_may_hang(&machine(target), &machines(others), reachable)
        };
        assert!(!skips("ec!", "ec ec w", true) && !skips("w", "ec!", false));
        assert!(
            skips("ec", "ec ec w", false)
                && skips("ec!", "ec w", true)
                && skips("ec", "ec ec w!", true)
        );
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
