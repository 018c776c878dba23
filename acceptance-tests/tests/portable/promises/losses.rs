//! The promise that no machine, and no object that a cluster uses, goes unannounced.

use std::collections::BTreeMap;

use serde_json::Value;

use super::model::ResourceType;
use super::shown::Change;
use super::sites::POOLS;
use super::snapshot::Snapshot;

/// A cluster's name and a pool's, which is empty for custom nodes.
type Pool = (String, String);

/// How many machines of each pool the plans of a round have given up. A rollout outlasts an
/// interrupted apply, so they add up.
#[derive(Default)]
pub struct Announced(BTreeMap<Pool, usize>);

impl Announced {
    pub fn add(&mut self, changes: &[Change]) {
        for (change, pool) in changes
            .iter()
            .flat_map(|change| POOLS.map(|pool| (change, pool)))
        {
            let total = (self.0.entry((change.site.cluster.clone(), pool.into()))).or_default();
            *total = total.saturating_add(given_up(change, pool));
        }
    }

    pub fn broken(&self, before: &Snapshot, after: &Snapshot) -> Vec<String> {
        let excess = |(pool, lost): (&Pool, usize)| {
            let announced = self.0.get(pool).copied().unwrap_or_default();
            (lost > announced).then(|| {
                format!("unannounced loss: {pool:?} lost {lost} machines, not {announced}")
            })
        };
        lost_machines(before, after)
            .into_iter()
            .filter_map(excess)
            .collect()
    }
}

pub fn lost_machines<'a>(before: &'a Snapshot, after: &Snapshot) -> BTreeMap<&'a Pool, usize> {
    let mut lost = BTreeMap::new();
    for (uid, pool) in &before.machines {
        if !after.machines.contains_key(uid) {
            *lost.entry(pool).or_default() += 1;
        }
    }
    lost
}

/// A loss is announced if a person reads it in a warning, and a policy in `change_effects`.
fn given_up(change: &Change, pool: &str) -> usize {
    let (target, is_open) = (format!("pool {pool}"), change.has_unknown_effects());
    let quantity = |cluster: &Value| {
        let mut pools = cluster["rke_config"][0]["machine_pools"]
            .as_array()
            .into_iter()
            .flatten();
        let found = pools.find(|one| one["name"] == pool);
        found
            .and_then(|pool| pool["quantity"].as_u64())
            .unwrap_or_default() as usize
    };
    let phrases = [
        ["delete", &target],
        ["rebuilds", &target],
        ["replace every machine", pool],
    ];
    let is_warned_of =
        (phrases.iter()).any(|[verb, what]| change.warns(&[&change.site.cluster, verb, what]));
    match change.resource.ty {
        ResourceType::MachineConfig
            if is_warned_of && (is_open || change.has_effect("rebuild", "")) =>
        {
            usize::MAX
        }
        ResourceType::Cluster if is_open && is_warned_of => usize::MAX,
        ResourceType::Cluster if is_warned_of && change.has_effect("rebuild", &target) => {
            usize::MAX
        }
        ResourceType::Cluster if is_warned_of && change.has_effect("delete_machines", &target) => {
            quantity(&change.before).saturating_sub(quantity(&change.after))
        }
        _ => 0,
    }
}

/// Each object that went while its cluster used it, and whether a warning named the two.
pub fn objects_in_use(
    changes: &[Change],
    before: &Snapshot,
    after: &Snapshot,
) -> Vec<(String, bool)> {
    let lost = |change: &Change| {
        let (key, cluster) = (change.key()?, &change.site.cluster);
        let uid = |snapshot: &Snapshot| Some(snapshot.objects.get(&key)?.uid.clone());
        let is_lost = before.uses(cluster, &key) && uid(before) != uid(after);
        let is_announced = change.warns(&[key.rsplit('/').next()?, cluster]);
        is_lost.then_some((key, is_announced))
    };
    changes.iter().filter_map(lost).collect()
}
