//! Helm and Kubernetes' components quote what they were given. This keeps the cluster's own values out.

use std::cmp::Reverse;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;

use super::manifest;
use super::pointer::{CHARTS, GLOBAL, MANIFEST, SELECTED};
use crate::kube::{HIDDEN, Object, items, members, redact};
use crate::yaml;

/// Shorter values are words such as `true`, and hiding those would hide the cause.
const SHORTEST_VALUE: usize = 6;
const SHORTEST_SECRET: usize = 3;
const SECRET_KEYWORDS: [&str; 5] = ["password", "token", "secret", "key", "authorization"];
const LOG_LINES: usize = 10;

/// Longest first, so that no part of one is left by hiding another.
pub struct Redactor(Vec<String>);

impl Redactor {
    pub fn of(cluster: &Object) -> Self {
        let (mut values, mut secrets) = (texts(cluster.at(CHARTS)), Vec::new());
        for (id, declared) in manifest::contents(cluster.text(MANIFEST)).iter() {
            let object = declared.object();
            if id.kind == "Secret" {
                let encoded = texts(object.at("/data"));
                let decoded = encoded
                    .iter()
                    .filter_map(|text| BASE64_STANDARD.decode(text).ok());
                secrets.extend(decoded.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
                let plain = texts(object.at("/stringData"));
                secrets.extend(plain.iter().map(|text| BASE64_STANDARD.encode(text)));
                secrets.extend(encoded.into_iter().chain(plain));
            }
            let content =
                yaml::parse_mapping(object.text("/spec/valuesContent")).unwrap_or_default();
            let sources = [
                &content.into(),
                object.at("/spec/set"),
                object.at("/spec/values"),
            ];
            values.extend(sources.into_iter().flat_map(texts));
        }
        let selected = items(cluster.at(SELECTED)).iter();
        let settings = selected
            .map(|entry| &entry["config"])
            .chain([cluster.at(GLOBAL)]);
        let lists = settings
            .flat_map(members)
            .filter(|(key, _)| key.ends_with("-arg"));
        let flags = lists.flat_map(|(_, list)| texts(list));
        values.extend(flags.filter_map(|flag| Some(flag.split_once('=')?.1.to_owned())));
        let mut all = Vec::new();
        for (texts, shortest) in [(values, SHORTEST_VALUE), (secrets, SHORTEST_SECRET)] {
            let lines = texts.iter().flat_map(|text| text.lines()).map(str::trim);
            all.extend(
                lines
                    .filter(|line| line.len() >= shortest)
                    .map(String::from),
            );
        }
        all.sort_by_key(|text| Reverse(text.len()));
        Self(all)
    }

    pub fn message(&self, message: &str) -> String {
        let mut line = message.to_owned();
        for secret in &self.0 {
            line = line.replace(secret, HIDDEN);
        }
        // A value from elsewhere, such as a Secret that a chart reads, is known only by its key.
        let lower = line.to_ascii_lowercase();
        let assignments = SECRET_KEYWORDS
            .iter()
            .flat_map(|word| ["=", ": ", "\":"].map(|sign| format!("{word}{sign}")));
        let ends = assignments.filter_map(|start| Some(lower.find(&start)? + start.len()));
        if let Some(end) = ends.min() {
            line.replace_range(end.., HIDDEN);
        }
        redact(&line)
    }

    /// Its end, without the shell's trace of each command and its arguments.
    pub fn log(&self, log: &str) -> String {
        let mut said = Vec::from_iter(log.lines());
        said.retain(|line| !line.starts_with('+') && !line.trim().is_empty());
        let last = said.iter().skip(said.len().saturating_sub(LOG_LINES));
        Vec::from_iter(last.map(|line| format!("  {}", self.message(line)))).join("\n")
    }
}

fn texts(json: &Json) -> Vec<String> {
    match json {
        Json::String(text) => vec![text.clone()],
        Json::Number(number) => vec![number.to_string()],
        Json::Array(items) => items.iter().flat_map(texts).collect(),
        Json::Object(members) => members.values().flat_map(texts).collect(),
        Json::Null | Json::Bool(_) => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::with_config;

    #[test]
    fn a_log_keeps_its_cause_and_loses_every_secret() {
        let manifest = "kind: Secret\ndata: {a: aHVudGVyMQ==}\nstringData: {b: \"hunter2\\nhunter3\"}\n---\n\
                        kind: HelmChart\nspec: {valuesContent: 'login: hunter4'}";
        let config = json!({
            "additionalManifest": manifest, "chartValues": {"a": {"b": ["hunter5"]}},
            "machineGlobalConfig": {"etcd-arg": ["login=hunter8"]},
        });
        let redactor = Redactor::of(&with_config(config));
        let shown = redactor.log(
            "+ helm upgrade --set login=hunter6\n\
             saw hunter1 aHVudGVyMQ== hunter2 hunter3 hunter4 hunter5 hunter8\n\
             DB_PASSWORD=hunter7\n\
             Error: UPGRADE FAILED: mtu must be a number\n\
             + exit\n",
        );
        assert!(
            !shown.contains("hunter") && !shown.contains("aHVu"),
            "{shown}"
        );
        assert!(
            shown.ends_with("Error: UPGRADE FAILED: mtu must be a number"),
            "{shown}"
        );
    }
}
