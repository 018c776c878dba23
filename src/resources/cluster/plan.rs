//! The planned value. It rests on nothing that moves with the cluster, since Terraform plans again
//! at apply and demands the same answer. Checks against the live cluster are in `review`.

use std::collections::BTreeSet;

use super::edit::{Edit, Transition};
use super::release_check::check_settings;
use super::review::{Review, planned_impact};
use super::{Known, delete, impact, old_pools, outputs, reference, triggers, webhook};
use crate::common::{Impact, Session, left_alone_warning, listed};
use crate::fields::{self, Planned};
use crate::kube::Object;
use crate::rancher::Pool;
use crate::spec;
use crate::terraform::{Diagnostic, Diagnostics, Plan, Value};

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
    check_settings(session, &change, &what, diagnostics).await;
    diagnostics.extend(webhook::warn_of_loss(session, config, &value, &what).await);

    // Even `id`, which could be known: what refers to a replaced cluster must be replaced too.
    OUTPUTS
        .into_iter()
        .for_each(|name| value.set(name, Value::Unknown));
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
    let (as_written, mut config) = (config, config.clone());
    webhook::keep_stored_config(session, &prior.value, &mut config).await?;
    keep_stored_quantities(prior, &mut config);
    let config = &config;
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
        diagnostics.extend(lost_configs_warning(&prior.value, &value));
        return Ok(Plan { value, replace });
    }
    let what = format!("Cluster {}", prior.reference());
    diagnostics.extend(left_alone_warning(&what, &left_alone));
    diagnostics.extend(webhook::warn_of_loss(session, as_written, &value, &what).await);
    diagnostics.extend(outputs::token_expiry_warning(prior));
    diagnostics.extend(triggers::abandoned(prior, &value));
    if value == prior.value {
        return Ok(Plan { value, replace });
    }

    let edit = Edit::new(prior, config, &value);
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
    let by_change = planned_impact(session, &edit.shown).await;
    let writes = has_unknown_input || !edit.shown.is_empty() || !requests.is_empty();
    let by_webhook = if writes {
        webhook::impact_of_a_write(session, &value, &what, diagnostics).await
    } else {
        Some(Impact::None)
    };
    let by_pools = old_pools::impact(session, &edit.shown, &what, diagnostics).await;
    let parts = [by_change, by_webhook, by_pools].into_iter();
    let parts: Option<Vec<_>> = parts.chain(of_operations.map(Some)).collect();
    let worst = parts.and_then(|parts| parts.into_iter().max());
    value.set(
        Impact::ATTRIBUTE,
        worst
            .filter(|_| !has_unknown_input)
            .map_or(Value::Unknown, Value::from),
    );
    if writes {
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

/// A machine config belongs to the cluster that first uses it, and is deleted with that cluster.
fn lost_configs_warning(prior: &Value, planned: &Value) -> Option<Diagnostic> {
    let configs = |value: &Value| -> BTreeSet<String> {
        let pools = value
            .block("rke_config")
            .get("machine_pools")
            .items()
            .iter();
        let names = pools.filter_map(|pool| pool.block("machine_config").get("name").as_str());
        names.map(str::to_owned).collect()
    };
    let kept = &configs(prior) & &configs(planned);
    (!kept.is_empty()).then(|| {
        Diagnostic::warning(
            format!(
                "The replacement of cluster {} would not come up",
                reference(prior)
            ),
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

/// Puts the state's `quantity` in `config` for each pool that is autoscaled and stays so. It is
/// only a starting size, and after a move or an import state has the autoscaler's.
fn keep_stored_quantities(prior: &Known, config: &mut Value) {
    let owned = prior.private.tracking.owned.as_ref();
    let intent = fields::plan(spec::FIELDS, &prior.value, config, owned).intent;
    let clusters = [spec::encode(&prior.value), spec::encode(&intent)];
    let is_autoscaled = |name: &Value| {
        clusters.iter().all(|cluster| {
            Pool::find(cluster, name.text()).is_some_and(|pool| pool.is_autoscaled())
        })
    };
    let stored = prior.value.block("rke_config").get("machine_pools");
    let Some(pools) = config
        .block_mut("rke_config")
        .and_then(|rke_config| rke_config.get_mut("machine_pools"))
    else {
        return;
    };
    // Terraform lets a prior value stand only at the same position.
    for (pool, stored) in pools.items_mut().iter_mut().zip(stored.items()) {
        if pool.get("name") == stored.get("name")
            && is_autoscaled(stored.get("name"))
            && !pool.get("quantity").is_unknown()
        {
            pool.set("quantity", stored.get("quantity").clone());
        }
    }
}
