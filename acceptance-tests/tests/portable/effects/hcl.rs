//! A cluster's HCL, from JSON of the same shape.

use serde_json::Value;

const YAML: [&str; 3] = ["machine_global_config", "chart_values", "config"];
const MAPS: [&str; 4] = ["labels", "annotations", "match_labels", "rewrites"];

/// Objects become blocks, and nulls and empty lists are left out. A `hash` is given as the content.
pub fn cluster(arguments: &Value) -> String {
    format!(
        "resource \"rke2_cluster_v2\" \"this\" {{\n{}}}\n",
        body(arguments)
    )
}

fn body(block: &Value) -> String {
    let member = |(name, value): (&String, &Value)| {
        let block = |inner| format!("{name} {{\n{}}}\n", body(inner));
        match value {
            Value::Null => String::new(),
            _ if YAML.contains(&name.as_str()) => format!("{name} = jsonencode({value})\n"),
            _ if name == "hash" => format!("{name} = base64sha256({value})\n"),
            Value::Object(_) if !MAPS.contains(&name.as_str()) => block(value),
            Value::Array(items) if items.iter().all(Value::is_object) => {
                items.iter().map(block).collect()
            }
            _ => format!("{name} = {value}\n"),
        }
    };
    block
        .as_object()
        .into_iter()
        .flatten()
        .map(member)
        .collect()
}
