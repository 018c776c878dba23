//! Destroying a cluster.

use std::collections::BTreeSet;

use super::model::{self, ClusterModel};
use crate::cluster::checks::{Deletion, check_deletion, is_protected};
use crate::cluster::state::ClusterState;
use crate::hcl::private::{ObjectMatch, unidentified};
use crate::hcl::timeouts::TIMEOUTS;
use crate::hcl::{OrCannot, Session, kube_config};
use crate::kube::Error;
use crate::rancher::{Cluster, Rancher};
use crate::terraform::{Diagnostic, Diagnostics, Result, State, Value};
use crate::wording::listed;

/// Refuses at plan time, before Terraform has destroyed whatever depends on the cluster.
/// Switching the protection off must have been applied, and switching it on counts at once. `successor` is
/// the configuration that replaces it.
pub async fn plan(
    session: &Session,
    prior: &State,
    successor: Option<&Value>,
    diagnostics: &mut Diagnostics,
) -> Result {
    let prior = &ClusterModel::open(prior)?;
    let reference = prior.reference();
    let mut arguments = successor.into_iter().chain([&prior.value]);
    let is_protected = arguments.any(|value| is_protected(&reference, value));
    let cause = match successor {
        None => Deletion::Destroy,
        Some(config) if model::reference(config) == reference => Deletion::Replace,
        Some(_) => Deletion::Rename,
    };
    let look = async {
        let rancher = session.briefly()?;
        let action = "read the cluster";
        let Some(cluster) = find(&rancher, prior).await.or_cannot(action)? else {
            return Ok(None);
        };
        let state = ClusterState::read(&rancher, cluster).await;
        state.map(Some).or_cannot(action)
    };
    let look = look.await;
    let cluster_state = match &look {
        Ok(None) => return Ok(()),
        Ok(Some(cluster_state)) => Ok(cluster_state),
        Err(Diagnostic { detail, .. }) => Err(detail.trim_end_matches('.').into()),
    };
    let warnings = check_deletion(&reference, cluster_state, cause, is_protected)?;
    diagnostics.extend(warnings);
    diagnostics.extend(successor.and_then(|config| lost_configs_warning(&prior.value, config)));
    Ok(())
}

/// A machine config belongs to the cluster that first uses it, and is deleted with that cluster.
fn lost_configs_warning(prior: &Value, planned: &Value) -> Option<Diagnostic> {
    let configs = |value: &Value| -> BTreeSet<String> {
        let pools = model::pools(value).iter();
        let names = pools.filter_map(|pool| pool.block("machine_config").get("name").as_str());
        names.map(str::to_owned).collect()
    };
    let reference = model::reference(prior);
    let kept = &configs(prior) & &configs(planned);
    (!kept.is_empty()).then(|| {
        Diagnostic::warning(
            format!("The replacement of cluster {reference} would not come up"),
            format!(
                "Its pools still name {}, and Rancher deletes a machine config with the cluster \
                 that used it.",
                listed(kept)
            ),
        )
        .advise(
            "Replace those machine configs in the same apply, with -replace or a new \
             generate_name.",
        )
    })
}

pub async fn delete(
    session: &Session,
    prior: &ClusterModel,
    diagnostics: &mut Diagnostics,
) -> Result {
    let applier = session.applier(TIMEOUTS.limit(&prior.value, "delete"))?;
    let reference = prior.reference();
    let found = find(&applier, prior).await;
    if let Some(cluster) = &found.or_cannot(format!("delete cluster {reference}"))? {
        // Terraform destroys a tainted object without its private state.
        let tracking = &prior.private.tracking;
        let has_other_id = prior.value.get("cluster_v1_id").text() != cluster.management_id();
        if tracking.uid.is_empty() && tracking.unconfirmed.is_none() && has_other_id {
            return Err(unidentified(&format!("cluster {reference}")));
        }
        let is_protected = is_protected(&reference, &prior.value);
        applier
            .delete_cluster(cluster, is_protected, diagnostics)
            .await?;
    }
    kube_config::revoke(&applier, prior.value.get("kube_config"), diagnostics).await;
    Ok(())
}

/// Our cluster, or `None` if it is gone or never came to be.
async fn find(rancher: &Rancher, prior: &ClusterModel) -> Result<Option<Cluster>, Error> {
    let Some(cluster) = rancher.find(&prior.reference()).await?.certain()? else {
        return Ok(None);
    };
    match prior.identify(&cluster) {
        ObjectMatch::Ours => Ok(Some(Cluster(cluster))),
        ObjectMatch::Foreign => Ok(None),
        ObjectMatch::Recreated => Err(Error::Replaced),
    }
}
