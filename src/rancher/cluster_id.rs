//! Every spelling of a cluster's id.

use std::fmt;

use super::{CLUSTER, DEFAULT_NAMESPACE};
use crate::kube::{LOCAL, ObjectRef};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClusterId {
    Named(ObjectRef),
    /// The id of the management cluster: `c-m-…`, `c-` and five characters, or `local`.
    Management(String),
}

impl ClusterId {
    pub const FORMS: &str = "A cluster is named as namespace/name (fleet-default/prod), by its \
        bare name in fleet-default (prod), or by its management id (c-m-abcd1234).";

    fn is_management(name: &str) -> bool {
        name.starts_with("c-m-") || Self::is_reserved(name)
    }

    /// Whether Rancher keeps this name for its own cluster, or for an imported one.
    pub fn is_reserved(name: &str) -> bool {
        let rest = name.strip_prefix("c-");
        name == LOCAL || rest.is_some_and(|rest| rest.len() == 5 && !rest.contains('-'))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
        };
        let text = text.trim();
        match text.split_once('/') {
            Some((namespace, name)) => (is_name(namespace) && is_name(name))
                .then(|| Self::Named(CLUSTER.named(namespace, name))),
            None if !is_name(text) => None,
            None if Self::is_management(text) => Some(Self::Management(text.to_owned())),
            None => Some(Self::Named(CLUSTER.named(DEFAULT_NAMESPACE, text))),
        }
    }
}

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(reference) => reference.fmt(f),
            Self::Management(id) => f.write_str(id),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_of_id() {
        let parse = |text| ClusterId::parse(text).map(|id| id.to_string());
        assert_eq!(parse("team/prod").as_deref(), Some("team/prod"));
        assert_eq!(parse("prod\n").as_deref(), Some("fleet-default/prod"));
        assert_eq!(parse("c-team-a").as_deref(), Some("fleet-default/c-team-a"));
        for id in ["c-m-abcd1234", "c-x7k2p", "local"] {
            assert_eq!(ClusterId::parse(id), Some(ClusterId::Management(id.into())));
        }
        for malformed in ["", "/prod", "team/", "a/b/c", "..", "a b", "team/prod?x"] {
            assert_eq!(parse(malformed), None, "{malformed}");
        }
    }
}
