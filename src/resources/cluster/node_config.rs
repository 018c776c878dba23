//! The settings that Rancher renders for a node, out of the global config and the selector configs.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};

use crate::kube::{Object, text};
use crate::rancher::{Audience, Machine};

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

/// The keys that workers get too, besides those for extra mounts and variables.
const FOR_ALL_NODES: [&str; 16] = [
    "audit-policy-file",
    "bind-address",
    "cloud-provider-config",
    "cloud-provider-name",
    "control-plane-resource-limits",
    "control-plane-resource-requests",
    "debug",
    "default-runtime",
    "disable-default-registry-endpoint",
    "enable-pprof",
    "kube-proxy-arg",
    "kubelet-arg",
    "profile",
    "protect-kernel-defaults",
    "resolv-conf",
    "selinux",
];

/// Which nodes get which key.
#[derive(Clone, Debug, Default)]
pub enum Filter {
    /// What is true of every release, erring towards "some node does".
    #[default]
    Typical,
    /// From the server's release list.
    Listed(BTreeMap<String, Audience>),
}

impl Filter {
    /// `None` if Rancher drops the key.
    pub fn audience(&self, key: &str) -> Option<Audience> {
        match self {
            Self::Listed(settings) => settings.get(key).copied(),
            Self::Typical if is_never_passed_on(key) => None,
            Self::Typical
                if FOR_ALL_NODES.contains(&key)
                    || key.contains("-extra-")
                    || key == "system-default-registry" =>
            {
                Some(Audience::AllNodes)
            }
            Self::Typical => Some(Audience::Servers),
        }
    }

    fn keep(&self, mut settings: Settings, is_server: bool) -> Settings {
        let reaches = |key: &str| {
            self.audience(key)
                .is_some_and(|audience| is_server || audience == Audience::AllNodes)
        };
        settings.retain(|key, value| {
            reaches(key) && is_passed_on(value) && *value != "" && *value != Json::Array(Vec::new())
        });
        settings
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

/// The config file of one machine.
pub fn rendered(cluster: &Object, machine: &Machine, filter: &Filter) -> Settings {
    filter.keep(
        merged(cluster, |selector| selects(selector, machine)),
        machine.roles().is_server(),
    )
}

/// The settings that a server can end up with, without knowing the machines: those of one that no
/// selector picks, and then for each selector those of one that only it picks.
pub fn variants(cluster: &Object) -> Vec<(&Json, Settings)> {
    let settings = |picked: &Json| {
        Filter::Typical.keep(
            merged(cluster, |selector| {
                selects_all(selector) || selector == picked
            }),
            true,
        )
    };
    let common = settings(&Json::Null);
    let selectors = entries(cluster).map(|entry| &entry["machineLabelSelector"]);
    let special: Vec<_> = selectors
        .map(|selector| (selector, settings(selector)))
        .filter(|(_, settings)| *settings != common)
        .collect();
    [(&Json::Null, common)].into_iter().chain(special).collect()
}

fn entries(cluster: &Object) -> impl Iterator<Item = &Json> {
    cluster
        .at("/spec/rkeConfig/machineSelectorConfig")
        .as_array()
        .into_iter()
        .flatten()
}

/// A later key replaces an earlier one whole.
fn merged(cluster: &Object, is_picked: impl Fn(&Json) -> bool) -> Settings {
    let picked = entries(cluster)
        .filter(|entry| is_picked(&entry["machineLabelSelector"]))
        .map(|entry| &entry["config"]);
    let layers = [cluster.at("/spec/rkeConfig/machineGlobalConfig")]
        .into_iter()
        .chain(picked);
    let mut settings = Settings::from_iter([("cni".to_owned(), "calico".into())]);
    layers
        .filter_map(Json::as_object)
        .for_each(|layer| settings.extend(layer.clone()));
    settings
}

fn selects_all(selector: &Json) -> bool {
    selector["matchLabels"]
        .as_object()
        .is_none_or(Map::is_empty)
        && selector["matchExpressions"]
            .as_array()
            .is_none_or(Vec::is_empty)
}

/// Whether a label selector picks a machine. No selector picks all.
pub fn selects(selector: &Json, machine: &Machine) -> bool {
    let labels = machine.at("/metadata/labels");
    let holds = |expression: &Json| {
        let label = &labels[text(&expression["key"])];
        let is_listed = expression["values"]
            .as_array()
            .is_some_and(|values| values.contains(label));
        match text(&expression["operator"]) {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => !label.is_null(),
            _ => label.is_null(),
        }
    };
    selector["matchLabels"]
        .as_object()
        .into_iter()
        .flatten()
        .all(|(key, value)| labels[key] == *value)
        && selector["matchExpressions"]
            .as_array()
            .into_iter()
            .flatten()
            .all(holds)
}
