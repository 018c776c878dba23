//! A version, a setting or a value that the server's release list does not offer. Rancher checks
//! none of them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::iter::once;
use std::time::Duration;

use serde_json::Value as Json;

use super::settings::quotable;
use super::{Finding, Input, Reads};
use crate::cluster::spec::node_config::{Filter, is_never_passed_on, is_passed_on, split_words};
use crate::cluster::spec::pointer::{GLOBAL, SELECTED, VERSION};
use crate::cluster::spec::{Change, in_rke_config};
use crate::kube::{Object, items};
use crate::rancher::{Connection, Distribution, Releases, SettingScope, Version};
use crate::terraform::Diagnostic;
use crate::wording::failure;

/// A check that only warns must not delay a plan for long.
const RELEASES_TIMEOUT: Duration = Duration::from_secs(5);

impl Reads {
    /// Reads the list if it has a say in the change, and notes which nodes get which setting.
    pub(super) async fn read_releases(&mut self, connection: &Connection, change: &Change) {
        let changes_settings = changes_settings(change);
        let version = Version::parse(change.after.text(VERSION));
        let Some(version) = version.filter(|_| changes_settings || change.changes(VERSION)) else {
            return;
        };
        let read = async {
            let rancher = connection.clone()?.briefly().within(RELEASES_TIMEOUT);
            let releases = rancher.releases(version.distribution).await.cloned();
            releases.map_err(|error| failure("read the release list", &error))
        };
        let releases = read.await;
        if let Some(releases) = releases.as_ref().ok().filter(|_| changes_settings) {
            self.rancher_info.filter = Filter::Listed(releases.settings(&version));
        }
        self.releases = Some(releases);
    }
}

/// Warns of what the list lacks.
pub fn check(input: &Input) -> Vec<Finding> {
    let (change, what, reads) = (input.change, input.what, input.reads);
    let mut warnings = match &reads.releases {
        None => return Vec::new(),
        Some(Ok(releases)) => unlisted(change, what, releases),
        Some(Err(_)) if !changes_settings(change) => Vec::new(),
        Some(Err(unread)) => {
            let summary =
                format!("{what}: its settings could not be checked against Rancher's release list");
            let warning = Diagnostic::warning(summary, &unread.detail);
            vec![warning.advise("Rancher silently drops a key that it does not know.")]
        }
    };
    let known = match &reads.rancher_info.filter {
        Filter::Listed(known) => Some(known),
        Filter::Typical => None,
    };
    warnings.extend(dropped_settings(change, what, known));
    Finding::warnings(warnings)
}

fn settings(cluster: &Object) -> Vec<(&'static str, &str, &Json)> {
    let selected = items(cluster.at(SELECTED))
        .iter()
        .map(|entry| ("machine_selector_config", &entry["config"]));
    let mut all = Vec::new();
    for (argument, config) in once(("machine_global_config", cluster.at(GLOBAL))).chain(selected) {
        let members = config.as_object().into_iter().flatten();
        all.extend(members.map(|(key, value)| (argument, key.as_str(), value)));
    }
    all
}

fn new_settings(change: &Change) -> Vec<(&'static str, &str, &Json)> {
    let before: HashSet<_> = settings(&change.before).into_iter().collect();
    let mut after = settings(&change.after);
    after.retain(|setting| !before.contains(setting));
    after
}

/// Whether the release list has a say in what the change does.
fn changes_settings(change: &Change) -> bool {
    let has_any = |cluster| !settings(cluster).is_empty();
    change.changes_configs() && change.sides().into_iter().any(has_any)
}

/// Warns of new settings that will never reach a node. `known` is from the server's release list.
fn dropped_settings(
    change: &Change,
    what: &str,
    known: Option<&BTreeMap<String, SettingScope>>,
) -> Option<Diagnostic> {
    let dropped = new_settings(change)
        .into_iter()
        .filter_map(|(argument, key, value)| {
            let (key, reason) = (quotable(key), why_dropped(key, value, known)?);
            Some((argument, format!("{key} in {argument} {reason}.")))
        });
    let (arguments, lines): (Vec<_>, Vec<_>) = dropped.unzip();
    let summary = format!("{what} has settings that Rancher drops silently");
    Some(Diagnostic::warning(summary, lines.join("\n")).at(in_rke_config(arguments.first()?)))
}

fn why_dropped(
    key: &str,
    value: &Json,
    known: Option<&BTreeMap<String, SettingScope>>,
) -> Option<String> {
    let is_listed = known.map(|known| known.contains_key(key));
    if is_listed != Some(true) && is_never_passed_on(key) {
        return Some(
            "is valid in RKE2, but Rancher does not pass it on; deliver it in a config.yaml.d \
             file with machine_selector_files"
                .into(),
        );
    }
    if let Some(known) = known.filter(|_| is_listed == Some(false)) {
        let nearest = known
            .keys()
            .min_by_key(|candidate| strsim::damerau_levenshtein(key, candidate))?;
        return Some(format!(
            "is not a setting that Rancher knows for this version, so nodes do not get it; the \
             most similar name is {nearest}"
        ));
    }
    match value {
        Json::Number(_) => Some(
            "is a number, and only strings, booleans and lists are passed on; put it in quotes"
                .into(),
        ),
        _ if !is_passed_on(value) => {
            Some("is empty or a map, and only strings, booleans and lists are passed on".into())
        }
        _ if key.ends_with("-arg") && items(value).iter().any(Json::is_object) => {
            Some("has an item that YAML reads as a map; write key=value".into())
        }
        _ => None,
    }
}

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
fn unlisted(change: &Change, what: &str, releases: &Releases) -> Vec<Diagnostic> {
    let version = Version::parse(change.after.text(VERSION))
        .filter(|version| change.changes(VERSION) && releases.get(version).is_none())
        .and_then(|version| version_warning(&version, what, releases));
    let known =
        BTreeSet::from_iter(unlisted_in(&change.before, releases).map(|(setting, _)| setting));
    let new = unlisted_in(&change.after, releases).filter(|(setting, _)| !known.contains(setting));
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
type Setting<'a> = (&'static str, &'a str, &'a str);

/// Each value that the cluster's own version does not take, with what to say of it.
fn unlisted_in<'a>(
    cluster: &'a Object,
    releases: &'a Releases,
) -> impl Iterator<Item = (Setting<'a>, String)> {
    let version = Version::parse(cluster.text(VERSION));
    let of_setting = move |(argument, key, value): (&'static str, &'a str, &'a Json)| {
        let version = version?;
        let listed = releases.options(&version, key);
        let mut valid = BTreeSet::from_iter(listed.into_iter().flat_map(split_words));
        if valid.is_empty() {
            return None;
        }
        valid.extend(also_valid(version.distribution, key).split_whitespace());
        let texts = items(value).iter().chain([value]).filter_map(Json::as_str);
        let given = Vec::from_iter(texts.flat_map(split_words));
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
    use crate::cluster::spec::fixtures::{change, with_version};
    use crate::rancher::Release;

    const OLD: &str = "v1.30.5+rke2r1";
    const NEW: &str = "v1.31.1+rke2r1";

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
        let change = Change::new(before.clone(), after.clone());
        unlisted(&change, "It", &Releases(releases.into()))
    }

    #[test]
    fn an_unlisted_value_is_warned_of_once_at_its_argument_and_never_quoted() {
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
                let after = with_version(NEW, &config);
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
        let before = with_version(OLD, &config);
        assert_eq!(warnings(&Object::default(), &before), []);
        assert_eq!(warnings(&before, &with_version(NEW, &config)).len(), 1);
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
            let after = with_version(version, &config);
            let [warning] = warnings(&Object::default(), &after).try_into().unwrap();
            assert!(warning.detail.contains(&format!("mean {nearest}?")));
            assert_eq!(warnings(&after, &after), []);
        }
    }

    #[test]
    fn dropped_settings_are_warned_of_once() {
        let known =
            BTreeMap::from(["cni", "kubelet-arg"].map(|key| (key.into(), SettingScope::AllNodes)));
        #[rustfmt::skip]
        let cases = [
            (json!({"kubelet-args": ["v=2"]}), "similar name is kubelet-arg"),
            (json!({"kubelet-arg+": ["v=2"]}), "similar name is kubelet-arg"),
            (json!({"write-kubeconfig-mode": "0644"}), "Rancher does not pass it on"),
            (json!({"etcd-s3-bucket": "b"}), "Rancher does not pass it on"),
            (json!({"cni": 1}), "is a number"),
            (json!({"cni": {"a": "b"}}), "is empty or a map"),
            (json!({"kubelet-arg": [{"v": 2}]}), "write key=value"),
            (json!({"kubelet-arg": ["v=2"], "cni": "calico"}), ""),
        ];
        for (settings, expected) in cases {
            for edit in [
                ("machineGlobalConfig", settings.clone()),
                ("machineSelectorConfig", json!([{"config": settings}])),
            ] {
                let change = change(&[edit]);
                let warning = dropped_settings(&change, "It", Some(&known));
                assert_eq!(warning.is_none(), expected.is_empty(), "{settings}");
                if let Some(warning) = warning {
                    assert!(warning.detail.contains(expected), "{warning:?}");
                }
                assert!(
                    dropped_settings(&Change::none(&change.after), "It", Some(&known)).is_none()
                );
            }
        }
    }
}
