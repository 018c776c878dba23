//! Changing a Secret, a credential or a machine config.

use async_trait::async_trait;

use super::StateRecorder;
use super::applier::{Explain, Mutation, NOT_WRITTEN};
use super::dependent_rollouts::{origin, prepare, start};
use super::rollouts::Rollout;
use crate::cluster::checks::{Phase, check_new_content};
use crate::cluster::plan::ApplyOptions;
use crate::cluster::spec::{ReferencedKind, ReferencedObject};
use crate::cluster::state::{ReferencingCluster, referencing};
use crate::cluster::wait::RolloutMarker;
use crate::kube::{Error, LOCAL, Object, ObjectRef};
use crate::rancher::{Cluster, Rancher, WriteClient, secret};
use crate::terraform::Diagnostic;

pub struct EditObject<'a> {
    pub object: &'a ReferencedObject,
    /// What to make of the live object. It runs again after a conflict.
    pub edit: &'a (dyn Fn(&Object) -> Object + Sync),
    /// Whether the plan changes what it holds, as opposed to how it is labelled.
    pub has_new_content: bool,
    pub explain: Explain<'a>,
}

#[async_trait]
impl Mutation for EditObject<'_> {
    type Checked = (Vec<Rollout>, Option<RolloutMarker>);

    fn health_checked(&self) -> Option<&ObjectRef> {
        Some(&self.object.reference)
    }

    fn reaches<'a>(&self, (dependents, _): &'a Self::Checked) -> Vec<&'a Cluster> {
        dependents.iter().map(|one| &one.cluster).collect()
    }

    async fn check(
        &self,
        rancher: &Rancher,
        options: &ApplyOptions,
        recorder: &mut dyn StateRecorder,
    ) -> Result<Self::Checked, Diagnostic> {
        self.keep_authorizations(rancher).await?;
        if !self.has_new_content {
            return Ok((Vec::new(), None));
        }
        let dependents = prepare(rancher, self.object, options, recorder.diagnostics()).await?;
        let states = Vec::from_iter(dependents.iter().map(|one| &one.before));
        let checked = check_new_content(rancher, self.object, &states, options, Phase::Apply).await;
        checked.map_err(|refusal| refusal.advise(NOT_WRITTEN))?;
        let is_awaited = dependents.iter().any(|one| one.is_awaited(options.wait));
        Ok((dependents, is_awaited.then(RolloutMarker::random)))
    }

    async fn send(
        &self,
        client: &WriteClient,
        (dependents, marker): Self::Checked,
        recorder: &mut dyn StateRecorder,
    ) -> Result<Vec<Rollout>, Diagnostic> {
        let attempt = |live: &Object| {
            if !recorder.is_ours(live) {
                return Err(Error::Replaced);
            }
            let mut target = (self.edit)(live);
            if let Some(marker) = &marker {
                let origin = origin(&dependents, live);
                marker.naming(&origin).put(live, &mut target);
            }
            Ok(target)
        };
        let written = client.update(&self.object.reference, "", attempt).await;
        let written = written.and_then(|written| written.verify().map(|()| written));
        let written = written.map_err(|error| (self.explain)(&error))?;
        recorder.stored(&written);
        Ok(start(dependents, client, self.object, &written).await)
    }
}

impl EditObject<'_> {
    /// Rancher changes nothing in a cluster whose spec names a Secret that it may not read.
    async fn keep_authorizations(&self, rancher: &Rancher) -> Result<(), Diagnostic> {
        let object = self.object;
        if object.kind != ReferencedKind::Secret || object.reference.cluster != LOCAL {
            return Ok(());
        }
        let failed = |error| (self.explain)(&error);
        let live = rancher.get(&object.reference).await.map_err(failed)?;
        let target = (self.edit)(&live);
        let lost = |key: &str| secret::deauthorized(&live, &target, key);
        if secret::AUTHORIZING.iter().all(|key| lost(key).is_empty()) {
            return Ok(());
        }
        let mut users = referencing::current(rancher, object)
            .await
            .map_err(failed)?;
        users.retain(|ReferencingCluster { cluster, .. }| {
            let mut needed = object.authorizations(cluster).into_iter();
            needed.any(|key| lost(key).contains(&cluster.name())) && !cluster.is_terminating()
        });
        let Some(users) = ReferencingCluster::names(&users) else {
            return Ok(());
        };
        let detail = format!(
            "This change would keep {users} from reading it, so nothing was written. First remove \
             the Secret from that cluster's configuration and apply. Then remove the cluster's \
             name from the Secret."
        );
        let summary = format!("{} is in use", object.title());
        Err(Diagnostic::error(summary, detail))
    }
}
