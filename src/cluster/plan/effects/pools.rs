//! What happens to each pool. Pools are matched by name, so their order means nothing.

use std::collections::{BTreeSet, HashMap};

use crate::cluster::spec::{self, Change};
use crate::fields::{Field, OnChange, Scope};
use crate::kube::Object;
use crate::rancher::{Pool, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolChange {
    Added {
        quantity: usize,
    },
    /// `most` has no limit for an autoscaled pool, whose size state does not know.
    Removed {
        most: usize,
    },
    /// A lower `autoscaling_max_size`.
    Capped {
        to: usize,
    },
    /// Whether a rebuild was held back meanwhile cannot be told.
    Unpaused,
    Resized {
        from: usize,
        to: usize,
    },
    /// Another machine config.
    Rebuilt,
    NewRoles,
    /// Other labels or taints for its nodes.
    Relabelled,
}

impl PoolChange {
    pub fn rebuilds(self) -> bool {
        matches!(self, Self::Rebuilt | Self::Unpaused)
    }

    pub fn deletes_machines(self) -> bool {
        match self {
            Self::Removed { most } => most > 0,
            Self::Resized { from, to } => to < from,
            Self::Rebuilt | Self::Unpaused | Self::Capped { .. } => true,
            Self::Added { .. } | Self::NewRoles | Self::Relabelled => false,
        }
    }
}

pub fn by_name(cluster: &Object) -> HashMap<&str, Pool<'_>> {
    let pools = Pool::all(cluster).into_iter().rev();
    pools.map(|pool| (pool.name(), pool)).collect()
}

pub fn has_machines(pool: &Pool) -> bool {
    pool.quantity() > 0 || pool.is_autoscaled()
}

pub fn differ(a: &Pool, b: &Pool, chosen: impl Fn(&Field) -> bool) -> bool {
    let value = |pool: &Pool, field: &Field| {
        let value = pool.0.pointer(field.pointer);
        value.cloned().unwrap_or_default()
    };
    let mut fields = spec::POOL.iter().filter(|field| chosen(field));
    fields.any(|field| value(a, field) != value(b, field))
}

pub fn pool_changes(change: &Change) -> Vec<(String, PoolChange)> {
    let (old, new) = (by_name(&change.before), by_name(&change.after));
    let mut changes = Vec::new();
    for before in Pool::all(&change.before) {
        let found = changes_of(&before, new.get(before.name())).into_iter();
        changes.extend(found.map(|found| (before.name().to_owned(), found)));
    }
    for pool in Pool::all(&change.after) {
        if !old.contains_key(pool.name()) {
            let quantity = pool.quantity();
            changes.push((pool.name().to_owned(), PoolChange::Added { quantity }));
        }
    }
    changes
}

fn changes_of(before: &Pool, after: Option<&Pool>) -> Vec<PoolChange> {
    let from = before.quantity();
    let Some(after) = after else {
        let most = if before.is_autoscaled() {
            usize::MAX
        } else {
            from
        };
        return vec![PoolChange::Removed { most }];
    };
    let to = after.quantity();
    let cap = after.largest().filter(|to| Some(*to) < before.largest());
    let mut changes = vec![
        (from != to).then_some(PoolChange::Resized { from, to }),
        cap.map(|to| PoolChange::Capped { to }),
    ];
    if has_machines(before) {
        let relabels = |field: &Field| field.on_change == OnChange::Restarts(Scope::Pool);
        changes.extend([
            (before.is_paused() && !after.is_paused()).then_some(PoolChange::Unpaused),
            (before.machine_config() != after.machine_config()).then_some(PoolChange::Rebuilt),
            (before.roles() != after.roles()).then_some(PoolChange::NewRoles),
            differ(before, after, relabels).then_some(PoolChange::Relabelled),
        ]);
    }
    changes.into_iter().flatten().collect()
}

/// Nodes have the address of the server that they joined in their config file, so they restart when
/// Rancher points them at another. Which server that is, a cluster's owner cannot read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rejoin {
    /// The init node, which is one of the etcd nodes, may go.
    Servers,
    /// The control-plane node of some workers may go.
    Workers,
    /// Rancher before 2.7.5 points every worker at the first control-plane machine by name.
    WorkersOnOldRancher,
}

pub fn rejoins(change: &Change, changes: &[(String, PoolChange)]) -> BTreeSet<Rejoin> {
    let (old, new) = (by_name(&change.before), by_name(&change.after));
    let mut rejoins = BTreeSet::new();
    for (name, change) in changes {
        let has = |pools: &HashMap<&str, Pool>, role| {
            (pools.get(name.as_str())).is_some_and(|pool| pool.roles().has(role))
        };
        let loses = change.deletes_machines() || *change == PoolChange::NewRoles;
        let gains = match *change {
            PoolChange::Added { quantity } => quantity > 0,
            PoolChange::Resized { from, to } => to > from,
            other => other == PoolChange::NewRoles,
        };
        if loses && has(&old, Role::Etcd) {
            rejoins.insert(Rejoin::Servers);
        }
        if loses && has(&old, Role::ControlPlane) {
            rejoins.insert(Rejoin::Workers);
        }
        if gains && has(&new, Role::ControlPlane) {
            rejoins.insert(Rejoin::WorkersOnOldRancher);
        }
    }
    if rejoins.contains(&Rejoin::Workers) {
        rejoins.remove(&Rejoin::WorkersOnOldRancher);
    }
    rejoins
}
