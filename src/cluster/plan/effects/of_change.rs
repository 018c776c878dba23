//! The effects of a change to the spec.
//!
//! The plan of every kind of node is worked out before and after the change, as Rancher's planner
//! does it, and the two are compared. What cannot be known counts as a restart.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value as Json;

use super::effect::retemplated;
use super::node_classes::{NodeClass, Selector, Selectors};
use super::node_plan::{Drain, NodeEffect, PlannerInput};
use super::pools::{self, Rejoin};
use super::{Effect, Nodes, PoolChange, RancherInfo, pool_changes};
use crate::cluster::spec::pointer::{
    AUTH_ENDPOINT, CHARTS, FILES, GLOBAL, MANIFEST, SELECTED, STACK, VERSION,
};
use crate::cluster::spec::{Change, injected, nulls};
use crate::kube::{Object, items};
use crate::rancher::{Behaviour, Machine, Role};

/// What the change does to any node that the cluster could have. Empty if it reaches none.
pub fn effects_of(change: &Change) -> Vec<Effect> {
    effects_on(change, &RancherInfo::default())
}

/// Whether knowing Rancher's version could alter the change's impact.
pub fn depends_on_version(change: &Change) -> bool {
    let rejoins = pools::rejoins(change, &pool_changes(change));
    rejoins.contains(&Rejoin::WorkersOnOldRancher)
        || (change.changes(STACK) && change.after.at(AUTH_ENDPOINT) == true)
        || !retemplated(change).is_empty()
}

/// Like [`effects_of`], without those that this server is known not to have.
pub fn effects_on(change: &Change, rancher_info: &RancherInfo) -> Vec<Effect> {
    let mut effects = Vec::from_iter(upgrade(change));
    effects.extend(effect_on_plans(change, rancher_info));
    effects.extend(change.changes(MANIFEST).then_some(Effect::Prune));
    let charts = changed_charts(change);
    effects.extend((!charts.is_empty()).then_some(Effect::UpgradeCharts(charts)));
    let pools = pool_changes(change);
    let mut rejoins = pools::rejoins(change, &pools);
    if (rancher_info.version.as_ref())
        .is_some_and(|version| !version.has(Behaviour::RejoinsWorkers))
    {
        rejoins.remove(&Rejoin::WorkersOnOldRancher);
    }
    for (pool, pool_change) in pools {
        if matches!(pool_change, PoolChange::Relabelled | PoolChange::NewRoles) {
            effects.push(Effect::Restart(Nodes::InPool(pool.clone())));
        }
        effects.push(Effect::Pool(pool, pool_change));
    }
    effects.extend(rejoins.into_iter().map(Effect::Rejoin));
    effects
}

fn upgrade(change: &Change) -> Option<Effect> {
    let [from, to] = change.sides().map(|side| side.text(VERSION).to_owned());
    (from != to && !from.is_empty() && !to.is_empty()).then_some(Effect::Upgrade { from, to })
}

fn effect_on_plans(change: &Change, rancher_info: &RancherInfo) -> Option<Effect> {
    let comparison = Comparison::new(change, rancher_info);
    let Some(classes) = comparison.selectors.classes() else {
        return Some(Effect::Restart(Nodes::Selected));
    };
    let node_effects = Vec::from_iter(classes.iter().map(|class| comparison.node_effect(class)));
    match node_effects.iter().max()? {
        NodeEffect::None => return None,
        NodeEffect::Reconfigure => return Some(Effect::Reconfigure),
        NodeEffect::Restart(_) => {}
    }
    let are_exactly = |group: &dyn Fn(&NodeClass) -> bool| {
        let mut all = classes.iter().zip(&node_effects);
        all.all(|(class, node_effect)| {
            group(class) == matches!(node_effect, NodeEffect::Restart(_))
        })
    };
    Some(Effect::Restart(if are_exactly(&|_| true) {
        Nodes::All
    } else if are_exactly(&|class| class.roles.is_server()) {
        Nodes::Servers
    } else {
        let mut roles = Role::ALL.into_iter();
        roles
            .find(|role| are_exactly(&|class| class.roles.has(*role)))
            .map_or(Nodes::Selected, Nodes::With)
    }))
}

/// The machines that are not in a removed pool, each with what happens to it.
pub fn node_effects<'m>(
    effects: &[Effect],
    change: &Change,
    machines: &[&'m Machine],
    rancher_info: &RancherInfo,
) -> Vec<(&'m Machine, NodeEffect)> {
    let (mut relabelled, mut removed) = (HashSet::new(), HashSet::new());
    for effect in effects {
        match effect {
            Effect::Restart(Nodes::InPool(pool)) => relabelled.insert(pool.as_str()),
            Effect::Pool(pool, PoolChange::Removed { .. }) => removed.insert(pool.as_str()),
            _ => false,
        };
    }
    let node_effects = Comparison::new(change, rancher_info).node_effects(machines);
    (machines.iter().zip(node_effects))
        .filter_map(|(machine, node_effect)| match machine.pool() {
            Some(pool) if removed.contains(pool) => None,
            Some(pool) if relabelled.contains(pool) => {
                Some((*machine, NodeEffect::Restart(Drain::Yes)))
            }
            _ => Some((*machine, node_effect)),
        })
        .collect()
}

const INIT_NODE: &str = "rke.cattle.io/init-node-machine-id";

/// A node's plan before a change, compared with its plan after.
pub struct Comparison<'a> {
    rancher_info: &'a RancherInfo,
    selectors: Selectors<'a>,
    /// One pair for each way in which the control plane may hold the cluster's nulls. `None` if a
    /// selector cannot be parsed: that stops the planner, and anything may have piled up behind it.
    inputs: Option<Vec<[PlannerInput<'a>; 2]>>,
    changes_spec: bool,
    changes_charts: bool,
    names_another_init_node: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(change: &'a Change, rancher_info: &'a RancherInfo) -> Self {
        let mut selectors = Selectors::default();
        let inputs = inputs(change, &mut selectors);
        // Without the label, the init node stays what it is.
        let init_node = change.after.label(INIT_NODE);
        Self {
            rancher_info,
            selectors,
            inputs,
            changes_spec: change.changes("/spec"),
            changes_charts: !changed_charts(change).is_empty(),
            names_another_init_node: !init_node.is_empty()
                && init_node != change.before.label(INIT_NODE),
        }
    }

    fn node_effect(&self, class: &NodeClass) -> NodeEffect {
        let Some(inputs) = &self.inputs else {
            return NodeEffect::Restart(Drain::Yes);
        };
        let is_server = class.roles.is_server();
        // The plans of control-plane nodes embed the whole spec, for snapshots.
        let gets_manifests = (self.changes_spec && class.roles.has(Role::ControlPlane))
            || (self.changes_charts && is_server);
        let least = if self.names_another_init_node && is_server {
            NodeEffect::Restart(Drain::OnOldRancher)
        } else if gets_manifests {
            NodeEffect::Reconfigure
        } else {
            NodeEffect::None
        };
        let node_effects = inputs.iter().map(|[before, after]| {
            let before = before.plan(class, self.rancher_info);
            before.node_effect(&after.plan(class, self.rancher_info))
        });
        node_effects.fold(least, NodeEffect::max)
    }

    /// What happens to each machine. Each kind among them is worked out once.
    pub fn node_effects(&self, machines: &[&Machine]) -> Vec<NodeEffect> {
        let mut known = BTreeMap::new();
        let node_effect = |machine: &&'_ Machine| {
            let roles: Vec<_> = machine.roles().iter().collect();
            let labels = self.selectors.labels_of(machine).into_iter();
            let labels: Vec<_> = labels.map(|value| value.map(str::to_owned)).collect();
            let entry = known.entry((roles, labels));
            *entry.or_insert_with(|| self.node_effect(&self.selectors.class_of(machine)))
        };
        machines.iter().map(node_effect).collect()
    }
}

fn inputs<'a>(
    change: &'a Change,
    selectors: &mut Selectors<'a>,
) -> Option<Vec<[PlannerInput<'a>; 2]>> {
    let clusters = change.sides();
    // Entries that are the same on both sides, over the same settings, make no difference.
    let mut read = |pointer, matters: bool, cluster: &'a Object| {
        let entries = items(cluster.at(pointer)).iter().filter(|_| matters);
        entries
            // The webhook moves its own entry to the end, and the template's name stands for it.
            .filter(|entry| !injected::is_pod_security_file(entry, cluster.name()))
            .map(|entry| Some((selectors.add(&entry["machineLabelSelector"])?, entry)))
            .collect::<Option<Vec<(Selector, &Json)>>>()
    };
    let mut sides = Vec::new();
    for cluster in clusters {
        let configs = read(SELECTED, change.changes_configs(), cluster)?.into_iter();
        let files = read(FILES, change.changes(FILES), cluster)?.into_iter();
        sides.push((
            Vec::from_iter(configs.map(|(selector, _)| selector)),
            Vec::from_iter(files.map(|(selector, entry)| (selector, &entry["fileSources"]))),
        ));
    }

    let copies = |pointer| nulls::copies(change.before.at(pointer), change.after.at(pointer));
    let (globals, entries) = (copies(GLOBAL), copies(SELECTED));
    let pairs = globals
        .iter()
        .flat_map(|global| entries.iter().map(move |entries| (global, entries)));
    let inputs = pairs.map(|(global, entries)| {
        [0, 1].map(|side| {
            let (selectors, files) = &sides[side];
            let (global, entries) = (&global[side], &entries[side]);
            PlannerInput::new(clusters[side], global, entries, selectors, files.clone())
        })
    });
    Some(inputs.collect())
}

pub fn changed_charts(change: &Change) -> Vec<String> {
    if !change.changes(CHARTS) {
        return Vec::new();
    }
    let mut changed = BTreeSet::new();
    for [before, after] in nulls::copies(change.before.at(CHARTS), change.after.at(CHARTS)) {
        let charts = [&before, &after].into_iter().filter_map(Json::as_object);
        let names = charts.flat_map(|charts| charts.keys());
        let differing = names.filter(|name| before.get(name) != after.get(name));
        changed.extend(differing.cloned());
    }
    changed.into_iter().collect()
}
