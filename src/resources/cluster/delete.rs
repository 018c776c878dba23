//! Deleting a cluster, and the protection against doing so by accident.

use super::Known;
use super::census::Census;
use super::schema::TIMEOUTS;
use crate::common::{Identity, Session, counted, failure, kube_config};
use crate::kube::{Check, Deadline, Error, until};
use crate::rancher::{Cluster, Rancher};
use crate::rollout;
use crate::terraform::{Diagnostic, Diagnostics};

const OVERRIDE: &str = "RKE2_ALLOW_DESTROY";

/// Refuses at plan time, before Terraform has destroyed whatever depends on the cluster.
/// `act` starts the sentence that says what would be lost.
pub async fn plan(session: &Session, prior: &Known, act: &str) -> Result<(), Diagnostic> {
    if !is_protected(prior) {
        return Ok(());
    }
    let found = async {
        let (rancher, deadline) = session.briefly()?;
        let cluster = find(rancher, prior, &deadline)
            .await
            .map_err(|error| failure("read the cluster", &error))?;
        Ok::<_, Diagnostic>(cluster.map(|cluster| (rancher, cluster, deadline)))
    };
    match found.await {
        Ok(None) => Ok(()),
        Ok(Some((rancher, cluster, deadline))) => {
            require_empty(rancher, &cluster, act, &deadline).await
        }
        Err(unreadable) => Err(refusal(
            &prior.reference().to_string(),
            act,
            Err(unreadable.detail.trim_end_matches('.')),
        )),
    }
}

pub async fn delete(
    session: &Session,
    prior: &Known,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let (rancher, deadline) = session.within(TIMEOUTS.limit(&prior.value, "delete"))?;
    let reference = prior.reference();
    let failed = |error: Error| failure(format!("delete cluster {reference}"), &error);

    if let Some(cluster) = find(rancher, prior, &deadline).await.map_err(failed)? {
        // The plan cannot see a `-replace` or a tainted cluster, and may be hours old.
        if is_protected(prior) {
            let untaint = "If it is only tainted, `terraform untaint` keeps it as it is.";
            require_empty(rancher, &cluster, "Destroying or replacing", &deadline)
                .await
                .map_err(|refusal| refusal.advise(untaint))?;
        }
        match rancher
            .client
            .delete(&reference, cluster.uid(), &deadline)
            .await
        {
            // After a lost reply, a standard user's retry is refused because the cluster is gone.
            Err(Error::Forbidden(_)) if find(rancher, prior, &deadline).await == Ok(None) => {}
            started => started.map_err(failed)?,
        }
        let look = || async {
            Ok(
                match rancher
                    .find(&reference, &deadline)
                    .await?
                    .map(Cluster)
                    .filter(|found| found.uid() == cluster.uid())
                {
                    Some(cluster) => Check::Pending(
                        format!("Rancher is still removing it. {}", cluster.message())
                            .trim()
                            .into(),
                    ),
                    None => Check::Done(()),
                },
            )
        };
        if let Err(error) = until(&format!("the deletion of {reference}"), &deadline, look).await {
            let unfinished = rollout::explain(
                rancher,
                &cluster,
                format!("finish deleting cluster {reference}"),
                &error,
                &deadline,
            )
            .await;
            return Err(unfinished.advise("The deletion carries on. Destroy again to wait for it."));
        }
    }
    kube_config::revoke(
        rancher,
        prior.value.get("kube_config"),
        &deadline,
        diagnostics,
    )
    .await;
    Ok(())
}

/// Our cluster, or `None` if it is gone or never came to be.
async fn find(
    rancher: &Rancher,
    prior: &Known,
    deadline: &Deadline,
) -> Result<Option<Cluster>, Error> {
    let Some(cluster) = rancher
        .find(&prior.reference(), deadline)
        .await?
        .map(Cluster)
    else {
        return Ok(None);
    };
    match prior.clone().identify(&cluster) {
        Identity::Ours => Ok(Some(cluster)),
        Identity::Foreign => Ok(None),
        Identity::Namesake => Err(Error::Replaced),
    }
}

fn is_protected(prior: &Known) -> bool {
    let id = prior.reference().to_string();
    let is_named =
        std::env::var(OVERRIDE).is_ok_and(|ids| ids.split(',').any(|named| named.trim() == id));
    prior.value.get("deletion_protection").as_bool() != Some(false) && !is_named
}

async fn require_empty(
    rancher: &Rancher,
    cluster: &Cluster,
    act: &str,
    deadline: &Deadline,
) -> Result<(), Diagnostic> {
    if cluster.is_terminating() {
        return Ok(());
    }
    let id = cluster.reference().to_string();
    let census = Census::take(rancher, cluster, deadline)
        .await
        .map_err(|error| failure(format!("count the machines of {id}"), &error))?;
    match &census.machines {
        Ok(machines) if machines.is_empty() => Ok(()),
        Ok(machines) => Err(refusal(&id, act, Ok(machines.len()))),
        Err(reason) => Err(refusal(&id, act, Err(reason))),
    }
}

fn refusal(id: &str, act: &str, machines: Result<usize, &str>) -> Diagnostic {
    let loss = match machines {
        Ok(count) => format!(
            "{act} it would delete its {} and everything that runs on them.",
            counted(count, "machine")
        ),
        Err(reason) => format!(
            "{act} it would delete any machines that it has, and they could not be counted: \
             {reason}."
        ),
    };
    Diagnostic::error(format!("Cluster {id} is protected from deletion"), loss).advise(format!(
        "To do it on purpose, set deletion_protection = false and apply that first. Where that \
         cannot be applied, run with {OVERRIDE}={id}."
    ))
}
