//! `etcd_loss`: pool changes that take away the cluster's data, its quorum or its control plane.

use crate::cluster::{Census, Change};
use crate::rancher::{Pool, Role};

/// The `rebuilt` pools get new machines at the pace of their `rolling_update`.
pub fn danger(change: &Change, census: &Census, rebuilt: &[&str]) -> Option<String> {
    let (members, kept) = survivors(Role::Etcd, change, census, rebuilt);
    let (control_planes, control_planes_kept) =
        survivors(Role::ControlPlane, change, census, rebuilt);
    let safely = match rebuilt {
        [] => {
            "Add the new machines in one apply, and take the old ones away a few at a time in later ones."
        }
        _ => "Lower the pool's max_unavailable first.",
    };
    if members > 0 && kept == 0 {
        Some(format!(
            "This change leaves none of its {members} existing etcd machines, so the cluster's \
             data is lost and only a restore brings it back. {safely}"
        ))
    } else if (members - kept) * 2 > members {
        Some(format!(
            "This change removes {} of its {members} etcd members at once. That loses the quorum, \
             and only a restore brings it back. {safely}",
            members - kept
        ))
    } else if control_planes > 0 && control_planes_kept == 0 {
        Some(format!(
            "This change leaves none of its {control_planes} existing control-plane machines, so \
             the API server goes away. {safely}"
        ))
    } else {
        None
    }
}

/// How many machines have the role, and how many of those same machines keep it.
/// New machines do not count: Rancher deletes the old ones without waiting for them.
fn survivors(role: Role, change: &Change, census: &Census, rebuilt: &[&str]) -> (usize, usize) {
    let holders = census.seen();
    let (joined, joining): (Vec<_>, Vec<_>) = holders
        .filter(|machine| machine.roles().has(role))
        .partition(|machine| !machine.node_name().is_empty());
    // A machine that has yet to join holds no data, so it is no stand-in for one that does.
    let any_has_joined = !joined.is_empty();
    let holders = if any_has_joined { joined } else { joining };
    let count = |pool: Option<&str>| {
        let members = holders.iter().filter(|machine| machine.pool() == pool);
        members.count()
    };

    let pools = Pool::all(&change.before)
        .into_iter()
        .filter(|pool| pool.roles().has(role));
    pools.fold((count(None), count(None)), |(all, kept), before| {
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
        let unseen = if census.may_be_incomplete() && (limit.is_some() || !any_has_joined) {
            before.quantity()
        } else {
            0
        };
        let size = count(Some(before.name())).max(unseen);
        let staying = limit.map_or(size, |limit| size.min(limit));
        (all.saturating_add(size), kept.saturating_add(staying))
    })
}
