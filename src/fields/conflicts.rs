//! Where a change would undo another writer's, because the value is written whole.

use serde_json::Value as Json;

use super::compare::contains;
use super::items::Keyed;
use super::{Codec, Field, Kind, Layout, equivalent};
use crate::kube::members;
use crate::terraform::Value;

/// The paths of the lists and documents that both `wanted` and `live` have changed from `prior`.
///
/// A single value is not among them: the plan showed what it becomes, and that is all of it.
pub fn conflicts(fields: &[Field], [prior, wanted, live]: [&Value; 3]) -> Vec<String> {
    let mut paths = Vec::new();
    for field in fields.iter().filter(|field| !field.unsent) {
        let same = |a, b| equivalent(std::slice::from_ref(field), a, b);
        if same(prior, wanted) || same(prior, live) || same(wanted, live) {
            continue;
        }
        let sides @ [prior, wanted, live] = [prior, wanted, live].map(|side| side.get(field.name));
        let stored = || sides.map(|side| field.stored(side).unwrap_or_default());
        let is_lost = match field.kind {
            _ if wanted.is_unknown() => false,
            Kind::Value(Codec::Yaml) => {
                let [prior, wanted, live] = stored();
                lists_conflict(&prior, &wanted, &live)
            }
            Kind::Value(Codec::Parts) => {
                let [prior, wanted, live] = stored();
                members(&live).any(|(name, live)| all_differ(&prior[name], &wanted[name], live))
            }
            Kind::Value(Codec::TextList | Codec::TextSet | Codec::JsonText) => true,
            Kind::Value(_) => sides.iter().any(|side| side.text().trim().contains('\n')),
            Kind::SharedMap => false,
            // What another writer has added to a list without keys is kept, and an edit is not.
            Kind::Blocks(Layout::List, inner) => {
                !prior.items().iter().all(|it| contains(inner, live, it))
            }
            Kind::Blocks(layout, inner) => {
                let found = if layout.is_single() {
                    conflicts(inner, sides.map(|side| layout.pick(side)))
                } else {
                    let [prior, wanted, live] = sides.map(|side| Keyed::blocks(layout, side));
                    let both = (wanted.iter())
                        .filter_map(|(id, it)| Some([*prior.get(id)?, it, *live.get(id)?]));
                    both.flat_map(|sides| conflicts(inner, sides)).collect()
                };
                paths.extend(found.iter().map(|path| format!("{}.{path}", field.name)));
                false
            }
        };
        paths.extend(is_lost.then(|| field.name.to_owned()));
    }
    paths
}

fn all_differ(prior: &Json, wanted: &Json, live: &Json) -> bool {
    prior != wanted && prior != live && wanted != live
}

fn lists_conflict(prior: &Json, wanted: &Json, live: &Json) -> bool {
    let mut all = [prior, wanted, live].into_iter().flat_map(members);
    all_differ(prior, wanted, live)
        && (live.is_array()
            || all.any(|(key, _)| lists_conflict(&prior[key], &wanted[key], &live[key])))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::FIELDS;
    use crate::fields::read_all;

    #[test]
    fn only_what_is_written_whole_can_conflict() {
        let found = |configs: [Json; 3]| {
            let [a, b, c] =
                configs.map(|config| read_all(FIELDS, &json!({"spec": {"rkeConfig": config}})));
            conflicts(FIELDS, [&a, &b, &c]).join(" ")
        };
        let manifest = |text| json!({"additionalManifest": format!("kind: A\n{text}")});
        let settings = |key: &str, value| json!({"machineGlobalConfig": {"a": ["1"], key: value}});
        let taints = |values: &[&str]| {
            let taint = |value| json!({"key": "k", "value": value});
            let taints = Vec::from_iter(values.iter().map(taint));
            json!({"machinePools": [{"name": "p", "taints": taints}]})
        };
        let retention = |count| json!({"etcd": {"snapshotRetention": count}});

        assert_eq!(
            found(["a", "b", "c"].map(manifest)),
            "rke_config.additional_manifest"
        );
        assert_eq!(found(["a", "b", "b"].map(manifest)), "");
        assert_eq!(found(["a", "a", "c"].map(manifest)), "");
        let [prior, wanted] = [json!(["1"]), json!(["2"])].map(|list| settings("a", list));
        let beside = |live| found([prior.clone(), wanted.clone(), live]);
        assert_eq!(
            beside(settings("a", json!(["1", "3"]))),
            "rke_config.machine_global_config"
        );
        assert_eq!(beside(settings("b", json!(["3"]))), "");
        let beside = |live| found([taints(&["1"]), taints(&["1", "2"]), taints(live)]);
        assert_eq!(beside(&["3"]), "rke_config.machine_pools.taints");
        assert_eq!(beside(&["1", "3"]), "");
        assert_eq!(found([1, 2, 3].map(retention)), "");
    }
}
