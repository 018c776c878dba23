//! One object as state knows it, and the cluster that holds it.
//!
//! Rancher is asked about that cluster first, since its proxy hangs while a cluster's agent is
//! down, and forbids alike a cluster that is hidden and one that is gone.

use std::time::Duration;

use async_trait::async_trait;

use super::UID;
use crate::cluster::spec::{ReferencedKind, ReferencedObject};
use crate::cluster::wait::UnfinishedRollouts;
use crate::hcl::change_outputs::{self, AWAITING};
use crate::hcl::private::{Binding, ObjectMatch, Tracking, state_of};
use crate::kube::{
    Error, LOCAL, Lookup, Object, ObjectRef, Reporter, WaitCondition, WaitFor, WaitStatus,
};
use crate::rancher::{ClusterId, Rancher, Reachability};
use crate::terraform::{Diagnostic, Diagnostics, State, Value};
use crate::wording::failure;

#[derive(Clone)]
pub struct Tracked {
    pub object: ReferencedObject,
    pub tracking: Tracking,
    pub value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DownstreamStatus {
    Reachable,
    Disconnected,
    /// The user has no role in it, or it is gone and that cannot be proved.
    Hidden,
    /// Definitely, and its objects with it.
    Gone,
}

/// Holds once the object's cluster is anything but disconnected.
struct Connected<'a>(&'a mut Tracked, &'a Rancher);

#[async_trait]
impl WaitCondition for Connected<'_> {
    /// Each request has had its retries, so an error is not one to wait out.
    type Output = Result<DownstreamStatus, Error>;

    async fn check(&mut self) -> Result<WaitStatus<Self::Output>, Error> {
        let Self(tracked, rancher) = self;
        Ok(match tracked.downstream_status(rancher).await {
            Ok(DownstreamStatus::Disconnected) => {
                WaitStatus::pending(WaitFor::Connection, tracked.disconnection())
            }
            status => WaitStatus::Done(status),
        })
    }
}

impl Tracked {
    /// An object of which nothing is known but where it is.
    pub fn new(kind: ReferencedKind, reference: ObjectRef, value: Value) -> Self {
        Self {
            object: ReferencedObject { kind, reference },
            tracking: Tracking::default(),
            value,
        }
    }

    /// `None` if it is definitely gone, or if another object has its name, which a warning says.
    pub async fn find(
        &mut self,
        rancher: &Rancher,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Object>, Error> {
        let ReferencedObject { kind, reference } = &self.object;
        let Some(found) = rancher.find(reference).await?.certain()? else {
            return Ok(None);
        };
        let history = match self.tracking.identify(&found) {
            ObjectMatch::Ours => {
                self.tracking.remember(&found);
                return Ok(Some(found));
            }
            ObjectMatch::Recreated => "was deleted",
            ObjectMatch::Foreign => "was never created",
        };
        let noun = kind.noun();
        diagnostics.push(Diagnostic::warning(
            format!("Another {noun} is named {reference}"),
            format!(
                "This resource's {noun} {history}. The object that now has the name is left alone. \
                 To manage that object, import it."
            ),
        ));
        Ok(None)
    }

    /// Terraform destroys a tainted object without its private state. Gives whether there is
    /// anything by which to tell the object from another of its name.
    pub fn recall_uid(&mut self) -> bool {
        let tracking = &mut self.tracking;
        if tracking.uid.is_empty() {
            self.value.get(UID).text().clone_into(&mut tracking.uid);
        }
        !tracking.uid.is_empty() || tracking.unconfirmed.is_some()
    }

    /// Warns until the rollouts that an apply left unfinished are done.
    pub async fn note_unfinished(
        &mut self,
        rancher: &Rancher,
        live: &Object,
        diagnostics: &mut Diagnostics,
    ) {
        self.value.set(AWAITING, self.tracking.rolling_out);
        if self.tracking.rolling_out
            && let Ok(found) = UnfinishedRollouts::of_dependents(rancher, &self.object, live).await
        {
            change_outputs::note_unfinished(
                &mut self.value,
                &mut self.tracking,
                found,
                diagnostics,
            );
        }
    }

    /// `verb` completes "Cannot … machine config a/b".
    pub fn failure(&self, verb: &str, error: &Error) -> Diagnostic {
        let (noun, name) = (self.object.kind.noun(), self.value.get("name").text());
        let what = match self.object.reference.name.as_str() {
            "" => format!("{noun} {name}"),
            _ => self.object.to_string(),
        };
        failure(format!("{verb} {what}"), error)
    }

    pub fn state(&self) -> State {
        state_of(self.value.clone(), &self.tracking)
    }

    pub async fn downstream_status(
        &mut self,
        rancher: &Rancher,
    ) -> Result<DownstreamStatus, Error> {
        let id = &self.object.reference.cluster;
        if id == LOCAL {
            return Ok(DownstreamStatus::Reachable);
        }
        let found = match Lookup::from_read(rancher.management_cluster(id).await)? {
            Lookup::Present(cluster) => Some(cluster),
            Lookup::Gone => return Ok(DownstreamStatus::Gone),
            Lookup::Unseen(Error::Forbidden(_)) => None,
            Lookup::Unseen(error) => return Err(error),
        };
        if self.tracking.holder.is_empty() {
            self.tracking.holder = self.binding(rancher).await.unwrap_or_default();
        }
        Ok(match found {
            None if self.tracking.holder.has_ended(rancher).await => DownstreamStatus::Gone,
            None => DownstreamStatus::Hidden,
            Some(cluster) if cluster.is_being_removed() => DownstreamStatus::Gone,
            Some(cluster)
                if cluster.reachability() == Reachability::Disconnected
                    && !self.answers(rancher).await =>
            {
                DownstreamStatus::Disconnected
            }
            Some(_) => DownstreamStatus::Reachable,
        })
    }

    /// Like [`Tracked::downstream_status`], and waits out a disconnection as it would any outage.
    pub async fn await_downstream(&mut self, rancher: &Rancher) -> Result<DownstreamStatus, Error> {
        let patient = rancher.within(rancher.patience());
        let poller = patient.poller(Reporter::new(&self.object));
        poller.run(&mut Connected(self, rancher)).await?
    }

    /// For a write, which a cluster that is gone makes pointless.
    pub async fn require_downstream(&mut self, rancher: &Rancher) -> Result<(), Error> {
        match self.await_downstream(rancher).await? {
            DownstreamStatus::Gone => Err(Error::NotFound(format!(
                "there is no cluster {}",
                self.object.reference.cluster
            ))),
            _ => Ok(()),
        }
    }

    pub fn disconnection(&self) -> String {
        let cluster = &self.object.reference.cluster;
        format!("the agent of cluster {cluster} is not connected to Rancher")
    }

    /// Rancher's word can be some seconds old, and it reaches some hosted clusters without an agent.
    async fn answers(&self, rancher: &Rancher) -> bool {
        let once = rancher.renewed(Duration::ZERO);
        let reply = once.get(&self.object.reference).await;
        !reply.is_err_and(|error| error.is_transient())
    }

    async fn binding(&self, rancher: &Rancher) -> Option<Binding> {
        let id = &self.object.reference.cluster;
        let written = self.value.get("cluster_id").text();
        if let Some(ClusterId::Named(cluster)) = ClusterId::parse(written).filter(|_| written != id)
        {
            return Some(Binding::new(&cluster, id));
        }
        let clusters = rancher.clusters(None).await.ok()?;
        let found = clusters.iter().find(|one| one.management_id() == id);
        found.map(Binding::to)
    }
}
