//! Writing a change of a cluster's arguments.

use async_trait::async_trait;

use super::StateRecorder;
use super::applier::{Mutation, NOT_WRITTEN, Unwritten, read_state};
use super::delete::collect_released;
use super::reapply::Reapply;
use super::rollouts::{Cause, Rollout};
use crate::cluster::checks::{check_apply, check_attempt};
use crate::cluster::plan::effects::effects_of;
use crate::cluster::plan::{Addons, ApplyOptions, ClusterUpdate};
use crate::cluster::spec::Change;
use crate::cluster::state::ClusterState;
use crate::cluster::wait::RolloutMarker;
use crate::kube::{Error, Object, ObjectRef};
use crate::rancher::{Cluster, Rancher, WriteClient};
use crate::terraform::Diagnostic;
use crate::wording::{failure, listed_if_any};

pub struct EditCluster<'a> {
    pub update: &'a ClusterUpdate<'a>,
    pub reaches_nodes: bool,
    pub precedes_rotation: bool,
    /// The marker that private state has. Any other is that of an apply that was killed.
    pub known_marker: &'a str,
}

#[async_trait]
impl Mutation for EditCluster<'_> {
    type Checked = Option<ClusterState>;

    fn health_checked(&self) -> Option<&ObjectRef> {
        Some(&self.update.reference)
    }

    fn reaches<'a>(&self, checked: &'a Option<ClusterState>) -> Vec<&'a Cluster> {
        let writes = !self.update.edit.planned_change.is_empty();
        Vec::from_iter(
            checked
                .iter()
                .filter(|_| writes)
                .map(|state| &state.cluster),
        )
    }

    async fn check(
        &self,
        rancher: &Rancher,
        _: &ApplyOptions,
        recorder: &mut dyn StateRecorder,
    ) -> Result<Option<ClusterState>, Diagnostic> {
        if !self.reaches_nodes {
            return Ok(None);
        }
        check(rancher, self.update, recorder).await.map(Some)
    }

    async fn send(
        &self,
        client: &WriteClient,
        checked: Option<ClusterState>,
        recorder: &mut dyn StateRecorder,
    ) -> Result<Vec<Rollout>, Diagnostic> {
        let update = self.update;
        let (reference, edit, options) = (&update.reference, &update.edit, &update.options);
        if edit.planned_change.is_empty() {
            return Ok(Vec::new());
        }
        let (mut reapply, mut addons, mut inherited) = <(Reapply, Addons, Addons)>::default();
        if let Some(state) = &checked {
            let change = edit.on(&state.cluster);
            reapply = Reapply::decide(client, &change, options).await;
            if !options.resumes && RolloutMarker::on(&state.cluster) != self.known_marker {
                inherited = Rollout::earlier(state.clone(), options).addons;
            }
            addons = Addons::awaited(&reapply.mark(change), options).and(inherited.clone());
        }
        let rollout = |Change { before, after }| {
            let seen = checked.clone().filter(|seen| seen.cluster.has_been_ready());
            Rollout {
                before: seen.unwrap_or_else(|| ClusterState::unseen(Cluster(before))),
                cluster: Cluster(after),
                cause: Cause::Edit {
                    precedes_rotation: self.precedes_rotation,
                    inherits_manifest: inherited.manifest,
                },
                addons: addons.clone(),
            }
        };
        let marker = RolloutMarker::random();
        // The cluster may have changed since it was checked, or between two attempts.
        let attempt = |live: &Object| {
            if !recorder.is_ours(live) {
                return Err(Error::Replaced.into());
            }
            let change =
                check_attempt(update, checked.as_ref(), live).map_err(Unwritten::Refused)?;
            if checked.is_none() {
                return Ok(change.after);
            }
            let change = reapply.mark(change);
            let mut target = change.after.clone();
            let rollout = rollout(change);
            if rollout.is_awaited(options.wait) {
                let earlier = options.resumes.then(|| RolloutMarker::addons_of(live));
                let addons = rollout.addons.and(earlier.unwrap_or_default());
                marker.naming(&addons).put(live, &mut target);
            }
            Ok::<_, Unwritten<Diagnostic>>(target)
        };
        let written = client.update(reference, "", attempt).await;
        let written = written.map_err(|why| match why {
            Unwritten::Refused(refusal) => refusal.advise(NOT_WRITTEN),
            Unwritten::Failed(error) => failure(format!("update cluster {reference}"), &error),
        })?;
        // State must keep these, or the next plan would not show them.
        if let Some(surviving) = listed_if_any(edit.surviving_in(&written.stored)) {
            let detail = format!(
                "The plan removed {surviving}, but the removal did not take effect in Rancher. \
                 Look for an admission webhook that restores the value, and plan again."
            );
            let summary = format!("Cannot update cluster {reference} as planned");
            return Err(Diagnostic::error(summary, detail));
        }
        recorder.stored(&written);
        written
            .verify()
            .map_err(|error| failure(format!("update cluster {reference} as planned"), &error))?;

        let [before, after] = [&written.before, &written.stored].map(|one| Cluster(one.clone()));
        (recorder.diagnostics()).extend(collect_released(client, &before, Some(&after)).await);

        // What was stored decides, since a webhook can change the spec on any write.
        let stored = Change::new(written.before, written.stored);
        if stored.changes("/spec") || !effects_of(&stored).is_empty() {
            return Ok(vec![rollout(stored)]);
        }
        // Somebody has written it already, as a killed run of the same plan has.
        let earlier = checked.map(|state| Rollout::earlier(state, options));
        Ok(Vec::from_iter(earlier))
    }
}

pub(super) async fn check(
    rancher: &Rancher,
    update: &ClusterUpdate<'_>,
    recorder: &dyn StateRecorder,
) -> Result<ClusterState, Diagnostic> {
    let state = read_state(rancher, &update.reference, recorder).await?;
    let checked = check_apply(rancher, update, &state).await;
    checked.map_err(|refusal| refusal.advise(NOT_WRITTEN))?;
    Ok(state)
}
