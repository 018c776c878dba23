//! A loss of machines that Terraform's diff does not show.

use super::{Finding, Input};
use crate::cluster::plan::effects::PoolChange::{Capped, NewRoles, Removed, Resized};
use crate::cluster::plan::effects::{Effect, PoolChange};
use crate::cluster::spec::in_rke_config;
use crate::terraform::Diagnostic;

pub fn check(input: &Input) -> Vec<Finding> {
    let update = input.update().filter(|_| input.state.is_some());
    Finding::refusal(update.and_then(|update| refusal(input.effects, &update.edit.pools_in_diff())))
}

pub(super) fn refusal(live: &[Effect], shown: &[(String, PoolChange)]) -> Option<Diagnostic> {
    let is_shown = |pool: &str, change: PoolChange| {
        let mut of_pool = shown.iter().filter(|(name, _)| name == pool);
        of_pool.any(|(_, planned)| match (*planned, change) {
            (Resized { from: planned, to }, Resized { from, .. }) => {
                to < planned && from <= planned
            }
            (Removed { most: planned }, Removed { most }) => most <= planned,
            (planned, change) => planned == change,
        })
    };
    let mut losses = live.iter().filter_map(|effect| match effect {
        Effect::Pool(pool, change) if change.deletes_machines() || *change == NewRoles => {
            Some((pool, *change))
        }
        _ => None,
    });
    let (pool, change) = losses.find(|(pool, change)| !is_shown(pool, *change))?;
    let loss = match change {
        Resized { from, to } => {
            format!("has {from} machines in Rancher, and this would shrink it to {to}")
        }
        Removed { .. } | Capped { .. } => {
            "has more machines in Rancher, and this would delete them".to_owned()
        }
        _ => "has other roles or another machine config in Rancher, and this would change or \
              rebuild its machines"
            .to_owned(),
    };
    Some(Diagnostic::error(
        format!("Pool {pool} is not as the plan assumes"),
        format!("Pool {pool} {loss}, which the plan does not show."),
    )
    .advise(
        "If the plan is old, plan again. Otherwise apply the pool with the values that it has in \
         Rancher first, and change it after that.",
    )
    .at(in_rke_config("machine_pools")))
}
