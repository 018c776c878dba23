//! A version, or a value of a setting, that the server's release list does not offer. Rancher
//! passes both on unchecked.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::cautions::settings;
use crate::cluster::Change;
use crate::cluster::spec::in_rke_config;
use crate::cluster::spec::pointer::VERSION;
use crate::kube::{Object, items};
use crate::rancher::{Distribution, Releases, Version};
use crate::terraform::Diagnostic;

/// It takes the name of any manifest on a server, so only a near miss is likely to be a mistake.
const OPEN_ENDED: &str = "disable";

/// The list has what the dashboard offers. These work too, by RKE2's `pkg/cli` and its charts.
fn also_valid(distribution: Distribution, key: &str) -> &'static str {
    match (distribution, key) {
        (Distribution::Rke2, "disable") => {
            "harvester-cloud-provider harvester-csi-driver rancher-vsphere-cpi rancher-vsphere-csi \
             rke2-calico rke2-calico-crd rke2-canal rke2-cilium rke2-coredns rke2-flannel \
             rke2-ingress-nginx rke2-metrics-server rke2-multus rke2-ovirt-csi-driver \
             rke2-runtimeclasses rke2-security-responder rke2-snapshot-controller \
             rke2-snapshot-controller-crd rke2-snapshot-validation-webhook rke2-traefik \
             rke2-traefik-crd"
        }
        (Distribution::K3s, "disable") => {
            "ccm coredns local-storage metrics-server runtimes servicelb traefik"
        }
        (_, "cloud-provider-name") => "external gce openstack ovirt vsphere",
        (_, "cni") => "none flannel",
        (_, "flannel-backend") => "none wireguard-native",
        (_, "ingress-controller") => "none ingress-nginx traefik",
        (_, "profile") => "etcd",
        _ => "",
    }
}

/// A warning for each that the change brings. None quotes a setting's value.
pub fn unlisted(change: &Change, what: &str, releases: &Releases) -> Vec<Diagnostic> {
    let version = Version::parse(change.after.text(VERSION))
        .filter(|version| change.changes(VERSION) && releases.get(version).is_none())
        .and_then(|version| version_warning(&version, what, releases));
    let known = BTreeSet::from_iter(strays(&change.before, releases).map(|(stray, _)| stray));
    let new = strays(&change.after, releases).filter(|(stray, _)| !known.contains(stray));
    let values = new.map(|((argument, ..), detail)| {
        let summary = format!("{what} has a value that Rancher's release list does not offer");
        Diagnostic::warning(summary, detail).at(in_rke_config(argument))
    });
    version.into_iter().chain(values).collect()
}

fn version_warning(version: &Version, what: &str, releases: &Releases) -> Option<Diagnostic> {
    let offered = releases.0.iter().rev().map(|release| release.version);
    let nearest = offered.min_by_key(|offered| {
        let minors = offered.minors_after(version).abs();
        (minors, offered.patch.abs_diff(version.patch))
    })?;
    let warning = Diagnostic::warning(
        format!("{what} has a version that this Rancher does not offer"),
        format!(
            "{version} is not in its release list. Did you mean {nearest}? Rancher tries it \
             anyway, and if no such release exists, nodes fail to install it."
        ),
    );
    let advice = "The data source rke2_versions has the list.";
    Some(warning.advise(advice).at("kubernetes_version"))
}

/// The argument, key and word of a value.
type Stray<'a> = (&'static str, &'a str, &'a str);

/// Each value that the cluster's own version does not take, with what to say of it.
fn strays<'a>(
    cluster: &'a Object,
    releases: &'a Releases,
) -> impl Iterator<Item = (Stray<'a>, String)> {
    let version = Version::parse(cluster.text(VERSION));
    let of_setting = move |(argument, key, value): (&'static str, &'a str, &'a Json)| {
        let version = version?;
        let listed = releases.options(&version, key);
        let mut valid = BTreeSet::from_iter(listed.into_iter().flat_map(words));
        if valid.is_empty() {
            return None;
        }
        valid.extend(also_valid(version.distribution, key).split_whitespace());
        let texts = items(value).iter().chain([value]).filter_map(Json::as_str);
        let given = Vec::from_iter(texts.flat_map(words));
        let is_alone = given.len() == 1;
        Some((1..).zip(given).filter_map(move |(position, word)| {
            let advice = advice(key, word, &valid)?;
            let subject = match is_alone {
                true => "The value".to_owned(),
                false => format!("Item {position}"),
            };
            let detail =
                format!("{subject} of {key} in {argument} is unknown to {version}. {advice}");
            Some(((argument, key, word), detail))
        }))
    };
    let settings = settings(cluster).into_iter();
    settings.filter_map(of_setting).flatten()
}

/// RKE2 reads `multus,canal` as it does a list of the two.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(',').map(str::trim);
    words.filter(|word| !word.is_empty())
}

/// `None` if there is no reason to doubt the word.
fn advice(key: &str, word: &str, valid: &BTreeSet<&str>) -> Option<String> {
    if valid.contains(word) {
        return None;
    }
    let word = word.to_lowercase();
    let near = valid
        .iter()
        .map(|candidate| (distance(&word, candidate), candidate))
        .filter(|(distance, _)| *distance <= (word.len() / 3).min(2));
    match near.min() {
        Some((_, nearest)) => Some(format!("Did you mean {nearest}?")),
        None if key == OPEN_ENDED => None,
        None => {
            let valid = Vec::from_iter(valid.iter().copied()).join(", ");
            Some(format!("The known values are {valid}."))
        }
    }
}

/// In keystrokes. Leaving out or swapping whole parts, as in `nginx-ingress`, counts as one.
fn distance(word: &str, candidate: &str) -> usize {
    let [word, candidate] = [word, candidate].map(|name| name.trim_start_matches("rke2-"));
    let parts = Vec::from_iter(candidate.split('-'));
    let keystrokes = strsim::damerau_levenshtein(word, candidate);
    match word.split(['-', '_']).all(|part| parts.contains(&part)) {
        true => keystrokes.min(1),
        false => keystrokes,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rancher::Release;

    const OLD: &str = "v1.30.5+rke2r1";
    const NEW: &str = "v1.31.1+rke2r1";

    fn cluster(version: &str, config: &Json) -> Object {
        Object(json!({"spec": {"kubernetesVersion": version, "rkeConfig": config}}))
    }

    fn warnings(before: &Object, after: &Object) -> Vec<Diagnostic> {
        let releases = [(OLD, ["cis", "cis-1.23"].as_slice()), (NEW, &["cis"])];
        let releases = releases.map(|(version, profiles)| {
            let entry = json!({
                "version": version,
                "serverArgs": {
                    "cni": {"options": ["canal", "cilium", "multus,canal"]},
                    "disable": {"options": ["rke2-coredns", "rke2-ingress-nginx"]},
                    "tls-san": {"type": "array"},
                },
                "agentArgs": {"profile": {"options": profiles}},
            });
            Release::parse(&entry).unwrap()
        });
        let [before, after] = [before, after].map(Object::clone);
        unlisted(&Change { before, after }, "It", &Releases(releases.into()))
    }

    #[test]
    fn a_stray_value_is_warned_of_once_at_its_argument_and_never_quoted() {
        #[rustfmt::skip]
        let cases = [
            (json!({"profile": "ciss"}), "Did you mean cis?"),
            (json!({"profile": "CIS"}), "Did you mean cis?"),
            (json!({"profile": "hunter2"}), "The known values are cis, etcd."),
            (json!({"cni": "multus,cillium"}), "Item 2 of cni"),
            (json!({"disable": ["rke2-coredns", "rke2-ingres-nginx"]}), "mean rke2-ingress-nginx?"),
            (json!({"disable": ["rke2-nginx-ingress"]}), "mean rke2-ingress-nginx?"),
            (json!({"disable": "metrics-server"}), "mean rke2-metrics-server?"),
            (json!({"disable": ["rke2-snapshot-controller", "rke2-canal", "our-addon"]}), ""),
            (json!({"cni": ["multus", "cilium"], "profile": "etcd"}), ""),
            (json!({"cni": "none", "profile": "", "tls-san": ["a"], "other": "b"}), ""),
            (json!({"cni": "multus, canal", "profile": null}), ""),
        ];
        for (settings, expected) in cases {
            let global = json!({"machineGlobalConfig": settings});
            let selected = json!({"machineSelectorConfig": [{"config": settings}]});
            for (argument, config) in [
                ("machine_global_config", global),
                ("machine_selector_config", selected),
            ] {
                let after = cluster(NEW, &config);
                let said = warnings(&Object::default(), &after);
                assert_eq!(said.len(), usize::from(!expected.is_empty()), "{settings}");
                for Diagnostic { detail, path, .. } in said {
                    assert!(detail.contains(expected), "{detail}");
                    assert!(!detail.contains("hunter2"));
                    assert_eq!(path, in_rke_config(argument));
                }
                assert_eq!(warnings(&after, &after), []);
            }
        }
    }

    #[test]
    fn an_upgrade_is_warned_of_a_value_that_it_leaves_behind() {
        let config = json!({"machineGlobalConfig": {"profile": "cis-1.23"}});
        let before = cluster(OLD, &config);
        assert_eq!(warnings(&Object::default(), &before), []);
        assert_eq!(warnings(&before, &cluster(NEW, &config)).len(), 1);
    }

    #[test]
    fn a_version_that_is_not_offered_is_warned_of_once() {
        // For such a version, what any release takes is valid.
        let config = json!({"machineGlobalConfig": {"profile": "cis-1.23"}});
        for (version, nearest) in [
            ("v1.30.55+rke2r1", OLD),
            ("v1.31.1+rke2r9", NEW),
            ("v1.41.5+rke2r1", NEW),
        ] {
            let after = cluster(version, &config);
            let [warning] = warnings(&Object::default(), &after).try_into().unwrap();
            assert!(warning.detail.contains(&format!("mean {nearest}?")));
            assert_eq!(warnings(&after, &after), []);
        }
    }
}
