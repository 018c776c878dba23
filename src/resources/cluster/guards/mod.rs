//! Changes that Rancher accepts and a cluster does not survive.
//!
//! The plan checks them against the live object, and the apply again before every write.

mod etcd;
mod network;
mod skew;
#[cfg(test)]
mod tests;

use super::census::Census;
use super::edit::Transition;
use super::impact::{PoolChange, effects, pool_changes};
use super::in_rke_config;
use crate::kube::{Object, is_blank};
use crate::rancher::Distribution;
use crate::terraform::{Diagnostic, Value};

/// A refusal that `allow_unsafe_changes` can waive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsafe {
    EtcdLoss,
    NetworkChange,
    VersionSkew,
}

impl Unsafe {
    pub const ALL: [Self; 3] = [Self::EtcdLoss, Self::NetworkChange, Self::VersionSkew];

    pub fn name(self) -> &'static str {
        match self {
            Self::EtcdLoss => "etcd_loss",
            Self::NetworkChange => "network_change",
            Self::VersionSkew => "version_skew",
        }
    }
}

/// Refuses what no cluster survives, whether or not it has nodes.
pub fn check_immutable(change: &Transition) -> Result<(), Diagnostic> {
    let (before, after) = change.texts("/spec/kubernetesVersion");
    if Distribution::of(before) != Distribution::of(after) {
        return Err(Diagnostic::error(
            "A cluster cannot switch between RKE2 and K3s",
            format!(
                "Going from {before} to {after} would install one over the other on every node, \
                 and lose the cluster's data. Create a new cluster instead."
            ),
        )
        .at("kubernetes_version"));
    }
    let directories = |cluster: &Object| {
        let set = cluster
            .at("/spec/rkeConfig/dataDirectories")
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, path)| !is_blank(path));
        set.map(|(name, path)| (name.clone(), path.clone()))
            .collect::<Vec<_>>()
    };
    if directories(&change.before) != directories(&change.after) {
        return Err(Diagnostic::error(
            "Data directories cannot change",
            "Nodes would start again from empty directories, without the cluster's data. Put \
             data_directories back as it was, or create a new cluster.",
        )
        .at(in_rke_config("data_directories")));
    }
    Ok(())
}

/// Refuses `live`, the change as it would really be made, unless it is safe or `allowed`.
pub fn check(
    live: &Transition,
    diffed: &Transition,
    census: &Census,
    allowed: &Value,
) -> Result<(), Diagnostic> {
    check_immutable(live)?;
    check_shown(live, diffed)?;
    // What is unknown at plan time is checked at apply.
    if allowed.has_unknown() || !census.may_have_machines() {
        return Ok(());
    }
    let cluster = format!("{}/{}", live.before.namespace(), live.before.name());
    for guard in Unsafe::ALL
        .into_iter()
        .filter(|guard| !allowed.items().contains(&guard.name().into()))
    {
        let (danger, summary, path) = match guard {
            Unsafe::EtcdLoss => (
                etcd::danger(live, census),
                "lose its etcd or control plane",
                in_rke_config("machine_pools"),
            ),
            Unsafe::NetworkChange => (
                network::danger(live),
                "lose its network",
                in_rke_config("machine_global_config"),
            ),
            Unsafe::VersionSkew => (
                skew::danger(live, census),
                "get an unsupported version change",
                "kubernetes_version".into(),
            ),
        };
        if let Some(danger) = danger {
            let way_out = format!(
                "To do it all the same, add \"{}\" to allow_unsafe_changes.",
                guard.name()
            );
            return Err(
                Diagnostic::error(format!("Cluster {cluster} would {summary}"), danger)
                    .advise(way_out)
                    .at(path),
            );
        }
    }
    Ok(())
}

/// For a change that was planned to reach no node, and so may have been applied without review.
pub fn check_harmless(live: &Transition) -> Result<(), Diagnostic> {
    if effects(live).is_empty() {
        return Ok(());
    }
    Err(Diagnostic::error(
        "The cluster is not as the plan assumes",
        "The plan reaches no node, but the cluster has changed since, and now it would. Nothing \
         was written.",
    )
    .advise("Plan again."))
}

/// Refuses a loss of machines that the plan's diff does not show.
fn check_shown(live: &Transition, diffed: &Transition) -> Result<(), Diagnostic> {
    let shown = pool_changes(diffed);
    let is_shown = |pool: &str, change: PoolChange| {
        shown
            .iter()
            .filter(|(name, _)| name == pool)
            .any(|(_, planned)| match (*planned, change) {
                (PoolChange::Resized { from: planned, to }, PoolChange::Resized { from, .. }) => {
                    to < planned && from <= planned
                }
                (planned, change) => planned == change,
            })
    };
    let mut losses = pool_changes(live)
        .into_iter()
        .filter(|(_, change)| change.deletes_machines() || *change == PoolChange::NewRoles);
    let Some((pool, change)) = losses.find(|(pool, change)| !is_shown(pool, *change)) else {
        return Ok(());
    };
    let loss = match change {
        PoolChange::Resized { from, to } => {
            format!("has {from} machines in Rancher, and this would shrink it to {to}")
        }
        PoolChange::Removed { .. } => {
            "has machines in Rancher, and this would delete them".to_owned()
        }
        _ => "has other roles or another machine config in Rancher, and this would change or \
              rebuild its machines"
            .to_owned(),
    };
    Err(Diagnostic::error(
        format!("Pool {pool} is not as the plan assumes"),
        format!("Pool {pool} {loss}, which the plan does not show. Nothing was written."),
    )
    .advise(
        "If the plan is old, plan again. Otherwise apply the pool with the values that it has in \
         Rancher first, and change it after that.",
    )
    .at(in_rke_config("machine_pools")))
}
