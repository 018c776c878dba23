//! A version, a setting or a value that the server's release list does not offer. Rancher checks
//! none of them.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::once;
use std::time::Duration;

use serde_json::Value as Json;

use super::settings::quotable;
use super::{Finding, Input, Problem, Problems, Reads};
use crate::cluster::plan::UnsafeChange;
use crate::cluster::spec::node_config::{Filter, is_never_passed_on, is_passed_on, split_words};
use crate::cluster::spec::pointer::{GLOBAL, SELECTED, VERSION};
use crate::cluster::spec::{Change, in_rke_config};
use crate::kube::{Object, items};
use crate::rancher::{Connection, Distribution, Releases, SettingScope, Version};
use crate::seal;
use crate::terraform::Diagnostic;
use crate::wording::failure;

/// Without the list a plan goes on with a warning, so it does not wait long for it.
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

/// Refuses what is certain to be dropped or to stop a server, and warns of what else the list lacks.
pub fn check(input: &Input) -> Vec<Finding> {
    let (change, what, reads) = (input.change, input.what, input.reads);
    let mut findings = Finding::warnings(match &reads.releases {
        None => return Vec::new(),
        Some(Ok(releases)) => version_warning(change, what, releases),
        Some(Err(_)) if !changes_settings(change) => None,
        Some(Err(unread)) => {
            let summary =
                format!("{what}: its settings could not be checked against Rancher's release list");
            let warning = Diagnostic::warning(summary, &unread.detail);
            Some(warning.advise("Rancher silently drops a key that it does not know."))
        }
    });
    let of = |find: &dyn Fn(&Object) -> Vec<Problem>| Problems::between(change.sides().map(find));
    if let Some(Ok(releases)) = &reads.releases {
        let summary = "has a value that Rancher's release list does not offer";
        let fatal = of(&|cluster| unlisted(cluster, releases, true));
        findings.extend(fatal.refuse(input, UnsafeChange::FatalSetting, summary));
        findings.extend(of(&|cluster| unlisted(cluster, releases, false)).warn(input, summary));
    }
    // With the version unknown, the list is that of another.
    let is_certain = !input.planned().get("kubernetes_version").is_unknown();
    let known = match &reads.rancher_info.filter {
        Filter::Listed(known) if is_certain => Some(known),
        _ => None,
    };
    let summary = "has settings that Rancher drops silently";
    let dropped = of(&|cluster| dropped(cluster, known));
    findings.extend(dropped.refuse(input, UnsafeChange::InvalidValue, summary));
    findings.extend(of(&empty).warn(input, "has settings without a value"));
    findings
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

/// Whether the release list has a say in what the change does.
fn changes_settings(change: &Change) -> bool {
    let has_any = |cluster| !settings(cluster).is_empty();
    change.changes_configs() && change.sides().into_iter().any(has_any)
}

/// The settings that never reach a node. `known` is from the server's release list.
fn dropped(cluster: &Object, known: Option<&BTreeMap<String, SettingScope>>) -> Vec<Problem> {
    let given = settings(cluster).into_iter().filter(|it| !it.2.is_null());
    let problem = |(argument, key, value): (_, &str, &Json)| {
        let message = format!(
            "{} in {argument} {}.",
            quotable(key),
            why_dropped(key, value, known)?
        );
        Some(Problem::new(in_rke_config(argument), message).with_id(format!("{argument} {key}")))
    };
    given.filter_map(problem).collect()
}

/// Modules write null for what they leave unset, so it is no fault.
fn empty(cluster: &Object) -> Vec<Problem> {
    let empty = settings(cluster).into_iter().filter(|it| it.2.is_null());
    let problem = |(argument, key, _)| {
        let message = format!(
            "{} in {argument} is empty, so nodes do not get it.",
            quotable(key)
        );
        Problem::new(in_rke_config(argument), message)
    };
    empty.map(problem).collect()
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
            Some("is a map, and only strings, booleans and lists are passed on".into())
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
        _ => "",
    }
}

/// RKE2 exits on any other value of these than its own. `fatal_settings` has `profile`.
const CLOSED: [&str; 2] = ["cni", "ingress-controller"];

fn version_warning(change: &Change, what: &str, releases: &Releases) -> Option<Diagnostic> {
    let version = &Version::parse(change.after.text(VERSION))
        .filter(|version| change.changes(VERSION) && releases.get(version).is_none())?;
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

/// Each value that the cluster's own version does not take, of the keys that are or are not
/// [`CLOSED`]. None is quoted.
fn unlisted<'a>(cluster: &'a Object, releases: &'a Releases, is_closed: bool) -> Vec<Problem> {
    let version = Version::parse(cluster.text(VERSION));
    let of_setting = move |(argument, key, value): (&'static str, &'a str, &'a Json)| {
        let version = version?;
        let listed = releases.options(&version, key);
        let mut valid = BTreeSet::from_iter(listed.into_iter().flat_map(split_words));
        if valid.is_empty() || key == "profile" || CLOSED.contains(&key) != is_closed {
            return None;
        }
        valid.extend(also_valid(version.distribution, key).split_whitespace());
        let texts = items(value).iter().chain([value]).filter_map(Json::as_str);
        let texts = texts.filter(|text| !seal::is_sealed(text));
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
            Some(Problem::new(in_rke_config(argument), detail).with_id(format!("{key} {word}")))
        }))
    };
    let settings = settings(cluster).into_iter();
    settings.filter_map(of_setting).flatten().collect()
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
    use crate::cluster::checks::tests::said_after;
    use crate::cluster::spec::fixtures::with_version;
    use crate::rancher::Release;

    const OLD: &str = "v1.30.5+rke2r1";
    const NEW: &str = "v1.31.1+rke2r1";

    fn said(before: &Object, after: &Object) -> String {
        let releases = [(OLD, ["aws", "azure"].as_slice()), (NEW, &["aws"])];
        let releases = releases.map(|(version, clouds)| {
            let entry = json!({
                "version": version,
                "serverArgs": {
                    "cni": {"options": ["canal", "cilium", "multus,canal"]},
                    "disable": {"options": ["rke2-coredns", "rke2-ingress-nginx"]},
                },
                "agentArgs": {"cloud-provider-name": {"options": clouds}, "kubelet-arg": {}, "profile": {}},
            });
            Release::parse(&entry).unwrap()
        });
        let (releases, mut reads) = (Releases(releases.into()), Reads::default());
        let version = Version::parse(after.text(VERSION)).unwrap();
        reads.rancher_info.filter = Filter::Listed(releases.settings(&version));
        reads.releases = Some(Ok(releases));
        said_after(
            &reads,
            check,
            &Change::new(before.clone(), after.clone()),
            None,
        )
    }

    #[test]
    fn what_is_certain_is_refused_and_the_rest_warned_of_and_no_value_is_quoted() {
        let (refused, warned) = (true, false);
        #[rustfmt::skip]
        let cases = [
            (json!({"profil": "cis"}), refused, "similar name is profile"),
            (json!({"kubelet-arg+": ["v=2"]}), refused, "similar name is kubelet-arg"),
            (json!({"write-kubeconfig-mode": "0644"}), refused, "Rancher does not pass it on"),
            (json!({"etcd-s3-bucket": "hunter2"}), refused, "Rancher does not pass it on"),
            (json!({"cni": 1}), refused, "is a number"),
            (json!({"cni": {"a": "b"}}), refused, "is a map"),
            (json!({"kubelet-arg": [{"v": 2}]}), refused, "write key=value"),
            (json!({"cni": "multus,cillium"}), refused, "Item 2 of cni"),
            (json!({"cni": "hunter2"}), refused, "The known values are canal, cilium"),
            (json!({"cni": null, "other": null}), warned, "is empty"),
            (json!({"cloud-provider-name": "AWS"}), warned, "Did you mean aws?"),
            (json!({"disable": ["rke2-coredns", "rke2-ingres-nginx"]}), warned, "mean rke2-ingress-nginx?"),
            (json!({"disable": ["rke2-nginx-ingress"]}), warned, "mean rke2-ingress-nginx?"),
            (json!({"disable": "metrics-server"}), warned, "mean rke2-metrics-server?"),
            (json!({"disable": ["rke2-snapshot-controller", "rke2-canal", "our-addon"]}), warned, ""),
            (json!({"cni": ["multus", "cilium"], "kubelet-arg": ["v=2"]}), warned, ""),
            (json!({"cni": "none", "profile": ""}), warned, ""),
        ];
        for (settings, is_refused, expected) in cases {
            let global = json!({"machineGlobalConfig": settings});
            let selected = json!({"machineSelectorConfig": [{"config": settings}]});
            for config in [global, selected] {
                let after = with_version(NEW, &config);
                let first = said(&Object::default(), &after);
                assert_eq!(first.is_empty(), expected.is_empty(), "{settings}: {first}");
                assert!(
                    first.contains(expected) && !first.contains("hunter2"),
                    "{first}"
                );
                assert!(
                    first.is_empty() || first.starts_with("Warning") != is_refused,
                    "{first}"
                );
                assert_eq!(said(&after, &after), "");
            }
        }
    }

    #[test]
    fn an_upgrade_is_warned_of_a_value_that_it_leaves_behind() {
        let config = json!({"machineGlobalConfig": {"cloud-provider-name": "azure"}});
        let before = with_version(OLD, &config);
        assert_eq!(said(&Object::default(), &before), "");
        assert!(said(&before, &with_version(NEW, &config)).starts_with("Warning"));
    }

    #[test]
    fn a_version_that_is_not_offered_is_warned_of_once() {
        // For such a version, what any release takes is valid.
        let config = json!({"machineGlobalConfig": {"cloud-provider-name": "azure"}});
        for (version, nearest) in [
            ("v1.30.55+rke2r1", OLD),
            ("v1.31.1+rke2r9", NEW),
            ("v1.41.5+rke2r1", NEW),
        ] {
            let after = with_version(version, &config);
            let warning = said(&Object::default(), &after);
            assert!(warning.contains(&format!("mean {nearest}?")) && !warning.contains("cloud-"));
            assert_eq!(said(&after, &after), "");
        }
    }
}
