//! `etcd_loss`: pool changes that take away the cluster's data, its quorum or its control plane.

use super::Census;
use crate::rancher::{Pool, Role};
use crate::resources::cluster::edit::Transition;

pub fn danger(change: &Transition, census: &Census) -> Option<String> {
    let (members, kept) = survivors(Role::Etcd, change, census);
    let (control_planes, control_planes_kept) = survivors(Role::ControlPlane, change, census);
    let safely = "Add the new machines in one apply, and take the old ones away a few at a time in later ones.";
    if members > 0 && kept == 0 {
        Some(format!(
            "This change leaves none of its {members} existing etcd machines, so the cluster's data is lost and only a restore brings it back. {safely}"
        ))
    } else if (members - kept) * 2 > members {
        Some(format!(
            "This change removes {} of its {members} etcd members at once. That loses the quorum, and only a restore brings it back. {safely}",
            members - kept
        ))
    } else if control_planes > 0 && control_planes_kept == 0 {
        Some(format!(
            "This change leaves none of its {control_planes} existing control-plane machines, so the API server goes away. {safely}"
        ))
    } else {
        None
    }
}

/// How many machines have the role, and how many of those same machines keep it.
/// New machines do not count: Rancher deletes the old ones without waiting for them.
fn survivors(role: Role, change: &Transition, census: &Census) -> (usize, usize) {
    let holders: Vec<_> = census
        .listed()
        .iter()
        .filter(|machine| machine.roles().has(role))
        .collect();
    let custom = holders
        .iter()
        .filter(|machine| machine.pool().is_none())
        .count();
    let pools = Pool::all(&change.before)
        .into_iter()
        .filter(|pool| pool.roles().has(role));
    pools.fold((custom, custom), |(all, kept), before| {
        let listed = holders
            .iter()
            .filter(|machine| machine.pool() == Some(before.name()))
            .count();
        let size = if census.may_be_incomplete {
            listed.max(before.quantity())
        } else {
            listed
        };
        let staying = match Pool::find(&change.after, before.name())
            .filter(|after| after.roles().has(role))
        {
            Some(after) if after.quantity() < before.quantity() => size.min(after.quantity()),
            Some(_) => size,
            None => 0,
        };
        (all.saturating_add(size), kept.saturating_add(staying))
    })
}
