//! The JSON Patch between two documents. Lists are compared place by place.
//!
//! Follows `CreatePatch` in gomodules.xyz/jsonpatch/v2, which `pkg/patch/patch.go` in
//! rancher/webhook calls through controller-runtime.

use serde_json::{Value, json};

pub(super) fn between(old: &Value, new: &Value) -> Vec<Value> {
    let mut operations = Vec::new();
    compare("", old, new, &mut operations);
    operations
}

fn compare(path: &str, old: &Value, new: &Value, operations: &mut Vec<Value>) {
    let add = |path: String, value: &Value| json!({"op": "add", "path": path, "value": value});
    let remove = |path: String| json!({"op": "remove", "path": path});
    match (old, new) {
        _ if old == new => {}
        (Value::Object(old), Value::Object(new)) => {
            let member =
                |key: &str| format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"));
            for (key, value) in new {
                match old.get(key) {
                    Some(before) => compare(&member(key), before, value, operations),
                    None => operations.push(add(member(key), value)),
                }
            }
            let dropped = old.keys().filter(|key| !new.contains_key(*key));
            operations.extend(dropped.map(|key| remove(member(key))));
        }
        (Value::Array(old), Value::Array(new)) => {
            let (item, common) = (|index| format!("{path}/{index}"), old.len().min(new.len()));
            operations.extend((common..old.len()).rev().map(|index| remove(item(index))));
            operations.extend((common..new.len()).map(|index| add(item(index), &new[index])));
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(&item(index), old, new, operations);
            }
        }
        _ => operations.push(json!({"op": "replace", "path": path, "value": new})),
    }
}
