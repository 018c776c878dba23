//! The defaults of drains, which Rancher's API lacks: it gives pods no time to stop, and deletes a
//! pool's machines undrained. A cluster that exists gets them only with a change that they bear on,
//! so that a move sends nothing.

use super::model::{ClusterModel, pools, pools_mut};
use crate::cluster::plan::effects::{self, effects_of};
use crate::cluster::spec::Impact;
use crate::rancher::Pool;
use crate::terraform::Value;

const STRATEGY: &str = "upgrade_strategy";
const GRACE_PERIOD: &str = "grace_period";
const DRAINS: &str = "drain_before_delete";
/// Each block of drain options, with its place in the cluster.
const TIERS: [(&str, &str); 2] = [
    (
        "control_plane_drain_options",
        "/spec/rkeConfig/upgradeStrategy/controlPlaneDrainOptions",
    ),
    (
        "worker_drain_options",
        "/spec/rkeConfig/upgradeStrategy/workerDrainOptions",
    ),
];
/// Each pod gets its own `terminationGracePeriodSeconds`.
const PODS_OWN: Value = Value::Int(-1);

pub fn for_create(config: &Value, planned: &mut Value) {
    for (tier, _) in TIERS {
        if let Some(options) = without_grace_period(config, planned, tier) {
            let is_known = !options.get("enabled").is_unknown();
            options.set(GRACE_PERIOD, known_if(is_known, PODS_OWN));
        }
    }
    for pool in without_drain_setting(config, planned) {
        pool.set(DRAINS, true);
    }
}

pub fn for_update(prior: &ClusterModel, config: &Value, planned: &mut Value) {
    let owned = prior.private.tracking.owned().under("rke_config");
    let is_left_out = |tier| {
        let written = config.block("rke_config").block(STRATEGY).block(tier);
        let was_owned = owned.under(STRATEGY).under(tier).has(GRACE_PERIOD);
        was_owned && !written.is_null() && written.get(GRACE_PERIOD).is_null()
    };
    // Most plans change nothing, and this spares them the work below.
    if *planned == prior.value && !TIERS.iter().any(|(tier, _)| is_left_out(tier)) {
        let mut pools = pools(config).iter();
        let was_owned = |name: &Value| owned.under("machine_pools").under(name.text()).has(DRAINS);
        if !pools.any(|pool| pool.get(DRAINS).is_null() && was_owned(pool.get("name"))) {
            return;
        }
    }
    let (has_unknown, update) = (planned.has_unknown(), prior.update(planned, config));
    let (rotates, change) = (update.rotates(), update.edit.planned_change);
    let drains = rotates || effects::worst(&effects_of(&change)) >= Impact::Restart;

    for (tier, pointer) in TIERS {
        let (before, after) = (change.before.at(pointer), change.after.at(pointer));
        let Some(options) = without_grace_period(config, planned, tier) else {
            continue;
        };
        // Somebody else may have chosen one, in a block that state lacks.
        if after["gracePeriod"].as_i64().unwrap_or_default() != 0 {
            continue;
        }
        let is_edited = before != after || is_left_out(tier);
        if is_edited && !options.has_unknown() {
            options.set(GRACE_PERIOD, PODS_OWN);
        } else if drains || has_unknown {
            options.set(GRACE_PERIOD, known_if(!has_unknown, PODS_OWN));
        }
    }
    let has_pools = !Pool::all(&change.before).is_empty();
    for pool in without_drain_setting(config, planned) {
        match pool.get("name").as_str() {
            None => pool.set(DRAINS, known_if(!has_pools, true.into())),
            Some(name) => {
                let was_owned = owned.under("machine_pools").under(name).has(DRAINS);
                if was_owned || Pool::find(&change.before, name).is_none() {
                    pool.set(DRAINS, true);
                }
            }
        }
    }
}

/// The planned options of a drain that may be on, if they have no grace period and none is written.
fn without_grace_period<'a>(
    config: &Value,
    planned: &'a mut Value,
    tier: &str,
) -> Option<&'a mut Value> {
    let written = config.block("rke_config").block(STRATEGY).block(tier);
    let strategy = planned.block_mut("rke_config")?.block_mut(STRATEGY)?;
    strategy.block_mut(tier).filter(|options| {
        written.get(GRACE_PERIOD).is_null()
            && !options.get("enabled").is_false()
            && options.get(GRACE_PERIOD).as_int() == Some(0)
    })
}

/// The planned pools whose blocks do not say whether to drain.
fn without_drain_setting<'a>(config: &Value, planned: &'a mut Value) -> Vec<&'a mut Value> {
    pools_mut(planned)
        .iter_mut()
        .zip(pools(config))
        .filter_map(|(pool, written)| written.get(DRAINS).is_null().then_some(pool))
        .collect()
}

/// Terraform holds an apply to every value that its plan knew.
fn known_if(is_known: bool, value: Value) -> Value {
    if is_known { value } else { Value::Unknown }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::super::schema::schema;
    use super::*;
    use crate::cluster::spec::{self, FIELDS};
    use crate::fields::{self, Owned};

    fn config(rke_config: Json) -> Value {
        let version = "v1.31.1+rke2r1";
        let cluster =
            json!({"name": "a", "kubernetes_version": version, "rke_config": [rke_config]});
        schema().block.conform(&cluster)
    }

    fn draining(options: Json, setting: &str) -> Value {
        config(json!({
            "machine_global_config": setting,
            "upgrade_strategy": [{"worker_drain_options": [options]}],
        }))
    }

    fn with_pools(pools: &[(&str, Option<bool>)]) -> Value {
        let pool = |(name, drains): &(&str, Option<bool>)| {
            let machine_config = json!([{"kind": "Amazonec2Config", "name": "a"}]);
            json!({"name": name, "worker_role": true, "machine_config": machine_config, DRAINS: drains})
        };
        config(json!({"machine_pools": Vec::from_iter(pools.iter().map(pool))}))
    }

    /// As a provider without these defaults stored it.
    fn stored(config: &Value) -> ClusterModel {
        let mut model = ClusterModel::new(fields::plan(FIELDS, &Value::Null, config, None).value);
        model.private.tracking.owned = Some(Owned::by(FIELDS, config));
        model
    }

    fn update(prior: &ClusterModel, config: &Value) -> Value {
        let owned = prior.private.tracking.owned.as_ref();
        let mut planned = fields::plan(FIELDS, &prior.value, config, owned).value;
        for_update(prior, config, &mut planned);
        planned
    }

    fn grace_period(planned: &Value) -> Value {
        let strategy = planned.block("rke_config").block(STRATEGY);
        strategy.block(TIERS[1].0).get(GRACE_PERIOD).clone()
    }

    fn drain_settings(planned: &Value) -> Vec<bool> {
        let settings = pools(planned).iter().map(|pool| pool.get(DRAINS));
        settings.filter_map(Value::as_bool).collect()
    }

    #[test]
    fn a_new_cluster_drains_with_each_pods_own_grace_period() {
        let create = |config: Value| {
            let mut planned = stored(&config).value;
            for_create(&config, &mut planned);
            planned
        };
        for (options, expected) in [
            (json!({}), -1),
            (json!({"enabled": false}), 0),
            (json!({GRACE_PERIOD: 0}), 0),
            (json!({GRACE_PERIOD: 30}), 30),
        ] {
            let planned = create(draining(options.clone(), ""));
            assert_eq!(grace_period(&planned), Value::Int(expected), "{options}");
        }
        let planned = create(with_pools(&[("a", None), ("b", Some(false))]));
        assert_eq!(drain_settings(&planned), [true, false]);
    }

    #[test]
    fn a_stored_zero_goes_with_the_next_change_that_bears_on_it() {
        let restarting = "kubelet-arg: [max-pods=150]";
        let (none, zero) = (json!({}), json!({GRACE_PERIOD: 0}));
        for (before, after, setting, expected) in [
            (&none, &none, "", 0),
            (&none, &none, restarting, -1),
            (&none, &json!({"force": true}), "", -1),
            (&json!({"enabled": false}), &none, "", -1),
            (&zero, &zero, restarting, 0),
            (&zero, &none, "", -1),
            (&json!({GRACE_PERIOD: 30}), &none, restarting, 30),
        ] {
            let row = format!("{before} to {after} {setting}");
            let prior = stored(&draining(before.clone(), ""));
            let planned = update(&prior, &draining(after.clone(), setting));
            assert_eq!(grace_period(&planned), Value::Int(expected), "row {row}");
        }

        let prior = stored(&draining(none.clone(), ""));
        let mut labelled = draining(none, "");
        labelled.set("labels", Value::from(&json!({"a": "b"})));
        assert_eq!(grace_period(&update(&prior, &labelled)), Value::Int(0));
        labelled.set("kubernetes_version", Value::Unknown);
        assert_eq!(grace_period(&update(&prior, &labelled)), Value::Unknown);
    }

    #[test]
    fn another_writers_grace_period_stays() {
        let mut prior = stored(&config(json!({})));
        let theirs = stored(&draining(json!({GRACE_PERIOD: 30}), "")).value;
        prior.note_untracked(&spec::encode(&theirs).0);
        let config = draining(json!({"force": true}), "");
        let planned = update(&prior, &config);
        let after = prior.update(&planned, &config).edit.planned_change.after;
        assert_eq!(after.at(TIERS[1].1)["gracePeriod"], 30);
    }

    #[test]
    fn only_a_new_pool_or_a_dropped_argument_turns_the_drain_on() {
        let prior = stored(&with_pools(&[("a", None), ("b", Some(false))]));
        let planned = update(
            &prior,
            &with_pools(&[("c", None), ("a", None), ("b", None)]),
        );
        assert_eq!(drain_settings(&planned), [true, false, true]);
    }
}
