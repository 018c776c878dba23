//! Which rollouts an apply waits for: its own, and those that an earlier apply left unfinished.

use std::collections::BTreeSet;

use futures_util::future::{join_all, try_join_all};

use super::applier::{NOT_WRITTEN, read_state};
use super::dependent_rollouts::{deliver, expected};
use super::{Applier, HealthGate, StateRecorder};
use crate::cluster::health::{BaselineOwner, NodeChange};
use crate::cluster::plan::{Addons, ApplyOptions};
use crate::cluster::spec::ReferencedObject;
use crate::cluster::spec::pointer::MANIFEST;
use crate::cluster::state::{Blockers, ClusterState};
use crate::cluster::wait::{
    Ended, Origin, Rebuild, RolloutCondition, RolloutMarker, deferred, wait_for_addons,
    was_triggered,
};
use crate::kube::{Error, ObjectRef};
use crate::rancher::Cluster;
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::failure;

const REMEDY: &str = "The change has reached the nodes, and has not been undone. Revert the change \
    or repair these workloads, and apply again.";

/// What a write has set off on one cluster.
pub struct Rollout {
    pub before: ClusterState,
    /// As the write left it.
    pub cluster: Cluster,
    pub cause: Cause,
    /// What RKE2 must apply once the nodes have it.
    pub addons: Addons,
}

pub enum Cause {
    Creation,
    Edit {
        precedes_rotation: bool,
        /// The manifest from before it is a killed apply's, and may never have been applied.
        inherits_manifest: bool,
    },
    Content,
    /// New content for which no reconcile could be triggered, with the reason.
    Undelivered(Diagnostic),
    Rebuild(ReferencedObject, Rebuild),
    /// A restore, or what an earlier run left going, is a recovery.
    Operation {
        is_recovery: bool,
    },
    /// An earlier apply's write, whose wait did not finish.
    Earlier,
}

/// `None` if the rollouts of this object's write are not checked.
fn health_gate<'a>(
    applier: &'a Applier,
    cluster: &'a Cluster,
    written: Option<&ObjectRef>,
    options: &'a ApplyOptions,
) -> Option<HealthGate<'a>> {
    let written = written.filter(|_| cluster.has_been_ready() && options.wait != Some(false))?;
    Some(HealthGate {
        applier,
        cluster,
        owner: BaselineOwner::Object(written.clone()),
        check: &options.health_check,
    })
}

/// A cluster that cannot be read gets a warning, since the write may be what repairs it.
pub async fn take_baselines(
    applier: &Applier,
    written: Option<&ObjectRef>,
    clusters: Vec<&Cluster>,
    options: &ApplyOptions,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let take = async |gate: HealthGate<'_>| match gate.take_baseline(&BTreeSet::new()).await {
        Ok(_) => Ok(None),
        Err(error @ Error::Interrupted) => Err(gate.failed(&error).advise(NOT_WRITTEN)),
        Err(error) => Ok(Some(gate.unchecked(&error))),
    };
    let gates =
        (clusters.into_iter()).filter_map(|one| health_gate(applier, one, written, options));
    let warnings = try_join_all(Vec::from_iter(gates.map(take))).await?;
    diagnostics.extend(warnings.into_iter().flatten());
    Ok(())
}

/// `written` is the object whose baselines must hold afterwards.
pub async fn wait_for_rollouts(
    applier: &Applier,
    started: &[Rollout],
    written: Option<&ObjectRef>,
    options: &ApplyOptions,
    recorder: &mut dyn StateRecorder,
) -> Result<(), Diagnostic> {
    let (awaited, left): (Vec<_>, Vec<_>) =
        started.iter().partition(|one| one.is_awaited(options.wait));
    for one in left {
        if let Cause::Undelivered(reason) = &one.cause {
            recorder.diagnostics().push(reason.clone().into_warning());
        }
    }
    if awaited.is_empty() {
        return Ok(());
    }
    recorder.rolling_out(true);
    let (mut errors, mut is_left) = (Vec::new(), false);
    let waits = awaited
        .iter()
        .map(|one| one.wait(applier, written, options));
    for ended in join_all(waits).await {
        match ended {
            Ok(ended) => {
                is_left |= ended.is_unfinished;
                let (said, mut news) = (recorder.diagnostics(), ended.warnings);
                news.retain(|warning| !said.contains(warning));
                said.extend(news);
            }
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() && !is_left {
        recorder.rolling_out(false);
    }
    let join = |first: Diagnostic, next: Diagnostic| {
        first.advise(format!("{}. {}", next.summary, next.detail))
    };
    errors.into_iter().reduce(join).map_or(Ok(()), Err)
}

impl Rollout {
    /// Of a write that left the cluster's own object as it is in `before`.
    pub fn new(before: ClusterState, cause: Cause, addons: Addons) -> Self {
        Self {
            cluster: before.cluster.clone(),
            before,
            cause,
            addons,
        }
    }

    /// Of the write that a cluster's rollout marker stands for.
    pub fn earlier(before: ClusterState, options: &ApplyOptions) -> Self {
        let addons = match options.skips_addons {
            true => Addons::default(),
            false => RolloutMarker::addons_of(&before.cluster),
        };
        Self::new(before, Cause::Earlier, addons)
    }

    /// `wish` is `wait_for_rollout`. By default only a cluster that has never run is not waited for:
    /// it may need nodes that the same apply creates afterwards.
    pub fn is_awaited(&self, wish: Option<bool>) -> bool {
        let was_healthy = self.before.is_healthy();
        let has_run = was_healthy || self.before.cluster.has_been_ready();
        match self.cause {
            Cause::Edit {
                precedes_rotation, ..
            } if precedes_rotation && was_healthy => true,
            Cause::Creation | Cause::Edit { .. } | Cause::Earlier => {
                wish.unwrap_or(has_run || self.cluster.pools_fill_every_role())
            }
            Cause::Content | Cause::Undelivered(_) | Cause::Rebuild(..) => wish.unwrap_or(has_run),
            // The operation itself is confirmed, and an edit that repairs the cluster may follow.
            Cause::Operation { is_recovery } => {
                (was_healthy || (is_recovery && has_run)) && wish != Some(false)
            }
        }
    }

    /// For the nodes, then the add-ons, and then the workloads.
    async fn wait(
        &self,
        applier: &Applier,
        written: Option<&ObjectRef>,
        options: &ApplyOptions,
    ) -> Result<Ended, Diagnostic> {
        let rancher = &**applier;
        let condition = RolloutCondition::until_ready(rancher, &self.cluster);
        let condition = match &self.cause {
            Cause::Undelivered(reason) => return Err(reason.clone()),
            Cause::Rebuild(config, rebuild) => {
                rebuild.await_start(rancher, config).await?;
                RolloutCondition::until_ready(rancher, &self.cluster)
            }
            Cause::Creation | Cause::Operation { .. } => condition,
            Cause::Earlier => condition.of_whole_spec(),
            Cause::Edit { .. } | Cause::Content => condition.since(&self.before),
        };
        let reference = self.cluster.reference();
        let deferrable = options.deferrable.get(&reference.to_string());
        let deferrable = deferrable.cloned().unwrap_or_default();
        let ended = condition.wait(deferrable.clone()).await?;
        if ended.is_unfinished {
            return Ok(ended);
        }
        let origin = match self.cause {
            Cause::Edit {
                inherits_manifest, ..
            } if !inherits_manifest => Origin::Write(self.before.cluster.text(MANIFEST)),
            Cause::Edit { .. } | Cause::Creation => Origin::Write(""),
            _ => Origin::EarlierApply,
        };
        let mut ended = wait_for_addons(rancher, &self.cluster, &self.addons, origin).await?;

        let Some(gate) = health_gate(applier, &self.cluster, written, options) else {
            return Ok(ended);
        };
        let Some(baseline) = gate.kept().await? else {
            return Ok(ended);
        };
        // The pods of a dead node fail until the resource that comes next has replaced it.
        if !Blockers::of(&self.before).owners().is_disjoint(&deferrable) {
            return Ok(deferred(&reference));
        }
        let warning = gate.pass(&baseline, &NodeChange::default(), REMEDY).await?;
        ended.warnings.extend(warning);
        if !ended.is_unfinished {
            gate.close(&baseline).await?;
        }
        Ok(ended)
    }
}

impl Applier {
    pub async fn resume_cluster(
        &self,
        reference: &ObjectRef,
        options: &ApplyOptions,
        recorder: &mut dyn StateRecorder,
    ) -> Result<(), Diagnostic> {
        let earlier = Rollout::earlier(read_state(self, reference, recorder).await?, options);
        wait_for_rollouts(self, &[earlier], Some(reference), options, recorder).await
    }

    /// For the clusters that use an object. An apply that was killed may not have triggered them.
    pub async fn resume_dependents(
        &self,
        object: &ReferencedObject,
        options: &ApplyOptions,
        recorder: &mut dyn StateRecorder,
    ) -> Result<(), Diagnostic> {
        let failed = |error| failure(format!("find the clusters that use {object}"), &error);
        let mut rollouts = expected(self, object).await.map_err(failed)?;
        // A cluster that has never run is waiting for nodes.
        rollouts.retain(|one| one.cluster.has_been_ready());
        let marker = match self.get(&object.reference).await {
            Ok(live) => RolloutMarker::on(&live).to_owned(),
            // A standard user may write a Secret that Rancher then hides from them.
            Err(Error::Forbidden(_)) => String::new(),
            Err(error) => return Err(failed(error)),
        };
        if !object.is_machine_config() {
            let (woken, asleep): (Vec<_>, Vec<_>) = rollouts.into_iter().partition(|one| {
                (one.before.plane()).is_some_and(|plane| was_triggered(plane, object, &marker))
            });
            rollouts = woken;
            rollouts
                .iter_mut()
                .for_each(|one| one.cause = Cause::Earlier);
            rollouts.extend(deliver(&self.client, object, &marker, asleep).await);
        }
        wait_for_rollouts(self, &rollouts, Some(&object.reference), options, recorder).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kube::Object;

    #[derive(Clone, Copy, PartialEq)]
    enum Past {
        NeverRan,
        Unhealthy,
        Healthy,
    }

    /// Whether it is waited for by default, when told to, and when told not to.
    fn outcomes(cause: Cause, past: Past, is_pool_paused: Option<bool>) -> [bool; 3] {
        let pools = is_pool_paused.map(|paused| json!([{"etcdRole": true, "controlPlaneRole": true, "workerRole": true, "paused": paused}]));
        let is_healthy = past == Past::Healthy;
        let status = if is_healthy { "True" } else { "Unknown" };
        let conditions = json!([{"type": "Updated", "status": status}]);
        let cluster = Cluster(Object(json!({
            "spec": {"rkeConfig": {"machinePools": pools}},
            "status": {"ready": past != Past::NeverRan, "conditions": conditions},
        })));
        let rollout = Rollout::new(ClusterState::unseen(cluster), cause, Addons::default());
        [None, Some(true), Some(false)].map(|wish| rollout.is_awaited(wish))
    }

    #[test]
    fn every_cluster_that_has_run_is_waited_for_by_default() {
        use Past::{Healthy, NeverRan, Unhealthy};

        let edit = |precedes_rotation| Cause::Edit {
            precedes_rotation,
            inherits_manifest: false,
        };
        let operation = |is_recovery| Cause::Operation { is_recovery };
        let (by_default, if_told) = ([true, true, false], [false, true, false]);
        let cases = [
            (Cause::Creation, NeverRan, None, if_told),
            (Cause::Creation, NeverRan, Some(false), by_default),
            (Cause::Creation, NeverRan, Some(true), if_told),
            (edit(false), Healthy, None, by_default),
            (edit(false), Unhealthy, None, by_default),
            (edit(false), NeverRan, None, if_told),
            (edit(false), NeverRan, Some(false), by_default),
            (edit(true), Healthy, None, [true; 3]),
            (edit(true), Unhealthy, None, by_default),
            (Cause::Content, Unhealthy, None, by_default),
            (Cause::Content, NeverRan, Some(false), if_told),
            (operation(false), Healthy, None, by_default),
            (operation(false), Unhealthy, None, [false; 3]),
            (operation(true), Unhealthy, None, by_default),
            (Cause::Earlier, Unhealthy, None, by_default),
            (Cause::Earlier, NeverRan, None, if_told),
        ];
        for (row, (cause, past, pools, expected)) in cases.into_iter().enumerate() {
            assert_eq!(outcomes(cause, past, pools), expected, "row {row}");
        }
    }
}
