//! `fatal_setting`: settings with which a node does not start. Rancher passes them on unread.

mod arguments;
mod profile;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashSet;

use arguments::Verdict;

use super::{Finding, Input, Problem, Problems};
use crate::cluster::plan::UnsafeChange;
use crate::cluster::plan::effects::NodeSettings;
use crate::cluster::spec::components::{Component, Table};
use crate::cluster::spec::pointer::VERSION;
use crate::cluster::spec::{Change, node_config};
use crate::kube::Object;
use crate::rancher::Version;

pub fn check(input: &Input) -> Vec<Finding> {
    if !input.has_known_settings() {
        return Vec::new();
    }
    let (change, nodes) = (input.change, NodeSettings::of(input.change));
    let versions = change.sides().map(|it| Version::parse(it.text(VERSION)));
    let judge = |versions| judge_arguments(change, &nodes, versions);
    let verdicts = judge(versions);
    let of_verdicts = |part: fn(&Verdict) -> &Vec<Problem>| {
        (verdicts.iter()).map(move |sides| sides.each_ref().map(|it| part(it).clone()))
    };
    let of_nodes = |rule: fn(&NodeSettings, Version) -> Vec<Problem>| {
        let side = move |node, version: Option<_>| version.map(|version| rule(node, version));
        (nodes.iter()).map(move |it| [0, 1].map(|i| side(&it[i], versions[i]).unwrap_or_default()))
    };

    let fatal: Problems = of_verdicts(|verdict| &verdict.fatal)
        .chain(of_nodes(profile::fatal))
        .chain(of_nodes(values::fatal))
        .collect();
    let doubtful: Problems = of_verdicts(|verdict| &verdict.doubtful)
        .chain(of_nodes(values::doubtful))
        .collect();
    let next = versions.map(|version| version.map(Version::next_minor));
    let mut coming = Problems::default();
    if fatal.new.is_empty() && fatal.held.is_empty() && is_in_table(next[1]) {
        coming = (judge(next).into_iter().map(|it| it.map(|it| it.fatal))).collect();
    }
    let mut findings = fatal.refuse(
        input,
        UnsafeChange::FatalSetting,
        "has settings with which nodes do not start",
    );
    findings.extend(doubtful.warn(input, "has settings that may stop its nodes"));
    findings.extend(coming.warn(
        input,
        "has settings that must go before its next minor upgrade",
    ));
    findings.extend(profile::host_warning(input, &nodes));
    findings
}

fn is_in_table(version: Option<Version>) -> bool {
    version
        .and_then(Table::of)
        .is_some_and(|it| !it.is_outdated)
}

/// Before and after, for each list that some kind of node gives to a component.
fn judge_arguments(
    change: &Change,
    nodes: &[[NodeSettings; 2]],
    versions: [Option<Version>; 2],
) -> Vec<[Verdict; 2]> {
    let mut verdicts = Vec::new();
    for component in Component::ALL {
        let (key, mut seen) = (component.key(), HashSet::new());
        let is_on = change.sides().map(|side| !is_disabled(component, side));
        let running = nodes.iter().filter(|it| component.runs_on(&it[1].roles));
        for node in running.filter(|it| seen.insert(it.each_ref().map(|side| side.get(&key)))) {
            verdicts.push([0, 1].map(|side| match versions[side] {
                Some(version) if is_on[side] => arguments::judge(component, &node[side], version),
                _ => Verdict::default(),
            }));
        }
    }
    verdicts
}

/// Workers do as the servers say.
fn is_disabled(component: Component, cluster: &Object) -> bool {
    let key = match component {
        Component::KubeProxy => "disable-kube-proxy",
        Component::KubeScheduler => "disable-scheduler",
        _ => return false,
    };
    let variants = node_config::variants(cluster);
    (variants.iter()).any(|settings| {
        settings
            .get(key)
            .is_some_and(|it| it == true || it == "true")
    })
}
