//! A node's plan before a change, held against its plan after.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::kinds::{Kind, Selector, Selectors};
use super::node_plan::{Blueprint, Drain, Touch};
use super::{Server, nulls};
use crate::cluster::Change;
use crate::cluster::spec::injected;
use crate::cluster::spec::pointer::{CHARTS, FILES, GLOBAL, SELECTED};
use crate::kube::{Object, items};
use crate::rancher::{Machine, Role};

const INIT_NODE: &str = "rke.cattle.io/init-node-machine-id";

pub struct Comparison<'a> {
    server: &'a Server,
    selectors: Selectors<'a>,
    /// One pair for each way in which the control plane may hold the cluster's nulls. `None` if a
    /// selector cannot be parsed: that stops the planner, and anything may have piled up behind it.
    blueprints: Option<Vec<[Blueprint<'a>; 2]>>,
    changes_spec: bool,
    changes_charts: bool,
    names_another_init_node: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(change: &'a Change, server: &'a Server) -> Self {
        let mut selectors = Selectors::default();
        let blueprints = blueprints(change, &mut selectors);
        // Without the label, the init node stays what it is.
        let init_node = change.after.label(INIT_NODE);
        Self {
            server,
            selectors,
            blueprints,
            changes_spec: change.changes("/spec"),
            changes_charts: !changed_charts(change).is_empty(),
            names_another_init_node: !init_node.is_empty()
                && init_node != change.before.label(INIT_NODE),
        }
    }

    /// Every kind of node that matters to this change, or `None` if there are too many.
    pub fn kinds(&self) -> Option<Vec<Kind>> {
        self.selectors.kinds()
    }

    pub fn touch(&self, kind: &Kind) -> Touch {
        let Some(blueprints) = &self.blueprints else {
            return Touch::Restart(Drain::Yes);
        };
        let is_server = kind.roles.is_server();
        // The plans of control-plane nodes embed the whole spec, for snapshots.
        let gets_manifests = (self.changes_spec && kind.roles.has(Role::ControlPlane))
            || (self.changes_charts && is_server);
        let least = if self.names_another_init_node && is_server {
            Touch::Restart(Drain::OnOldRancher)
        } else if gets_manifests {
            Touch::Reconfigure
        } else {
            Touch::None
        };
        let touches = blueprints.iter().map(|[before, after]| {
            let before = before.plan(kind, self.server);
            before.touch(&after.plan(kind, self.server))
        });
        touches.fold(least, Touch::max)
    }

    /// What happens to each machine. Each kind among them is worked out once.
    pub fn touches(&self, machines: &[&Machine]) -> Vec<Touch> {
        let mut known = BTreeMap::new();
        let touch = |machine: &&'_ Machine| {
            let roles: Vec<_> = machine.roles().iter().collect();
            let labels = self.selectors.labels_of(machine).into_iter();
            let labels: Vec<_> = labels.map(|value| value.map(str::to_owned)).collect();
            let entry = known.entry((roles, labels));
            *entry.or_insert_with(|| self.touch(&self.selectors.kind_of(machine)))
        };
        machines.iter().map(touch).collect()
    }
}

fn blueprints<'a>(
    change: &'a Change,
    selectors: &mut Selectors<'a>,
) -> Option<Vec<[Blueprint<'a>; 2]>> {
    let clusters = [&change.before, &change.after];
    // Entries that are the same on both sides, over the same settings, make no difference.
    let mut read = |pointer, matters: bool, cluster: &'a Object| {
        let entries = items(cluster.at(pointer)).iter().filter(|_| matters);
        entries
            // The webhook moves its own entry to the end, and the template's name stands for it.
            .filter(|entry| !injected::is_pod_security_file(entry, cluster.name()))
            .map(|entry| Some((selectors.add(&entry["machineLabelSelector"])?, entry)))
            .collect::<Option<Vec<(Selector, &Json)>>>()
    };
    let settings_matter = change.changes(GLOBAL) || change.changes(SELECTED);
    let mut sides = Vec::new();
    for cluster in clusters {
        let configs = read(SELECTED, settings_matter, cluster)?.into_iter();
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
    let blueprints = pairs.map(|(global, entries)| {
        [0, 1].map(|side| {
            let (selectors, files) = &sides[side];
            let configs = (&global[side], &entries[side]);
            Blueprint::new(clusters[side], configs, selectors, files.clone())
        })
    });
    Some(blueprints.collect())
}

pub fn changed_charts(change: &Change) -> Vec<String> {
    if !change.changes(CHARTS) {
        return Vec::new();
    }
    let mut changed = BTreeSet::new();
    for [before, after] in nulls::copies(change.before.at(CHARTS), change.after.at(CHARTS)) {
        let charts = [&before, &after].into_iter().filter_map(Json::as_object);
        let names = charts.flat_map(|charts| charts.keys());
        changed.extend(
            names
                .filter(|name| before.get(name) != after.get(name))
                .cloned(),
        );
    }
    changed.into_iter().collect()
}
