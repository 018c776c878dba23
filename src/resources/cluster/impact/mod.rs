//! What a change to the spec does to nodes. Nothing here does I/O.
//!
//! The plan of every kind of node is worked out before and after the change, as Rancher's planner
//! does it, and the two are compared. What cannot be known counts as a restart.

mod cautions;
mod comparison;
mod kinds;
mod node_plan;
mod nulls;
mod pools;
mod wording;

use serde_json::Value as Json;

pub use cautions::{cautions, changes_settings, dropped_settings};
pub use pools::{PoolChange, pool_changes};
pub use wording::describe;

use self::comparison::Comparison;
use self::kinds::Kind;
use self::node_plan::Touch;
use self::pools::Rejoin;
use super::edit::Transition;
use super::node_config::Filter;
use crate::common::Impact;
use crate::rancher::{Behaviour, Role, ServerVersion};

const FILES: &str = "/spec/rkeConfig/machineSelectorFiles";
const MANIFEST: &str = "/spec/rkeConfig/additionalManifest";
const STACK: &str = "/spec/rkeConfig/networking/stackPreference";
const AUTH_ENDPOINT: &str = "/spec/localClusterAuthEndpoint/enabled";
const CHARTS: &str = "/spec/rkeConfig/chartValues";

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Restart(Nodes),
    /// Some nodes get a new plan, and none restarts for it.
    Reconfigure,
    Pool(String, PoolChange),
    Rejoin(Rejoin),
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
    /// It depends on their labels.
    Selected,
}

/// What is known of the Rancher that makes the change. The default stands for any.
#[derive(Default)]
pub struct Server<'a> {
    pub filter: Filter,
    pub version: Option<&'a ServerVersion>,
}

/// What the change does to any node that the cluster could have. Empty if it reaches none.
pub fn effects(change: &Transition) -> Vec<Effect> {
    effects_on(change, &Server::default())
}

/// Whether knowing Rancher's version could lower the change's impact.
pub fn depends_on_version(change: &Transition) -> bool {
    let rejoins = pools::rejoins(change, &pool_changes(change));
    rejoins.contains(&Rejoin::WorkersOnOldRancher)
        || (change.changes(STACK) && change.after.at(AUTH_ENDPOINT) == true)
}

/// Like [`effects`], without those that this server is known not to have.
pub fn effects_on(change: &Transition, server: &Server) -> Vec<Effect> {
    let mut effects = Vec::from_iter(effect_on_plans(change, server));
    effects.extend(change.changes(MANIFEST).then_some(Effect::Prune));
    let charts = changed_charts(change);
    effects.extend((!charts.is_empty()).then_some(Effect::UpgradeCharts(charts)));
    let pools = pool_changes(change);
    let mut rejoins = pools::rejoins(change, &pools);
    if (server.version).is_some_and(|version| !version.has(Behaviour::RejoinsWorkers)) {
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

/// The worst of the effects.
pub fn impact(effects: &[Effect]) -> Impact {
    effects.iter().map(Effect::impact).max().unwrap_or_default()
}

impl Effect {
    fn impact(&self) -> Impact {
        match self {
            Self::Restart(_) | Self::Rejoin(_) => Impact::Restart,
            Self::Pool(_, change) if change.deletes_machines() => Impact::Replace,
            _ => Impact::Reconfigure,
        }
    }
}

fn effect_on_plans(change: &Transition, server: &Server) -> Option<Effect> {
    let comparison = Comparison::new(change, server);
    let Some(kinds) = comparison.kinds() else {
        return Some(Effect::Restart(Nodes::Selected));
    };
    let touches: Vec<_> = kinds.iter().map(|kind| comparison.touch(kind)).collect();
    match touches.iter().max()? {
        Touch::None => return None,
        Touch::Reconfigure => return Some(Effect::Reconfigure),
        Touch::Restart(_) => {}
    }
    let are_exactly = |group: &dyn Fn(&Kind) -> bool| {
        let mut all = kinds.iter().zip(&touches);
        all.all(|(kind, touch)| group(kind) == matches!(touch, Touch::Restart(_)))
    };
    Some(Effect::Restart(if are_exactly(&|_| true) {
        Nodes::All
    } else if are_exactly(&|kind| kind.roles.is_server()) {
        Nodes::Servers
    } else {
        let mut roles = Role::ALL.into_iter();
        roles
            .find(|role| are_exactly(&|kind| kind.roles.has(*role)))
            .map_or(Nodes::Selected, Nodes::With)
    }))
}

fn changed_charts(change: &Transition) -> Vec<String> {
    if !change.changes(CHARTS) {
        return Vec::new();
    }
    let mut changed = std::collections::BTreeSet::new();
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

fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests;
