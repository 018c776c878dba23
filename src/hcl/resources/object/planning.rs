//! An object's plan, with what it does to the clusters that use the object.

use super::tracked::{DownstreamStatus, Tracked};
use super::{ObjectKind, ObjectPlan, UID};
use crate::cluster::apply::is_released;
use crate::cluster::checks::{ContentChange, content_warning, in_use_warning, plan_new_content};
use crate::cluster::plan::effects::Effect;
use crate::cluster::spec::ReferencedObject;
use crate::fields;
use crate::hcl::change_outputs::{self, AWAITING, EFFECTS};
use crate::hcl::name_conflict::Name;
use crate::hcl::private::{Tracking, decode_private};
use crate::hcl::warnings::{left_alone_warning, record_warning};
use crate::hcl::{OrCannot, Session};
use crate::kube::{Error, LOCAL, Lookup, Object};
use crate::rancher::{ClusterId, Rancher};
use crate::terraform::{Diagnostics, Plan, Result, State, Value};
use crate::wording::failure;

pub async fn plan<B: ObjectKind>(
    session: &Session,
    prior: Option<&State>,
    config: &Value,
    diagnostics: &mut Diagnostics,
) -> Result<Plan> {
    let connection = &session.briefly();
    let state = prior.map_or(&Value::Null, |prior| &prior.value);
    let tracking: Tracking = decode_private(prior.map_or(&[], |prior| &prior.private))?;
    let (before, config) = (&arguments(state), &mut config.clone());
    if tracking.holder.is_named_by(config.get("cluster_id")) {
        config.set("cluster_id", before.get("cluster_id").clone());
    }
    let ObjectPlan {
        mut plan,
        content_change,
        left_alone,
    } = B::plan(before, config, tracking.owned.as_ref())?;
    let is_changed = plan.value != *before;
    let is_exempt = tracking.imported && !is_changed && left_alone.is_empty();
    let is_unrecorded = prior.is_some() && tracking.owned.is_none() && !is_exempt;
    let options = tracking.options(&plan.value);

    let located = if prior.is_some() { before } else { &plan.value };
    let kind = B::of(located).ok();
    let object = kind.as_ref().map(|kind| ReferencedObject {
        kind: B::KIND,
        reference: kind.locate(located),
    });
    if let (None, Some(kind), Ok(rancher)) = (prior, &kind, connection) {
        diagnostics.extend(kind.creation_warning(rancher).await);
    }
    let mut effects = Vec::new();
    if let Some(object) = &object.filter(|object| !object.reference.name.is_empty()) {
        if let Some(content_change) = &content_change {
            let warning = content_warning(connection, object, content_change).await;
            // A cluster that names an object which does not exist is stuck until it does.
            if let (Ok(rancher), Some(_), Some(_), ContentChange::Certain(_)) =
                (connection, prior, &warning, content_change)
            {
                diagnostics.extend(plan_new_content(&rancher.briefly(), object, &options).await?);
            }
            diagnostics.extend(warning);
            let reaches_nodes = object.reference.cluster == LOCAL;
            effects.extend(reaches_nodes.then(|| Effect::NewContent(object.clone())));
        }
        let withdrawn = B::withdrawn_from(before, &plan.value);
        if let Some(clusters) = withdrawn.filter(|_| plan.replace.is_empty()) {
            diagnostics.extend(in_use_warning(connection, object, Some(&clusters)).await);
        }
        if plan.replace.is_empty() {
            diagnostics.extend(left_alone_warning(&object.title(), &left_alone));
            let intent = fields::intent(B::fields(), before, &plan.value, tracking.owned());
            let is_sent = content_change.is_some()
                || tracking.released
                || config.has_unknown()
                || !fields::equivalent(B::fields(), before, &intent);
            diagnostics
                .extend((is_unrecorded && !is_sent).then(|| record_warning(&object.title())));
            diagnostics.extend(kind.and_then(|kind| kind.update_warning(before, &plan.value)));
        }
    }

    effects.extend(options.resumes.then_some(Effect::Await));
    let effects = change_outputs::rows(&effects, None, before, &plan.value);
    plan.value.set(UID, state.get(UID).clone());
    if prior.is_none() {
        plan.value.set(UID, Value::Unknown);
        change_outputs::plan(&mut plan.value, Some(Vec::new()));
    } else if is_changed && config.has_unknown() {
        change_outputs::plan(&mut plan.value, None);
    } else if tracking.released {
        // No argument need differ, and the update must still take the mark off.
        change_outputs::plan(&mut plan.value, Some(effects));
        plan.value.set(AWAITING, Value::Unknown);
    } else if is_changed || is_unrecorded || change_outputs::is_due(state) {
        change_outputs::plan(&mut plan.value, Some(effects));
    } else {
        plan.value.copy_from(state, [AWAITING, EFFECTS]);
    }
    change_outputs::allow_deferral(session, &mut plan.value, &options);
    Ok(plan)
}

/// A state or a plan without the outputs that the lifecycle adds.
pub fn arguments(value: &Value) -> Value {
    let mut value = value.clone();
    for name in [AWAITING, EFFECTS, UID] {
        if let Some(output) = value.get_mut(name) {
            *output = Value::Null;
        }
    }
    value
}

/// For an object whose name the user chooses.
pub async fn check_name<B: ObjectKind>(
    session: &Session,
    planned: &Value,
    replaced: &[State],
    diagnostics: &mut Diagnostics,
) -> Result {
    // As a rule, it is for a cluster or a namespace that the same apply creates.
    let is_unknown = |name: &&str| planned.get(name).is_unknown();
    if B::GENERATED_FROM.is_some() || B::IDENTITY.iter().any(is_unknown) {
        return Ok(());
    }
    let kind = B::of(planned)?;
    let mut new = Tracked::new(B::KIND, kind.locate(planned), planned.clone());
    let downstream = match session.briefly() {
        Ok(rancher) => find_downstream(&rancher, &mut new).await,
        Err(_) => Ok(DownstreamStatus::Hidden),
    };
    let reference = &new.object.reference;
    if (replaced.iter()).any(|old| kind.locate(&old.value) == *reference) {
        return Ok(());
    }
    let name = Name {
        noun: B::KIND.noun(),
        upstream: B::UPSTREAM,
        reference,
        import_id: B::import_id(reference),
    };
    match downstream.or_cannot(name.question())? {
        DownstreamStatus::Gone => Ok(()),
        DownstreamStatus::Disconnected => {
            let failed = failure(name.question(), &Error::Unreachable(new.disconnection()));
            Err(failed.advise(
                "Plan again once the agent is connected. If this apply is what repairs the \
                 cluster, apply that part first, with -target.",
            ))
        }
        DownstreamStatus::Reachable | DownstreamStatus::Hidden => {
            let is_replaceable = |found: &Object| found.is_terminating() || is_released(found);
            name.require_free(session, is_replaceable, diagnostics)
                .await
        }
    }
}

/// Puts the management id in the reference. A cluster that has never run holds nothing yet, and
/// counts as gone.
async fn find_downstream(rancher: &Rancher, new: &mut Tracked) -> Result<DownstreamStatus, Error> {
    let written = &mut new.object.reference.cluster;
    let Some(id) = ClusterId::parse(written).filter(|_| written != LOCAL) else {
        return Ok(DownstreamStatus::Reachable);
    };
    match (rancher.find_cluster(&id).await?, id) {
        (Lookup::Present(cluster), _) => {
            cluster.management_id().clone_into(written);
            let is_empty = cluster.is_provisioned_by_rancher() && !cluster.has_been_ready();
            if written.is_empty() || is_empty {
                return Ok(DownstreamStatus::Gone);
            }
        }
        // A user may have a Secret in a cluster that they cannot read.
        (_, ClusterId::Management(_)) => {}
        (Lookup::Gone, _) => return Ok(DownstreamStatus::Gone),
        (Lookup::Unseen(error), _) => return Err(error),
    }
    new.downstream_status(rancher).await
}
