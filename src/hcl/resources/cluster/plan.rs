//! The planned value. It rests on nothing that moves with the cluster, since Terraform plans again
//! at apply and demands the same answer. Checks against the live cluster are in `cluster::checks`.

use super::model::{self, ClusterModel, pools, pools_mut};
use super::schema::SET_BY_OTHERS;
use super::{drains, internal_ca, outputs};
use crate::cluster::checks::{check_new_cluster, check_plan};
use crate::cluster::plan::{ApplyOptions, effects};
use crate::cluster::spec::{self, Change, Impact};
use crate::cluster::state::webhook;
use crate::fields::{self, Owned, Planned};
use crate::hcl::change_outputs::{self, AWAITING, EFFECTS};
use crate::hcl::cluster_view::TOKEN;
use crate::hcl::resources::manifest_objects;
use crate::hcl::warnings::{left_alone_warning, record_warning, reordered_warning};
use crate::hcl::{Session, kube_config, token_outputs};
use crate::kube::Object;
use crate::rancher::Pool;
use crate::terraform::{Diagnostic, Diagnostics, Plan, Result, State, Value};

const OUTPUTS: [&str; 10] = [
    manifest_objects::ATTRIBUTE,
    "id",
    "cluster_v1_id",
    "resource_version",
    "kube_config",
    TOKEN,
    Impact::ATTRIBUTE,
    AWAITING,
    EFFECTS,
    SET_BY_OTHERS,
];

pub async fn create(session: &Session, config: &Value, diagnostics: &mut Diagnostics) -> Plan {
    let mut value = fields::plan(spec::FIELDS, &Value::Null, config, None).value;
    drains::for_create(config, &mut value);
    let intent = fields::intent(spec::FIELDS, &Value::Null, &value, Owned::nothing());
    let is_named = !value.get("name").is_unknown() && !value.get("fleet_namespace").is_unknown();
    let what = if is_named {
        format!("Cluster {}", model::reference(&value))
    } else {
        "The new cluster".to_owned()
    };
    let change = Change {
        before: Object::default(),
        after: spec::encode(&intent),
    };
    let connection = &session.briefly();
    let checked = check_new_cluster(connection, &what, &change, &value, diagnostics).await;
    diagnostics.extend(checked.err());
    diagnostics.extend(internal_ca::creation_warning(config, &what));
    diagnostics.extend(webhook::warn_of_loss(connection, config, &value, &what).await);

    // Even `id`, which could be known: what refers to a replaced cluster must be replaced too.
    value.set_unknown(OUTPUTS);
    value.set("kube_config", kube_config::planned(config, None));
    manifest_objects::set(&mut value, &Value::Null);
    value.set(Impact::ATTRIBUTE, Impact::None);
    value.set(SET_BY_OTHERS, Value::Null);
    value.set(EFFECTS, change_outputs::effects_value(Vec::new()));
    Plan::new(value)
}

pub async fn update(
    session: &Session,
    prior: &State,
    config: &Value,
    diagnostics: &mut Diagnostics,
) -> Result<Plan> {
    let prior = &ClusterModel::open(prior)?;
    let (connection, as_written, mut config) = (&session.briefly(), config, config.clone());
    webhook::keep_stored_config(connection, &prior.value, &mut config).await?;
    keep_stored_quantities(prior, &mut config);
    let (config, owned) = (&config, prior.private.tracking.owned.as_ref());
    let Planned {
        mut value,
        replace,
        mut left_alone,
        ..
    } = fields::plan(spec::FIELDS, &prior.value, config, owned);
    internal_ca::plan(connection, &prior.value, config, &mut value).await?;
    left_alone.retain(|path| !internal_ca::is_filled_in(path, &prior.value, config));
    let has_unknown_input = value.has_unknown();
    value.copy_from(&prior.value, OUTPUTS);
    if !replace.is_empty() {
        return Ok(Plan { value, replace });
    }
    let what = format!("Cluster {}", prior.reference());
    diagnostics.extend(left_alone_warning(&what, &left_alone));
    diagnostics.extend(webhook::warn_of_loss(connection, as_written, &value, &what).await);
    diagnostics.extend(token_outputs::expiry_warning(
        prior.value.block(TOKEN),
        &format!("The registration token of {}", prior.reference()),
        "Rancher then replaces it, which changes node_command and any user data built from it. \
         Build user data from an rke2_registration_token with a long ttl instead.",
    ));
    let history = &prior.private.operations;
    diagnostics.extend(history.abandoned(&prior.reference(), &value));
    drains::for_update(prior, config, &mut value);
    let kept = (!prior.private.renews_kube_config).then_some(&prior.value);
    let kube_config = kube_config::planned(config, kept);
    let is_unrecorded = owned.is_none();
    let is_due = change_outputs::is_due(&prior.value) || is_unrecorded || kube_config.is_unknown();
    if value == prior.value && !is_due {
        diagnostics.extend(ApplyOptions::of(&value).allowed.unused_warning(&what, &[]));
        return Ok(Plan { value, replace });
    }

    let reordered = fields::reordered(spec::FIELDS, &prior.value, &value);
    diagnostics.extend(reordered_warning(&what, &reordered));
    diagnostics.extend(unknown_pool_warning(&what, &prior.value, &value));

    let update = prior.update(&value, config);
    let (change, requests) = (&update.edit.planned_change, &update.requests);
    diagnostics.extend(history.idle_changes(&update.reference, &prior.value, &value, requests));
    let effects = check_plan(connection, &update, diagnostics).await?;
    let effects = effects.filter(|_| !has_unknown_input);
    let impact = effects.as_deref().map(effects::worst);
    let effects =
        effects.map(|effects| change_outputs::rows(&effects, Some(change), &prior.value, &value));
    let writes = has_unknown_input || !change.is_empty() || !requests.is_empty();
    let token = outputs::planned_token(&prior.value, &value, change);
    diagnostics.extend((is_unrecorded && !writes).then(|| record_warning(&what)));
    let options = update.options;

    value.set(
        Impact::ATTRIBUTE,
        impact.map_or(Value::Unknown, Value::from),
    );
    change_outputs::plan(&mut value, effects);
    change_outputs::allow_deferral(session, &mut value, &options);
    // Add-ons may stay unconfirmed, and any wait can come upon those of an apply that was killed.
    let waits = options.wait != Some(false) && (options.resumes || impact != Some(Impact::None));
    if waits && !options.skips_addons {
        value.set(AWAITING, Value::Unknown);
    }
    if writes {
        value.set("resource_version", Value::Unknown);
    }
    value.set("kube_config", kube_config);
    // Once all is known the plan may turn out empty, and leave it null.
    match has_unknown_input && prior.value.get(manifest_objects::ATTRIBUTE).is_null() {
        true => value.set(manifest_objects::ATTRIBUTE, Value::Unknown),
        false => manifest_objects::set(&mut value, &prior.value),
    }
    value.set(TOKEN, token);
    Ok(Plan { value, replace })
}

/// Puts the state's `quantity` in `config` for each pool that is autoscaled and stays so. It is
/// only a starting size, and after a move or an import state has the autoscaler's.
fn keep_stored_quantities(prior: &ClusterModel, config: &mut Value) {
    let owned = prior.private.tracking.owned.as_ref();
    let intent = fields::plan(spec::FIELDS, &prior.value, config, owned).intent;
    let clusters = [spec::encode(&prior.value), spec::encode(&intent)];
    // Terraform lets a prior value stand only at the same position.
    for (pool, stored) in pools_mut(config).iter_mut().zip(pools(&prior.value)) {
        if pool.get("name") == stored.get("name")
            && clusters.iter().all(|one| is_autoscaled(one, stored))
            && !pool.get("quantity").is_unknown()
        {
            pool.set("quantity", stored.get("quantity").clone());
        }
    }
}

fn is_autoscaled(cluster: &Object, pool: &Value) -> bool {
    Pool::find(cluster, pool.get("name").text()).is_some_and(|pool| pool.is_autoscaled())
}

/// Where [`keep_stored_quantities`] could change a quantity once a pool's name is known.
fn unknown_pool_warning(what: &str, prior: &Value, planned: &Value) -> Option<Diagnostic> {
    let cluster = spec::encode(prior);
    let mut pairs = pools(planned).iter().zip(pools(prior));
    let may_keep = pairs.any(|(pool, stored)| {
        let size = pool.get("quantity").as_int();
        pool.get("name").is_unknown()
            && size.is_some()
            && size != stored.get("quantity").as_int()
            && is_autoscaled(&cluster, stored)
    });
    may_keep.then(|| {
        Diagnostic::warning(
            format!("{what} may need a second apply"),
            "The name of an autoscaled pool is unknown. If it turns out unchanged, Terraform \
             reports an \"inconsistent final plan\" before anything is written to this resource. \
             Apply again then, or add the pool's quantity to ignore_changes.",
        )
    })
}
