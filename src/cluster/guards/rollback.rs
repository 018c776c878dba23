//! A restore that rewrites the spec must find the configuration rolled back too.

use std::collections::BTreeSet;

use crate::cluster::Edit;
use crate::cluster::operations::Rewrite;
use crate::cluster::spec::pointer::VERSION;
use crate::cluster::spec::{self, injected};
use crate::fields::{self, Owned};
use crate::rancher::Cluster;
use crate::terraform::{Diagnostic, Value};
use crate::wording::listed;

/// A configuration that differs from the restored spec would undo the rollback.
pub fn check_rollback(
    edit: &Edit,
    (planned, configured): (&Value, &Value),
    rewrite: &Rewrite,
    cluster: &Cluster,
) -> Result<(), Diagnostic> {
    let restored = rewrite.applied_to(&edit.on(cluster).after);
    let by_this_apply = spec::differences(
        restored.spec(),
        edit.on(&rewrite.applied_to(cluster)).after.spec(),
    );

    let refreshed = fields::refresh(
        spec::FIELDS,
        planned,
        &injected::hide(&restored, &spec::encode(planned)),
    );
    let next_plan = fields::plan(
        spec::FIELDS,
        &refreshed,
        configured,
        Some(&Owned::by(spec::FIELDS, configured)),
    );
    let by_the_next = fields::differences(spec::FIELDS, &refreshed, &next_plan.intent);

    let undone: BTreeSet<_> = by_this_apply.into_iter().chain(by_the_next).collect();
    if undone.is_empty() {
        return Ok(());
    }
    let version = restored.text(VERSION);
    let undone = undone.into_iter().map(|path| {
        if path == "kubernetes_version" {
            format!("{path} (the snapshot has {version})")
        } else {
            path
        }
    });
    Err(Diagnostic::error(
        format!(
            "The configuration of {} does not match the snapshot",
            cluster.reference()
        ),
        format!(
            "This restore makes Rancher put back the snapshot's values, and Terraform would \
                 then undo that. These differ: {}.",
            listed(undone)
        ),
    )
    .advise(
        "Set them as they were when the snapshot was taken, in the same change, or restore \
             with restore_rke_config = \"none\".",
    ))
}
