//! Deleting, and waiting until the object is gone.

use async_trait::async_trait;

use super::claims::Claim;
use super::write::{Explain, Write};
use super::{Journal, Rollout};
use crate::cluster::dependents::{self, Dependency, Dependent, Sort};
use crate::cluster::{Census, Terms, guards, rollout};
use crate::kube::{Check, Error, Object, ObjectRef};
use crate::rancher::{Cluster, Pen, Rancher};
use crate::terraform::Diagnostic;
use crate::wording::{failure, listed};

pub struct DeleteCluster<'a> {
    pub cluster: &'a Cluster,
    pub is_protected: bool,
}

#[async_trait]
impl Write for DeleteCluster<'_> {
    type Cleared = ();

    fn claim(&self) -> Option<Claim> {
        Some(Claim::Delete(self.cluster.reference()))
    }

    async fn guard(
        &self,
        rancher: &Rancher,
        _: &Terms,
        _: &mut dyn Journal,
    ) -> Result<(), Diagnostic> {
        // The plan cannot see a `-replace` or a tainted cluster, and may be hours old.
        if !self.is_protected {
            return Ok(());
        }
        let id = self.cluster.reference();
        let census = Census::take(rancher, self.cluster.clone()).await;
        let census =
            census.map_err(|error| failure(format!("count the machines of {id}"), &error))?;
        guards::check_deletion(&id, Ok(&census), "Destroying or replacing", true)
            .map(drop)
            .map_err(|refusal| {
                refusal.advise("If it is only tainted, `terraform untaint` keeps it as it is.")
            })
    }

    async fn send(
        &self,
        pen: &Pen,
        (): (),
        _: &mut dyn Journal,
    ) -> Result<Vec<Rollout>, Diagnostic> {
        let (cluster, reference) = (self.cluster, self.cluster.reference());
        let started = start(pen, &reference, cluster.uid()).await;
        started.map_err(|error| failure(format!("delete cluster {reference}"), &error))?;
        let reason = |left| format!("Rancher is still removing it. {}", Cluster(left).message());
        if let Err(error) = await_end(pen, &reference, cluster.uid(), reason).await {
            let action = format!("finish deleting cluster {reference}");
            let unfinished = rollout::explain(pen, cluster, action, &error).await;
            return Err(unfinished.advise("The deletion carries on. Destroy again to wait for it."));
        }
        Ok(Vec::new())
    }
}

pub struct DeleteObject<'a> {
    pub object: &'a Dependency,
    pub uid: &'a str,
    pub explain: Explain<'a>,
}

#[async_trait]
impl Write for DeleteObject<'_> {
    type Cleared = Vec<Dependent>;

    fn claim(&self) -> Option<Claim> {
        Some(Claim::Delete(self.object.reference.clone()))
    }

    async fn guard(
        &self,
        rancher: &Rancher,
        _: &Terms,
        _: &mut dyn Journal,
    ) -> Result<Vec<Dependent>, Diagnostic> {
        let object = self.object;
        match object.sort {
            Sort::Secret => Ok(Vec::new()),
            // Not a refusal: Terraform deletes a config before it updates the cluster that drops
            // the pool.
            Sort::MachineConfig => Ok(dependents::reached(rancher, object)
                .await
                .unwrap_or_default()),
            // Rancher would refuse too, but it names only one cluster and overlooks snapshots.
            Sort::Credential => match lasting_logins(rancher, object).await {
                Ok(logins) if logins.is_empty() => Ok(Vec::new()),
                Ok(logins) => Err(Diagnostic::error(
                    format!("{} is in use", object.title()),
                    format!("It is used by {}, so it was not deleted.", listed(logins)),
                )
                .advise(
                    "Give those another credential, or destroy them, and apply that first. To swap \
                     credentials in one apply, this resource needs create_before_destroy. To \
                     rotate a secret, edit it in place.",
                )),
                Err(error) => Err((self.explain)(&error)),
            },
        }
    }

    async fn send(
        &self,
        pen: &Pen,
        stranded: Vec<Dependent>,
        journal: &mut dyn Journal,
    ) -> Result<Vec<Rollout>, Diagnostic> {
        let Dependency { sort, reference } = self.object;
        let deleted = async {
            match sort {
                Sort::Credential => pen.delete_credential(reference).await?,
                Sort::Secret | Sort::MachineConfig => start(pen, reference, self.uid).await?,
            }
            let reason = |left: Object| {
                format!(
                    "it is held by the finalizers {:?}",
                    Vec::from_iter(left.finalizers())
                )
            };
            await_end(pen, reference, self.uid, reason).await
        };
        deleted.await.map_err(|error| (self.explain)(&error))?;
        journal
            .diagnostics()
            .extend(stranded.iter().map(|dependent| {
            Diagnostic::warning(
                format!("{} was in use", self.object.title()),
                format!(
                    "The machines of {} stay, but Rancher applies no change to that cluster while \
                     a pool names a config that is gone. With create_before_destroy, Terraform \
                     updates the cluster first.",
                    dependent.pool_names()
                ),
            )
        }));
        Ok(Vec::new())
    }
}

/// What logs in with a credential. Clusters that are being deleted are waited for: they need it to
/// delete their machines.
async fn lasting_logins(rancher: &Rancher, object: &Dependency) -> Result<Vec<String>, Error> {
    let look = || async {
        let found = dependents::find(rancher, object).await?;
        let [staying, leaving] = [false, true].map(|is_leaving| {
            let those = found
                .iter()
                .filter(|one| one.cluster.is_terminating() == is_leaving);
            Vec::from_iter(those.flat_map(Dependent::logins))
        });
        Ok(if staying.is_empty() && !leaving.is_empty() {
            Check::Pending(format!(
                "it is used by {}, which Rancher is still deleting",
                listed(leaving)
            ))
        } else {
            Check::Done(staying)
        })
    };
    rancher
        .until("the users of a cloud credential to go", look)
        .await
}

async fn start(pen: &Pen, reference: &ObjectRef, uid: &str) -> Result<(), Error> {
    match pen.delete(reference, uid).await {
        Err(Error::Replaced) => Ok(()),
        // A standard user's access goes with the object, so a retry after a lost reply is refused.
        Err(Error::Forbidden(_)) if pen.is_gone(reference).await => Ok(()),
        started => started,
    }
}

async fn await_end(
    rancher: &Rancher,
    reference: &ObjectRef,
    uid: &str,
    reason: impl Fn(Object) -> String + Sync,
) -> Result<(), Error> {
    let look = || async {
        let found = rancher.find(reference).await?;
        let left = found
            .unless_namesake(|object| object.uid() == uid)
            .certain()?;
        Ok(left.map_or(Check::Done(()), |left| {
            Check::Pending(reason(left).trim().into())
        }))
    };
    rancher
        .until(&format!("the deletion of {reference}"), look)
        .await
}
