//! Warnings about values that Rancher takes without complaint. Each is given only when the value is
//! new or changed, so that a plan with nothing to do stays quiet.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value as Json;

use super::misfits::misfits;
use super::nulls;
use crate::cluster::Change;
use crate::cluster::spec::node_config::{self, is_never_passed_on, is_passed_on};
use crate::cluster::spec::pointer::{CHARTS, GLOBAL, MANIFEST, SELECTED, VERSION};
use crate::cluster::spec::{in_rke_config, manifest};
use crate::kube::{Object, is_blank, items};
use crate::rancher::{Audience, Version};
use crate::terraform::{Diagnostic, Path};
use crate::wording::listed;

/// A node's plan, which holds the manifest three times over, must fit in one Secret.
const LARGE_MANIFEST: usize = 200 << 10;

/// Servers on which these differ cannot join each other, but documented migrations do change them.
const CRITICAL: [&str; 3] = [
    "disable-cloud-controller",
    "disable-kube-proxy",
    "egress-selector-mode",
];

/// The warnings that need nothing from Rancher. `has_nodes` adds those about a running cluster.
pub fn cautions(change: &Change, what: &str, has_nodes: bool) -> Vec<Diagnostic> {
    let mut warnings = misfits(change, what);
    let mut warn = |summary: &str, detail: String, path: Path| {
        warnings.push(Diagnostic::warning(format!("{what} {summary}"), detail).at(path))
    };
    for (name, member) in [
        ("control_plane_concurrency", "controlPlaneConcurrency"),
        ("worker_concurrency", "workerConcurrency"),
    ] {
        let (before, after) = change.texts(&format!("/spec/rkeConfig/upgradeStrategy/{member}"));
        if after == "0" && before != after {
            let detail = format!(
                "A {name} of \"0\" means no limit, so a change takes all of these nodes down at \
                 once. Use \"1\" for one at a time."
            );
            warn(
                "has unlimited concurrency",
                detail,
                in_rke_config("upgrade_strategy").index(0).attribute(name),
            );
        }
    }
    let size = change.after.text(MANIFEST).len();
    if size > LARGE_MANIFEST && change.changes(MANIFEST) {
        let detail = format!(
            "It is {} KiB. From about 380 KiB, and sometimes far less, Rancher cannot send it to \
             nodes and says so only in its log.",
            size >> 10
        );
        warn(
            "has a large additional_manifest",
            detail,
            in_rke_config("additional_manifest"),
        );
    }
    let (before, after) = change.texts(MANIFEST);
    if before != after
        && let Some(problem) = manifest::hidden(after)
    {
        let detail = format!("additional_manifest {problem}.");
        warn(
            "loses an object of its manifest",
            detail,
            in_rke_config("additional_manifest"),
        );
    }
    let charts = change.after.at(CHARTS).as_object().into_iter().flatten();
    let flat = charts.filter(|(name, values)| {
        let is_indented = name.starts_with(char::is_whitespace);
        (is_indented || !(values.is_object() || values.is_null()))
            && change.before.at(CHARTS)[name] != **values
    });
    let flat = Vec::from_iter(flat.map(|(name, _)| quotable(name.trim())));
    if !flat.is_empty() {
        let detail = format!(
            "Rancher keeps only a mapping under each chart's name, and these stand at the top \
             level: {}. Indent them under their chart, with ordinary spaces.",
            listed(flat)
        );
        warn(
            "has chart_values that belong to no chart",
            detail,
            in_rke_config("chart_values"),
        );
    }
    // A create keeps its nulls.
    let lost = nulls::lost(change.before.at(CHARTS), change.after.at(CHARTS));
    if !lost.is_empty() && !change.before.spec().is_null() {
        let detail = format!(
            "In an update Rancher drops a null on its way to the nodes, so Helm never sees it and \
             the chart's default applies to {}. Set a value that turns it off, such as false or \
             [], or put a HelmChartConfig in additional_manifest instead.",
            listed(lost)
        );
        warn(
            "has a null in chart_values that has no effect",
            detail,
            in_rke_config("chart_values"),
        );
    }
    if !has_nodes {
        return warnings;
    }

    let (before, after) = change.texts(VERSION);
    if Version::parse(before)
        .zip(Version::parse(after))
        .is_some_and(|(before, after)| after < before && after.minors_after(&before) == 0)
    {
        warn(
            "goes back to an older patch",
            format!("{after} is older than {before}. Check that this is meant."),
            "kubernetes_version".into(),
        );
    }
    let common = [&change.before, &change.after].map(node_config::common);
    let values = |key: &str| common.each_ref().map(|settings| settings.get(key).cloned());
    let is_default = |value: &Option<Json>| {
        value
            .as_ref()
            .is_none_or(|value| is_blank(value) || *value == "agent")
    };
    for key in CRITICAL {
        let [before, after] = values(key);
        if before != after && !(is_default(&before) && is_default(&after)) {
            let detail = format!(
                "A server whose {key} differs from the others' cannot join them. Follow RKE2's \
                 migration steps for it."
            );
            warn(
                "changes a critical setting",
                detail,
                in_rke_config("machine_global_config"),
            );
        }
    }
    let [was_aws, is_aws] = values("cloud-provider-name").map(|name| name == Some("aws".into()));
    if was_aws != is_aws {
        let detail = "With cloud-provider-name: aws a node takes its private DNS name, so this \
                      can register every host a second time.";
        warn(
            "may rename its nodes",
            detail.into(),
            in_rke_config("machine_global_config"),
        );
    }
    warnings
}

/// Every setting of the cluster, with the argument that holds it.
pub(super) fn settings(cluster: &Object) -> Vec<(&'static str, &str, &Json)> {
    let selected = items(cluster.at(SELECTED))
        .iter()
        .map(|entry| ("machine_selector_config", &entry["config"]));
    let configs = [("machine_global_config", cluster.at(GLOBAL))]
        .into_iter()
        .chain(selected);
    configs
        .flat_map(|(argument, config)| {
            config
                .as_object()
                .into_iter()
                .flatten()
                .map(move |(key, value)| (argument, key.as_str(), value))
        })
        .collect()
}

fn new_settings(change: &Change) -> Vec<(&'static str, &str, &Json)> {
    let before: HashSet<_> = settings(&change.before).into_iter().collect();
    let mut after = settings(&change.after);
    after.retain(|setting| !before.contains(setting));
    after
}

/// Whether the release list has a say in what the change does.
pub fn changes_settings(change: &Change) -> bool {
    let has_any = |cluster| !settings(cluster).is_empty();
    (change.changes(GLOBAL) || change.changes(SELECTED))
        && (has_any(&change.before) || has_any(&change.after))
}

/// Warns of new settings that will never reach a node. `known` is from the server's release list.
pub fn dropped_settings(
    change: &Change,
    what: &str,
    known: Option<&BTreeMap<String, Audience>>,
) -> Option<Diagnostic> {
    let dropped: Vec<_> = new_settings(change)
        .into_iter()
        .filter_map(|(argument, key, value)| Some((argument, key, why_dropped(key, value, known)?)))
        .collect();
    let (first_argument, ..) = dropped.first()?;
    let lines: Vec<_> = dropped
        .iter()
        .map(|(argument, key, reason)| format!("{} in {argument} {reason}.", quotable(key)))
        .collect();
    Some(
        Diagnostic::warning(
            format!("{what} has settings that Rancher drops silently"),
            lines.join("\n"),
        )
        .at(in_rke_config(first_argument)),
    )
}

fn why_dropped(
    key: &str,
    value: &Json,
    known: Option<&BTreeMap<String, Audience>>,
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
            "is not a setting that Rancher knows for this version; the nearest is {nearest}"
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

/// Where the space after a colon is missing, the key holds a value, which may be a secret.
fn quotable(key: &str) -> String {
    match key.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)) {
        Some(end) => format!("{}…", key.get(..end).unwrap_or_default()),
        None => key.to_owned(),
    }
}
