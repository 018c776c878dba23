//! Changes that no cluster survives, whether or not it has nodes.

use super::{Finding, Input, Subject};
use crate::cluster::spec::pointer::VERSION;
use crate::cluster::spec::{Change, DECLARED};
use crate::fields::OnChange;
use crate::kube::is_blank;
use crate::rancher::Distribution;
use crate::terraform::Diagnostic;

pub fn check(input: &Input) -> Vec<Finding> {
    let is_new = matches!(input.subject, Subject::Create(_));
    Finding::refusal(refusal(input.change).filter(|_| !is_new))
}

pub fn refusal(change: &Change) -> Option<Diagnostic> {
    let (before, after) = change.texts(VERSION);
    if Distribution::of(before) != Distribution::of(after) {
        return Some(Diagnostic::error(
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
        let [before, after] = change.sides().map(|side| declared.value_in(side));
        if before != after && !(is_blank(&before) && is_blank(&after)) {
            return Some(Diagnostic::error(summary, detail).at(declared.path.clone()));
        }
    }
    None
}
