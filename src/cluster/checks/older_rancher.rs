//! What an older Rancher does to nodes beyond what the change asks for.

use std::collections::BTreeSet;

use super::{Finding, Input};
use crate::cluster::plan::effects::{Effect, SideEffect};
use crate::terraform::Diagnostic;
use crate::wording::listed;

pub fn check(input: &Input) -> Vec<Finding> {
    let side_effects = input.effects.iter().filter_map(|effect| match effect {
        Effect::OlderRancher(side_effect) => Some(side_effect),
        _ => None,
    });
    let warning = |side_effect| warning(side_effect, input);
    let distinct = BTreeSet::from_iter(side_effects);
    Finding::warnings(distinct.into_iter().filter_map(warning))
}

fn warning(side_effect: &SideEffect, Input { what, reads, .. }: &Input) -> Option<Diagnostic> {
    Some(match side_effect {
        SideEffect::Reshuffles => Diagnostic::warning(
            format!("{what}: any write may restart its servers"),
            "Under a pod security template, the webhook of an older Rancher puts \
             kube-apiserver-arg in a random order on every write. A new order restarts each \
             server, after a drain if that is enabled.",
        )
        .advise("Upgrade Rancher to 2.11.7, 2.12.3 or later."),
        SideEffect::Retemplates(pools) => Diagnostic::warning(
            format!("{what}: this Rancher replaces machines for a change of their pool"),
            format!(
                "On Rancher {}, new labels, taints, roles or drain settings replace every \
                 machine of {}.",
                reads.rancher_info.version.as_ref()?.0,
                listed(pools)
            ),
        )
        .advise("From 2.7.7 they are changed in place."),
    })
}
