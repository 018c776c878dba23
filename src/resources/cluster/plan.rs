//! The planned value. It rests on nothing that moves with the cluster, since Terraform plans again
//! at apply and demands the same answer. Checks against the live cluster are in `review`.

use std::collections::BTreeSet;

use super::edit::{Edit, Transition};
use super::release_check::check_settings;
use super::review::Review;
use super::{Known, delete, impact, outputs, reference, triggers};
use crate::common::{Impact, Session, failure, left_alone_warning, listed};
use crate::fields::{self, Planned};
use crate::kube::{Object, Request, text};
use crate::rancher::Pool;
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
    check_settings(session, &change, &what, diagnostics).await;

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
    let mut config = config.clone();
    keep_stored_global_config(session, prior, &mut config).await?;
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
    diagnostics.extend(left_alone_warning(
        &format!("Cluster {}", prior.reference()),
        &left_alone,
    ));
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

/// Puts the state's `machine_global_config` in `config` if the two differ only by what the pod
/// security webhook does.
///
/// A refresh hides such edits by comparing with state. A move or an import brings them into state,
/// where only the configuration can tell them from a real change.
async fn keep_stored_global_config(
    session: &Session,
    prior: &Known,
    config: &mut Value,
) -> Result<(), Diagnostic> {
    const GLOBAL: &str = "machine_global_config";
    const TEMPLATE: &str = "default_pod_security_admission_configuration_template_name";
    let stored = prior.value.block("rke_config").get(GLOBAL);
    let configured = config.block("rke_config").get(GLOBAL);
    if stored == configured {
        return Ok(());
    }
    let parsed = |value: &Value| yaml::parse_mapping(value.as_str()?).ok();
    let (Some(before), Some(after)) = (parsed(stored), parsed(configured)) else {
        return Ok(());
    };
    let is_same = |reordered| injected::is_same_global_config(&before, &after, reordered);
    let has_template = !prior.value.get(TEMPLATE).text().is_empty();
    if (is_same(false) || (has_template && is_same(true) && has_old_webhook(session).await?))
        && let Some(rke_config) = config.block_mut("rke_config")
    {
        rke_config.set(GLOBAL, stored.clone());
    }
    Ok(())
}

/// A newer webhook would store a reordered or repeated argument, so there it is a real change.
async fn has_old_webhook(session: &Session) -> Result<bool, Diagnostic> {
    let (rancher, deadline) = session.briefly()?;
    let request = Request::get(["v3", "settings", "server-version"]);
    let setting = rancher.client.send(&request, &deadline).await;
    let setting = setting.map_err(|error| failure("read Rancher's version", &error))?;
    Ok(injected::rewrites_arguments(text(&setting["value"])))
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
