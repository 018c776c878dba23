//! The cluster that holds an object. Rancher is asked about it first, since its proxy hangs while a
//! cluster's agent is down, and forbids alike a cluster that is hidden and one that is gone.

use std::time::Duration;

use super::tracked::Tracked;
use crate::hcl::resources::binding::Binding;
use crate::kube::{Check, Error, LOCAL, Lookup};
use crate::rancher::{ClusterId, Rancher};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Reachable,
    Disconnected,
    /// The user has no role in it, or it is gone and that cannot be proved.
    Hidden,
    /// Definitely, and its objects with it.
    Gone,
}

impl Tracked {
    pub async fn holder(&mut self, rancher: &Rancher) -> Result<Holder, Error> {
        let id = &self.object.reference.cluster;
        if id == LOCAL {
            return Ok(Holder::Reachable);
        }
        let twin = match Lookup::from_read(rancher.twin(id).await)? {
            Lookup::Present(twin) => Some(twin),
            Lookup::Gone => return Ok(Holder::Gone),
            Lookup::Unseen(Error::Forbidden(_)) => None,
            Lookup::Unseen(error) => return Err(error),
        };
        if self.tracking.holder.is_empty() {
            self.tracking.holder = self.binding(rancher).await.unwrap_or_default();
        }
        Ok(match twin {
            None if self.tracking.holder.has_ended(rancher).await => Holder::Gone,
            None => Holder::Hidden,
            Some(twin) if twin.is_being_removed() => Holder::Gone,
            Some(twin) if twin.is_disconnected() && !self.answers(rancher).await => {
                Holder::Disconnected
            }
            Some(_) => Holder::Reachable,
        })
    }

    /// Like [`Tracked::holder`], and waits out a disconnection as it would any outage.
    pub async fn reach_holder(&mut self, rancher: &Rancher) -> Result<Holder, Error> {
        let patient = rancher.within(rancher.patience());
        let mut wait = patient.wait("a cluster's agent");
        loop {
            let check = match self.holder(rancher).await? {
                Holder::Disconnected => Check::Pending(self.disconnection()),
                holder => Check::Done(holder),
            };
            if let Some(holder) = wait.step(Ok(check)).await? {
                return Ok(holder);
            }
        }
    }

    /// For a write, which a cluster that is gone makes pointless.
    pub async fn require_holder(&mut self, rancher: &Rancher) -> Result<(), Error> {
        match self.reach_holder(rancher).await? {
            Holder::Gone => Err(Error::NotFound(format!(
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
        let reply = rancher
            .renewed(Duration::ZERO)
            .get(&self.object.reference)
            .await;
        !reply.is_err_and(|error| error.is_transient())
    }

    async fn binding(&self, rancher: &Rancher) -> Option<Binding> {
        let (id, written) = (
            &self.object.reference.cluster,
            self.value.get("cluster_id").text(),
        );
        if let Some(ClusterId::Named(cluster)) = ClusterId::parse(written).filter(|_| written != id)
        {
            return Some(Binding::new(&cluster, id));
        }
        let clusters = rancher.clusters(None).await.ok()?;
        clusters
            .iter()
            .find(|cluster| cluster.management_id() == id)
            .map(Binding::to)
    }
}
