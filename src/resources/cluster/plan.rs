//! The planned value. It rests on state and configuration alone, since Terraform plans again at
//! apply and demands the same answer. Checks against the live cluster are in `review`.

use super::edit::{Edit, Transition};
use super::review::{self, Review};
use super::{Known, delete, impact, outputs, reference, triggers};
use crate::fields::{self, Planned};
use crate::kube::Object;
use crate::rancher::Pool;
use crate::resources::common::{Impact, Session, left_alone_warning};
use crate::spec::{self, injected};
use crate::terraform::{Diagnostic, Diagnostics, Plan, Value};
use crate::yaml;

const OUTPUTS: [&str; 6] = [
    "id",
    "cluster_v1_id",
    "resource_version",
    "kube_config",
    "cluster_registration_token",
    Impact::ATTRIBUTE,
];

pub async fn create(session: &Session, config: &Value, diagnostics: &mut Diagnostics) -> Plan {
    let Planned {
        mut value, intent, ..
    } = fields::plan(spec::FIELDS, &Value::Null, config, None);
    let is_named = !value.get("name").is_unknown() && !value.get("fleet_namespace").is_unknown();
    let what = if is_named {
        format!("Cluster {}", reference(&value))
    } else {
        "The new cluster".to_owned()
    };
    let change = Transition {
        before: Object::default(),
        after: spec::encode(&intent),
    };
    diagnostics.extend(impact::cautions(&change, &what, false));
    review::check_settings(session, &change, &what, diagnostics).await;

    OUTPUTS
        .into_iter()
        .for_each(|name| value.set(name, Value::Unknown));
    if is_named {
        value.set("id", reference(&value).to_string());
    }
    value.set("kube_config", outputs::planned_kube_config(config, None));
    value.set(Impact::ATTRIBUTE, Impact::None);
    Plan {
        value,
        replace: Vec::new(),
    }
}

pub async fn update(
    session: &Session,
    prior: &Known,
    config: &Value,
    diagnostics: &mut Diagnostics,
) -> Result<Plan, Diagnostic> {
    let config = &as_already_stored(prior, config);
    let Planned {
        mut value,
        replace,
        left_alone,
        ..
    } = fields::plan(
        spec::FIELDS,
        &prior.value,
        config,
        prior.private.tracking.owned.as_ref(),
    );
    let has_unknown_input = value.has_unknown();
    OUTPUTS
        .into_iter()
        .for_each(|name| value.set(name, prior.value.get(name).clone()));
    if !replace.is_empty() {
        delete::plan(
            session,
            prior,
            "A new name or fleet_namespace replaces the cluster. Replacing",
        )
        .await?;
        return Ok(Plan { value, replace });
    }
    diagnostics.extend(left_alone_warning(
        &format!("Cluster {}", prior.reference()),
        &left_alone,
    ));
    diagnostics.extend(outputs::token_expiry_warning(prior));
    if value == prior.value {
        return Ok(Plan { value, replace });
    }

    let edit = Edit::new(prior, &value);
    let requests = triggers::due(prior, &value);
    diagnostics.extend(triggers::idle_changes(prior, &value, &requests));
    Review {
        session,
        prior,
        config,
        planned: &value,
        edit: &edit,
    }
    .run(&requests, diagnostics)
    .await?;

    let of_operations = requests.iter().map(|request| request.operation.impact());
    let change_impact =
        of_operations.fold(impact::impact(&impact::effects(&edit.shown)), Impact::max);
    value.set(
        Impact::ATTRIBUTE,
        if has_unknown_input {
            Value::Unknown
        } else {
            change_impact.into()
        },
    );
    if has_unknown_input || !edit.shown.is_empty() || !requests.is_empty() {
        value.set("resource_version", Value::Unknown);
    }
    value.set(
        "kube_config",
        outputs::planned_kube_config(config, Some(&prior.value)),
    );
    value.set(
        "cluster_registration_token",
        outputs::planned_token(&prior.value, &value, &edit.shown),
    );
    Ok(Plan { value, replace })
}

/// The configuration with the state's value wherever the two differ only by what Rancher did.
///
/// A refresh hides such edits by comparing with state. Just after a move or import, state has them
/// in it, and only the configuration can tell them from a real change.
fn as_already_stored(prior: &Known, config: &Value) -> Value {
    const GLOBAL: &str = "machine_global_config";
    let is_adopted = prior.private.tracking.owned.is_none();
    let stored = prior.value.block("rke_config");
    let mut config = config.clone();
    let Some(rke_config) = config
        .block_mut("rke_config")
        .filter(|rke_config| !rke_config.is_unknown())
    else {
        return config;
    };

    let parsed = |value: &Value| yaml::parse_mapping(value.as_str()?).ok();
    if stored.get(GLOBAL) != rke_config.get(GLOBAL)
        && let (Some(before), Some(after)) =
            (parsed(stored.get(GLOBAL)), parsed(rke_config.get(GLOBAL)))
        && injected::is_same_global_config(&before, &after, is_adopted)
    {
        rke_config.set(GLOBAL, stored.get(GLOBAL).clone());
    }

    if let Some(pools) = rke_config.get_mut("machine_pools").filter(|_| is_adopted) {
        let cluster = spec::encode(&prior.value);
        // Terraform lets a prior value stand only at the same position.
        for (pool, stored) in pools
            .items_mut()
            .iter_mut()
            .zip(stored.get("machine_pools").items())
        {
            let is_autoscaled = Pool::find(&cluster, stored.get("name").text())
                .is_some_and(|pool| pool.is_autoscaled());
            if is_autoscaled
                && pool.get("name") == stored.get("name")
                && !pool.get("quantity").is_unknown()
            {
                pool.set("quantity", stored.get("quantity").clone());
            }
        }
    }
    config
}
