//! The cluster that holds a Secret. Rancher is asked about it first, since its proxy hangs while a
//! cluster's agent is down, and forbids alike a cluster that is hidden and one that is gone.

use std::time::Duration;

use super::address::LOCAL;
use crate::common::{Binding, Tracked};
use crate::kube::{Check, Error, Wait};
use crate::rancher::ClusterId;
use crate::terraform::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Reachable,
    Disconnected,
    /// The user has no role in it, or it is gone and that cannot be proved.
    Hidden,
    /// Definitely, and its Secrets with it.
    Gone,
}

/// `value` is the Secret's state or plan.
pub async fn look(secret: &mut Tracked<'_>, value: &Value) -> Result<Holder, Error> {
    let (rancher, id) = (secret.rancher, secret.reference.cluster.clone());
    if id == LOCAL {
        return Ok(Holder::Reachable);
    }
    let twin = match rancher.twin(&id, &secret.deadline).await {
        Err(Error::NotFound(_)) => return Ok(Holder::Gone),
        Err(Error::Forbidden(_)) => None,
        twin => Some(twin?),
    };
    if secret.tracking.holder.is_empty() {
        secret.tracking.holder = binding(secret, value).await.unwrap_or_default();
    }
    Ok(match twin {
        None if is_name_free(secret).await => Holder::Gone,
        None => Holder::Hidden,
        Some(twin) if twin.is_being_removed() => Holder::Gone,
        Some(twin) if twin.is_disconnected() && !answers(secret).await => Holder::Disconnected,
        Some(_) => Holder::Reachable,
    })
}

/// Like [`look`], and waits out a disconnection as it would any outage.
pub async fn reach(secret: &mut Tracked<'_>, value: &Value) -> Result<Holder, Error> {
    let deadline = secret.deadline.within(secret.rancher.client.patience());
    let mut wait = Wait::new("a cluster's agent", &deadline);
    loop {
        let check = match look(secret, value).await? {
            Holder::Disconnected => Check::Pending(disconnection(secret)),
            holder => Check::Done(holder),
        };
        if let Some(holder) = wait.step(Ok(check)).await? {
            return Ok(holder);
        }
    }
}

pub fn disconnection(secret: &Tracked<'_>) -> String {
    let cluster = &secret.reference.cluster;
    format!("the agent of cluster {cluster} is not connected to Rancher")
}

/// Rancher's word can be some seconds old, and it reaches some hosted clusters without an agent.
async fn answers(secret: &Tracked<'_>) -> bool {
    let once = secret.deadline.renewed(Duration::ZERO);
    let reply = secret.rancher.client.get(&secret.reference, &once).await;
    !reply.is_err_and(|error| error.is_transient())
}

async fn binding(secret: &Tracked<'_>, value: &Value) -> Option<Binding> {
    let (id, written) = (&secret.reference.cluster, value.get("cluster_id").text());
    if let Some(ClusterId::Named(cluster)) = ClusterId::parse(written).filter(|_| written != id) {
        return Some(Binding::new(&cluster, id));
    }
    let clusters = secret.rancher.clusters(None, &secret.deadline).await.ok()?;
    let found = clusters
        .iter()
        .find(|cluster| cluster.management_id() == id);
    found.map(Binding::to)
}

async fn is_name_free(secret: &Tracked<'_>) -> bool {
    let holder = &secret.tracking.holder;
    !holder.is_empty()
        && (holder.cluster(secret.rancher, &secret.deadline).await)
            .is_ok_and(|cluster| cluster.is_none_or(|cluster| cluster.is_terminating()))
}
