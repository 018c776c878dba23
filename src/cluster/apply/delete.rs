//! Deleting a cluster, or an object that no cluster uses.

use super::Applier;
use super::applier::Explain;
use crate::cluster::checks::{Deletion, check_deletion};
use crate::cluster::spec::{ReferencedKind, ReferencedObject};
use crate::cluster::state::{ClusterState, ReferencingCluster, referencing};
use crate::cluster::wait::{await_deletion, explain_unfinished, held_by_finalizers};
use crate::kube::{Error, Object, ObjectRef, WaitFor, WaitStatus};
use crate::rancher::{Cluster, Rancher, WriteClient};
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::{failure, listed_if_any};

/// Marks a Secret or machine config that outlives its resource, because a cluster still names it.
///
/// Terraform destroys a resource before it updates the cluster that drops it, so a refusal would
/// never pass. The object is marked instead, and goes with the write that stops naming it.
const RELEASED: &str = "terraform-provider-rke2/released";

impl Applier {
    pub async fn delete_cluster(
        &self,
        cluster: &Cluster,
        is_protected: bool,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let reference = cluster.reference();
        let _lock = self.locks.lock_for_delete(&reference).await?;
        // The plan may be hours old.
        if is_protected {
            let state = ClusterState::read(self, cluster.clone()).await;
            let action = format!("count the machines of {reference}");
            let state = state.map_err(|error| failure(action, &error))?;
            check_deletion(&reference, Ok(&state), Deletion::Destroy, true)?;
        }
        let started = start(&self.client, &reference, cluster.uid()).await;
        started.map_err(|error| failure(format!("delete cluster {reference}"), &error))?;
        let reason = |left| format!("Rancher is still removing it. {}", Cluster(left).message());
        if let Err(error) = await_deletion(self, &reference, cluster.uid(), reason).await {
            let action = format!("finish deleting cluster {reference}");
            let unfinished = explain_unfinished(self, cluster, action, &error).await;
            return Err(unfinished
                .advise("The deletion continues in Rancher. Destroy again to wait for it."));
        }
        diagnostics.extend(collect_released(&self.client, cluster, None).await);
        Ok(())
    }

    /// A Secret or machine config that a cluster still uses is released instead.
    pub async fn delete_object(
        &self,
        object: &ReferencedObject,
        uid: &str,
        explain: Explain<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let ReferencedObject { kind, reference } = object;
        let _lock = self.locks.lock_for_delete(reference).await?;
        let mut staying = users(self, object).await.map_err(|error| {
            failure(format!("tell whether a cluster uses {object}"), &error)
                .advise("It was not deleted. To leave it behind, use `terraform state rm`.")
        })?;
        if *kind == ReferencedKind::Credential {
            require_unused(object, &staying)?;
        }
        let deleted = async {
            if !staying.is_empty() {
                self.release(object, uid).await?;
                // A write that has dropped it meanwhile did not see the mark.
                staying = users(self, object).await?;
            }
            match kind {
                _ if !staying.is_empty() => return Ok(()),
                ReferencedKind::Credential => self.client.delete_credential(reference).await?,
                _ => start(&self.client, reference, uid).await?,
            }
            await_deletion(self, reference, uid, held_by_finalizers).await
        };
        deleted.await.map_err(|error| explain(&error))?;
        if let Some(users) = ReferencingCluster::names(&staying) {
            let detail = format!(
                "It was removed from Terraform state, but stays in Rancher while {users} refers to \
                 it. The apply that removes the reference, or destroys the cluster, will delete it."
            );
            let summary = format!("{} was still in use", object.title());
            diagnostics.push(Diagnostic::warning(summary, detail));
        }
        Ok(())
    }

    async fn release(&self, object: &ReferencedObject, uid: &str) -> Result<(), Error> {
        let mark = [(RELEASED, Some("true"))];
        self.client.annotate(&object.reference, uid, &mark).await
    }

    /// Takes the mark off an object that has a resource again, as after an import.
    pub async fn reclaim(&self, object: &ReferencedObject, uid: &str) -> Result<(), Error> {
        let no_mark = [(RELEASED, None)];
        self.client.annotate(&object.reference, uid, &no_mark).await
    }
}

/// Rancher would refuse too, but it names only one cluster and overlooks snapshots.
fn require_unused(
    credential: &ReferencedObject,
    users: &[ReferencingCluster],
) -> Result<(), Diagnostic> {
    let logins = listed_if_any(users.iter().flat_map(ReferencingCluster::logins));
    let Some(names) = logins.or(ReferencingCluster::names(users)) else {
        return Ok(());
    };
    Err(Diagnostic::error(
        format!("{} is in use", credential.title()),
        format!("It is used by {names}, so it was not deleted."),
    )
    .advise(
        "First switch its users to another credential, or destroy them, and apply. To swap \
         credentials in one apply, this resource needs create_before_destroy. To rotate a secret, \
         edit it in place.",
    ))
}

/// The clusters that use an object and are staying. One that is being deleted is waited for if it
/// logs in with the object, which it needs to delete its machines.
async fn users(
    rancher: &Rancher,
    object: &ReferencedObject,
) -> Result<Vec<ReferencingCluster>, Error> {
    let look = || async {
        let found = match referencing::current(rancher, object).await {
            // Rancher has just deleted a machine config with its cluster.
            Err(Error::NotFound(_)) if rancher.is_gone(&object.reference).await => Vec::new(),
            found => found?,
        };
        let (leaving, staying): (Vec<_>, Vec<_>) =
            (found.into_iter()).partition(|one| one.cluster.is_terminating());
        let logins = listed_if_any(leaving.iter().flat_map(ReferencingCluster::logins));
        let Some(logins) = logins.filter(|_| staying.is_empty()) else {
            return Ok(WaitStatus::Done(staying));
        };
        let message = format!("it is used by {logins}, which Rancher is still deleting");
        Ok(WaitStatus::pending(WaitFor::Deletion, message))
    };
    (rancher.until(&format!("the users of {object} to go"), look)).await
}

async fn start(client: &WriteClient, reference: &ObjectRef, uid: &str) -> Result<(), Error> {
    match client.delete(reference, uid).await {
        Err(Error::Replaced) => Ok(()),
        // A standard user's access goes with the object, so a retry after a lost reply is refused.
        Err(Error::Forbidden(_)) if client.is_gone(reference).await => Ok(()),
        started => started,
    }
}

pub fn is_released(object: &Object) -> bool {
    !object.annotation(RELEASED).is_empty()
}

/// Deletes the released objects that only `before` named. `after` is that cluster now, if it exists.
pub(super) async fn collect_released(
    client: &WriteClient,
    before: &Cluster,
    after: Option<&Cluster>,
) -> Diagnostics {
    let mut warnings = Diagnostics::new();
    for object in ReferencedObject::all_of(before) {
        if after.is_some_and(|after| !object.uses_in(after).is_empty()) {
            continue;
        }
        if let Err(error) = delete_if_unused(client, &object).await {
            let failed = failure(format!("clean up {object}"), &error).into_warning();
            warnings.push(failed.advise(format!(
                "If it has the annotation {RELEASED} and no cluster uses it, delete it by hand."
            )));
        }
    }
    warnings
}

async fn delete_if_unused(client: &WriteClient, object: &ReferencedObject) -> Result<(), Error> {
    let live = match client.get(&object.reference).await {
        // A user who cannot read it has not released it either.
        Err(error) if error.is_invisible() => return Ok(()),
        live => live?,
    };
    if is_released(&live) && referencing::current(client, object).await?.is_empty() {
        start(client, &object.reference, live.uid()).await?;
    }
    Ok(())
}

/// Makes way for a create of the same name. Gives whether it did.
pub(super) async fn free_name(
    client: &WriteClient,
    object: &ReferencedObject,
) -> Result<bool, Error> {
    let live = match client.get(&object.reference).await {
        Ok(live) if is_released(&live) => live,
        Err(error) if !error.is_invisible() => return Err(error),
        _ => return Ok(false),
    };
    start(client, &object.reference, live.uid()).await?;
    await_deletion(client, &object.reference, live.uid(), held_by_finalizers).await?;
    Ok(true)
}
