//! A restore that rewrites the spec must find the configuration rolled back too.

use std::collections::BTreeSet;

use super::review::Review;
use crate::common::listed;
use crate::fields::{self, Owned};
use crate::operations::restore::Rewrite;
use crate::rancher::Cluster;
use crate::spec::{self, injected};
use crate::terraform::Diagnostic;

impl Review<'_> {
    /// A configuration that differs from the restored spec would undo the rollback.
    pub(super) fn require_match(
        &self,
        rewrite: &Rewrite,
        cluster: &Cluster,
    ) -> Result<(), Diagnostic> {
        let restored = rewrite.applied_to(&self.edit.on(cluster).after);
        let by_this_apply = spec::differences(
            restored.spec(),
            self.edit.on(&rewrite.applied_to(cluster)).after.spec(),
        );

        let refreshed = fields::refresh(
            spec::FIELDS,
            self.planned,
            &injected::hide(&restored, &spec::encode(self.planned)),
        );
        let next_plan = fields::plan(
            spec::FIELDS,
            &refreshed,
            self.config,
            Some(&Owned::by(spec::FIELDS, self.config)),
        );
        let by_the_next = fields::differences(spec::FIELDS, &refreshed, &next_plan.intent);

        let undone: BTreeSet<_> = by_this_apply.into_iter().chain(by_the_next).collect();
        if undone.is_empty() {
            return Ok(());
        }
        let version = restored.text("/spec/kubernetesVersion");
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
}
