//! Which add-ons a write has changed. Only those are waited for.

use std::collections::BTreeSet;
use std::fmt;

use super::{ApplyOptions, effects};
use crate::cluster::spec::Change;
use crate::cluster::spec::manifest::{Contents, Declared, ObjectId};
use crate::cluster::spec::pointer::MANIFEST;
use crate::kube::{Object, items, label};

pub const SYSTEM: &str = "kube-system";

/// It displays as words, such as `manifest kube-system/rke2-cilium`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Addons {
    pub manifest: bool,
    pub charts: BTreeSet<ChartId>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChartId {
    pub namespace: String,
    pub name: String,
}

impl ChartId {
    pub fn new(namespace: &str, name: &str) -> Option<Self> {
        let namespace = match namespace {
            "" => "default",
            named => named,
        };
        (label::is_dns_label(namespace) && label::is_subdomain(name)).then(|| Self {
            namespace: namespace.into(),
            name: name.into(),
        })
    }
}

/// The manifest's Secrets whose change runs the job of this HelmChart or HelmChartConfig again.
pub fn values_secrets<'a>(chart: &Object, contents: &'a Contents) -> Vec<&'a ObjectId> {
    let namespace = Some(chart.namespace()).filter(|it| *it != "default");
    let named = || items(chart.at("/spec/valuesSecrets")).iter();
    let is_read = |name: &str| named().any(|it| it["name"] == name && it["ignoreUpdates"] != true);
    let is_near = |id: &ObjectId| id.kind == "Secret" && id.namespace == namespace.unwrap_or("");
    Vec::from_iter((contents.keys()).filter(|id| is_near(id) && is_read(&id.name)))
}

impl Addons {
    pub fn awaited(change: &Change, options: &ApplyOptions) -> Self {
        match options.skips_addons {
            true => Self::default(),
            false => Self::of(change),
        }
    }

    pub fn of(change: &Change) -> Self {
        let valued = effects::changed_charts(change);
        let mut charts =
            BTreeSet::from_iter(valued.iter().filter_map(|name| ChartId::new(SYSTEM, name)));
        let manifest = change.changes(MANIFEST);
        if manifest {
            let [before, after] = change.manifests();
            let data = |it: &Declared| ["data", "stringData"].map(|at| it.object().0[at].clone());
            let has_new_data = |id: &ObjectId| before.get(id).map(data) != after.get(id).map(data);
            let changed = before.keys().chain(after.keys()).filter(|id| {
                let [old, new] = [&before, &after].map(|side| side.get(*id));
                let spec = |declared: &Declared| declared.object().spec().clone();
                let is_chart = match id.kind.as_str() {
                    "HelmChart" => new.is_some(),
                    kind => kind == "HelmChartConfig",
                };
                let secrets = |new: &Declared| values_secrets(&new.object(), &after).into_iter();
                let has_new_secret = |new| secrets(new).any(has_new_data);
                is_chart && (old.map(spec) != new.map(spec) || new.is_some_and(has_new_secret))
            });
            charts.extend(changed.filter_map(|id| ChartId::new(&id.namespace, &id.name)));
        }
        Self { manifest, charts }
    }

    /// Other words are passed over.
    pub fn parse(words: &str) -> Self {
        let pairs = words.split(' ').filter_map(|word| word.split_once('/'));
        let charts = pairs.filter_map(|(namespace, name)| ChartId::new(namespace, name));
        Self {
            manifest: words.split(' ').any(|word| word == "manifest"),
            charts: charts.collect(),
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
        let mut words = Vec::from_iter(self.manifest.then(|| "manifest".to_owned()));
        words.extend((self.charts.iter()).map(|id| format!("{}/{}", id.namespace, id.name)));
        f.write_str(&words.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::cluster::spec::fixtures::of_configs;

    fn awaited(configs: [Json; 2]) -> String {
        let addons = Addons::awaited(&of_configs(configs), &ApplyOptions::default());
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

        let secret = |ignores: bool, value: &str| {
            let spec = json!({"valuesSecrets": [{"name": "s", "ignoreUpdates": ignores}]});
            let chart = json!({"kind": "HelmChart", "metadata": {"name": "app"}, "spec": spec});
            let secret = json!({"kind": "Secret", "metadata": {"name": "s"}, "data": {"a": value}});
            json!({"additionalManifest": format!("{chart}\n---\n{secret}")})
        };
        let found = [false, true].map(|ignores| awaited(["x", "y"].map(|a| secret(ignores, a))));
        assert_eq!(found, ["manifest default/app", "manifest"]);
    }
}
