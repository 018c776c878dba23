//! The settings that Rancher renders for a node, out of the global config and the selector configs.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::{Map, Value as Json};

use super::pointer::{GLOBAL, SELECTED};
use crate::kube::{Object, items, text};
use crate::rancher::SettingScope;

pub type Settings = Map<String, Json>;

/// Valid in RKE2, but Rancher sets them itself or has never passed them on.
const NEVER_PASSED_ON: [&str; 14] = [
    "advertise-address",
    "data-dir",
    "enable-servicelb",
    "etcd-disable-snapshots",
    "etcd-s3",
    "etcd-snapshot-",
    "node-external-ip",
    "node-ip",
    "node-label",
    "node-name",
    "node-taint",
    "pod-security-admission-config-file",
    "token",
    "write-kubeconfig-mode",
];

/// Keys that no release of RKE2 or K3s gives to workers.
const FOR_SERVERS: [&str; 17] = [
    "cluster-cidr",
    "cluster-dns",
    "cluster-domain",
    "cni",
    "disable",
    "disable-cloud-controller",
    "disable-kube-proxy",
    "egress-selector-mode",
    "etcd-arg",
    "etcd-expose-metrics",
    "kube-apiserver-arg",
    "kube-cloud-controller-manager-arg",
    "kube-controller-manager-arg",
    "kube-scheduler-arg",
    "service-cidr",
    "service-node-port-range",
    "tls-san",
];

/// Keys whose `""` Rancher prunes. Under others it becomes `false`, an empty file or a list's item.
const PLAIN_TEXTS: [&str; 9] = [
    "cloud-provider-name",
    "cluster-cidr",
    "cluster-dns",
    "cluster-domain",
    "cni",
    "profile",
    "resolv-conf",
    "service-cidr",
    "system-default-registry",
];

/// Which nodes get which key.
#[derive(Clone, Debug, Default)]
pub enum Filter {
    /// What is true of every release, erring towards "some node does".
    #[default]
    Typical,
    /// From the server's release list.
    Listed(BTreeMap<String, SettingScope>),
}

impl Filter {
    /// `None` if Rancher drops the key.
    pub fn scope(&self, key: &str) -> Option<SettingScope> {
        match self {
            Self::Listed(settings) => settings.get(key).copied(),
            Self::Typical if is_never_passed_on(key) => None,
            Self::Typical if FOR_SERVERS.contains(&key) => Some(SettingScope::Servers),
            Self::Typical => Some(SettingScope::AllNodes),
        }
    }

    /// The settings of a node, out of the configs that apply to it. A later key replaces an earlier
    /// one whole, even with a value that is then dropped.
    pub fn render<'a>(
        &self,
        layers: impl IntoIterator<Item = &'a Json>,
        is_server: bool,
    ) -> BTreeMap<&'a str, &'a Json> {
        static CALICO: LazyLock<Json> = LazyLock::new(|| "calico".into());
        let mut settings = BTreeMap::from([("cni", &*CALICO)]);
        let members = layers.into_iter().filter_map(Json::as_object).flatten();
        settings.extend(members.map(|(key, value)| (key.as_str(), value)));
        settings.retain(|key, value| {
            let reaches = |scope| is_server || scope == SettingScope::AllNodes;
            self.scope(key).is_some_and(reaches) && is_passed_on(value) && !is_unset(key, value)
        });
        settings
    }
}

/// Whether an empty value is known to leave no trace in the node's files.
fn is_unset(key: &str, value: &Json) -> bool {
    let suffixes = ["-arg", "-extra-env", "-extra-mount"];
    let is_list = matches!(key, "cni" | "disable" | "tls-san")
        || suffixes.iter().any(|suffix| key.ends_with(suffix));
    match value {
        Json::String(text) => text.is_empty() && PLAIN_TEXTS.contains(&key),
        Json::Array(items) => items.is_empty() && (is_list || PLAIN_TEXTS.contains(&key)),
        _ => false,
    }
}

pub fn is_never_passed_on(key: &str) -> bool {
    NEVER_PASSED_ON
        .iter()
        .any(|known| key == *known || (known.starts_with("etcd-s") && key.starts_with(known)))
}

/// Rancher drops numbers, maps and null, even under a key that it knows.
pub fn is_passed_on(value: &Json) -> bool {
    matches!(value, Json::String(_) | Json::Bool(_) | Json::Array(_))
}

/// The settings of a server that no labelled selector picks.
pub fn common(cluster: &Object) -> Settings {
    of_a_server(cluster, &[])
}

/// Settings among which is every value that a key can have on a server: the common ones, and for
/// each selector those of a server that only it picks.
pub fn variants(cluster: &Object) -> Vec<Settings> {
    let selectors = entries(cluster).map(|entry| &entry["machineLabelSelector"]);
    let special = selectors.map(|selector| of_a_server(cluster, &[selector]));
    special.chain([common(cluster)]).collect()
}

/// The settings of one server in two versions of a cluster, for each server that up to two
/// selectors pick: one that sets a key, and one that overrides it.
pub fn before_and_after(before: &Object, after: &Object) -> Vec<[Settings; 2]> {
    let mut selectors = vec![&Json::Null];
    for entry in entries(before).chain(entries(after)) {
        if !selectors.contains(&&entry["machineLabelSelector"]) {
            selectors.push(&entry["machineLabelSelector"]);
        }
    }
    let pairs = (selectors.iter().enumerate())
        .flat_map(|(index, one)| selectors.iter().skip(index).map(|other| [*one, *other]));
    pairs
        .map(|picked| [before, after].map(|cluster| of_a_server(cluster, &picked)))
        .collect()
}

/// A setting that is a list, or a text with commas.
pub fn words<'a>(settings: &'a Settings, key: &str) -> Vec<&'a str> {
    let value = settings.get(key).unwrap_or(&Json::Null);
    let texts = items(value).iter().chain([value]).map(text);
    texts.flat_map(split_words).collect()
}

/// RKE2 reads `multus,canal` as it does a list of the two.
pub fn split_words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(',').map(str::trim);
    words.filter(|word| !word.is_empty())
}

fn entries(cluster: &Object) -> impl Iterator<Item = &Json> {
    items(cluster.at(SELECTED)).iter()
}

fn of_a_server(cluster: &Object, picked: &[&Json]) -> Settings {
    let applies = |entry: &&Json| {
        let selector = &entry["machineLabelSelector"];
        picked.contains(&selector) || selects_all(selector)
    };
    let configs = entries(cluster)
        .filter(applies)
        .map(|entry| &entry["config"]);
    let settings = Filter::Typical.render([cluster.at(GLOBAL)].into_iter().chain(configs), true);
    let owned = |(key, value): (&str, &Json)| (key.to_owned(), value.clone());
    settings.into_iter().map(owned).collect()
}

fn selects_all(selector: &Json) -> bool {
    let labels = selector["matchLabels"].as_object();
    labels.is_none_or(Map::is_empty) && items(&selector["matchExpressions"]).is_empty()
}
