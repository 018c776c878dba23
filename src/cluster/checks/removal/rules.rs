//! The rules by which a removal is allowed, delayed or refused.

use crate::cluster::state::{Etcd, QuorumLoss};
use crate::rancher::{Machine, ManagementNode, NodeHealth, Role};
use crate::wording::counted;

#[derive(Debug, PartialEq, Eq)]
pub enum RemovalDecision {
    Go,
    /// Not while something else is under way.
    Wait(String),
    Refuse(String),
}

/// All the rules together. A routine removal has a `min_etcd_nodes`.
pub fn decision(
    target: &Machine,
    others: &[Machine],
    is_claimed: impl Fn(&Machine) -> bool,
    min_etcd_nodes: Option<usize>,
) -> RemovalDecision {
    match (check_what_stays(target, others, is_claimed), min_etcd_nodes) {
        (RemovalDecision::Go, Some(min_etcd_nodes)) => {
            check_routine(target, others, min_etcd_nodes)
        }
        // A server fails that probe whenever it restarts, as it does after another has gone.
        (RemovalDecision::Refuse(loss), Some(_))
            if target.is_etcd_member() && others.iter().any(Machine::fails_etcd_probe) =>
        {
            RemovalDecision::Wait(format!(
                "a server fails its etcd probe. {}",
                loss.trim_end_matches('.')
            ))
        }
        (decision, _) => decision,
    }
}

/// Checks the removal of `target`. `is_claimed` tells which of the `others` another removal may be
/// about to delete.
pub fn check_what_stays(
    target: &Machine,
    others: &[Machine],
    is_claimed: impl Fn(&Machine) -> bool,
) -> RemovalDecision {
    // A deletion that is under way may be waiting for this very machine, if that is dead.
    let goes_first = |other: &&Machine| match other.is_terminating() {
        true => !target.is_dead(),
        false => is_claimed(other),
    };
    let mut members = others.iter().filter(|other| other.is_etcd_member());
    if target.is_etcd_member()
        && let Some(first) = members.find(goes_first)
    {
        return RemovalDecision::Wait(format!(
            "etcd machine {} is being removed, and members go one at a time",
            first.name()
        ));
    }
    let mut staying = Vec::from_iter(others.iter().filter(|other| !other.is_terminating()));
    if let Some(loss) = lost_role(target, &staying)
        .or_else(|| lost_quorum(target, &staying))
        .or_else(|| dead_workers(target, &staying))
    {
        return RemovalDecision::Refuse(loss);
    }
    staying.retain(|other| !is_claimed(other));
    match lost_role(target, &staying) {
        Some(_) => {
            RemovalDecision::Wait("another run is about to remove a node of the same role".into())
        }
        None => RemovalDecision::Go,
    }
}

/// What a routine replacement asks besides: members to spare, and no server that is restarting.
fn check_routine(target: &Machine, others: &[Machine], min_etcd_nodes: usize) -> RemovalDecision {
    if !target.serves(Role::Etcd) {
        return RemovalDecision::Go;
    }
    let left = Etcd::of(others.iter().filter(|other| !other.is_terminating())).working;
    let is_restarting = |other: &&Machine| other.roles().is_server() && other.is_being_configured();
    match others.iter().find(is_restarting) {
        Some(server) => {
            RemovalDecision::Wait(format!("Rancher is configuring server {}", server.name()))
        }
        None if left < min_etcd_nodes => RemovalDecision::Refuse(format!(
            "The removal would leave {}, and min_etcd_nodes is {min_etcd_nodes}. Add its \
             replacement first, as create_before_destroy does.",
            counted(left, "working etcd member")
        )),
        None => RemovalDecision::Go,
    }
}

/// Cluster API drains and deletes a machine's node by name, and Rancher drops its etcd member by
/// name. So a stale machine takes with it whichever host has that name now.
pub fn shared_node(
    target: &Machine,
    others: &[Machine],
    unlisted: &[ManagementNode],
) -> Option<String> {
    let name = Some(target.node_name()).filter(|name| !name.is_empty())?;
    let age = |machine: &Machine| machine.text("/metadata/creationTimestamp").to_owned();
    let has_the_node = |other: &&Machine| {
        let has_same_name = other.host_name() == name;
        let is_successor = match target.is_up() == other.is_up() {
            true => age(other) >= age(target),
            false => other.is_up(),
        };
        has_same_name && is_successor && !other.is_terminating()
    };
    let hidden = unlisted
        .iter()
        .find(|node| node.name() == name && node.machine_name() != target.name());
    let successor = others.iter().find(has_the_node).map(|other| other.name());
    let successor = successor.or(hidden.map(ManagementNode::machine_name))?;
    Some(format!(
        "Machine {successor} has the same node name, {name}, and this deletion would drain and \
         delete that node. force cannot override this. Remove {successor}, then remove this \
         machine, and then register the host again."
    ))
}

/// Whether Rancher's hook for an etcd member may never end. It needs the cluster's API, and waits
/// until every node that joined the member has been given another server.
pub fn hook_may_hang(target: &Machine, others: &[Machine], is_reachable: bool) -> bool {
    let has_quorum = Etcd::of(others.iter().chain([target])).has_quorum();
    target.is_etcd_member() && (!is_reachable || !has_quorum || others.iter().any(Machine::is_dead))
}

/// Whether the node is beyond draining. Every node stops reporting when the servers fail, so it takes
/// a control-plane node that is up to believe it.
pub fn is_gone_for_good(target: &Machine, others: &[Machine]) -> bool {
    let is_live_server = |one: &Machine| one.roles().has(Role::ControlPlane) && one.is_up();
    target.health() == NodeHealth::NotReporting && others.iter().any(is_live_server)
}

fn lost_role(target: &Machine, staying: &[&Machine]) -> Option<String> {
    target.roles().iter().find_map(|role| {
        let peers = Vec::from_iter(staying.iter().filter(|other| other.roles().has(role)));
        if peers.is_empty() {
            Some(format!(
                "It is the cluster's last {role} node. Add another first."
            ))
        } else if target.is_up() && !peers.iter().any(|peer| peer.serves(role)) {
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
    let serves_workers = target.is_etcd_member() && target.roles().has(Role::ControlPlane);
    (serves_workers && dead.len() > 1).then(|| {
        format!(
            "Its deletion would wait for ever for dead workers to join another server. First \
             remove {}.",
            Machine::describe(dead)
        )
    })
}

fn lost_quorum(target: &Machine, staying: &[&Machine]) -> Option<String> {
    let staying = staying.iter().copied();
    let now = Etcd::of(staying.clone().chain([target]));
    let left = Etcd::of(staying.clone());
    let down = staying.filter(|one| one.is_etcd_member() && !one.serves(Role::Etcd));
    Some(match now.shrink_to(left)? {
        _ if !now.has_quorum() => format!(
            "etcd has lost quorum, with {} of {} up, so it cannot drop a member. Repair a member, \
             or restore a snapshot.",
            now.working,
            counted(now.members, "member")
        ),
        QuorumLoss::NoMemberLeft => {
            "It is the cluster's last etcd member. Add another first.".into()
        }
        _ => format!(
            "The removal would break etcd quorum, leaving {} of {} up. First repair or remove {}.",
            left.working,
            counted(left.members, "member"),
            Machine::describe(down)
        ),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::RemovalDecision::{Go, Refuse, Wait};
    use super::*;
    use crate::kube::strategies::seeded;
    use crate::rancher::machine::fixtures::{machine, machines};

    /// A `*` marks a machine as claimed.
    fn decision(target: &str, others: &str) -> RemovalDecision {
        check_what_stays(&machine(target), &machines(others), |other| {
            other.name().contains('*')
        })
    }

    #[test]
    fn allows_what_the_cluster_can_spare() {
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
            ("ec#", "ec ec w"),
        ] {
            assert_eq!(decision(target, others), Go, "{target} of {others}");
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
            ("ec", "ec ec# w", "leaving 1 of 2 members up"),
            ("ec", "ec# w", "last working etcd"),
            ("ec#", "ec w", "lost quorum"),
            ("ec!", "ec ec# w", "lost quorum"),
            ("ec!", "ec w", "lost quorum"),
            ("ec!", "ec? w", "lost quorum"),
            ("e!", "e e e! c w", "lost quorum"),
        ] {
            let decision = decision(target, others);
            assert!(
                matches!(&decision, Refuse(said) if said.contains(reason)),
                "{target} of {others}: {decision:?}"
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
                matches!(decision(target, others), Wait(_)),
                "{target} of {others}"
            );
        }
    }

    #[test]
    fn a_routine_removal_keeps_min_etcd_nodes_and_lets_servers_restart_first() {
        let routine = |target, others| check_routine(&machine(target), &machines(others), 3);
        for (target, others) in [("ec", "ec ec ec wp"), ("ec!", "ec ec"), ("w", "ecp w")] {
            assert_eq!(routine(target, others), Go, "{target} of {others}");
        }
        for others in ["ec ec", "ec ec ec?", "ec ec ec!", "ec ec ecx", "ec ec c"] {
            assert!(matches!(routine("ec", others), Refuse(_)), "{others}");
        }
        assert!(matches!(routine("ec", "ec ec ecp"), Wait(_)));
        let restarting = super::decision(&machine("ec"), &machines("ec ec# w"), |_| false, Some(0));
        assert!(matches!(restarting, Wait(_)));
    }

    #[test]
    fn skips_the_drain_only_of_a_node_that_is_seen_not_to_report() {
        let skips = |target, others| is_gone_for_good(&machine(target), &machines(others));
        assert!(skips("w!", "ec w"));
        assert!(!skips("w-", "ec w"));
        assert!(!skips("w!", "ec! w!"));
    }

    #[test]
    fn of_two_machines_with_one_node_only_the_one_that_has_it_can_go() {
        let same_name = |code: &str, day: u8| {
            let mut machine = machine(code);
            machine.edit(|json| {
                json["status"]["nodeRef"]["name"] = "shared".into();
                json["metadata"]["creationTimestamp"] = format!("2026-01-0{day}").into();
            });
            machine
        };
        let is_refused = |target, other| shared_node(&target, &[other], &[]).is_some();
        for (old, new) in [("w!", "w"), ("w", "w"), ("w!", "w-")] {
            let (older, newer) = (same_name(old, 1), same_name(new, 2));
            assert!(is_refused(older.clone(), newer.clone()), "{old} {new}");
            assert!(!is_refused(newer, older), "{old} {new}");
        }
        assert!(!is_refused(same_name("w!", 1), machine("w")));

        let hidden = ManagementNode(
            json!({"nodeName": "shared", "annotations": {"cluster.x-k8s.io/machine": "new"}}),
        );
        assert!(shared_node(&same_name("w!", 1), &[], &[hidden]).is_some());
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
                && skips("ec", "ec# ec# w", true)
                && skips("ec", "ec ec w!", true)
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_is_allowed_leaves_quorum_and_every_working_role(
            target in "(e|c|w|ec|ecw)[-!?]?",
            others in "((e|c|w|ec|ecw)[-!?#]?[x*]? ){0,6}",
        ) {
            if decision(&target, &others) == Go {
                let works = |code: &&str| !code.contains(['-', '!', '?']);
                let left: Vec<_> = others.split_whitespace().filter(|code| !code.contains(['x', '*'])).collect();
                for role in target.matches(['e', 'c', 'w']) {
                    prop_assert!(left.iter().any(|code| code.contains(role) && (works(code) || !works(&&*target))));
                }
                if target.contains('e') && !target.contains('?') {
                    let members: Vec<_> = left.into_iter().filter(|code| code.contains('e') && !code.contains('?')).collect();
                    prop_assert!(2 * members.iter().copied().filter(works).filter(|code| !code.contains('#')).count() > members.len());
                }
            }
        }
    }
}
