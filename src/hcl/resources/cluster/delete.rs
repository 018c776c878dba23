//! Destroying a cluster.

use super::known::Known;
use super::schema::TIMEOUTS;
use crate::cluster::commit::DeleteCluster;
use crate::cluster::{Census, Terms, guards};
use crate::hcl::Session;
use crate::hcl::resources::kube_config;
use crate::hcl::resources::private::Identity;
use crate::kube::Error;
use crate::rancher::{Cluster, Rancher};
use crate::terraform::{Diagnostic, Diagnostics, Value};
use crate::wording::failure;

/// Refuses at plan time, before Terraform has destroyed whatever depends on the cluster.
/// Switching the protection off must have been applied, and switching it on counts at once. `act`
/// starts the sentence that says what would be lost.
pub async fn plan(
    session: &Session,
    prior: &Known,
    planned: &Value,
    act: &str,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let reference = prior.reference();
    let is_protected = [&prior.value, planned]
        .iter()
        .any(|value| guards::is_protected(&reference, value));
    let look = async {
        let rancher = session.briefly()?;
        let unreadable = |error| failure("read the cluster", &error);
        match find(&rancher, prior).await.map_err(unreadable)? {
            Some(cluster) => Census::take(&rancher, cluster)
                .await
                .map(Some)
                .map_err(unreadable),
            None => Ok(None),
        }
    };
    let look = look.await;
    let census = match &look {
        Ok(None) => return Ok(()),
        Ok(Some(census)) => Ok(census),
        Err(Diagnostic { detail, .. }) => Err(detail.trim_end_matches('.').into()),
    };
    diagnostics.extend(guards::check_deletion(
        &reference,
        census,
        act,
        is_protected,
    )?);
    Ok(())
}

pub async fn delete(
    session: &Session,
    prior: &Known,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let committer = session.committer(TIMEOUTS.limit(&prior.value, "delete"))?;
    let reference = prior.reference();
    let found = find(&committer, prior).await;
    if let Some(cluster) =
        &found.map_err(|error| failure(format!("delete cluster {reference}"), &error))?
    {
        let is_protected = guards::is_protected(&reference, &prior.value);
        let write = DeleteCluster {
            cluster,
            is_protected,
        };
        committer
            .commit(write, &Terms::of(&prior.value), diagnostics)
            .await?;
    }
    kube_config::revoke(&committer, prior.value.get("kube_config"), diagnostics).await;
    Ok(())
}

/// Our cluster, or `None` if it is gone or never came to be.
async fn find(rancher: &Rancher, prior: &Known) -> Result<Option<Cluster>, Error> {
    let Some(cluster) = rancher.find(&prior.reference()).await?.certain()? else {
        return Ok(None);
    };
    match prior.identify(&cluster) {
        Identity::Ours => Ok(Some(Cluster(cluster))),
        Identity::Foreign => Ok(None),
        Identity::Namesake => Err(Error::Replaced),
    }
}
