//! What a plan says of charts that go, and of values that configure nothing or put the network at
//! risk.

use super::{Finding, Input, Subject};
use crate::cluster::plan::{Addons, ChartId, SYSTEM};
use crate::cluster::spec::bundled::{self, Carries};
use crate::cluster::spec::charts::{self, normalize_values};
use crate::cluster::spec::pointer::{CHARTS, MANIFEST, VERSION};
use crate::cluster::spec::{Change, in_rke_config, manifest, node_config, owners};
use crate::kube::{Object, text};
use crate::rancher::workload::HELM_CHART;
use crate::rancher::{Cluster, Rancher, Version};
use crate::terraform::{Diagnostic, Path};
use crate::wording::listed_if_any;

const CONFIG: &str = "HelmChartConfig";

pub fn check(input: &Input) -> Vec<Finding> {
    let (change, what, reads) = (input.change, input.what, input.reads);
    Finding::warnings(match (input.subject, input.state) {
        (Subject::Update(_), Some(state)) if state.cluster.has_been_ready() => {
            let reason =
                |id: &ChartId| format!("there is no HelmChart of that name in {}", id.namespace);
            let absent = (reads.absent_charts.iter()).map(|id| (id.clone(), reason(id)));
            (absence(absent.collect(), change, what).into_iter())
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
pub(super) async fn read_absent(rancher: &Rancher, change: &Change) -> Vec<ChartId> {
    let (cluster, mut absent) = (Cluster(change.before.clone()), Vec::new());
    let valued = newly_valued(change);
    // The same change may switch a chart on.
    let keeps_charts = !change.changes(VERSION) && !change.changes_configs();
    if !valued.is_empty()
        && keeps_charts
        && cluster.has_been_ready()
        && let Ok(workload) = rancher.workload(&cluster).await
    {
        for id in valued {
            if workload.find(HELM_CHART, &id.namespace, &id.name).await == Ok(None) {
                absent.push(id);
            }
        }
    }
    absent
}

fn absent_by_settings(change: &Change, what: &str) -> Option<Diagnostic> {
    let version = Version::parse(change.after.text(VERSION))?;
    let variants = node_config::variants(&change.after);
    let absent = newly_valued(change).into_iter().filter_map(|id| {
        let reasons =
            (variants.iter()).map(|settings| charts::why_absent(&id.name, settings, version));
        let is_misplaced = id.name.starts_with("rke2-") && id.namespace != SYSTEM;
        let reason = reasons.reduce(Option::and)?.filter(|_| !is_misplaced);
        let reason = reason.or(is_misplaced.then_some("RKE2's charts are in kube-system"))?;
        Some((id, reason.to_owned()))
    });
    absence(absent.collect(), change, what)
}

/// The charts that get other values, by either way, and that the manifest does not bring.
fn newly_valued(change: &Change) -> Vec<ChartId> {
    let has_values = |id: &ChartId| match declared(change, CONFIG, id) {
        Some(_) => true,
        None => {
            normalize_values(&change.after.at(CHARTS)[&id.name]).is_some_and(|it| it.is_object())
        }
    };
    let mut ids = Vec::from_iter(Addons::of(change).charts);
    ids.retain(|id| has_values(id) && declared(change, HELM_CHART.name, id).is_none());
    ids
}

/// The chart's HelmChart or HelmChartConfig in the new manifest.
fn declared(change: &Change, kind: &str, chart: &ChartId) -> Option<Object> {
    let contents = manifest::contents(change.after.text(MANIFEST));
    let mut of_kind = contents.iter().filter(|(id, _)| id.kind == kind);
    let found =
        of_kind.find(|(id, _)| ChartId::new(&id.namespace, &id.name).as_ref() == Some(chart));
    found.map(|(_, declared)| declared.object())
}

/// The argument that gives the chart its values.
fn path_of(change: &Change, id: &ChartId) -> Path {
    in_rke_config(match change.after.at(CHARTS).get(&id.name) {
        Some(_) if id.namespace == SYSTEM => "chart_values",
        _ => "additional_manifest",
    })
}

fn absence(absent: Vec<(ChartId, String)>, change: &Change, what: &str) -> Option<Diagnostic> {
    let line = |(id, reason): &(ChartId, String)| match id.namespace.as_str() {
        "default" => format!(
            "{}: {reason}. Give its HelmChartConfig the chart's namespace.",
            id.name
        ),
        _ => format!("{}: {reason}.", id.name),
    };
    let detail = Vec::from_iter(absent.iter().map(line)).join("\n");
    let summary = format!("{what} has values for a chart that it does not have");
    let warning = Diagnostic::warning(summary, detail).advise("They configure nothing.");
    Some(warning.at(path_of(change, &absent.first()?.0)))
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
    let reinstalls = |id: &ChartId| {
        let [config, chart] = [CONFIG, HELM_CHART.name].map(|kind| declared(change, kind, id));
        let is_vital = match &chart {
            Some(chart) => charts::is_a_network(text(&chart.spec()["chart"])),
            None => {
                id.namespace == SYSTEM
                    && charts::is_vital(&id.name)
                    && charts::why_absent(&id.name, &settings, version).is_none()
            }
        };
        // Only RKE2's own charts have another policy than the controller's default.
        let by_default = chart.is_some() || charts::reinstalls_on_failure(version);
        let mut policies = config
            .iter()
            .chain(&chart)
            .map(|it| text(&it.spec()["failurePolicy"]));
        is_vital && (policies.find(|it| !it.is_empty())).map_or(by_default, |it| it == "reinstall")
    };
    let vital = Vec::from_iter(Addons::of(change).charts.into_iter().filter(reinstalls));
    let warning = Diagnostic::warning(
        format!("{what}: a failed upgrade would uninstall its network"),
        format!(
            "If Helm cannot upgrade {}, RKE2 {version} uninstalls the chart before it tries again. \
             For RKE2's own charts this is fixed in v1.33.13+rke2r2, v1.34.10, v1.35.7 and v1.36.3. \
             In the manifest, failurePolicy: abort prevents it. Try the change on another cluster \
             first.",
            listed_if_any(vital.iter().map(|id| &id.name))?
        ),
    );
    Some(warning.at(path_of(change, vital.first()?)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::cluster::spec::fixtures::with_version;

    fn change(kind: &str, [namespace, name]: [&str; 2], spec: Json) -> Change {
        let [before, after] = [1400, 1380].map(|mtu| {
            let mut object = json!({"kind": kind, "metadata": {"namespace": namespace, "name": name}, "spec": spec});
            object["spec"]["valuesContent"] = format!("MTU: {mtu}").into();
            let config = json!({"machineGlobalConfig": {"cni": "cilium"}, "additionalManifest": object.to_string()});
            with_version("v1.31.1+rke2r1", &config)
        });
        Change::new(before, after)
    }

    #[test]
    fn a_network_in_the_manifest_is_warned_of_unless_its_policy_spares_it() {
        for (kind, name, spec, is_warned_of) in [
            (CONFIG, "rke2-cilium", json!({}), true),
            (
                CONFIG,
                "rke2-cilium",
                json!({"failurePolicy": "abort"}),
                false,
            ),
            (CONFIG, "rke2-canal", json!({}), false),
            (CONFIG, "rke2-ingress-nginx", json!({}), false),
            (
                "HelmChart",
                "net",
                json!({"chart": "oci://quay.io/cilium/charts/cilium"}),
                true,
            ),
            ("HelmChart", "net", json!({"chart": "shop"}), false),
        ] {
            let warning = reinstall_warning(&change(kind, [SYSTEM, name], spec), "It");
            let path = is_warned_of.then(|| in_rke_config("additional_manifest"));
            assert_eq!(warning.map(|it| it.path), path, "{kind} {name}");
        }
    }

    #[test]
    fn a_config_in_the_manifest_that_configures_nothing_is_warned_of() {
        let said =
            |id| absent_by_settings(&change(CONFIG, id, json!({})), "It").map(|it| it.detail);
        assert_eq!(said([SYSTEM, "rke2-cilium"]), None);
        assert!(
            said([SYSTEM, "rke2-canal"])
                .unwrap()
                .contains("names another plugin")
        );
        assert!(
            said(["", "rke2-cilium"])
                .unwrap()
                .contains("the chart's namespace")
        );
    }
}
