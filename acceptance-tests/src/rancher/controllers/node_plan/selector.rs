//! Label selectors. Follows `LabelSelectorAsSelector` and `pkg/labels` in k8s.io/apimachinery.

use serde_json::{Value, json};

use crate::rancher::json::Json;

/// No selector matches every machine. One that does not parse is an error, whatever the machine.
pub(super) fn matches(selector: &Value, machine: &Value) -> Result<bool, String> {
    let labels = selector["matchLabels"].fields();
    let labels =
        labels.map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}));
    let mut matches = true;
    for expression in labels.chain(selector["matchExpressions"].items().iter().cloned()) {
        let (key, values) = (expression["key"].text(), expression["values"].items());
        let (prefix, name) = key.split_once('/').unwrap_or(("a", key));
        if !is_word(name) || !prefix.split('.').all(is_word) {
            return Err(format!("key: Invalid value: {key:?}"));
        }
        if let Some(value) = values
            .iter()
            .find(|one| **one != "" && !is_word(one.text()))
        {
            return Err(format!("values[0][{key}]: Invalid value: {value}"));
        }
        let label = machine["metadata"]["labels"].get(key);
        let is_listed = label.is_some_and(|label| values.contains(label));
        matches &= match (expression["operator"].text(), values) {
            ("In" | "NotIn", []) => {
                return Err("for 'in', 'notin' operators, values set can't be empty".into());
            }
            ("Exists" | "DoesNotExist", [_, ..]) => {
                return Err("values set must be empty for exists and does not exist".into());
            }
            ("In", _) => is_listed,
            ("NotIn", _) => !is_listed,
            ("Exists", _) => label.is_some(),
            ("DoesNotExist", _) => label.is_none(),
            (other, _) => return Err(format!("{other:?} is not a valid label selector operator")),
        };
    }
    Ok(matches)
}

fn is_word(text: &str) -> bool {
    let is_edge = |letter: char| letter.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text
            .chars()
            .all(|letter| is_edge(letter) || "-_.".contains(letter))
}
