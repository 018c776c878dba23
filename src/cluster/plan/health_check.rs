//! The block `health_check`.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::fields::duration;
use crate::kube::label;
use crate::terraform::Presence::Optional;
use crate::terraform::{
    Attribute, Block, Diagnostic, Diagnostics, NestedBlock, Nesting, Path, Type, Value,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HealthCheck {
    /// Beside those of the system.
    pub namespaces: BTreeSet<String>,
    pub soak: Duration,
    pub timeout: Duration,
    pub only_warns: bool,
}

impl Default for HealthCheck {
    fn default() -> Self {
        Self::of(&Value::Null)
    }
}

impl HealthCheck {
    const BLOCK: &str = "health_check";

    pub fn block() -> NestedBlock {
        let attributes = [
            Attribute::optional(
                "namespaces",
                Type::set(Type::String),
                "Namespaces whose DaemonSets, Deployments and StatefulSets are checked too.",
            ),
            Optional.text(
                "soak",
                "How long the workloads must be healthy without a break. It is added to \
                 `timeouts`. Defaults to `10s`.",
            ),
            Optional.text(
                "timeout",
                "How long they may take to become healthy. It starts again whenever an update of a \
                 workload makes progress. Defaults to `10m`.",
            ),
            Optional.text(
                "on_failure",
                "`fail` fails the apply. `warn` gives a warning, and goes on. Defaults to `fail`.",
            ),
        ];
        let description = "Changes [the health check](../guides/health.md), which runs without \
                           this block too. System workloads that were healthy before a change must \
                           be healthy after it.";
        NestedBlock {
            name: Self::BLOCK,
            nesting: Nesting::Single,
            block: Block::new(description, attributes),
        }
    }

    pub fn of(arguments: &Value) -> Self {
        let block = arguments.get(Self::BLOCK);
        let time = |name| duration::parse(block.get(name).text());
        let namespaces = block.get("namespaces").items().iter();
        Self {
            namespaces: (namespaces.filter_map(Value::as_str).map(Into::into)).collect(),
            soak: time("soak").unwrap_or(Duration::from_secs(10)),
            timeout: time("timeout").unwrap_or(Duration::from_mins(10)),
            only_warns: block.get("on_failure").text() == "warn",
        }
    }

    pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
        let block = config.get(Self::BLOCK);
        let mut refuse = |name: &str, problem: &str| {
            let path = Path::from(Self::BLOCK).attribute(name);
            diagnostics.push(Diagnostic::invalid(name, format!("{path} {problem}.")).at(path));
        };
        let namespaces = block.get("namespaces").items().iter();
        for name in namespaces.filter_map(Value::as_str) {
            if !label::is_dns_label(name) {
                let problem = format!("has {name:?}. Give each namespace's whole name, without *");
                refuse("namespaces", &problem);
            }
        }
        if let Some(None) = block.get("soak").non_empty().map(duration::parse) {
            refuse(
                "soak",
                "must be a duration with its unit, such as 30s or 5m",
            );
        }
        let timeout = block.get("timeout").non_empty();
        if let Some(Err(_)) = timeout.map(duration::parse_timeout) {
            let problem = "must be a duration above zero with its unit, such as 90s or 15m";
            refuse("timeout", problem);
        }
        if !matches!(block.get("on_failure").text(), "" | "fail" | "warn") {
            refuse("on_failure", "must be \"fail\" or \"warn\"");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(name: &str, value: Value) -> Value {
        Value::object([(HealthCheck::BLOCK, Value::object([(name, value)]))])
    }

    #[test]
    fn a_wrong_value_is_refused_at_its_attribute() {
        for (name, value, is_valid) in [
            ("namespaces", Value::list(["shop"]), true),
            ("namespaces", Value::list(["shop-*"]), false),
            ("namespaces", Value::Unknown, true),
            ("soak", "0s".into(), true),
            ("soak", "30".into(), false),
            ("timeout", "0s".into(), false),
            ("on_failure", "warn".into(), true),
            ("on_failure", "hold".into(), false),
            ("on_failure", Value::Unknown, true),
        ] {
            let mut found = Vec::new();
            HealthCheck::validate(&config(name, value), &mut found);
            let paths = Vec::from_iter(found.iter().map(|one| one.path.to_string()));
            let expected = (!is_valid).then(|| format!("health_check.{name}"));
            assert_eq!(paths, Vec::from_iter(expected));
        }
    }
}
