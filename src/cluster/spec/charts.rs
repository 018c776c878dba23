//! The charts that RKE2 bundles, and the settings that choose among them.

use serde_json::{Value as Json, json};

use super::node_config::{Settings, words};
use crate::rancher::{Distribution, Version};

const NGINX: &str = "rke2-ingress-nginx";
const TRAEFIK: &str = "rke2-traefik";
const DNS: &str = "rke2-coredns";
const PLUGINS: [&str; 5] = ["calico", "canal", "cilium", "flannel", "multus"];

/// Why a cluster that starts with these settings and this version lacks the chart.
pub fn why_absent(chart: &str, settings: &Settings, version: Version) -> Option<&'static str> {
    let plugins = words(settings, "cni");
    let controllers = words(settings, "ingress-controller");
    let name = chart.strip_prefix("rke2-")?;
    match chart {
        _ if version.distribution != Distribution::Rke2 => Some("K3s has none of RKE2's charts"),
        _ if words(settings, "disable").contains(&chart) => Some("the setting disable names it"),
        _ if PLUGINS.contains(&name) => {
            let runs = plugins.contains(&name) || (plugins.is_empty() && name == "canal");
            (!runs).then_some("the setting cni names another plugin")
        }
        NGINX | TRAEFIK if !controllers.is_empty() => (!controllers.contains(&name))
            .then_some("the setting ingress-controller does not name it"),
        NGINX if version.minor >= 36 => {
            Some("from 1.36 a new cluster gets Traefik, unless ingress-controller says otherwise")
        }
        TRAEFIK if version.minor < 36 => {
            Some("before 1.36 a cluster gets nginx, unless ingress-controller says otherwise")
        }
        _ => None,
    }
}

/// A cluster that started before 1.36 keeps it, and the spec does not tell when it started.
pub fn may_run_nginx(settings: &Settings) -> bool {
    let controllers = words(settings, "ingress-controller");
    (controllers.is_empty() || controllers.contains(&"ingress-nginx"))
        && !words(settings, "disable").contains(&NGINX)
}

/// Whether pods lose their network, or its names, without it.
pub fn is_vital(chart: &str) -> bool {
    chart == DNS || (chart.strip_prefix("rke2-")).is_some_and(|name| PLUGINS.contains(&name))
}

/// Whether the `chart` of a HelmChart, which is a name or a URL, is that of a network plugin.
pub fn is_a_network(chart: &str) -> bool {
    let name = chart.rsplit('/').next().unwrap_or(chart);
    PLUGINS.contains(&name) || name == "tigera-operator" || is_vital(name)
}

/// Whether RKE2 uninstalls a bundled chart whose upgrade has failed, before it tries again.
pub fn reinstalls_on_failure(version: Version) -> bool {
    let first_to_retry = match version.minor {
        ..=33 => "v1.33.13+rke2r2",
        34 => "v1.34.10+rke2r1",
        35 => "v1.35.7+rke2r1",
        36.. => "v1.36.3+rke2r1",
    };
    Some(version) < Version::parse(first_to_retry)
}

/// Values without what Rancher adds to them, prunes from them or rounds.
pub fn normalize_values(values: &Json) -> Option<Json> {
    match values {
        Json::Null => None,
        Json::Number(number) => Some(json!(number.as_f64())),
        Json::Array(items) => Some(items.iter().filter_map(normalize_values).collect()),
        Json::Object(members) => {
            let ours = members.iter().filter(|(key, _)| *key != "clusterId");
            let kept: Json = ours
                .filter_map(|(key, member)| Some((key, normalize_values(member)?)))
                .collect();
            (kept != json!({})).then_some(kept)
        }
        other => Some(other.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(minor_and_patch: &str) -> Version {
        Version::parse(&format!("v1.{minor_and_patch}+rke2r1")).unwrap()
    }

    #[test]
    fn settings_and_version_decide_which_charts_there_are() {
        #[rustfmt::skip]
        let cases = [
            (NGINX, json!({}), "35.1", true),
            (NGINX, json!({}), "36.0", false),
            (NGINX, json!({"ingress-controller": ["ingress-nginx"]}), "36.0", true),
            (NGINX, json!({"disable": [NGINX]}), "35.1", false),
            (TRAEFIK, json!({}), "35.1", false),
            (TRAEFIK, json!({"ingress-controller": "traefik"}), "35.1", true),
            ("rke2-cilium", json!({"cni": "multus, cilium"}), "35.1", true),
            ("rke2-calico", json!({"cni": "cilium"}), "35.1", false),
            ("ours", json!({}), "35.1", true),
        ];
        for (chart, settings, release, is_there) in cases {
            let reason = why_absent(chart, settings.as_object().unwrap(), version(release));
            assert_eq!(reason.is_none(), is_there, "{chart} {settings} {release}");
        }
    }

    #[test]
    fn newer_releases_retry_a_failed_upgrade() {
        let releases = [
            "33.13", "34.9", "34.10", "35.6", "35.7", "36.2", "36.3", "37.0",
        ]
        .map(version);
        assert_eq!(
            releases.map(reinstalls_on_failure),
            [true, true, false, true, false, true, false, false]
        );
    }
}
