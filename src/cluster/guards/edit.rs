//! The refusals of an edit. The plan makes them against the live cluster, and the apply again
//! before every attempt to write.

use super::{etcd, network, skew};
use crate::cluster::impact::{self, PoolChange, pool_changes};
use crate::cluster::spec::pointer::VERSION;
use crate::cluster::spec::{DECLARED, in_rke_config};
use crate::cluster::{Census, Change, Waiver, Waivers};
use crate::fields::OnChange;
use crate::kube::is_blank;
use crate::rancher::Distribution;
use crate::terraform::Diagnostic;

/// Refuses what no cluster survives, whether or not it has nodes.
pub fn check_immutable(change: &Change) -> Result<(), Diagnostic> {
    let (before, after) = change.texts(VERSION);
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
    for declared in DECLARED.iter() {
        let OnChange::Refused(summary, detail) = declared.field.on_change else {
            continue;
        };
        let [before, after] = [&change.before, &change.after].map(|side| declared.value_in(side));
        if before != after && !(is_blank(&before) && is_blank(&after)) {
            return Err(Diagnostic::error(summary, detail).at(declared.path.clone()));
        }
    }
    Ok(())
}

/// Refuses `live`, the change as it would really be made, unless it is safe or waived. `in_diff` is
/// what the plan's diff said of the pools.
pub fn check(
    live: &Change,
    in_diff: &[(String, PoolChange)],
    census: &Census,
    waivers: &Waivers,
) -> Result<(), Diagnostic> {
    check_immutable(live)?;
    check_shown(live, in_diff)?;
    if !census.may_have_machines() {
        return Ok(());
    }
    let guards = [
        (
            Waiver::EtcdLoss,
            etcd::danger(live, census),
            "lose its etcd or control plane",
            in_rke_config("machine_pools"),
        ),
        (
            Waiver::NetworkChange,
            network::danger(live),
            "lose its network",
            in_rke_config("machine_global_config"),
        ),
        (
            Waiver::VersionSkew,
            skew::danger(live, census),
            "get an unsupported version change",
            "kubernetes_version".into(),
        ),
    ];
    for (waiver, danger, summary, path) in guards {
        if let Some(danger) = danger.filter(|_| !waivers.has(waiver)) {
            let cluster = format!("{}/{}", live.before.namespace(), live.before.name());
            let refusal = Diagnostic::error(format!("Cluster {cluster} would {summary}"), danger);
            return Err(refusal.at(path).advise(format!(
                "To do it all the same, add \"{}\" to allow_unsafe_changes.",
                waiver.name()
            )));
        }
    }
    Ok(())
}

/// For a change that was planned to reach no node, and so may have been applied without review.
pub fn check_harmless(live: &Change) -> Result<(), Diagnostic> {
    if impact::effects(live).is_empty() {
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
fn check_shown(live: &Change, shown: &[(String, PoolChange)]) -> Result<(), Diagnostic> {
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
