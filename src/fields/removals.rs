//! Comparing what Rancher stored with the removals that a plan showed.
//!
//! It compares values of state, and so shares nothing with the code that writes.

use serde_json::Value as Json;

use super::compare::contains;
use super::items::Keyed;
use super::{Codec, Field, Kind, Layout, Owned};
use crate::kube::members;
use crate::terraform::Value;

/// One block as each side has it.
#[derive(Clone, Copy)]
pub struct Removals<'a> {
    pub prior: &'a Value,
    pub planned: &'a Value,
    /// It keeps what the plan says is left alone, which is never what is `owned`.
    pub intent: &'a Value,
    pub owned: &'a Owned,
}

impl Removals<'_> {
    /// The paths of the values that were to go, and that `stored` has as they were.
    pub fn surviving(self, fields: &[Field], stored: &Value) -> Vec<String> {
        let mut paths = Vec::new();
        for field in fields.iter().filter(|field| !field.unsent) {
            let (name, stored) = (field.name, stored.get(field.name));
            let [prior, planned, intent] =
                [self.prior, self.planned, self.intent].map(|side| side.get(name));
            let (is_owned, owned) = (self.owned.has(name), self.owned.under(name));
            let inside = |inner, [prior, planned, intent, stored]: [&Value; 4], owned| {
                let sides = Removals {
                    prior,
                    planned,
                    intent,
                    owned,
                };
                sides.surviving(inner, stored)
            };
            let sides = [prior, planned, intent, stored];
            match field.kind {
                Kind::Value(Codec::Yaml | Codec::TextMap) => {
                    let [prior, planned, intent, stored] =
                        sides.map(|side| field.stored(side).unwrap_or(Json::Null));
                    let mut entries = members(&prior).filter(|(key, _)| planned.get(key).is_none());
                    let survives = |(key, value): (&String, &Json)| {
                        (is_owned || intent.get(key).is_none()) && stored.get(key) == Some(value)
                    };
                    paths.extend(entries.any(survives).then(|| name.to_owned()));
                }
                Kind::Value(_) => {
                    let goes = field.holds(prior)
                        && !field.holds(planned)
                        && (is_owned || !field.holds(intent));
                    let survives = goes && field.same(prior, stored);
                    paths.extend(survives.then(|| name.to_owned()));
                }
                Kind::SharedMap => {
                    let survivors = prior.entries().filter(|(key, value)| {
                        let goes = planned.get(key).is_null()
                            && (owned.has(key) || intent.get(key).is_null());
                        goes && !value.is_null() && stored.get(key) == *value
                    });
                    paths.extend(survivors.map(|(key, _)| format!("{name}[{key:?}]")));
                }
                Kind::Blocks(layout, inner) if layout.is_single() => {
                    let found = inside(inner, sides.map(|side| layout.pick(side)), owned);
                    paths.extend(found.iter().map(|path| format!("{name}.{path}")));
                }
                Kind::Blocks(Layout::List, inner) => {
                    let has = |list, item| contains(inner, list, item);
                    let survives = prior.items().iter().any(|item| {
                        !has(planned, item) && (is_owned || !has(intent, item)) && has(stored, item)
                    });
                    paths.extend(survives.then(|| name.to_owned()));
                }
                Kind::Blocks(layout, inner) => {
                    let lists = sides.map(|side| Keyed::blocks(layout, side));
                    for (id, _) in &lists[0].0 {
                        let items @ [_, planned, intent, stored] =
                            lists.each_ref().map(|list| list.block(id));
                        let path = format!("{name}[{id:?}]");
                        if !planned.is_null() {
                            let found = inside(inner, items, owned.under(id));
                            paths.extend(found.iter().map(|inner| format!("{path}.{inner}")));
                        } else if (owned.has(id) || intent.is_null()) && !stored.is_null() {
                            paths.push(path);
                        }
                    }
                }
            }
        }
        paths
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::FIELDS;
    use crate::fields::{intent, read_all};

    fn cluster(config: Json) -> Value {
        read_all(FIELDS, &json!({"spec": {"rkeConfig": config}}))
    }

    #[test]
    fn whatever_was_to_go_and_is_still_stored_is_named() {
        let prior = cluster(json!({
            "etcd": {"snapshotRetention": 3, "snapshotScheduleCron": "0 * * * *"},
            "machineGlobalConfig": {"debug": true, "cni": "canal"},
            "machineSelectorConfig": [{"config": {"debug": true}}],
            "registries": {"mirrors": {"a": {"endpoint": ["b"]}}},
        }));
        let planned = cluster(json!({"machineGlobalConfig": {"cni": "canal"}}));
        let surviving = |owned: &Owned, stored: &Value| {
            let intent = &intent(FIELDS, &prior, &planned, owned);
            let removals = Removals {
                prior: &prior,
                planned: &planned,
                intent,
                owned,
            };
            let mut paths = removals.surviving(FIELDS, stored);
            paths.sort();
            paths.join(" ").replace("rke_config.", "")
        };
        let owned = &Owned::by(FIELDS, &prior);
        assert_eq!(
            surviving(owned, &prior),
            "etcd.snapshot_retention etcd.snapshot_schedule_cron machine_global_config \
             machine_selector_config registries.mirrors[\"a\"]"
        );
        assert_eq!(surviving(owned, &planned), "");
        // The plan says of another writer's blocks that they are left alone.
        assert_eq!(surviving(Owned::nothing(), &prior), "machine_global_config");
    }
}
