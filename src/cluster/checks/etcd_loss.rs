//! `etcd_loss`: pool changes that take away the cluster's data, its quorum or its control plane.

use super::{Finding, Input};
use crate::cluster::plan::UnsafeChange;
use crate::cluster::plan::effects::Effect;
use crate::cluster::spec::{Change, in_rke_config};
use crate::cluster::state::{ClusterState, Etcd, QuorumLoss};
use crate::rancher::{Machine, Pool, Role};

pub fn check(input: &Input) -> Vec<Finding> {
    let rebuilt = input.effects.iter().filter_map(|effect| match effect {
        Effect::Pool(pool, change) if change.rebuilds() => Some(pool.as_str()),
        _ => None,
    });
    let danger =
        (input.state).and_then(|state| danger(input.change, state, &Vec::from_iter(rebuilt)));
    let loss = "lose its etcd or control plane";
    let path = in_rke_config("machine_pools");
    input.unsafe_change(UnsafeChange::EtcdLoss, loss, danger, path)
}

/// The `rebuilt` pools get new machines at the pace of their `rolling_update`.
fn danger(change: &Change, state: &ClusterState, rebuilt: &[&str]) -> Option<String> {
    let [before, left] = survivors(Role::Etcd, change, state, rebuilt);
    let [control_planes, control_planes_left] =
        survivors(Role::ControlPlane, change, state, rebuilt).map(|count| count.members);
    let (members, kept) = (before.members, left.members);
    let safely = match rebuilt {
        [] => {
            "Add the new machines in one apply, and remove the old ones a few at a time in later \
             applies."
        }
        _ => "Lower the pool's max_unavailable first.",
    };
    Some(match before.shrink_to(left) {
        Some(QuorumLoss::NoMemberLeft) => format!(
            "This change leaves none of its {members} existing etcd machines, so the cluster's \
             data is lost and only a restore brings it back. {safely}"
        ),
        Some(QuorumLoss::MajorityGoesAtOnce) => format!(
            "This change removes {} of its {members} etcd members at once. That loses the quorum, \
             and only a restore brings it back. {safely}",
            members - kept
        ),
        Some(QuorumLoss::AlreadyLost) => format!(
            "Only {} of its {members} etcd members are known to work, which is not a quorum, so \
             etcd cannot remove a member. Repair the others first, or restore a snapshot.",
            before.working
        ),
        Some(QuorumLoss::TooFewWork) => format!(
            "This change may leave {kept} of its {members} etcd members, {} of them down or \
             failing the etcd probe. That loses the quorum. Repair or remove the failing members \
             first.",
            kept - left.working
        ),
        None if control_planes > 0 && control_planes_left == 0 => format!(
            "This change leaves none of its {control_planes} existing control-plane machines, so \
             the API server goes away. {safely}"
        ),
        None => return None,
    })
}

/// The machines that have the role, and those of them that keep it. New machines do not count:
/// Rancher deletes the old ones without waiting for them.
fn survivors(role: Role, change: &Change, state: &ClusterState, rebuilt: &[&str]) -> [Etcd; 2] {
    let holders = state.seen();
    let (joined, joining): (Vec<_>, Vec<_>) = holders
        .filter(|machine| machine.roles().has(role))
        .partition(|machine| !machine.node_name().is_empty());
    // A machine that has yet to join holds no data, so it is no stand-in for one that does.
    let any_has_joined = !joined.is_empty();
    let holders = if any_has_joined { joined } else { joining };
    let count = |pool: Option<&str>| holders.iter().filter(|one| one.pool() == pool).count();

    let pools = Pool::all(&change.before)
        .into_iter()
        .filter(|pool| pool.roles().has(role));
    // Of a pool of this size, of which so many stay. A machine that cannot be seen is taken to work.
    let add = |[all, kept]: [Etcd; 2], pool: Option<&str>, size: usize, staying: usize| {
        let members = holders.iter().filter(|machine| machine.pool() == pool);
        let down = members.filter(|one| one.has_joined() && !one.serves(role));
        // Cluster API deletes dead machines first, and knows nothing of probes.
        let (dead, failing): (Vec<&&Machine>, Vec<_>) = down.partition(|one| one.is_dead());
        let stay_down = dead.len().saturating_sub(size - staying) + failing.len();
        let counts = [
            (all, size, dead.len() + failing.len()),
            (kept, staying, stay_down),
        ];
        counts.map(|(sum, members, down)| Etcd {
            members: sum.members.saturating_add(members),
            working: sum.working.saturating_add(members.saturating_sub(down)),
        })
    };
    let custom = add(Default::default(), None, count(None), count(None));
    pools.fold(custom, |sums, before| {
        let limit = match Pool::find(&change.after, before.name()) {
            Some(after) if after.roles().has(role) => {
                let size = count(Some(before.name())).max(before.quantity());
                let missing = after.most_unavailable(size);
                let limits = [
                    Some(after.quantity()).filter(|to| *to < before.quantity()),
                    after.largest().filter(|to| Some(*to) < before.largest()),
                    (missing > 0 && rebuilt.contains(&before.name()))
                        .then(|| size.saturating_sub(missing)),
                ];
                limits.into_iter().flatten().min()
            }
            _ => Some(0),
        };
        // Machines that cannot be seen may be lost, but are relied on only if none can be seen.
        let unseen = if state.may_be_incomplete() && (limit.is_some() || !any_has_joined) {
            before.quantity()
        } else {
            0
        };
        let size = count(Some(before.name())).max(unseen);
        let staying = limit.map_or(size, |limit| size.min(limit));
        add(sums, Some(before.name()), size, staying)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::{put_in_pool, with_pool};
    use crate::rancher::Cluster;
    use crate::rancher::machine::fixtures::machines;

    #[test]
    fn a_smaller_pool_must_keep_a_quorum_of_members_that_work() {
        for (codes, to, is_refused) in [
            ("ec ec ec", 2, false),
            ("ec ec ec#", 2, true),
            ("ec ec ec#", 3, false),
            ("ec ec ec!", 2, false),
            ("ec ec ec ec ec#", 3, false),
            ("ec ec ec ec# ec#", 4, true),
        ] {
            let mut all = machines(codes);
            all.iter_mut().for_each(|machine| put_in_pool(machine, "a"));
            let pool = |size| with_pool(json!({"name": "a", "quantity": size, "etcdRole": true}));
            let change = Change::new(pool(all.len()), pool(to));
            let state = ClusterState::of_machines(Cluster::default(), all);
            let danger = danger(&change, &state, &[]);
            assert_eq!(danger.is_some(), is_refused, "{codes} to {to}: {danger:?}");
        }
    }
}
