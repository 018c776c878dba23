//! Plan. Every replacement gets the checks of a destroy, and every create that of its name.

use super::notes::FirstCall;
use super::planned::{Names, PlannedPrivate};
use super::service::Managed;
use super::{Reply, Service};
use crate::plugin::proto;
use crate::terraform::{Diagnostics, Plan, State, Value};

pub async fn plan(
    service: &Service,
    request: proto::PlanRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::PlanResponse> {
    let managed = service.resource(&request.type_name)?;
    let given = PlannedPrivate::decode(request.private);
    let prior = managed.decode_state(request.prior.clone(), given.stored.clone())?;
    let config = managed.decode(request.config)?;
    let mut private = PlannedPrivate {
        stored: given.stored,
        ..PlannedPrivate::default()
    };

    let plan = match &prior {
        Some(prior) if config.is_null() => {
            refuse_second_owner(&managed, prior).await?;
            destroy(&managed, prior, diagnostics).await?;
            Plan::default()
        }
        Some(prior) => {
            refuse_second_owner(&managed, prior).await?;
            let plan = update(&managed, prior, &config, diagnostics).await?;
            private.first_call = Some(managed.notes.note_first_call(FirstCall {
                prior: request.prior,
                is_checked: !plan.replace.is_empty(),
                warnings: diagnostics.clone(),
            }));
            plan
        }
        None if config.is_null() => Plan::default(),
        None => {
            let first = (given.first_call).and_then(|number| managed.notes.first_call(number));
            let plan = create(&managed, &config, first.as_ref(), &mut private, diagnostics).await;
            if let Some(first) = first {
                diagnostics.retain(|one| !first.warnings.contains(one));
            }
            plan?
        }
    };
    Ok(proto::PlanResponse {
        planned: managed.encode(&plan.value, diagnostics),
        identity: managed.identity(&plan.value, diagnostics),
        requires_replace: plan.replace.into_iter().map(Into::into).collect(),
        private: private.encode(),
        ..Default::default()
    })
}

/// An object that is planned is not tainted. If it was slow to come and a create was let through
/// as its replacement, that create gets its refusal here.
async fn refuse_second_owner(managed: &Managed<'_>, prior: &State) -> Reply<()> {
    let names = Names::with_id(managed.resource, &prior.value);
    match managed.notes.take(&names).and_then(|one| one.successor) {
        Some(planned) => (managed.resource.check_name(&planned, &[], &mut Vec::new())).await,
        None => Ok(()),
    }
}

async fn destroy(managed: &Managed<'_>, prior: &State, diagnostics: &mut Diagnostics) -> Reply<()> {
    let resource = managed.resource;
    match managed.notes.created(&Names::of(resource, &prior.value)) {
        Some(successor) => resource.plan_replace(prior, &successor, diagnostics).await,
        None => resource.plan_destroy(prior, diagnostics).await,
    }
}

async fn update(
    managed: &Managed<'_>,
    prior: &State,
    config: &Value,
    diagnostics: &mut Diagnostics,
) -> Reply<Plan> {
    let resource = managed.resource;
    let plan = resource.plan(Some(prior), config, diagnostics).await?;
    // Now, since Terraform shows the warnings of a second call only beside an error.
    if !plan.replace.is_empty() {
        resource.plan_replace(prior, config, diagnostics).await?;
    }
    Ok(plan)
}

async fn create(
    managed: &Managed<'_>,
    config: &Value,
    first: Option<&FirstCall>,
    private: &mut PlannedPrivate,
    diagnostics: &mut Diagnostics,
) -> Reply<Plan> {
    let resource = managed.resource;
    let value = resource.plan(None, config, diagnostics).await?.value;
    let names = Names::of(resource, &value);

    let mut candidates = Vec::new();
    if let Some(first) = first {
        let stored = private.stored.clone();
        candidates.push((first.prior.clone(), stored, first.is_checked));
    } else {
        for one in managed.notes.tainted(&names, &value).await {
            let stored = one.private.unwrap_or_default();
            private.tainted.push((one.names, stored.clone()));
            candidates.push((one.state, stored, one.is_checked));
        }
    }
    let mut replaced = Vec::new();
    for (state, stored, is_checked) in candidates {
        let Some(prior) = managed.decode_state(state, stored)? else {
            continue;
        };
        if !is_checked {
            let checked = resource.plan_replace(&prior, config, diagnostics).await;
            checked.map_err(|refusal| match first {
                Some(_) => refusal,
                None => refusal.advise(TAINTED),
            })?;
        }
        replaced.push(prior);
    }
    resource.check_name(&value, &replaced, diagnostics).await?;
    private.successor = (!replaced.is_empty()).then_some(names);
    Ok(Plan {
        value,
        replace: Vec::new(),
    })
}

const TAINTED: &str = "It seems to be tainted, which makes Terraform replace it. `terraform \
    untaint` keeps it as it is. If a removed block forgets it instead, apply that block before \
    adding a resource of the same type.";
