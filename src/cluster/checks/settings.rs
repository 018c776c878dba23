//! Warnings about values that Rancher takes without complaint. Each is given only when the value is
//! new or changed, so that a plan with nothing to do stays quiet.

use serde_json::Value as Json;

use super::{Finding, Input};
use crate::cluster::spec::pointer::{CHARTS, MANIFEST, VERSION};
use crate::cluster::spec::{Change, in_rke_config, node_config, nulls};
use crate::cluster::state::ClusterState;
use crate::kube::is_blank;
use crate::rancher::Version;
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

pub fn check(input: &Input) -> Vec<Finding> {
    let is_update = input.update().is_some();
    let has_nodes = input
        .state
        .map_or(is_update, ClusterState::may_have_machines);
    Finding::warnings(setting_warnings(input.change, input.what, has_nodes))
}

/// `has_nodes` adds those about a running cluster.
fn setting_warnings(change: &Change, what: &str, has_nodes: bool) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    let mut warn = |summary: &str, detail: String, path: &Path| {
        warnings.push(Diagnostic::warning(format!("{what} {summary}"), detail).at(path.clone()))
    };
    let in_manifest = in_rke_config("additional_manifest");
    let in_charts = in_rke_config("chart_values");
    let in_global = in_rke_config("machine_global_config");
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
            let path = in_rke_config("upgrade_strategy").index(0).attribute(name);
            warn("has unlimited concurrency", detail, &path);
        }
    }
    let (before, after) = change.texts(MANIFEST);
    if after.len() > LARGE_MANIFEST && before != after {
        let detail = format!(
            "It is {} KiB. From about 380 KiB, and sometimes far less, Rancher cannot send it to \
             nodes and says so only in its log.",
            after.len() >> 10
        );
        warn("has a large additional_manifest", detail, &in_manifest);
    }
    // A create keeps its nulls.
    let lost = nulls::lost(change.before.at(CHARTS), change.after.at(CHARTS));
    if !lost.is_empty() && !change.before.spec().is_null() {
        let detail = format!(
            "In an update Rancher drops a null on its way to the nodes, so Helm never sees it and \
             the chart's default applies to {}. Set a value that turns it off, such as false or \
             [], or move all of that chart's values to a HelmChartConfig in additional_manifest, and \
             take its key out of chart_values.",
            listed(lost)
        );
        warn(
            "has a null in chart_values that has no effect",
            detail,
            &in_charts,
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
            format!("{after} is older than {before}. Check that you intend to downgrade."),
            &Path::from("kubernetes_version"),
        );
    }
    let common = change.sides().map(node_config::common);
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
            warn("changes a critical setting", detail, &in_global);
        }
    }
    let [was_aws, is_aws] = values("cloud-provider-name").map(|name| name == Some("aws".into()));
    if was_aws != is_aws {
        let detail = "With cloud-provider-name: aws a node takes its private DNS name, so this \
                      can register every host a second time.";
        warn("may rename its nodes", detail.into(), &in_global);
    }
    warnings
}

/// Where the space after a colon is missing, the key holds a value, which may be a secret.
pub(super) fn quotable(key: &str) -> String {
    match key.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)) {
        Some(end) => format!("{}…", key.get(..end).unwrap_or_default()),
        None => key.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::change;

    #[test]
    fn risky_values_are_warned_of_once() {
        let large = format!("kind: List\n#{}", "x".repeat(201 << 10));
        #[rustfmt::skip]
        let cases = [
            ("upgradeStrategy/workerConcurrency", json!("0"), "has unlimited concurrency"),
            ("upgradeStrategy/controlPlaneConcurrency", json!("0"), "has unlimited concurrency"),
            ("upgradeStrategy/workerConcurrency", json!("10"), ""),
            ("additionalManifest", json!(large), "has a large additional_manifest"),
            ("/spec/kubernetesVersion", json!("v1.30.4+rke2r1"), "goes back to an older patch"),
            ("machineGlobalConfig/disable-kube-proxy", json!(true), "changes a critical setting"),
            ("machineGlobalConfig/disable-kube-proxy", json!(false), ""),
            ("machineGlobalConfig/cloud-provider-name", json!("aws"), "may rename its nodes"),
            ("chartValues/a", json!({"b": null}), "has a null in chart_values that has no effect"),
        ];
        for (path, value, expected) in cases {
            let change = change(&[(path, value)]);
            let warnings = setting_warnings(&change, "It", true);
            let summaries = String::from_iter(warnings.into_iter().map(|one| one.summary));
            assert_eq!(summaries.trim_start_matches("It "), expected, "{path}");
            let settled = Change::none(&change.after);
            assert_eq!(setting_warnings(&settled, "It", true), [], "{path}");
        }
    }
}
