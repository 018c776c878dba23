//! What a change to the spec does to nodes. Nothing here does I/O.

mod cautions;
mod pools;
mod wording;

use serde_json::Value as Json;

pub use cautions::{cautions, dropped_settings, has_new_settings};
pub use pools::{PoolChange, pool_changes};
pub use wording::describe;

use super::edit::Transition;
use super::node_config::{self, Filter};
use crate::common::Impact;
use crate::kube::text;
use crate::rancher::{Machine, Role};

const FILES: &str = "/spec/rkeConfig/machineSelectorFiles";
const MANIFEST: &str = "/spec/rkeConfig/additionalManifest";
const CHARTS: &str = "/spec/rkeConfig/chartValues";
const ENV_VARS: &str = "/spec/agentEnvVars";

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// The service restarts, after a drain if `drains` and the strategy asks for one.
    Restart {
        nodes: Nodes,
        drains: bool,
    },
    /// New files are sent, and nothing restarts.
    Reconfigure(Nodes),
    Pool(String, PoolChange),
    /// Objects that left the manifest are deleted. Only the wording parses it, to say which.
    Prune,
    /// Charts whose values change.
    UpgradeCharts(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Nodes {
    All,
    Servers,
    With(Role),
    InPool(String),
    Selected(Json),
    /// Those whose rendered config file changes.
    Reconfigured,
}

/// Changes that restart a fixed set of nodes, whatever the new value is.
const RESTARTS: [(&str, Nodes); 8] = [
    ("/spec/kubernetesVersion", Nodes::All),
    ("/spec/rkeConfig/provisionGeneration", Nodes::All),
    ("/spec/rkeConfig/registries", Nodes::All),
    ("/spec/rkeConfig/etcd", Nodes::With(Role::Etcd)),
    ("/spec/localClusterAuthEndpoint/enabled", Nodes::Servers),
    (
        "/spec/defaultPodSecurityAdmissionConfigurationTemplateName",
        Nodes::Servers,
    ),
    (
        "/metadata/labels/rke.cattle.io~1init-node-machine-id",
        Nodes::Servers,
    ),
    (
        "/metadata/annotations/provisioning.cattle.io~1rke2-prime-enabled",
        Nodes::Servers,
    ),
];

pub fn effects(change: &Transition) -> Vec<Effect> {
    let restart = |nodes| Effect::Restart {
        nodes,
        drains: true,
    };
    let mut effects: Vec<_> = RESTARTS
        .into_iter()
        .filter(|(pointer, _)| change.changes(pointer))
        .map(|(_, nodes)| restart(nodes))
        .collect();
    if !change.changes("/spec") {
        return effects;
    }
    // The plans of control-plane nodes embed the whole spec, for snapshots.
    effects.push(Effect::Reconfigure(Nodes::With(Role::ControlPlane)));
    if node_config::variants(&change.before) != node_config::variants(&change.after) {
        effects.push(restart(Nodes::Reconfigured));
    }
    if change.changes("/spec/rkeConfig/networking") {
        effects.push(Effect::Reconfigure(Nodes::All));
        if change.after.at("/spec/localClusterAuthEndpoint/enabled") == true {
            effects.push(restart(Nodes::Servers));
        }
    }
    effects.extend(change.changes(MANIFEST).then_some(Effect::Prune));
    if change.changes(CHARTS) {
        effects.extend([
            Effect::Reconfigure(Nodes::Servers),
            Effect::UpgradeCharts(changed_charts(change)),
        ]);
    }
    effects.extend(env_var_effect(change));
    effects.extend(file_effects(change));
    for (pool, pool_change) in pool_changes(change) {
        if matches!(pool_change, PoolChange::Relabelled | PoolChange::NewRoles) {
            effects.push(restart(Nodes::InPool(pool.clone())));
        }
        effects.push(Effect::Pool(pool, pool_change));
    }
    effects
}

/// The worst of the effects.
pub fn impact(effects: &[Effect]) -> Impact {
    let of = |effect: &Effect| match effect {
        Effect::Restart { .. } => Impact::Restart,
        Effect::Pool(_, change) if change.deletes_machines() => Impact::Replace,
        _ => Impact::Reconfigure,
    };
    effects.iter().map(of).max().unwrap_or_default()
}

impl Nodes {
    fn include(&self, machine: &Machine, change: &Transition, filter: &Filter) -> bool {
        match self {
            Self::All => true,
            Self::Servers => machine.roles().is_server(),
            Self::With(role) => machine.roles().has(*role),
            Self::InPool(pool) => machine.pool() == Some(pool),
            Self::Selected(selector) => node_config::selects(selector, machine),
            Self::Reconfigured => {
                node_config::rendered(&change.before, machine, filter)
                    != node_config::rendered(&change.after, machine, filter)
            }
        }
    }
}

fn changed_charts(change: &Transition) -> Vec<String> {
    let (before, after) = (change.before.at(CHARTS), change.after.at(CHARTS));
    let names = [before, after]
        .into_iter()
        .filter_map(Json::as_object)
        .flat_map(|charts| charts.keys());
    let changed: std::collections::BTreeSet<_> = names
        .filter(|name| before.get(name) != after.get(name))
        .cloned()
        .collect();
    changed.into_iter().collect()
}

/// The items that one of two lists has and the other lacks.
fn in_only_one<T: PartialEq + Clone>(a: &[T], b: &[T]) -> Vec<T> {
    a.iter()
        .chain(b)
        .filter(|item| !a.contains(item) || !b.contains(item))
        .cloned()
        .collect()
}

fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn env_var_effect(change: &Transition) -> Option<Effect> {
    let changed = in_only_one(
        items(change.before.at(ENV_VARS)),
        items(change.after.at(ENV_VARS)),
    );
    let restarts = |name: &str| {
        name.starts_with("RKE2_")
            || name.starts_with("K3S_")
            || ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"]
                .iter()
                .any(|proxy| name.to_uppercase().starts_with(proxy))
    };
    if changed
        .iter()
        .any(|variable| restarts(text(&variable["name"])))
    {
        Some(Effect::Restart {
            nodes: Nodes::All,
            drains: false,
        })
    } else {
        (!changed.is_empty()).then_some(Effect::Reconfigure(Nodes::All))
    }
}

/// A file restarts its nodes unless it is dynamic, or only its permissions change.
fn file_effects(change: &Transition) -> Vec<Effect> {
    fn restarting_files(entries: &Json) -> Vec<(&Json, [&Json; 4])> {
        let mut files = Vec::new();
        for entry in items(entries) {
            for source in items(&entry["fileSources"])
                .iter()
                .flat_map(|source| [&source["secret"], &source["configMap"]])
            {
                let fixed = items(&source["items"])
                    .iter()
                    .filter(|item| item["dynamic"] != true);
                files.extend(fixed.map(|item| {
                    (
                        &entry["machineLabelSelector"],
                        [&source["name"], &item["key"], &item["path"], &item["hash"]],
                    )
                }));
            }
        }
        files
    }
    let (before, after) = (change.before.at(FILES), change.after.at(FILES));
    let sent = in_only_one(items(before), items(after))
        .into_iter()
        .map(|entry| Effect::Reconfigure(Nodes::Selected(entry["machineLabelSelector"].clone())));
    let restarting = in_only_one(&restarting_files(before), &restarting_files(after));
    sent.chain(restarting.into_iter().map(|(selector, _)| Effect::Restart {
        nodes: Nodes::Selected(selector.clone()),
        drains: true,
    }))
    .collect()
}

#[cfg(test)]
mod tests;
