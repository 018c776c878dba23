//! Properties of the whole way from configuration to Rancher and back, on the cluster's own table.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::*;
use crate::cluster::spec::{FIELDS, encode};
use crate::kube::items;
use crate::kube::strategies::seeded;
use crate::terraform::{Outline, Value};

fn one_of(texts: &[&'static str]) -> BoxedStrategy<Value> {
    prop::sample::select(texts.to_vec())
        .prop_map(Value::from)
        .boxed()
}

/// Few values, so that two configurations often agree, with several spellings of some.
fn argument(field: &Field) -> BoxedStrategy<Value> {
    let value = match field.codec() {
        Codec::Bool | Codec::BoolAsText => any::<bool>().prop_map(Value::from).boxed(),
        Codec::Int | Codec::Seconds => (0..3_i64).prop_map(Value::from).boxed(),
        Codec::Text if field.required => one_of(&["p", "q"]),
        Codec::Text | Codec::Lead | Codec::JsonInText | Codec::Base64 => one_of(&["", "p", "q"]),
        Codec::IntOrText => one_of(&["", "0", "1", "5%"]),
        Codec::Quantity => one_of(&["", "0.5", "500m", "1Gi"]),
        Codec::Yaml => one_of(&[
            "",
            "{}",
            "a: no",
            "{a: false}",
            "a: {b: 1}\nc: ~",
            "a: {d: []}",
        ]),
        Codec::JsonText => one_of(&["", r#"{"a": 1}"#, r#"{"a":1,"b":[]}"#, r#"{"b": {}}"#]),
        Codec::TextList | Codec::TextSet => {
            vec(one_of(&["p", "q"]), 0..3).prop_map(Value::List).boxed()
        }
        Codec::TextMap | Codec::Parts => btree_map("[ab]", one_of(&["", "p"]), 0..3)
            .prop_map(Value::Map)
            .boxed(),
    };
    if field.required {
        value
    } else {
        prop_oneof![Just(Value::Null), value].boxed()
    }
}

fn blocks(field: &Field, layout: Layout, inner: &'static [Field]) -> BoxedStrategy<Value> {
    let count = if layout.is_single() {
        usize::from(field.required)..2
    } else {
        0..3
    };
    let distinct = move |mut items: Vec<Value>| {
        if let Some(key) = layout.key() {
            items.dedup_by_key(|item| item.get(key).clone());
        }
        Value::List(items)
    };
    vec(configuration(inner), count).prop_map(distinct).boxed()
}

fn configuration(fields: &'static [Field]) -> BoxedStrategy<Value> {
    let values = fields.iter().map(|field| match field.kind {
        Kind::Value(_) | Kind::SharedMap => argument(field),
        Kind::Blocks(layout, inner) => blocks(field, layout, inner),
    });
    values
        .collect::<Vec<_>>()
        .prop_map(|values| Value::object(fields.iter().map(|field| field.name).zip(values)))
        .boxed()
}

/// State and live object after a configuration has been applied.
struct Applied {
    state: Value,
    owned: Option<Owned>,
    live: Json,
}

impl Applied {
    fn created(config: &Value) -> Self {
        let state = plan(FIELDS, &Value::Null, config, None).value;
        Self {
            live: encode(&state).0,
            state,
            owned: Some(Owned::by(FIELDS, config)),
        }
    }

    fn imported(live: Json) -> Self {
        Self {
            state: read_all(FIELDS, &live),
            owned: None,
            live,
        }
    }

    fn plan(&mut self, config: &Value) -> Planned {
        self.state = refresh(FIELDS, &self.state, &self.live);
        plan(FIELDS, &self.state, config, self.owned.as_ref())
    }

    fn apply(&mut self, planned: &Value, config: &Value) {
        let owned = self.owned.as_ref().unwrap_or(Owned::nothing());
        let wanted = intent(FIELDS, &self.state, planned, owned);
        write(FIELDS, &self.state, &wanted, &mut self.live);
        (self.state, self.owned) = (planned.clone(), Some(Owned::by(FIELDS, config)));
    }
}

/// Terraform's own check of a plan: each configured value is planned as written or as it was.
fn is_valid_plan(fields: &[Field], prior: &Value, config: &Value, planned: &Value) -> bool {
    fields.iter().all(|field| {
        let [prior, config, planned] = [prior, config, planned].map(|side| side.get(field.name));
        match field.kind {
            Kind::Blocks(_, inner) => {
                planned.items().len() == config.items().len()
                    && (0..config.items().len()).all(|index| {
                        is_valid_plan(inner, prior.at(index), config.at(index), planned.at(index))
                    })
            }
            _ => config.is_null() || planned == config || (planned == prior && !prior.is_null()),
        }
    })
}

/// Every scalar and unkeyed list by its path, with pools and variables under their names.
fn leaves(json: &Json, path: String, found: &mut BTreeMap<String, Json>) {
    match json {
        Json::Object(members) => members
            .iter()
            .for_each(|(key, value)| leaves(value, format!("{path}/{key}"), found)),
        Json::Array(items) if path.ends_with("machinePools") || path.ends_with("agentEnvVars") => {
            items
                .iter()
                .for_each(|item| leaves(item, format!("{path}/{}", item["name"]), found));
        }
        leaf => drop(found.insert(path, leaf.clone())),
    }
}

fn changed_paths(before: &Json, after: &Json) -> BTreeSet<String> {
    let (mut a, mut b) = Default::default();
    leaves(before, String::new(), &mut a);
    leaves(after, String::new(), &mut b);
    a.keys()
        .chain(b.keys())
        .filter(|path| a.get(*path) != b.get(*path))
        .cloned()
        .collect()
}

/// What other writers leave on a cluster: members that no table knows, a pool and a label.
fn with_foreign_values(mut live: Json) -> Json {
    let config = &mut live["spec"]["rkeConfig"];
    config["infrastructureRef"] = json!({"name": "theirs"});
    config["etcd"]["future"] = json!(1);
    let mut pools = items(&config["machinePools"]).to_vec();
    for pool in &mut pools {
        pool["dynamicSchemaSpec"] = json!("frozen");
    }
    pools.push(json!({"name": "theirs", "quantity": 3}));
    pools.reverse();
    config["machinePools"] = pools.into();
    live["metadata"]["labels"]["theirs"] = json!("x");
    live["metadata"]["finalizers"] = json!(["kept"]);
    live
}

/// Makes some arguments unknown, and some entries of maps.
fn with_unknowns(fields: &[Field], config: &Value, random: &mut fastrand::Rng) -> Value {
    let mut partial = config.clone();
    for field in fields.iter().filter(|field| !field.forces_replacement) {
        let value = match field.kind {
            _ if random.u8(..8) == 0 => Value::Unknown,
            Kind::Blocks(_, inner) => {
                let blocks = config.get(field.name).items().iter();
                Value::list(blocks.map(|block| with_unknowns(inner, block, random)))
            }
            _ => match config.get(field.name).entries().next() {
                Some((key, _)) if random.u8(..4) == 0 => {
                    let mut map = config.get(field.name).clone();
                    map.set(key, Value::Unknown);
                    map
                }
                _ => continue,
            },
        };
        partial.set(field.name, value);
    }
    partial
}

fn without_sticky(fields: &[Field], config: &Value) -> Value {
    let mut rest = config.clone();
    for field in fields {
        if let Kind::Blocks(_, inner) = field.kind {
            let blocks = config.get(field.name).items().iter();
            let blocks = blocks.map(|block| without_sticky(inner, block));
            rest.set(field.name, Value::list(blocks));
        } else if field.sticky {
            rest.set(field.name, Value::Null);
        }
    }
    rest
}

/// Terraform's check at apply: the path at which a final plan departs from the one that was shown.
fn departure(shown: &Value, last: &Value) -> Option<String> {
    let under = |step: &dyn std::fmt::Display, shown, last| {
        Some(format!("/{step}{}", departure(shown, last)?))
    };
    match (shown, last) {
        (Value::Unknown, _) => None,
        (Value::List(a), Value::List(b)) if a.len() == b.len() => {
            (0..a.len()).find_map(|index| under(&index, &a[index], &b[index]))
        }
        (Value::Map(a), Value::Map(b)) if a.len() == b.len() => a
            .iter()
            .find_map(|(key, value)| under(key, value, last.get(key))),
        _ => (shown != last).then(|| format!(": {shown:?} became {last:?}")),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, ..seeded() })]

    #[test]
    fn any_two_configurations_in_turn_end_on_an_empty_plan(first in configuration(FIELDS), second in configuration(FIELDS)) {
        let mut cluster = Applied::created(&first);
        prop_assert_eq!(&cluster.plan(&first).value, &cluster.state);

        let planned = cluster.plan(&second).value;
        prop_assert!(is_valid_plan(FIELDS, &cluster.state, &second, &planned));
        cluster.apply(&planned, &second);
        prop_assert!(cluster.live["spec"]["rkeConfig"].is_object());
        prop_assert_eq!(&cluster.plan(&second).value, &planned);
    }

    #[test]
    fn a_write_changes_exactly_the_planned_fields(first in configuration(FIELDS), second in configuration(FIELDS)) {
        let (mut alone, mut shared) = (Applied::created(&first), Applied::created(&first));
        let planned = alone.plan(&second).value;
        shared.plan(&second);
        shared.live = with_foreign_values(shared.live);
        let (alone_before, shared_before) = (alone.live.clone(), shared.live.clone());
        alone.apply(&planned, &second);
        shared.apply(&planned, &second);

        let mut changed = changed_paths(&shared_before, &shared.live);
        // A pool that the plan removes takes its frozen schema along.
        let shown = changed_paths(&alone_before, &alone.live);
        changed.retain(|path| path.strip_suffix("dynamicSchemaSpec").is_none_or(|pool| !shown.contains(&format!("{pool}name"))));
        prop_assert_eq!(changed, shown);
    }

    #[test]
    fn a_plan_stands_for_its_configuration_unless_changes_are_ignored(first in configuration(FIELDS), second in configuration(FIELDS)) {
        let mut cluster = Applied::created(&first);
        cluster.live = with_foreign_values(cluster.live);
        let (planned, owned) = (cluster.plan(&second).value, Owned::by(FIELDS, &first));
        let effective = as_planned(FIELDS, &cluster.state, &planned, Outline::of(&second), &owned);
        let [actual, expected] = [&effective, &second].map(|config| Owned::by(FIELDS, &without_sticky(FIELDS, config)));
        prop_assert_eq!(actual, expected);

        // With every change ignored, the plan is the prior state.
        let effective = as_planned(FIELDS, &cluster.state, &cluster.state, Outline::of(&second), &owned);
        let (before, planned) = (cluster.live.clone(), cluster.plan(&effective).value);
        cluster.apply(&planned, &effective);
        prop_assert_eq!(cluster.live, before);
    }

    #[test]
    fn a_plan_holds_once_its_unknowns_are_known(first in configuration(FIELDS), second in configuration(FIELDS), seed: u64) {
        let created = Applied::created(&first);
        for mut cluster in [Applied::imported(with_foreign_values(created.live.clone())), created] {
            for config in [&first, &second] {
                let partial = with_unknowns(FIELDS, config, &mut fastrand::Rng::with_seed(seed));
                prop_assert_eq!(departure(&cluster.plan(&partial).value, &cluster.plan(config).value), None);
            }
        }
    }

    #[test]
    fn state_and_its_untracked_blocks_make_the_whole_spec(ours in configuration(FIELDS), theirs in configuration(FIELDS)) {
        let live = Applied::created(&theirs).live;
        let state = refresh(FIELDS, &Applied::created(&ours).state, &live);
        let kept = encode(&untracked::find(FIELDS, &state, &live));
        let whole = encode(&untracked::join(FIELDS, &state, &read_all(FIELDS, &kept.0)));
        prop_assert_eq!(crate::cluster::spec::differences(whole.spec(), &live["spec"]), [""; 0]);
    }

    #[test]
    fn a_write_repeated_after_a_lost_reply_changes_nothing(first in configuration(FIELDS), second in configuration(FIELDS)) {
        let mut cluster = Applied::created(&first);
        let wanted = cluster.plan(&second).intent;
        write(FIELDS, &cluster.state, &wanted, &mut cluster.live);
        let once = cluster.live.clone();
        write(FIELDS, &cluster.state, &wanted, &mut cluster.live);
        prop_assert_eq!(cluster.live, once);
    }

    #[test]
    fn an_import_and_its_own_configuration_write_nothing(config in configuration(FIELDS)) {
        let live = with_foreign_values(Applied::created(&config).live);
        let mut cluster = Applied::imported(live.clone());
        let generated = to_config(FIELDS, &cluster.state);
        prop_assert_eq!(&cluster.plan(&generated).value, &cluster.state);

        let planned = cluster.plan(&config).value;
        prop_assert!(is_valid_plan(FIELDS, &cluster.state, &config, &planned));
        cluster.apply(&planned, &config);
        prop_assert_eq!(cluster.live, live);
    }

    #[test]
    fn an_import_and_a_bare_configuration_remove_nothing(config in configuration(FIELDS)) {
        let live = Applied::created(&config).live;
        let mut bare = Value::object(["name", "fleet_namespace", "kubernetes_version"].map(|name| (name, config.get(name).clone())));
        FIELDS.iter().filter(|field| matches!(field.kind, Kind::Blocks(..))).for_each(|field| bare.set(field.name, Value::List(Vec::new())));
        let mut cluster = Applied::imported(live.clone());
        let planned = cluster.plan(&bare).value;
        cluster.apply(&planned, &bare);
        prop_assert_eq!(cluster.live, live);
    }
}

#[test]
fn a_null_entry_that_was_unknown_is_still_there_in_the_final_plan() {
    let labelled = |labels: Json| Value::from(&json!({"labels": labels}));
    let prior = read_all(FIELDS, &json!({}));
    let config = labelled(json!({"team": null}));
    let planned = plan(FIELDS, &prior, &config, Some(Owned::nothing())).value;
    assert_eq!(planned.get("labels"), config.get("labels"));
}
