//! Which add-ons a write has changed. Only those are waited for.

use std::collections::BTreeSet;
use std::fmt;

use crate::cluster::spec::manifest::{self, Declared};
use crate::cluster::spec::pointer::MANIFEST;
use crate::cluster::{Change, Terms, impact};
use crate::kube::label;

pub(super) const SYSTEM: &str = "kube-system";

/// It displays as words, such as `manifest kube-system/rke2-cilium`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Addons {
    pub(super) manifest: bool,
    pub(super) charts: BTreeSet<ChartId>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ChartId {
    pub namespace: String,
    pub name: String,
}

impl ChartId {
    pub fn new(namespace: &str, name: &str) -> Option<Self> {
        let namespace = if namespace.is_empty() {
            "default"
        } else {
            namespace
        };
        (label::is_dns_label(namespace) && label::is_subdomain(name)).then(|| Self {
            namespace: namespace.into(),
            name: name.into(),
        })
    }
}

impl Addons {
    pub fn awaited(change: &Change, terms: &Terms) -> Self {
        if terms.skips_addons {
            return Self::default();
        }
        let valued = impact::changed_charts(change);
        let mut charts =
            BTreeSet::from_iter(valued.iter().filter_map(|name| ChartId::new(SYSTEM, name)));
        let (before, after) = change.texts(MANIFEST);
        if before != after {
            let [before, after] = [before, after].map(manifest::contents);
            let changed = before.keys().chain(after.keys()).filter(|id| {
                let [old, new] = [&before, &after].map(|side| side.get(*id));
                let spec = |declared: &Declared| declared.object().spec().clone();
                let is_chart = match id.kind.as_str() {
                    "HelmChart" => new.is_some(),
                    kind => kind == "HelmChartConfig",
                };
                is_chart && old.map(spec) != new.map(spec)
            });
            charts.extend(changed.filter_map(|id| ChartId::new(&id.namespace, &id.name)));
        }
        Self {
            manifest: before != after,
            charts,
        }
    }

    /// Other words are passed over.
    pub fn parse(words: &str) -> Self {
        let charts = words.split(' ').filter_map(|word| word.split_once('/'));
        Self {
            manifest: words.split(' ').any(|word| word == "manifest"),
            charts: charts
                .filter_map(|(namespace, name)| ChartId::new(namespace, name))
                .collect(),
        }
    }

    pub fn and(mut self, other: Self) -> Self {
        self.manifest |= other.manifest;
        self.charts.extend(other.charts);
        self
    }

    pub fn is_empty(&self) -> bool {
        !self.manifest && self.charts.is_empty()
    }
}

impl fmt::Display for Addons {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let charts = self
            .charts
            .iter()
            .map(|chart| format!("{}/{}", chart.namespace, chart.name));
        let words = self
            .manifest
            .then(|| "manifest".into())
            .into_iter()
            .chain(charts);
        f.write_str(&Vec::from_iter(words).join(" "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::kube::Object;

    fn awaited(configs: [Json; 2]) -> String {
        let [before, after] = configs.map(|config| Object(json!({"spec": {"rkeConfig": config}})));
        let addons = Addons::awaited(&Change { before, after }, &Terms::default());
        assert_eq!(Addons::parse(&format!("0123abcd {addons}")), addons);
        addons.to_string()
    }

    #[test]
    fn only_what_changes_is_awaited() {
        let values = |mtu| json!({"chartValues": {"a": {"mtu": mtu}, "b": {}}, "additionalManifest": "kind: A"});
        assert_eq!(awaited([1, 1].map(values)), "");
        assert_eq!(awaited([1, 2].map(values)), "kube-system/a");

        let chart = |(label, version)| {
            let metadata = json!({"name": "app", "labels": {"a": label}});
            let chart =
                json!({"kind": "HelmChart", "metadata": metadata, "spec": {"version": version}});
            json!({"additionalManifest": chart.to_string()})
        };
        assert_eq!(awaited([("x", 1), ("y", 1)].map(chart)), "manifest");
        assert_eq!(
            awaited([("x", 1), ("x", 2)].map(chart)),
            "manifest default/app"
        );
        assert_eq!(awaited([chart(("x", 1)), json!({})]), "manifest");
    }
}
