//! An object's plan, with what it does to the clusters that use the object.

use super::{Backing, Draft};
use crate::cluster::dependents::{self, Alteration, Dependency, Sort};
use crate::cluster::ledger::{self, Entry, Happening};
use crate::cluster::{Terms, commit};
use crate::fields;
use crate::hcl::resources::forecast::{self, AWAITING, EFFECTS};
use crate::hcl::resources::private::{Tracking, decode_private};
use crate::hcl::resources::warnings::{left_alone_warning, unsettled_warning};
use crate::kube::LOCAL;
use crate::rancher::Connection;
use crate::terraform::{Diagnostic, Diagnostics, Plan, State, Value};

pub async fn plan<B: Backing>(
    connection: &Connection,
    prior: Option<&State>,
    config: &Value,
    diagnostics: &mut Diagnostics,
) -> Result<Plan, Diagnostic> {
    let state = prior.map_or(&Value::Null, |prior| &prior.value);
    let tracking: Tracking = decode_private(prior.map_or(&[], |prior| &prior.private))?;
    let (before, config) = (&arguments(state), &mut config.clone());
    if tracking.holder.is_named_by(config.get("cluster_id")) {
        config.set("cluster_id", before.get("cluster_id").clone());
    }
    let Draft {
        mut plan,
        alteration,
        left_alone,
    } = B::plan(before, config, tracking.owned.as_ref())?;
    let is_changed = plan.value != *before;
    let terms = Terms::of(&plan.value).after(tracking.rolling_out);

    let located = if prior.is_some() { before } else { &plan.value };
    let backing = B::of(located).ok();
    let reference = backing.as_ref().map(|backing| backing.locate(located));
    let object =
        (reference.filter(|reference| !reference.name.is_empty())).map(|reference| Dependency {
            sort: B::SORT,
            reference,
        });
    let mut effects = Vec::new();
    if let Some(object) = &object {
        if let Some(alteration) = &alteration {
            let warning = dependents::forecast(connection, object, alteration).await;
            if let (Ok(rancher), Some(_), Alteration::Certain(_)) =
                (connection, &warning, alteration)
            {
                diagnostics.extend(
                    commit::rehearse(&rancher.briefly(), object, &terms, prior.is_some()).await?,
                );
            }
            diagnostics.extend(warning);
            effects.extend(new_content(object));
        }
        if prior.is_some() && !plan.replace.is_empty() && B::SORT != Sort::MachineConfig {
            diagnostics.extend(dependents::withdrawal(connection, object, None).await);
        } else if let Some(clusters) = B::withdrawn_from(before, &plan.value) {
            diagnostics.extend(dependents::withdrawal(connection, object, Some(&clusters)).await);
        }
        if plan.replace.is_empty() {
            diagnostics.extend(left_alone_warning(&object.title(), &left_alone));
            let unsettled = fields::unsettled(B::fields(), before, &plan.value, tracking.owned());
            diagnostics.extend(unsettled_warning(&object.title(), &unsettled));
            diagnostics.extend(backing.and_then(|backing| backing.caution(before, &plan.value)));
        }
    }

    effects.extend(
        terms
            .resumes
            .then(|| Entry(Happening::AwaitRollout, "nodes".into())),
    );
    effects.extend(ledger::of_waivers(before, &plan.value, !effects.is_empty()));
    if prior.is_none() {
        forecast::plan(&mut plan.value, Some(Vec::new()));
    } else if is_changed && config.has_unknown() {
        forecast::plan(&mut plan.value, None);
    } else if is_changed || forecast::is_due(state, &tracking) {
        forecast::plan(&mut plan.value, Some(effects));
    } else {
        for name in [AWAITING, EFFECTS] {
            plan.value.set(name, state.get(name).clone());
        }
    }
    Ok(plan)
}

/// A state or a plan without the outputs that the lifecycle adds.
pub fn arguments(value: &Value) -> Value {
    let mut value = value.clone();
    for name in [AWAITING, EFFECTS] {
        if let Some(output) = value.get_mut(name) {
            *output = Value::Null;
        }
    }
    value
}

/// Which clusters use the object can change before the apply, so the worst is assumed.
fn new_content(object: &Dependency) -> Option<Entry> {
    let happening = match object.sort {
        Sort::MachineConfig => Happening::Rebuild,
        Sort::Secret | Sort::Credential => Happening::Restart,
    };
    (object.reference.cluster == LOCAL)
        .then(|| Entry(happening, format!("nodes that use {object}")))
}
