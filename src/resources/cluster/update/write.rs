//! The step of an apply that writes the configuration's change.

use super::Apply;
use crate::common::failure;
use crate::fields::{self, Owned};
use crate::kube::{Error, Object, Written};
use crate::operations::Request;
use crate::rancher::Cluster;
use crate::resources::cluster::census::Census;
use crate::resources::cluster::edit::Transition;
use crate::resources::cluster::review::Review;
use crate::resources::cluster::{guards, impact, outputs, triggers, waiting};
use crate::rollout::Baseline;
use crate::spec::{self, injected};
use crate::terraform::Diagnostic;

/// Why the edit was not written.
enum Stopped {
    Refused(Diagnostic),
    Failed(Error),
}

impl From<Error> for Stopped {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Apply<'_> {
    /// Writes everything but the operations, and waits for it.
    pub(super) async fn make_edit(&mut self, snapshots_first: bool) -> Result<(), Diagnostic> {
        let Review {
            prior,
            planned,
            edit,
            ..
        } = self.review;
        let (written, baseline) = if edit.shown.is_empty() {
            (None, None)
        } else {
            let (written, baseline) = self.write(snapshots_first).await?;
            (Some(written), baseline)
        };
        self.accept_plan(written.as_ref())?;

        let kube_config = outputs::settle_kube_config(
            self.rancher,
            &prior.value,
            planned,
            &self.deadline,
            &mut self.outcome.diagnostics,
        )
        .await;
        self.known.value.set("kube_config", kube_config);
        self.known.value.set(
            "generate_kube_config",
            planned.get("generate_kube_config").clone(),
        );
        self.save();

        let Some(Written { before, stored, .. }) = written else {
            return Ok(());
        };
        let (before, cluster) = (Cluster(before), Cluster(stored));
        if planned.get(outputs::TOKEN).has_unknown() {
            self.known.value.set(
                outputs::TOKEN,
                outputs::updated_token(self.rancher, planned, &before, &cluster, &self.deadline)
                    .await?,
            );
            self.save();
        }
        // What was stored decides, since a webhook can change the spec on any write.
        let stored = Transition {
            before: before.0.clone(),
            after: cluster.0.clone(),
        };
        if !reaches_planner(&stored) {
            return Ok(());
        }
        let baseline = baseline.unwrap_or_else(|| Baseline::unseen(&before));
        let was_healthy = baseline.is_healthy();
        let precedes_a_rotation = !self.requests.is_empty() && was_healthy;
        if precedes_a_rotation || waiting::should_wait(planned, was_healthy, &cluster) {
            self.wait(Some(&baseline), &cluster).await?;
        } else if before.has_been_ready() && planned.get("wait_for_rollout").is_null() {
            self.outcome.diagnostics.push(Diagnostic::warning(
                format!(
                    "The change to cluster {} is stored, but not known to be rolled out",
                    cluster.reference()
                ),
                format!(
                    "The cluster was not healthy before it ({}), so the apply did not wait. Set \
                     wait_for_rollout = true to wait all the same.",
                    before.message()
                ),
            ));
        }
        Ok(())
    }

    async fn write(
        &mut self,
        snapshots_first: bool,
    ) -> Result<(Written, Option<Baseline>), Diagnostic> {
        let (edit, reference) = (self.review.edit, self.known.reference());
        let failed = |error: Error| failure(format!("update cluster {reference}"), &error);
        let (mut guarded, mut baseline) = (None, None);
        if !impact::effects(&edit.shown).is_empty() {
            let cluster = self.read().await?;
            let census = Census::take(self.rancher, &cluster, &self.deadline)
                .await
                .map_err(failed)?;
            let (change, diffed) = (edit.on(&cluster), edit.diffed());
            if change.changes("/spec/kubernetesVersion") && cluster.has_been_ready() {
                guards::check(&change, &diffed, &census, self.review.allowed())?;
                self.prepare_upgrade(&cluster, snapshots_first).await?;
            }
            guarded = Some((diffed, census));
            if reaches_planner(&change) && cluster.has_been_ready() {
                baseline = Some(self.baseline().await?);
            }
        }
        let checked_edit = |live: &Object| {
            let change = edit.on(live);
            match &guarded {
                Some((diffed, census)) => {
                    guards::check(&change, diffed, census, self.review.allowed())
                }
                None => guards::check_harmless(&change),
            }
            .map_err(Stopped::Refused)?;
            Ok(change.after)
        };
        self.rancher
            .client
            .update(
                &reference,
                &self.known.private.tracking.uid,
                &self.deadline,
                checked_edit,
            )
            .await
            .map(|written| (written, baseline))
            .map_err(|stopped| match stopped {
                Stopped::Refused(refusal) => refusal,
                Stopped::Failed(error) => failed(error),
            })
    }

    async fn prepare_upgrade(
        &mut self,
        cluster: &Cluster,
        snapshots_first: bool,
    ) -> Result<(), Diagnostic> {
        if !snapshots_first {
            return self.await_idle(cluster).await;
        }
        let taken = self.run_request(cluster, &Request::precaution()).await;
        taken.map_err(|error| {
            error.advise("The upgrade was not started, since snapshot_before_upgrade is set.")
        })
    }

    /// Moves state to the plan, except for the operations and outputs that are still to come.
    fn accept_plan(&mut self, written: Option<&Written>) -> Result<(), Diagnostic> {
        let mut value = self.review.planned.clone();
        for name in [
            "resource_version",
            "kube_config",
            "generate_kube_config",
            outputs::TOKEN,
        ] {
            value.set(name, self.known.value.get(name).clone());
        }
        for Request { operation, .. } in &self.requests {
            triggers::set_block(
                &mut value,
                *operation,
                triggers::block(&self.known.value, *operation).clone(),
            );
        }
        let verdict = written.map_or(Ok(()), Written::verify);
        if let Some(Written { stored, .. }) = written {
            value.set("resource_version", stored.resource_version());
            if verdict.is_err() {
                value = fields::refresh(
                    spec::FIELDS,
                    &value,
                    &injected::hide(stored, &spec::encode(&value)),
                );
            }
        }
        self.known.value = value;
        self.known.note_untracked(&self.review.edit.shown.after.0);
        self.known.private.tracking.owned = Some(Owned::by(spec::FIELDS, self.review.config));
        self.save();
        verdict.map_err(|error| {
            failure(
                format!("update cluster {} as planned", self.known.reference()),
                &error,
            )
        })
    }
}

/// A few labels and annotations reach it too.
fn reaches_planner(change: &Transition) -> bool {
    change.changes("/spec") || !impact::effects(change).is_empty()
}
