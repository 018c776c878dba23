//! The only way to change an object: a JSON Patch that cannot reach what keeps nodes alive.

use serde_json::{Map, Value as Json, json};

use super::{Error, Object, text};

/// Top-level members that belong to the API server and to controllers.
const OFF_LIMITS: [&str; 4] = ["apiVersion", "kind", "metadata", "status"];

/// Rancher before 2.12.6 deletes every machine of a cluster that loses this.
const RKE_CONFIG: &str = "/spec/rkeConfig";

/// The difference between a live object and a target, valid only for that version of that object.
///
/// It covers the object's body and single labels and annotations. Finalizers, owner references and
/// status are never compared, so no target can change them.
#[derive(Debug)]
pub struct Patch {
    uid: String,
    resource_version: String,
    operations: Vec<Json>,
}

impl Patch {
    /// `None` when there is nothing to send.
    pub fn between(live: &Object, target: &Object) -> Result<Option<Self>, Error> {
        if live.at(RKE_CONFIG).is_object() != target.at(RKE_CONFIG).is_object() {
            return Err(Error::Invalid(
                "spec.rkeConfig can be neither added to a cluster nor removed from one".into(),
            ));
        }
        let mut patch = Self {
            uid: live.uid().into(),
            resource_version: live.resource_version().into(),
            operations: Vec::new(),
        };
        let none = Map::new();
        for pointer in ["/metadata/labels", "/metadata/annotations"] {
            let wanted = target.at(pointer).as_object().unwrap_or(&none);
            match live.at(pointer).as_object() {
                Some(current) => patch.compare(pointer, current, wanted, &[]),
                None if wanted.is_empty() => {}
                None => patch.add(pointer, target.at(pointer)),
            }
        }
        if let (Json::Object(current), Json::Object(wanted)) = (&live.0, &target.0) {
            patch.compare("", current, wanted, &OFF_LIMITS);
        }
        Ok(Some(patch).filter(|patch| !patch.operations.is_empty()))
    }

    /// The paths that change, without their values, for the log.
    pub fn paths(&self) -> Vec<&str> {
        Vec::from_iter(self.operations.iter().map(|one| text(&one["path"])))
    }

    pub fn to_json(&self) -> Json {
        // A stale version fails a `replace` with a clear 409, but a `test` with a bare 422.
        let guards = [
            json!({"op": "replace", "path": "/metadata/resourceVersion", "value": self.resource_version}),
            json!({"op": "test", "path": "/metadata/uid", "value": self.uid}),
        ];
        guards.iter().chain(&self.operations).cloned().collect()
    }

    /// Lists are replaced whole: an index can point at another item after a reorder.
    fn compare(
        &mut self,
        parent: &str,
        current: &Map<String, Json>,
        wanted: &Map<String, Json>,
        skip: &[&str],
    ) {
        let pointer = |key: &str| format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"));
        let in_reach = |key: &str| !skip.contains(&key);
        let is_removed = |key: &&String| in_reach(key) && !wanted.contains_key(*key);
        for key in current.keys().filter(is_removed) {
            self.operations
                .push(json!({"op": "remove", "path": pointer(key)}));
        }
        for (key, value) in wanted.iter().filter(|(key, _)| in_reach(key)) {
            match (current.get(key), value) {
                (Some(same), _) if same == value => {}
                (Some(Json::Object(current)), Json::Object(wanted)) => {
                    self.compare(&pointer(key), current, wanted, &[])
                }
                _ => self.add(&pointer(key), value),
            }
        }
    }

    fn add(&mut self, pointer: &str, value: &Json) {
        self.operations
            .push(json!({"op": "add", "path": pointer, "value": value}));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kube::strategies::{json, object_of, seeded};

    fn cluster() -> impl Strategy<Value = Object> {
        let labels = prop::option::of(object_of("[pq]".prop_map(Json::from)));
        (object_of(json()), object_of(json()), labels, json(), json()).prop_map(|(mut spec, rke_config, labels, finalizers, status)| {
            spec["rkeConfig"] = rke_config;
            let mut metadata = json!({"uid": "u", "resourceVersion": "7", "finalizers": finalizers, "ownerReferences": status});
            if let Some(labels) = labels {
                metadata["labels"] = labels;
            }
            Object(json!({"metadata": metadata, "spec": spec, "status": status}))
        })
    }

    fn apply(patch: &Patch, object: &Object) -> Result<Object, json_patch::PatchError> {
        let mut patched = object.clone();
        let operations: json_patch::Patch = serde_json::from_value(patch.to_json()).unwrap();
        json_patch::patch(&mut patched.0, &operations).map(|()| patched)
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn reaches_the_target_and_touches_nothing_else(live in cluster(), target in cluster()) {
            let patch = Patch::between(&live, &target).unwrap();
            let patched = patch.map_or_else(|| live.clone(), |patch| apply(&patch, &live).unwrap());
            prop_assert_eq!(patched.spec(), target.spec());
            let labels = |object: &Object| object.at("/metadata/labels").as_object().cloned().unwrap_or_default();
            prop_assert_eq!(labels(&patched), labels(&target));
            for pointer in ["/metadata/finalizers", "/metadata/ownerReferences", "/status"] {
                prop_assert_eq!(patched.at(pointer), live.at(pointer));
            }
        }

        #[test]
        fn no_difference_is_no_request(live in cluster()) {
            prop_assert!(Patch::between(&live, &live).unwrap().is_none());
        }

        #[test]
        fn cannot_take_away_rke_config(live in cluster(), instead in json().prop_filter("not an object", |json| !json.is_object())) {
            for spec in [json!({"rkeConfig": instead}), json!({}), instead.clone()] {
                let target = Object(json!({"spec": spec}));
                prop_assert!(Patch::between(&live, &target).is_err());
            }
        }
    }

    #[test]
    fn does_not_apply_to_a_recreated_object() {
        let object = |uid, a| {
            Object(json!({"metadata": {"uid": uid, "resourceVersion": "7"}, "spec": {"a": a}}))
        };
        let patch = Patch::between(&object("old", 1), &object("old", 2))
            .unwrap()
            .unwrap();
        assert!(apply(&patch, &object("new", 1)).is_err());
    }
}
