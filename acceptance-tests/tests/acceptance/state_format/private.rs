//! Reads the private state that is in a state file.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::schema::members;

fn decoded(resource: &Value) -> Value {
    let encoded = resource["instances"][0]["private"].as_str();
    let bytes = BASE64_STANDARD.decode(encoded.unwrap_or_default()).unwrap();
    if bytes.is_empty() {
        return Value::Null;
    }
    serde_json::from_slice(&bytes).unwrap()
}

/// Each resource's private state, by its address.
pub fn by_address(state: &Value) -> Value {
    let entry = |resource: &Value| {
        let [kind, name] = ["type", "name"].map(|key| resource[key].as_str().unwrap());
        (format!("{kind}.{name}"), decoded(resource))
    };
    let resources = state["resources"].as_array().unwrap();
    resources.iter().map(entry).collect()
}

/// `/ADDRESS/MEMBER/…` for each member that says something, and for those that hold it.
pub fn paths(state: &Value) -> BTreeSet<String> {
    paths_under("", &by_address(state))
}

fn paths_under(path: &str, value: &Value) -> BTreeSet<String> {
    let mut paths: BTreeSet<_> = members(value)
        .flat_map(|(name, member)| paths_under(&format!("{path}/{name}"), member))
        .collect();
    let is_blank = value.is_object() || [json!(null), json!(false), json!("")].contains(value);
    // In `owned`, the name is all that a member has to say.
    if !paths.is_empty() || !is_blank || path.contains("/owned/") {
        paths.insert(path.to_owned());
    }
    paths
}
