//! Files of Kubernetes objects.
//!
//! Follows `yamlToObjects` in K3s' `pkg/deploy/controller.go`, and Wrangler's `pkg/yaml`.

use serde_json::Value;

use crate::rancher::json::Json;

/// The error is worded as Go's, which quotes a whole object that has no kind.
pub(crate) fn to_objects(content: &str) -> Result<Vec<Value>, String> {
    let mut documents = vec![String::new()];
    for line in content.split_inclusive('\n') {
        match (
            line.strip_prefix("---").map(str::trim),
            documents.last_mut(),
        ) {
            // With nothing before it, a separator stays in its document.
            (Some(rest), Some(document)) if rest.is_empty() || rest.starts_with('#') => {
                match document.is_empty() {
                    true => document.push_str("---\n"),
                    false => documents.push(String::new()),
                }
            }
            (Some(rest), _) => return Err(format!("invalid Yaml document separator: {rest}")),
            (None, document) => document.expect("a first document").push_str(line),
        }
    }
    let has_content =
        |line: &str| !["", "---"].contains(&line.trim()) && !line.trim().starts_with('#');
    let mut objects = Vec::new();
    for document in documents
        .iter()
        .filter(|document| document.lines().any(has_content))
    {
        let object: Value = match document.trim_start().starts_with('{') {
            true => serde_json::from_str(document).map_err(|error| format!("json: {error}"))?,
            false => serde_yaml_ng::from_str(document).map_err(|error| format!("yaml: {error}"))?,
        };
        match &object["items"] {
            _ if object["kind"].text().is_empty() => {
                return Err(format!("Object 'Kind' is missing in '{object}'"));
            }
            Value::Array(items) => objects.extend_from_slice(items),
            _ => objects.push(object),
        }
    }
    Ok(objects)
}

pub(crate) fn from_objects(objects: &[Value]) -> String {
    let documents = objects
        .iter()
        .map(|object| serde_yaml_ng::to_string(object).expect("JSON is YAML"));
    documents.collect::<Vec<_>>().join("\n---\n")
}
