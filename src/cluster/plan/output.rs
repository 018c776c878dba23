//! The effects of steps as data, for `change_effects`.

use strum::{IntoStaticStr, VariantNames};

use super::effects::{Effect, Nodes, PoolChange, Rejoin, SideEffect};
use super::{ApplyOptions, IgnoredBudgets, UnsafeChange};
use crate::cluster::spec::pointer::MANIFEST;
use crate::cluster::spec::{Change, Operation, manifest};
use crate::cluster::state::PauseEffect;
use crate::terraform::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EffectRow(pub EffectKind, pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum EffectKind {
    Reconfigure,
    Restart,
    Upgrade,
    AddMachines,
    Rebuild,
    DeleteMachines,
    DeleteObject,
    UpgradeChart,
    Snapshot,
    Restore,
    AwaitRollout,
    WaivedCheck,
}

impl EffectKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// `change` is the one that has these effects, if they are a cluster's.
pub fn rows(effects: &[Effect], change: Option<&Change>) -> Vec<EffectRow> {
    let mut rows = Vec::from_iter(effects.iter().flat_map(|effect| of_effect(effect, change)));
    rows.dedup();
    rows
}

/// The checks that going from `prior` to `planned` switches off, and those that are off while it
/// has effects. Whether one would have refused depends on the live cluster, so all are listed.
pub fn of_allowed_changes(prior: &Value, planned: &Value, has_effects: bool) -> Vec<EffectRow> {
    let [before, after] = [prior, planned].map(|value| ApplyOptions::of(value).allowed);
    let allowed = (after.0.into_iter()).filter(|one| has_effects || !before.has(*one));
    let is_off = |value: &Value| value.get("deletion_protection").as_bool() == Some(false);
    let unprotected = (is_off(planned) && !is_off(prior)).then_some("deletion_protection");
    let [old, new] = [prior, planned].map(IgnoredBudgets::of);
    let ignores_more = new.0.iter().any(|budget| !old.0.contains(budget));
    let names = allowed
        .map(UnsafeChange::name)
        .chain(unprotected)
        .chain(ignores_more.then_some(IgnoredBudgets::ATTRIBUTE));
    names
        .map(|name| EffectRow(EffectKind::WaivedCheck, name.into()))
        .collect()
}

fn of_effect(effect: &Effect, change: Option<&Change>) -> Vec<EffectRow> {
    use EffectKind::*;

    let one = |kind, target: &str| vec![EffectRow(kind, target.into())];
    match effect {
        Effect::Operation(Operation::Snapshot) => one(Snapshot, "etcd"),
        Effect::Operation(Operation::Restore) => one(Restore, "etcd"),
        Effect::Operation(Operation::RotateCertificates) | Effect::Restart(Nodes::All) => {
            one(Restart, "all nodes")
        }
        Effect::Operation(Operation::RotateKeys)
        | Effect::Restart(Nodes::Servers)
        | Effect::Rejoin(Rejoin::Servers)
        | Effect::OlderRancher(SideEffect::Reshuffles) => one(Restart, "servers"),
        Effect::Rejoin(_) => one(Restart, "worker nodes"),
        Effect::Restart(Nodes::With(role)) => one(Restart, &format!("{role} nodes")),
        Effect::Restart(Nodes::InPool(pool)) => one(Restart, &format!("pool {pool}")),
        Effect::Restart(Nodes::Selected) => one(Restart, "selected nodes"),
        Effect::Upgrade { from, to } => one(Upgrade, &format!("{from} to {to}")),
        Effect::Reconfigure => one(Reconfigure, "nodes"),
        Effect::Pool(pool, change) => {
            let kind = match change {
                _ if change.rebuilds() => Rebuild,
                _ if change.deletes_machines() => DeleteMachines,
                PoolChange::Added { .. } | PoolChange::Resized { .. } => AddMachines,
                _ => Reconfigure,
            };
            one(kind, &format!("pool {pool}"))
        }
        Effect::Prune => {
            let (before, after) = change.map_or(("", ""), |change| change.texts(MANIFEST));
            let gone = manifest::removed(before, after).into_iter();
            gone.map(|object| EffectRow(DeleteObject, object.to_string()))
                .collect()
        }
        Effect::UpgradeCharts(charts) => charts
            .iter()
            .map(|chart| EffectRow(UpgradeChart, chart.clone()))
            .collect(),
        Effect::Await => one(AwaitRollout, "nodes"),
        Effect::OlderRancher(SideEffect::Retemplates(pools)) => (pools.iter())
            .map(|pool| EffectRow(Rebuild, format!("pool {pool}")))
            .collect(),
        // Which clusters use the object can change before the apply, so the worst is assumed.
        Effect::NewContent(object) => {
            let kind = match object.is_machine_config() {
                true => Rebuild,
                false => Restart,
            };
            one(kind, &format!("nodes that use {object}"))
        }
        Effect::RelabelNode(node) => one(Reconfigure, &format!("node {node}")),
        Effect::ReplaceInstances { group, which } => {
            one(Rebuild, &format!("{which} instances of group {group}"))
        }
        Effect::RemoveDeadInstances { group } => {
            one(DeleteMachines, &format!("dead instances of group {group}"))
        }
        Effect::Unpause(PauseEffect::WithdrawRotation) => {
            one(Reconfigure, "certificate rotation, which is withdrawn")
        }
        Effect::Unpause(_) => one(Reconfigure, "paused cluster, which is unpaused"),
    }
}
