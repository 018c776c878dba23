//! What happens to each pool. Pools are matched by name, so their order means nothing.

use crate::rancher::Pool;
use crate::resources::cluster::edit::Transition;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolChange {
    Added {
        quantity: usize,
    },
    /// `had_machines` errs towards yes for an autoscaled pool.
    Removed {
        had_machines: bool,
    },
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
    pub fn deletes_machines(self) -> bool {
        match self {
            Self::Removed { had_machines } => had_machines,
            Self::Resized { from, to } => to < from,
            Self::Rebuilt => true,
            Self::Added { .. } | Self::NewRoles | Self::Relabelled => false,
        }
    }
}

pub fn pool_changes(change: &Transition) -> Vec<(String, PoolChange)> {
    let mut changes = Vec::new();
    for before in Pool::all(&change.before) {
        let had_machines = before.quantity() > 0 || before.is_autoscaled();
        let found = match Pool::find(&change.after, before.name()) {
            None => vec![Some(PoolChange::Removed { had_machines })],
            Some(after) => {
                let differs = |member| before.0[member] != after.0[member];
                let (from, to) = (before.quantity(), after.quantity());
                vec![
                    (from != to).then_some(PoolChange::Resized { from, to }),
                    (had_machines && before.machine_config() != after.machine_config())
                        .then_some(PoolChange::Rebuilt),
                    (had_machines && before.roles() != after.roles())
                        .then_some(PoolChange::NewRoles),
                    (had_machines && ["labels", "taints", "machineOS"].into_iter().any(differs))
                        .then_some(PoolChange::Relabelled),
                ]
            }
        };
        changes.extend(
            found
                .into_iter()
                .flatten()
                .map(|found| (before.name().to_owned(), found)),
        );
    }
    let added = Pool::all(&change.after)
        .into_iter()
        .filter(|pool| Pool::find(&change.before, pool.name()).is_none());
    changes.extend(added.map(|pool| {
        (
            pool.name().to_owned(),
            PoolChange::Added {
                quantity: pool.quantity(),
            },
        )
    }));
    changes
}
