//! What a server installs by itself, and which of it a change of settings uninstalls.
//!
//! Follows `pkg/cli/cmds` and `pkg/bootstrap` in rancher/rke2, and `manifests` and `pkg/deploy` in
//! k3s-io/k3s. A server that starts with a file turned off deletes all that the file installed.

use std::collections::BTreeSet;

use super::Change;
use super::node_config::{self, Settings, words};
use super::pointer::{MANIFEST, VERSION};
use crate::kube::Object;
use crate::rancher::{Distribution, Version};

/// What a cluster loses with a chart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Carries {
    /// Pods' addresses or names, or the connection to Rancher.
    Network,
    /// A storage driver, or CRDs, which take their objects along.
    Data,
    /// What turning it on again brings back.
    Feature,
}

/// What turns a chart on, unless `disable` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Switch {
    Always,
    Cni(&'static str),
    Ingress(&'static str),
    Cloud(&'static str),
    /// K3s has it built in, so `disable` does not reach it.
    Flannel,
    /// Rancher writes it, into a directory that `disable` can name too.
    Rancher,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bundled {
    /// As `disable` has it.
    pub name: &'static str,
    pub carries: Carries,
    switch: Switch,
}

const fn bundled(name: &'static str, carries: Carries, switch: Switch) -> Bundled {
    Bundled {
        name,
        carries,
        switch,
    }
}

use Carries::{Data, Feature, Network};
use Switch::{Always, Cloud, Cni, Ingress};

const RKE2: &[Bundled] = &[
    bundled("rke2-calico", Network, Cni("calico")),
    bundled("rke2-calico-crd", Network, Cni("calico")),
    bundled("rke2-canal", Network, Cni("canal")),
    bundled("rke2-cilium", Network, Cni("cilium")),
    bundled("rke2-flannel", Network, Cni("flannel")),
    bundled("rke2-multus", Network, Cni("multus")),
    bundled("rke2-coredns", Network, Always),
    bundled("rke2-ingress-nginx", Feature, Ingress(NGINX)),
    bundled("rke2-traefik", Feature, Ingress(TRAEFIK)),
    bundled("rke2-traefik-crd", Data, Ingress(TRAEFIK)),
    bundled("rke2-snapshot-controller", Data, Always),
    bundled("rke2-snapshot-controller-crd", Data, Always),
    bundled("rke2-snapshot-validation-webhook", Feature, Always),
    bundled("rke2-metrics-server", Feature, Always),
    bundled("rke2-runtimeclasses", Feature, Always),
    bundled("rke2-security-responder", Feature, Always),
    bundled("rancher-vsphere-cpi", Feature, Cloud("rancher-vsphere")),
    bundled("rancher-vsphere-csi", Data, Cloud("rancher-vsphere")),
    bundled("harvester-cloud-provider", Feature, Cloud("harvester")),
    bundled("harvester-csi-driver", Data, Cloud("harvester")),
    bundled("rke2-ovirt-csi-driver", Data, Cloud("ovirt")),
];

const K3S: &[Bundled] = &[
    bundled("flannel", Network, Switch::Flannel),
    bundled("coredns", Network, Always),
    bundled("local-storage", Data, Always),
    // Its file holds the chart traefik-crd too.
    bundled("traefik", Data, Always),
    bundled("gateway-api-crd", Data, Always),
    bundled("servicelb", Feature, Always),
    bundled("metrics-server", Feature, Always),
    bundled("runtimes", Feature, Always),
];

const RANCHERS: &[Bundled] = &[
    bundled("cluster-agent", Network, Switch::Rancher),
    bundled(ADDONS, Data, Switch::Rancher),
    bundled("managed-chart-config", Feature, Switch::Rancher),
];

/// The file that holds the cluster's manifest.
pub const ADDONS: &str = "addons";
const NGINX: &str = "ingress-nginx";
const TRAEFIK: &str = "traefik";

/// What some server may have before, and turns off after.
pub fn uninstalled(change: &Change) -> Vec<Bundled> {
    if !change.changes_configs() {
        return Vec::new();
    }
    let [before, after] = change.sides();
    let own = match Distribution::of(before.text(VERSION)) {
        Distribution::Rke2 => RKE2,
        Distribution::K3s => K3S,
    };
    let mut gone = BTreeSet::new();
    for [old, new] in node_config::before_and_after(before, after) {
        for &default in default_ingresses(before) {
            let had = ingresses(&old, default);
            let has = match keeps_its_ingress(after) {
                true => ingresses(&new, had.first().copied().unwrap_or(default)),
                false => ingresses(&new, NGINX),
            };
            let all = own.iter().chain(RANCHERS);
            gone.extend(all.filter(|one| one.is_on(&old, &had) && !one.is_on(&new, &has)));
        }
    }
    gone.retain(|one: &Bundled| one.name != ADDONS || !before.text(MANIFEST).is_empty());
    gone.into_iter().collect()
}

/// The HelmCharts in `kube-system` that every release installs with these settings.
pub fn certain_charts(cluster: &Object) -> Vec<&'static str> {
    let has = |settings: &Settings, one: &Bundled| {
        let mut defaults = default_ingresses(cluster).iter();
        defaults.all(|default| one.is_on(settings, &ingresses(settings, default)))
    };
    let variants = node_config::variants(cluster);
    let is_on = |one: &&Bundled| variants.iter().all(|settings| has(settings, one));
    match Distribution::of(cluster.text(VERSION)) {
        Distribution::Rke2 => RKE2.iter().filter(is_on).map(|one| one.name).collect(),
        Distribution::K3s if K3S.iter().filter(is_on).any(|one| one.name == TRAEFIK) => {
            vec![TRAEFIK, "traefik-crd"]
        }
        Distribution::K3s => Vec::new(),
    }
}

impl Bundled {
    fn is_on(&self, settings: &Settings, ingresses: &[&str]) -> bool {
        let names = |key, word| words(settings, key).contains(&word);
        let is_chosen = match self.switch {
            Always => true,
            Cni(plugin) => {
                names("cni", plugin) || (plugin == "canal" && words(settings, "cni").is_empty())
            }
            Ingress(controller) => ingresses.contains(&controller),
            Cloud(provider) => names("cloud-provider-name", provider),
            Switch::Flannel => return !names("flannel-backend", "none"),
            Switch::Rancher => !names("disable", "rancher"),
        };
        is_chosen && !names("disable", self.name)
    }
}

fn ingresses<'a>(settings: &'a Settings, default: &'a str) -> Vec<&'a str> {
    let named = words(settings, "ingress-controller");
    if named.is_empty() {
        vec![default]
    } else {
        named
    }
}

/// From 1.36, a cluster that names no ingress controller keeps the first that it has.
fn keeps_its_ingress(cluster: &Object) -> bool {
    Version::parse(cluster.text(VERSION)).is_none_or(|version| version.minor >= 36)
}

/// What a cluster that names none may run. Its spec does not tell which version it began with.
fn default_ingresses(cluster: &Object) -> &'static [&'static str] {
    match keeps_its_ingress(cluster) {
        true => &[NGINX, TRAEFIK],
        false => &[NGINX],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::cluster::spec::fixtures::of_specs;

    const OLD: &str = "v1.35.1+rke2r1";
    const NEW: &str = "v1.36.3+rke2r1";
    const K3S: &str = "v1.35.1+k3s1";

    fn gone(version: &str, configs: [Json; 2]) -> String {
        let change = of_specs(
            configs.map(|config| json!({"kubernetesVersion": version, "rkeConfig": config})),
        );
        Vec::from_iter(uninstalled(&change).iter().map(|one| one.name)).join(" ")
    }

    #[test]
    fn every_setting_that_chooses_among_the_charts_counts() {
        let ingress = |names: Json| json!({"ingress-controller": names});
        let cloud = |name| json!({"cloud-provider-name": name});
        let disable = |names: &[&str]| json!({"disable": names});
        let none = || json!({});
        #[rustfmt::skip]
        let cases = [
            (OLD, json!({"cni": "canal"}), json!({"cni": "canal", "disable": ["rke2-canal"]}), "rke2-canal"),
            (OLD, json!({"cni": ""}), json!({"cni": "", "disable": ["rke2-canal"]}), "rke2-canal"),
            (OLD, none(), disable(&["rke2-canal", "unknown", "coredns"]), ""),
            (OLD, none(), json!({"disable": "rke2-calico-crd, rke2-coredns"}), "rke2-calico-crd rke2-coredns"),
            (OLD, disable(&["rke2-coredns"]), json!({"disable": "rke2-coredns"}), ""),
            (OLD, disable(&["rke2-coredns"]), none(), ""),
            (OLD, json!({"cni": ["multus", "cilium"]}), json!({"cni": "cilium"}), "rke2-multus"),
            (OLD, none(), ingress("traefik".into()), "rke2-ingress-nginx"),
            (OLD, none(), ingress("ingress-nginx".into()), ""),
            (OLD, ingress("traefik".into()), none(), "rke2-traefik rke2-traefik-crd"),
            (NEW, ingress("traefik".into()), none(), ""),
            (NEW, ingress(json!(["ingress-nginx", "traefik"])), none(), "rke2-traefik rke2-traefik-crd"),
            (NEW, none(), ingress("none".into()), "rke2-ingress-nginx rke2-traefik rke2-traefik-crd"),
            (NEW, none(), json!({"debug": true}), ""),
            (OLD, cloud("harvester"), cloud("external"), "harvester-cloud-provider harvester-csi-driver"),
            (OLD, cloud("rancher-vsphere"), none(), "rancher-vsphere-cpi rancher-vsphere-csi"),
            (OLD, cloud("aws"), none(), ""),
            (OLD, none(), disable(&["rancher"]), "cluster-agent managed-chart-config"),
            (K3S, none(), disable(&["traefik", "local-storage", "rke2-coredns"]), "local-storage traefik"),
            (K3S, none(), json!({"flannel-backend": "none"}), "flannel"),
            (K3S, none(), json!({"flannel-backend": "host-gw", "disable": ["flannel"]}), ""),
        ];
        for (version, before, after, expected) in cases {
            let configs = [&before, &after].map(|side| json!({"machineGlobalConfig": side}));
            assert_eq!(gone(version, configs), expected, "{before} to {after}");
        }
    }

    #[test]
    fn one_server_that_turns_a_chart_off_is_enough() {
        let entry = |label, disable: &[&str]| {
            let selector = json!({"matchLabels": {"is": label}});
            json!({"machineLabelSelector": selector, "config": {"disable": disable}})
        };
        let off = |label| entry(label, &["rke2-coredns"]);
        let gone =
            |sides: [Json; 2]| gone(OLD, sides.map(|all| json!({"machineSelectorConfig": all})));
        assert_eq!(gone([json!([]), json!([off("a")])]), "rke2-coredns");
        assert_eq!(gone([json!([off("a")]), json!([off("b")])]), "rke2-coredns");
        let overridden = json!([off("a"), entry("b", &[])]);
        assert_eq!(gone([overridden, json!([off("a")])]), "rke2-coredns");
        assert_eq!(
            gone([json!([off("a")]), json!([off("a"), entry("b", &[])])]),
            ""
        );
    }

    #[test]
    fn disabling_the_manifests_file_deletes_its_objects() {
        let with = |disable: &[&str]| json!({"additionalManifest": "kind: A", "machineGlobalConfig": {"disable": disable}});
        assert_eq!(gone(OLD, [with(&[]), with(&["addons"])]), "addons");
    }
}
