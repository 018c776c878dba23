//! Taking the secrets out of a manifest's object, so that the rest can be printed.

use serde_json::Value as Json;

use crate::kube::text;
use crate::yaml;

const PLACEHOLDER: &str = "(sensitive value)";
/// A name that has one of these in it is taken to hold a secret.
const SECRET_WORDS: [&str; 7] = [
    "credential",
    "connectionstring",
    "passphrase",
    "passwd",
    "password",
    "secret",
    "token",
];
/// So is one that ends in one of these.
const SECRET_ENDINGS: [&str; 5] = ["auth", "authorization", "key", "pass", "pwd"];
/// These only say where a secret is.
const POINTER_ENDINGS: [&str; 5] = ["file", "name", "path", "ref", "topologykey"];

/// Hides a Secret's values, and whatever else looks like a secret. Gives what it hid.
pub fn take(object: &mut Json) -> Vec<Json> {
    let mut hidden = Vec::new();
    redact(object, true, &mut hidden);
    hidden
}

/// Hides all but what identifies the object.
pub fn take_all(object: &mut Json) -> Vec<Json> {
    let mut hidden = Vec::new();
    for (name, member) in members(object) {
        match name.as_str() {
            "apiVersion" | "kind" => {}
            "metadata" if member.is_object() => {
                other_metadata(member).for_each(|value| hide(value, &mut hidden))
            }
            _ => hide(member, &mut hidden),
        }
    }
    hidden
}

/// `reads_texts` looks for YAML within strings, as a HelmChart's values are, one level deep.
fn redact(json: &mut Json, reads_texts: bool, hidden: &mut Vec<Json>) {
    match json {
        Json::Array(items) => (items.iter_mut()).for_each(|one| redact(one, reads_texts, hidden)),
        Json::Object(_) => {
            let kind = text(&json["kind"]);
            let is_secret = kind.eq_ignore_ascii_case("Secret") || has_no_kind_but_data(json);
            let is_other_kind = !["", "ConfigMap"].contains(&kind);
            let is_secret_variable = is_secret_name(text(&json["name"]));
            for (name, member) in members(json) {
                match name.as_str() {
                    "apiVersion" | "kind" | "name" | "namespace" | "type" if is_secret => {}
                    // An annotation can hold a copy of the whole object.
                    "metadata" if is_secret => {
                        other_metadata(member).for_each(|value| hide_values(value, hidden))
                    }
                    _ if is_secret => hide_values(member, hidden),
                    // Left by a Secret that ran into this object.
                    "stringData" => hide_values(member, hidden),
                    "data" if is_other_kind => hide_values(member, hidden),
                    "value" if is_secret_variable => hide(member, hidden),
                    _ if is_secret_name(name) => hide(member, hidden),
                    _ => redact(member, reads_texts, hidden),
                }
            }
        }
        Json::String(body) => {
            let parsed = (reads_texts && body.contains('\n')).then(|| yaml::parse_mapping(body));
            match parsed {
                Some(Ok(values)) => {
                    let (mut values, before) = (Json::Object(values), hidden.len());
                    redact(&mut values, false, hidden);
                    // Emitting also drops the comments, which can hold a secret.
                    if hidden.len() > before || may_hold_a_secret(body) {
                        *body = yaml::emit(&values);
                    }
                }
                _ if may_hold_a_secret(body) => hide(json, hidden),
                _ => {}
            }
        }
        _ => {}
    }
}

/// The items of a `SecretList` need not repeat their kind.
fn has_no_kind_but_data(json: &Json) -> bool {
    json["kind"].is_null()
        && json["metadata"].is_object()
        && !(json["data"].is_null() && json["stringData"].is_null())
}

fn members(json: &mut Json) -> impl Iterator<Item = (&String, &mut Json)> {
    json.as_object_mut().into_iter().flatten()
}

/// All but the name and the namespace.
fn other_metadata(metadata: &mut Json) -> impl Iterator<Item = &mut Json> {
    let others = members(metadata).filter(|(name, _)| *name != "name" && *name != "namespace");
    others.map(|(_, value)| value)
}

/// Keeps the keys of a map.
fn hide_values(json: &mut Json, hidden: &mut Vec<Json>) {
    match json {
        Json::Object(values) => values.values_mut().for_each(|value| hide(value, hidden)),
        _ => hide(json, hidden),
    }
}

fn hide(json: &mut Json, hidden: &mut Vec<Json>) {
    if !json.is_null() && !json.is_boolean() {
        hidden.push(std::mem::replace(json, PLACEHOLDER.into()));
    }
}

fn is_secret_name(name: &str) -> bool {
    let mut name = name.to_ascii_lowercase();
    name.retain(|letter| letter.is_ascii_alphabetic());
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    // A bare `key` is that of a selector or a toleration.
    (SECRET_WORDS.iter().any(|word| name.contains(word)) || ends_in(&SECRET_ENDINGS))
        && !ends_in(&POINTER_ENDINGS)
        && name != "key"
}

/// Whether a text has a private key, a Secret, a URL with a password, or a secret's key or `name`.
fn may_hold_a_secret(body: &str) -> bool {
    let has_login = |rest: &str| {
        let host = rest.split(char::is_whitespace).next().unwrap_or_default();
        host.split_once('@')
            .is_some_and(|(user, _)| user.contains(':'))
    };
    let ends_a_name = |letter: char| !letter.is_alphanumeric() && !"_-.".contains(letter);
    let assigns = |(at, _): (usize, &str)| {
        let (before, after) = body.split_at_checked(at).unwrap_or_default();
        let before = before.trim_end_matches(['"', '\'', ' ']);
        let after = after.trim_start_matches([':', '=', '"', '\'', ' ']);
        match before.rsplit(ends_a_name).next().unwrap_or_default() {
            "name" => after.split(ends_a_name).next().is_some_and(is_secret_name),
            name => is_secret_name(name),
        }
    };
    body.contains("PRIVATE KEY")
        || (body.contains("Secret") && body.contains("kind"))
        || body.split("://").skip(1).any(has_login)
        || body.match_indices([':', '=']).any(assigns)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_hidden_wherever_it_usually_is_and_its_neighbours_are_not() {
        let secret = json!({"kind": "Secret", "stringData": {"shown": "hunter2"}});
        let values = |text: &str| json!({"kind": "HelmChart", "spec": {"valuesContent": text}});
        for mut object in [
            secret.clone(),
            json!({"kind": "Secret", "metadata": {"name": "shown"}, "data": "hunter2"}),
            json!({"kind": "Secret", "metadata": {"name": "shown"}, "stringdata": {"a": "hunter2"}}),
            json!({"kind": "Secret", "metadata": {"annotations": {"shown": "hunter2"}}}),
            json!({"metadata": {"name": "shown"}, "data": {"a": "hunter2"}}),
            json!({"kind": "Template", "objects": [secret]}),
            json!({"env": [{"name": "DB_PASSWORD", "value": "hunter2"}, {"name": "A", "value": "shown"}]}),
            json!({"args": ["--api-key=hunter2", "--mode=shown"]}),
            json!({"data": {"url": "postgres://me:hunter2@db/app", "site": "https://shown/"}}),
            json!({"data": {"a": "-----BEGIN EC PRIVATE KEY-----\nhunter2", "b": "shown"}}),
            json!({"data": {"a": "[db]\npassword = hunter2\n", "secretName": "shown"}}),
            json!({"data": {"a": "{\"token\": \"hunter2\"}", "key": "shown"}}),
            json!({"kind": "Deployment", "data": {"shown": "hunter2"}}),
            json!({"kind": "ConfigMap", "data": {"a": "shown"}, "stringData": {"a": "hunter2"}}),
            json!({"a": "{{ if }}\n- name: DB_PASSWORD\n  value: hunter2\n", "b": "shown"}),
            values("extraEnv:\n- name: DB_PASSWORD\n  value: hunter2\nmode: shown\n"),
            values("# password: hunter2\nadmin:\n  password: hunter2\nmode: shown\n"),
            values("extra:\n- {kind: Secret, data: {a: hunter2}}\nmode: shown\n"),
            values("extra: |\n  kind: Secret\n  data: {a: hunter2}\nmode: shown\n"),
        ] {
            let hidden = Json::from(take(&mut object)).to_string();
            let printed = object.to_string();
            assert!(
                !printed.contains("hunter2") && printed.contains("shown"),
                "{printed}"
            );
            assert!(hidden.contains("hunter2"), "{hidden}");
        }
    }
}
