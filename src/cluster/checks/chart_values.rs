//! What a plan says of charts that go, and of values that configure nothing or put the network at
//! risk.

use super::{Finding, Input, Subject};
use crate::cluster::plan::{ChartId, SYSTEM, effects};
use crate::cluster::spec::bundled::{self, Carries};
use crate::cluster::spec::charts::{self, normalize_values};
use crate::cluster::spec::pointer::{CHARTS, MANIFEST, VERSION};
use crate::cluster::spec::{Change, in_rke_config, manifest, node_config, owners};
use crate::rancher::workload::HELM_CHART;
use crate::rancher::{Cluster, Rancher, Version};
use crate::terraform::Diagnostic;
use crate::wording::listed_if_any;

pub fn check(input: &Input) -> Vec<Finding> {
    let (change, what, reads) = (input.change, input.what, input.reads);
    Finding::warnings(match (input.subject, input.state) {
        (Subject::Update(_), Some(state)) if state.cluster.has_been_ready() => {
            let absent = reads.absent_charts.iter();
            let line = |name| format!("{name}: there is no HelmChart of that name in {SYSTEM}.");
            (absence(absent.map(line), what).into_iter())
                .chain(reinstall_warning(change, what))
                .chain(uninstall_warning(change, what))
                .chain(owners_warning(change, what))
                .collect()
        }
        (Subject::Update(_), Some(_)) => Vec::from_iter(absent_by_settings(change, what)),
        (Subject::Create(planned), _) => {
            // An unknown setting may be the one that chooses the chart.
            let is_known = |name| !planned.block("rke_config").get(name).has_unknown();
            let are_known =
                is_known("machine_global_config") && is_known("machine_selector_config");
            Vec::from_iter(absent_by_settings(change, what).filter(|_| are_known))
        }
        _ => Vec::new(),
    })
}

/// A cluster that cannot be read is left to the apply's wait, which says so.
pub(super) async fn read_absent(rancher: &Rancher, change: &Change) -> Vec<String> {
    let (cluster, mut absent) = (Cluster(change.before.clone()), Vec::new());
    let valued = newly_valued(change);
    // The same change may switch a chart on.
    let keeps_charts = !change.changes(VERSION) && !change.changes_configs();
    if !valued.is_empty()
        && keeps_charts
        && cluster.has_been_ready()
        && let Ok(workload) = rancher.workload(&cluster).await
    {
        for name in valued {
            if workload.find(HELM_CHART, SYSTEM, &name).await == Ok(None) {
                absent.push(name);
            }
        }
    }
    absent
}

fn absent_by_settings(change: &Change, what: &str) -> Option<Diagnostic> {
    let version = Version::parse(change.after.text(VERSION))?;
    let variants = node_config::variants(&change.after);
    let absent = newly_valued(change).into_iter().filter_map(|name| {
        let reasons = variants
            .iter()
            .map(|settings| charts::why_absent(&name, settings, version));
        let reason = reasons.reduce(Option::and)??;
        Some(format!("{name}: {reason}."))
    });
    absence(absent, what)
}

/// The charts that get other values, and that the manifest does not bring.
fn newly_valued(change: &Change) -> Vec<String> {
    let mut names = effects::changed_charts(change);
    names.retain(|name| {
        let values = normalize_values(&change.after.at(CHARTS)[name]);
        ChartId::new(SYSTEM, name).is_some() && values.is_some_and(|values| values.is_object())
    });
    if !names.is_empty() {
        let declared = manifest::contents(change.after.text(MANIFEST));
        for chart in declared.keys().filter(|id| id.kind == HELM_CHART.name) {
            names.retain(|name| *name != chart.name);
        }
    }
    names
}

fn absence(lines: impl Iterator<Item = String>, what: &str) -> Option<Diagnostic> {
    let detail = lines.reduce(|all, line| format!("{all}\n{line}"))?;
    let summary = format!("{what} has values for a chart that it does not have");
    let warning = Diagnostic::warning(summary, detail).advise("They configure nothing.");
    Some(warning.at(in_rke_config("chart_values")))
}

/// Of what Rancher holds already. `two_owners` refuses any other.
fn owners_warning(change: &Change, what: &str) -> Option<Diagnostic> {
    let [mut held, staying] = change.sides().map(owners::contested);
    held.retain(|id, _| staying.contains_key(id));
    let summary = format!("{what} has an object with two owners");
    let advice = "The two definitions overwrite each other. A change to either is refused until \
                  you remove one.";
    Some(Diagnostic::warning(summary, owners::describe(&held)?).advise(advice))
}

/// `bundled_charts` names them all if any carries the network or data.
fn uninstall_warning(change: &Change, what: &str) -> Option<Diagnostic> {
    let gone = bundled::uninstalled(change);
    let are_features = gone.iter().all(|one| one.carries == Carries::Feature);
    let gone = listed_if_any(gone.iter().map(|one| one.name)).filter(|_| are_features)?;
    let warning = Diagnostic::warning(
        format!("{what} loses bundled charts"),
        format!("The new settings turn off {gone}, and a server uninstalls what is turned off."),
    );
    Some(warning.at(in_rke_config("machine_global_config")))
}

fn reinstall_warning(change: &Change, what: &str) -> Option<Diagnostic> {
    let version = Version::parse(change.after.text(VERSION))?;
    let settings = node_config::common(&change.after);
    let mut vital = effects::changed_charts(change);
    vital.retain(|name| {
        charts::is_vital(name) && charts::why_absent(name, &settings, version).is_none()
    });
    let vital = listed_if_any(vital).filter(|_| charts::reinstalls_on_failure(version))?;
    let warning = Diagnostic::warning(
        format!("{what}: a failed upgrade would uninstall its network"),
        format!(
            "If Helm cannot upgrade {vital} to the new values, RKE2 {version} uninstalls the chart \
             before it tries again. This is fixed in v1.33.13+rke2r2, v1.34.10, v1.35.7 and \
             v1.36.3. Try the values on another cluster first."
        ),
    );
    Some(warning.at(in_rke_config("chart_values")))
}
