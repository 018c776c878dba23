//! `manifest_objects`: the manifest's objects as a plan may print them. The manifest itself is
//! sensitive, since a provider can hide no part of a string.

mod secret_values;

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::cluster::spec::pointer::MANIFEST;
use crate::cluster::spec::{self, manifest};
use crate::terraform::Presence::{Computed, Optional};
use crate::terraform::{Attribute, Value};
use crate::yaml;

pub const ATTRIBUTE: &str = "manifest_objects";
const HIDES_ALL: &str = "sensitive_manifest";
/// A count, because anybody who reads the plan could try guesses against a digest.
const HEADING: &str = "# Sensitive values: version ";

pub fn attributes() -> [Attribute; 2] {
    [
        Optional.flag(
            HIDES_ALL,
            "`true` hides all but each object's kind and name in `manifest_objects`. Set it if the \
             manifest holds a secret outside a Secret, under a name that does not look like a \
             secret's. Defaults to `false`.",
        ),
        Computed.text_map(
            ATTRIBUTE,
            "Each object of `additional_manifest` and `manifests` as YAML, by kind and name, so \
             that a plan shows what changes. The values of a Secret are hidden, and so are \
             private keys, URLs with a password, and values with names such as `password` or \
             `token`. A first line counts how often an object's hidden values have changed.",
        ),
    ]
}

pub fn set(value: &mut Value, prior: &Value) {
    let shown = prior.get(ATTRIBUTE);
    let objects = match inputs(value) {
        new if new.iter().any(|input| input.has_unknown()) => Value::Unknown,
        new if new == inputs(prior) && !shown.is_null() => shown.clone(),
        _ => {
            let before = redacted(prior);
            Value::object(redacted(value).into_iter().map(|(id, (object, hidden))| {
                let version = version_of(shown.get(&id).text());
                let is_same = before.get(&id).is_some_and(|(_, old)| *old == hidden);
                let version = version.saturating_add((!is_same).into()).max(1);
                let text = match hidden.is_empty() {
                    true => yaml::emit(&object),
                    false => format!("{HEADING}{version}\n{}", yaml::emit(&object)),
                };
                (id, text.into())
            }))
        }
    };
    value.set(ATTRIBUTE, objects);
}

fn inputs(value: &Value) -> [&Value; 3] {
    let rke_config = value.block("rke_config");
    [
        rke_config.get("additional_manifest"),
        rke_config.get("manifests"),
        value.get(HIDES_ALL),
    ]
}

/// Each object by its id, with the values that were taken out of it.
fn redacted(value: &Value) -> BTreeMap<String, (Json, Vec<Json>)> {
    let cluster = spec::encode(value);
    let merged = manifest::pieces(cluster.text(MANIFEST)).filter(|piece| repeats_kind(piece));
    let merged = Vec::from_iter(merged.map(manifest::contents));
    let mut objects = BTreeMap::new();
    for (id, declared) in manifest::contents(cluster.text(MANIFEST)).iter() {
        let is_merged = merged.iter().any(|document| document.contains_key(id));
        let redact = match is_merged || value.get(HIDES_ALL).is_true() {
            true => secret_values::take_all,
            false => secret_values::take,
        };
        let (mut id, object) = (id.to_string(), declared.object());
        // Two API groups can have a kind of the same name.
        if objects.contains_key(&id) {
            id = format!("{id} ({})", object.text("/apiVersion"));
        }
        let mut object = object.0;
        let hidden = redact(&mut object);
        objects.insert(id, (object, hidden));
    }
    objects
}

/// Objects with no `---` between them read as one, which can have a Secret's values.
fn repeats_kind(document: &str) -> bool {
    let keys = (document.lines()).filter_map(|line| Some(line.split_once(':')?.0));
    let kinds = Vec::from_iter(keys.filter(|key| key.trim() == "kind"));
    let outermost = kinds.iter().min_by_key(|key| key.len());
    kinds.iter().filter(|key| Some(*key) == outermost).count() > 1
}

fn version_of(text: &str) -> u64 {
    let number = text
        .strip_prefix(HEADING)
        .and_then(|rest| rest.lines().next());
    number.and_then(|number| number.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn after(prior: &Value, password: &str, colour: &str) -> Value {
        let secret = format!("kind: Secret\nmetadata: {{name: a}}\nstringData: {{p: {password}}}");
        let map = format!("kind: ConfigMap\nmetadata: {{name: b}}\ndata: {{colour: {colour}}}");
        let rke_config = json!({"additional_manifest": secret, "manifests": {"b": map}});
        let mut value = Value::from(&json!({"rke_config": [rke_config]}));
        value.set(HIDES_ALL, prior.get(HIDES_ALL).clone());
        set(&mut value, prior);
        value
    }

    fn changed(before: &Value, after: &Value) -> Vec<String> {
        let mut objects = Vec::from_iter(after.get(ATTRIBUTE).entries());
        objects.retain(|(id, text)| before.get(ATTRIBUTE).get(id) != *text);
        objects.into_iter().map(|(id, _)| id.to_owned()).collect()
    }

    #[test]
    fn every_change_shows_at_its_object_and_no_secret_does() {
        for hides_all in [false, true] {
            let mut state = Value::object([(HIDES_ALL, hides_all.into())]);
            for (password, colour, expected) in [
                ("hunter2", "red", &["ConfigMap b", "Secret a"][..]),
                ("hunter2", "red", &[]),
                ("hunter3", "red", &["Secret a"]),
                ("hunter2", "red", &["Secret a"]),
                ("hunter2", "green", &["ConfigMap b"]),
            ] {
                let next = after(&state, password, colour);
                assert_eq!(changed(&state, &next), expected, "{password} {colour}");
                let shown = format!("{:?}", next.get(ATTRIBUTE));
                assert!(!shown.contains("hunter"), "{shown}");
                assert_eq!(shown.contains(colour), !hides_all, "{shown}");
                state = next;
            }
        }
    }
}
