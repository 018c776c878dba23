//! `network_change`: settings that a running cluster cannot change, compared by their effect.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use serde_json::Value as Json;

use super::{Finding, Input, bundled_charts};
use crate::cluster::plan::UnsafeChange;
use crate::cluster::spec::node_config::{self, Settings};
use crate::cluster::spec::{Change, in_rke_config};
use crate::kube::{Object, text};

const KEYS: [&str; 5] = [
    "cni",
    "cluster-cidr",
    "service-cidr",
    "cluster-dns",
    "cluster-domain",
];

pub fn check(input: &Input) -> Vec<Finding> {
    let dangers = [danger(input.change), bundled_charts::network(input.change)];
    let danger = (dangers.into_iter().flatten()).reduce(|one, other| format!("{one}\n\n{other}"));
    let path = in_rke_config("machine_global_config");
    let loss = "lose its network";
    input.unsafe_change(UnsafeChange::NetworkChange, loss, danger, path)
}

fn danger(change: &Change) -> Option<String> {
    KEYS.into_iter().find_map(|key| {
        let (before, after) = (values(&change.before, key), values(&change.after, key));
        let shown = |values: &BTreeSet<String>| {
            let quoted = values.iter().map(|value| match is_public(key, value) {
                true => value,
                false => "a configured value",
            });
            Vec::from_iter(BTreeSet::from_iter(quoted)).join(" or ")
        };
        // Naming Multus first only stops RKE2 from disabling its chart. The other plugin stays.
        let beside_multus = before.iter().map(|cni| format!("multus,{cni}"));
        let gains_multus = key == "cni" && beside_multus.eq(after.iter().cloned());
        (before != after && !gains_multus).then(|| {
            let span = match (shown(&before), shown(&after)) {
                (old, new) if old == new => String::new(),
                (old, new) => format!(" from {old} to {new}"),
            };
            format!(
                "{key} would change{span}. RKE2 cannot change this setting on a running cluster: \
                 pods lose their network and servers cannot rejoin. Put the setting back, or \
                 create a new cluster."
            )
        })
    })
}

/// The settings may be sensitive, so only words that are RKE2's own are quoted.
fn is_public(key: &str, value: &str) -> bool {
    const PLUGINS: [&str; 6] = ["calico", "canal", "cilium", "flannel", "multus", "none"];
    value == default(&Settings::new(), key) || value.split(',').all(|part| PLUGINS.contains(&part))
}

/// Every value that the key can have on a server, since selectors can set it too.
fn values(cluster: &Object, key: &str) -> BTreeSet<String> {
    node_config::variants(cluster)
        .iter()
        .map(|settings| effective(settings, key))
        .collect()
}

fn effective(settings: &Settings, key: &str) -> String {
    let parts = match settings.get(key) {
        Some(Json::Array(items)) => Vec::from_iter(items.iter().map(text)).join(","),
        Some(Json::String(value)) => value.clone(),
        _ => return default(settings, key),
    };
    Vec::from_iter(parts.split(',').map(str::trim)).join(",")
}

fn default(settings: &Settings, key: &str) -> String {
    match key {
        // An empty value overrides Rancher's calico and leaves RKE2's own default.
        "cni" => "canal".into(),
        "cluster-cidr" => "10.42.0.0/16".into(),
        "service-cidr" => "10.43.0.0/16".into(),
        "cluster-domain" => "cluster.local".into(),
        // The tenth address of the service range.
        _ => {
            let services = effective(settings, "service-cidr");
            let network = services.split('/').next().unwrap_or_default();
            (network.parse::<Ipv4Addr>()).map_or("the default".into(), |network| {
                Ipv4Addr::from(u32::from(network).saturating_add(10)).to_string()
            })
        }
    }
}
