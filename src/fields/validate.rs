//! The checks that a table's own facts imply. What is unknown passes, and is checked at apply.

use std::collections::HashSet;

use super::{Field, Kind, Layout, Rule};
use crate::kube::{ANNOTATION_PREFIX, label};
use crate::terraform::{Diagnostic, Diagnostics, Path, Value};

const LARGEST_ANNOTATIONS: usize = 256 << 10;

pub fn validate(fields: &[Field], config: &Value, path: &Path, diagnostics: &mut Diagnostics) {
    for field in fields {
        let (value, path) = (config.get(field.name), path.attribute(field.name));
        if let (Rule::WarnIfEmpty(detail), Some("")) = (field.rule, value.as_str()) {
            let warning = Diagnostic::warning(format!("{path} is empty"), detail);
            diagnostics.push(warning.at(path.clone()));
        }
        let problem = match field.kind {
            _ if value.is_null() || value.is_unknown() => None,
            Kind::Value(_) | Kind::SharedMap => check_value(field, value).err(),
            Kind::Blocks(layout, inner) => {
                check_blocks(field, layout, value, &path, diagnostics);
                for (index, block) in value.items().iter().enumerate() {
                    validate(inner, block, &path.index(index), diagnostics);
                }
                None
            }
        };
        if let Some(problem) = problem {
            let summary = format!("Invalid {}", field.name);
            diagnostics.push(Diagnostic::error(summary, format!("{path} {problem}.")).at(path));
        }
    }
}

fn check_value(field: &Field, value: &Value) -> Result<(), String> {
    if matches!(value, Value::Decimal(_)) {
        return Err("must be a whole number that fits in 64 bits".into());
    }
    field.codec().encode(value)?;
    if !field.required && *value == field.codec().zero() {
        return Ok(());
    }
    match (field.rule, value) {
        (Rule::NotEmpty, Value::String(text)) if text.trim().is_empty() => {
            Err("must not be empty".into())
        }
        (Rule::OneOf(options), Value::String(text)) if !options.contains(&text.as_str()) => {
            Err(format!("must be one of {}", options.join(", ")))
        }
        (Rule::Between(least, most), Value::Int(number)) if !(least..=most).contains(number) => {
            Err(format!("must be from {least} to {most}, not {number}"))
        }
        (Rule::Annotations, _) if value.bytes() > LARGEST_ANNOTATIONS => Err(
            "is larger than the 256 KiB that Kubernetes allows; keep that content in a Secret"
                .into(),
        ),
        (Rule::Labels | Rule::Annotations, _) => value
            .entries()
            .try_for_each(|(key, value)| check_entry(field.rule, key, value)),
        _ => Ok(()),
    }
}

fn check_entry(rule: Rule, key: &str, value: &Value) -> Result<(), String> {
    let checked_key = match rule {
        Rule::Annotations => key.to_lowercase(),
        _ => key.to_owned(),
    };
    if key.starts_with(ANNOTATION_PREFIX) {
        Err(format!(
            "has the key {key:?}, but keys that start with {ANNOTATION_PREFIX} are the provider's \
             own; leave it out"
        ))
    } else if !label::is_key(&checked_key) {
        Err(format!("has the key {key:?}, but {}", label::KEY_RULE))
    } else if rule == Rule::Labels && !label::is_value(value.text()) {
        Err(format!(
            "has an invalid value for {key:?}: {}",
            label::VALUE_RULE
        ))
    } else {
        Ok(())
    }
}

fn check_blocks(
    field: &Field,
    layout: Layout,
    blocks: &Value,
    path: &Path,
    diagnostics: &mut Diagnostics,
) {
    let name = field.name;
    match layout {
        Layout::First | Layout::Last if blocks.items().len() > 1 => {
            let used = match layout {
                Layout::First => "first",
                _ => "last",
            };
            let detail = format!(
                "Rancher stores only one {name}, so only the {used} block is used. Merge them into \
                 one."
            );
            diagnostics.push(
                Diagnostic::warning(format!("Several {name} blocks"), detail).at(path.clone()),
            );
        }
        Layout::Map(key) | Layout::Shared(key) => {
            let mut seen = HashSet::new();
            for (index, block) in blocks.items().iter().enumerate() {
                if let Some(id) = block.get(key).as_str().filter(|id| !seen.insert(*id)) {
                    let detail = format!(
                        "Two {name} blocks have the {key} {id:?}. Give each its own, or merge them."
                    );
                    diagnostics.push(
                        Diagnostic::error(format!("Duplicate {key} in {name}"), detail)
                            .at(path.index(index).attribute(key)),
                    );
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_toleration_without_a_key_is_a_warning() {
        const AGENT: &str = "cluster_agent_deployment_customization";
        let tolerations = json!([{"key": "a"}, {"key": ""}]);
        let config = Value::from(&json!({AGENT: [{"append_tolerations": tolerations}]}));
        let (fields, mut diagnostics) = (crate::cluster::spec::FIELDS, Diagnostics::new());
        validate(fields, &config, &Path::default(), &mut diagnostics);
        let [warning] = diagnostics.try_into().unwrap();
        let path = format!("{AGENT}[0].append_tolerations[1].key");
        assert_eq!(
            (warning.is_error(), warning.path.to_string()),
            (false, path)
        );
    }
}
