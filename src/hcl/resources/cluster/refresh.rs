//! Bringing state up to date. It needs only Rancher, so it works while the cluster is down.

use serde_json::Value as Json;

use super::adopt;
use super::model::{ClusterModel, pools};
use super::outputs::stores_token;
use super::schema::SET_BY_OTHERS;
use crate::cluster::spec::{self, injected};
use crate::cluster::state::webhook;
use crate::cluster::wait::{RolloutMarker, UnfinishedRollouts};
use crate::fields;
use crate::hcl::cluster_view::{self, TOKEN};
use crate::hcl::private::{ObjectMatch, Tracking};
use crate::hcl::resources::manifest_objects;
use crate::hcl::{Session, change_outputs, kube_config};
use crate::kube::{Error, Lookup};
use crate::rancher::{Cluster, Rancher};
use crate::terraform::{Diagnostic, Diagnostics, Result, State, Value};
use crate::wording::{failure, listed};

/// `None` only if the cluster definitely does not exist.
pub async fn refresh(
    session: &Session,
    prior: &State,
    diagnostics: &mut Diagnostics,
) -> Result<Option<State>> {
    let mut model = ClusterModel::open(prior)?;
    let reference = model.reference();
    let what = format!("Cluster {reference}");
    let Some(rancher) = &session.for_refresh(&what, diagnostics) else {
        return Ok(Some(model.state()));
    };
    let unreadable = |error: Error| {
        failure(format!("read cluster {reference}"), &error).advise("The cluster stays in state.")
    };

    // State already names both tokens, so they need not wait for the cluster.
    let (found, token, kube_config_token) = tokio::join!(
        rancher.refresh_cluster(&reference, model.seen_version()),
        read_token(rancher, &model.value),
        kube_config::token_state(rancher, &model.value)
    );
    let found = found.and_then(Lookup::certain).map_err(unreadable)?;
    let Some(cluster) = found.map(Cluster) else {
        // The token is not tied to the cluster, and state is about to forget it.
        kube_config::revoke(rancher, model.value.get("kube_config"), diagnostics).await;
        return Ok(None);
    };
    let is_just_moved = model.private.tracking == Tracking::default();
    match model.identify(&cluster) {
        ObjectMatch::Ours => model.private.tracking.remember(&cluster),
        ObjectMatch::Foreign => return Ok(None),
        ObjectMatch::Recreated => return Err(unreadable(Error::Replaced)),
    }
    if is_just_moved {
        adopt::recover_drain_options(&mut model.value, &cluster);
    }
    let mut live = injected::hide(&cluster, &spec::encode(&model.value));
    webhook::hide_loss(&session.briefly(), &model.value, &mut live).await?;
    model.note_manifest(&cluster);
    let mut value = fields::refresh(spec::FIELDS, &model.value, &live);
    // State that lacks it may lack `sensitive_manifest` too, so only a plan fills it.
    if !model.value.get(manifest_objects::ATTRIBUTE).is_null() {
        manifest_objects::set(&mut value, &model.value);
    }
    model.value = value;
    let untracked = model.private.untracked.clone();
    model.note_untracked(&live);
    model.note_autoscaled_sizes(&cluster);
    // Rancher's own writes of the status raise the version too, and must not change state.
    if model.value != prior.value || model.private.untracked != untracked {
        model.private.refreshed_version = cluster.resource_version().parse().ok();
    }
    model.value.set(SET_BY_OTHERS, set_by_others(&model, &live));
    if cluster.is_terminating() {
        diagnostics.push(Diagnostic::warning(
            format!("{what} is being deleted"),
            "The cluster is removed from Terraform state once Rancher has deleted it.",
        ));
        return Ok(Some(model.state()));
    }
    diagnostics.extend(other_pools_warning(&what, &model.value, &cluster));

    // An import, or a create that stopped early, has yet to fill these.
    let lacks_outputs = model.value.get("cluster_v1_id").text().is_empty();
    let token = if lacks_outputs {
        cluster_view::set_ids(&mut model.value, &cluster);
        read_token(rancher, &model.value).await
    } else {
        token
    };
    match token {
        Ok(Some(token)) => model.value.set(TOKEN, Value::list([token])),
        Ok(None) => {}
        Err(error) => {
            let action = format!("refresh the registration token of {reference}");
            diagnostics.push(failure(action, &error).into_warning());
        }
    }
    if let Err(error) = model.private.operations.refresh(rancher, &cluster).await {
        let action = format!("tell how the last operation on {reference} ended");
        diagnostics.push(failure(action, &error).into_warning());
    }
    let mut unfinished = UnfinishedRollouts::default();
    if model.private.tracking.rolling_out {
        unfinished = UnfinishedRollouts::of_cluster(rancher, &cluster).await;
        if unfinished.warnings.is_empty() {
            unfinished.warnings.extend(addons_warning(&cluster, &what));
        }
    }
    let ClusterModel { value, private } = &mut model;
    change_outputs::note_unfinished(value, &mut private.tracking, unfinished, diagnostics);
    private.renews_kube_config = kube_config::is_due(&cluster, kube_config_token, diagnostics);
    Ok(Some(model.state()))
}

async fn read_token(rancher: &Rancher, state: &Value) -> Result<Option<Value>, Error> {
    match stores_token(state) {
        true => cluster_view::read_token(rancher, state).await,
        false => Ok(None),
    }
}

/// A refresh does not look inside the cluster, so only an apply can find these finished.
fn addons_warning(cluster: &Cluster, what: &str) -> Option<Diagnostic> {
    (!RolloutMarker::addons_of(cluster).is_empty()).then(|| {
        Diagnostic::warning(
            format!("{what} has add-ons that the last apply did not confirm"),
            "The nodes have the change. The next apply waits until RKE2 has applied it, unless \
             wait_for_addons is false.",
        )
    })
}

fn other_pools_warning(what: &str, state: &Value, cluster: &Cluster) -> Option<Diagnostic> {
    let tracked = pools(state);
    let names = cluster.pools().into_iter().map(|pool| pool.name());
    let others: Vec<_> = names
        .filter(|name| tracked.iter().all(|pool| pool.get("name").text() != *name))
        .collect();
    (!others.is_empty()).then(|| {
        Diagnostic::warning(
            format!("{what} has pools that this resource does not manage"),
            format!(
                "These were never configured here, and are left alone: {}. To manage one, add a \
                 machine_pools block with its name.",
                listed(others)
            ),
        )
    })
}

fn set_by_others(model: &ClusterModel, live: &Json) -> Value {
    if !model.value.get("report_set_by_others").is_true() {
        return Value::Null;
    }
    let all = fields::read_all(spec::FIELDS, live);
    Value::list(model.private.tracking.owned().others_in(spec::FIELDS, &all))
}
