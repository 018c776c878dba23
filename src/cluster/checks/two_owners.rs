//! An object of the manifest that another file would keep overwriting.

use super::{Finding, Input};
use crate::cluster::plan::effects;
use crate::cluster::spec::owners::{self, Owner};
use crate::terraform::{Diagnostic, Path};

/// The arguments that decide who writes an object.
const ARGUMENTS: [&str; 5] = [
    "additional_manifest",
    "manifests",
    "chart_values",
    "machine_global_config",
    "machine_selector_config",
];

pub fn check(input: &Input) -> Vec<Finding> {
    Finding::refusal(refusal(input))
}

/// Refuses to give an object a second owner, or to change one that has two. With an unknown
/// argument, which may be the one that gives the object up, it is left to the apply.
fn refusal(input @ Input { change, what, .. }: &Input) -> Option<Diagnostic> {
    let rke_config = input.planned().block("rke_config");
    let is_unknown = |name: &&str| rke_config.get(name).has_unknown();
    if !change.changes("/spec") || ARGUMENTS.iter().any(is_unknown) {
        return None;
    }
    let mut contested = owners::contested(&change.after);
    if contested.is_empty() {
        return None;
    }
    let held = owners::contested(&change.before);
    let charts = effects::changed_charts(change);
    let [before, after] = change.manifests();
    contested.retain(|id, owner| {
        !held.contains_key(id)
            || before.get(id) != after.get(id)
            || (*owner == Owner::ChartValues && charts.contains(&id.name))
    });
    let summary = format!("{what} would have an object with two owners");
    let advice =
        "The two definitions would overwrite each other, at the latest when a server restarts.";
    let refusal = Diagnostic::error(summary, owners::describe(&contested)?).advise(advice);
    Some(refusal.at(Path::from("rke_config").index(0)))
}
