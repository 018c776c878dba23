//! `ignored_disruption_budgets`, for budgets that something unseen loosens once a node is cordoned.

use crate::kube::label;
use crate::terraform::{Attribute, Diagnostic, Diagnostics, Type, Value};

/// Each is `namespace/name`, and may end in `*`.
#[derive(Clone, Debug, Default)]
pub struct IgnoredBudgets(pub Vec<String>);

impl IgnoredBudgets {
    pub const ATTRIBUTE: &str = "ignored_disruption_budgets";

    pub fn attribute() -> Attribute {
        Attribute::optional(
            Self::ATTRIBUTE,
            Type::set(Type::String),
            "PodDisruptionBudgets that the pre-flight check ignores, each as `namespace/name`. A \
             name may end in `*`, as in `shop/*`. The drain itself still honours them.",
        )
    }

    /// An unknown set ignores all: only a plan can have one, and the apply checks again.
    pub fn of(arguments: &Value) -> Self {
        let set = arguments.get(Self::ATTRIBUTE);
        let entries = set.items().iter().filter_map(Value::as_str);
        let all = set.has_unknown().then_some("*");
        Self(entries.chain(all).map(Into::into).collect())
    }

    pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
        let entries = config.get(Self::ATTRIBUTE).items().iter();
        for problem in entries.filter_map(|entry| Self::parse_entry(entry.as_str()?).err()) {
            let summary = format!("Invalid {}", Self::ATTRIBUTE);
            diagnostics.push(Diagnostic::error(summary, problem).at(Self::ATTRIBUTE));
        }
    }

    pub fn parse_entry(entry: &str) -> Result<String, String> {
        let is_name = |name: &str| match name.strip_suffix('*') {
            Some(start) => label::is_subdomain(&format!("{start}a")),
            None => label::is_subdomain(name),
        };
        match entry.split_once('/') {
            Some((namespace, name)) if label::is_dns_label(namespace) && is_name(name) => {
                Ok(entry.into())
            }
            _ => Err(format!(
                "{entry:?} names no budget. Write namespace/name, or namespace/* for every budget \
                 in a namespace."
            )),
        }
    }

    pub fn has(&self, budget: &str) -> bool {
        self.0.iter().any(|entry| match entry.strip_suffix('*') {
            Some(start) => budget.starts_with(start),
            None => budget == entry,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_names_one_budget_or_those_with_its_start() {
        let entries = ["shop/db", "longhorn-system/instance-*"].map(IgnoredBudgets::parse_entry);
        let ignored = IgnoredBudgets(entries.map(Result::unwrap).into());
        let budgets = [
            "shop/db",
            "shop/db-2",
            "longhorn-system/instance-a",
            "longhorn-system/csi",
        ];
        assert_eq!(
            budgets.map(|budget| ignored.has(budget)),
            [true, false, true, false]
        );
        for wrong in ["db", "*", "*/db", "shop/", "shop/*-db", " shop/db", "a/b/c"] {
            assert!(IgnoredBudgets::parse_entry(wrong).is_err(), "{wrong}");
        }
    }
}
