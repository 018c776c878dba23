//! Whether RKE2's Helm controller has upgraded a chart to its present values.

use std::collections::HashSet;

use serde_json::Value as Json;
use tokio::time::Instant;

use super::condition::AddonStatus;
use super::patience::patience;
use crate::cluster::plan::{ChartId, SYSTEM, values_secrets};
use crate::cluster::spec::Redactor;
use crate::cluster::spec::charts::normalize_values;
use crate::cluster::spec::manifest::Contents;
use crate::cluster::spec::pointer::CHARTS;
use crate::kube::{Error, Kind, Object, Reason, WaitFor};
use crate::rancher::Cluster;
use crate::rancher::secret::SECRET;
use crate::rancher::workload::{ChartJob, HELM_CHART, Revision, Workload};
use crate::yaml;

const CONFIG: Kind = Kind::new(
    "helm.cattle.io",
    "v1",
    "helmchartconfigs",
    "HelmChartConfig",
);

/// On vSphere, Rancher writes a config for it even if it has no values.
const VSPHERE_CSI: &str = "rancher-vsphere-csi";

/// The cluster's manifest, whose `contents` these are, has been applied.
pub async fn look(
    workload: &Workload,
    cluster: &Cluster,
    contents: &Contents,
    id: &ChartId,
    upgrade: &mut ChartUpgrade,
) -> Result<AddonStatus, Error> {
    let ChartId { namespace, name } = id;
    let is_declared = |kind: Kind| {
        let mut ids = contents.keys().filter(|other| other.kind == kind.name);
        ids.any(|other| ChartId::new(&other.namespace, &other.name).as_ref() == Some(id))
    };
    let wanted = cluster.at(CHARTS).get(name).filter(|_| namespace == SYSTEM);
    let (chart, config) = tokio::try_join!(
        workload.find(HELM_CHART, namespace, name),
        workload.find(CONFIG, namespace, name)
    )?;
    let Some(chart) = chart else {
        let is_unused = wanted.and_then(normalize_values).is_none()
            && !is_declared(CONFIG)
            && !is_declared(HELM_CHART);
        return Ok(match is_unused {
            true => AddonStatus::Done,
            false => AddonStatus::Remarked(format!(
                "The cluster has no chart {name}, so its values configure nothing."
            )),
        });
    };
    let pending = |kind, state: &str| {
        let reason = Reason::new(kind, format!("chart {name} {state}"));
        Ok(AddonStatus::Pending(reason.about(name)))
    };
    if !is_declared(CONFIG) && !has_values(name, config.as_ref(), wanted) {
        return pending(WaitFor::ChartValues, "does not have its new values yet");
    }

    // All of these times are the API server's.
    let mut since = config
        .iter()
        .chain(is_declared(HELM_CHART).then_some(&chart))
        .map(Object::written_at)
        .max();
    let values = format!("chart-values-{name}");
    let merged = match config {
        Some(_) => None,
        None => workload.find(SECRET, namespace, &values).await?,
    };
    if let Some(merged) = &merged {
        let mut data = merged.at("/data").as_object().into_iter().flatten();
        if data.any(|(key, _)| key.contains(CONFIG.name)) {
            return pending(WaitFor::ChartValues, "still has its old values");
        }
        since = since.max(Some(merged.written_at()));
    }
    let mut since = since.unwrap_or_default().to_owned();
    let secrets = [Some(&chart), config.as_ref()].map(|it| Some(values_secrets(it?, contents)));
    for id in secrets.into_iter().flatten().flatten() {
        let secret = workload.find(SECRET, namespace, &id.name).await?;
        since = since.max(secret.unwrap_or_default().written_at().into());
    }
    let (job, since) = (workload.chart_job(namespace, name).await?, since.as_str());
    let Some(job) = job.filter(|job| job.job.text("/metadata/creationTimestamp") >= since) else {
        return pending(WaitFor::HelmJob, "has no job for its new values");
    };
    let revisions = match workload.revisions(&chart).await {
        Err(Error::Forbidden(_)) if job.ends_as_helm_does() => Vec::new(),
        other => other?,
    };
    match upgrade.status(&job, &revisions, since) {
        UpgradeStatus::Deployed => {
            upgrade.cause = None;
            Ok(AddonStatus::Done)
        }
        UpgradeStatus::Running => pending(WaitFor::HelmRelease, "is being upgraded"),
        status => {
            let cause = failure(workload, cluster, &job, revisions.last()).await;
            match status == UpgradeStatus::Failing && upgrade.bears_with(&cause) {
                true => pending(
                    WaitFor::HelmRelease,
                    "is failing, and may be waiting for another add-on",
                ),
                false => Ok(AddonStatus::Failed(cause)),
            }
        }
    }
}

async fn failure(
    workload: &Workload,
    cluster: &Cluster,
    job: &ChartJob,
    newest: Option<&Revision>,
) -> String {
    let redactor = Redactor::of(cluster);
    let mut cause = format!("Helm cannot install or upgrade chart {}.", job.chart());
    if let Some(newest) = newest.filter(|newest| !newest.is_deployed()) {
        let (number, status) = (newest.number(), newest.status());
        let said = redactor.log(&newest.description().unwrap_or_default());
        cause += &format!(" Revision {number} of its release is {status}.\n\n{said}");
    }
    let name = format!("{}/{}", job.job.namespace(), job.job.name());
    let log = match job.log(workload).await {
        Ok(log) => format!("The log of job {name} ends:\n\n{}", redactor.log(&log)),
        Err(error) => format!("The log of job {name} could not be read: {error}."),
    };
    format!("{}\n\n{log}", cause.trim_end())
}

/// Whether the config is what Rancher makes of these `chart_values`, or of their absence.
fn has_values(chart: &str, config: Option<&Object>, wanted: Option<&Json>) -> bool {
    let content = config.map_or("", |config| config.text("/spec/valuesContent"));
    let live = Json::from(yaml::parse_mapping(content).unwrap_or_default());
    match wanted {
        None | Some(Json::Null) if chart == VSPHERE_CSI && normalize_values(&live).is_none() => {
            true
        }
        // Rancher drops a null in an update, and keeps it in a create.
        Some(Json::Null) if config.is_none() => true,
        Some(wanted) => {
            config.is_some()
                && normalize_values(&live) == normalize_values(wanted).filter(Json::is_object)
        }
        None => live["global"]["cattle"]["clusterId"].is_null(),
    }
}

#[derive(Debug, PartialEq, Eq)]
enum UpgradeStatus {
    Deployed,
    Running,
    /// RKE2 will try again.
    Failing,
    Failed,
}

/// How one upgrade of a chart stands. Helm's release tells, since a Job can complete without it.
#[derive(Default)]
pub struct ChartUpgrade {
    /// The UIDs of its failed revisions so far. A reinstall deletes them, and starts again at 1.
    failed: HashSet<String>,
    /// When this wait first saw it failing.
    failing_since: Option<Instant>,
    /// Why it last failed, until it is deployed.
    pub cause: Option<String>,
}

impl ChartUpgrade {
    /// Notes a failure, and gives whether there is time for RKE2 to try again.
    fn bears_with(&mut self, cause: &str) -> bool {
        self.cause = Some(cause.to_owned());
        self.failing_since
            .get_or_insert_with(Instant::now)
            .elapsed()
            < patience(Some(cause))
    }

    /// `job` is no older than the values, which were written at `since`. `revisions` were read
    /// after it.
    fn status(&mut self, job: &ChartJob, revisions: &[Revision], since: &str) -> UpgradeStatus {
        let has_its_values = |one: &Revision| ["", job.config_hash()].contains(&one.config_hash());
        let failed = revisions.iter().filter(|one| {
            one.has_failed()
                && has_its_values(one)
                && one.0.text("/metadata/creationTimestamp") >= since
        });
        // Times are in whole seconds, so a Job of the same second may still be the old values'.
        if job.job.text("/metadata/creationTimestamp") > since {
            self.failed.extend(failed.map(|one| one.0.uid().to_owned()));
        }
        let is_deployed = match revisions.last() {
            Some(newest) => {
                newest.is_deployed() && (job.config_hash().is_empty() || has_its_values(newest))
            }
            None => job.ends_as_helm_does(),
        };
        let is_last_job = job.is_complete() && job.config_hash().is_empty();
        let keeps_failing = self.failed.len() as u64 >= ChartJob::ATTEMPTS
            && revisions.last().is_some_and(Revision::has_failed);
        if is_deployed && job.is_complete() {
            UpgradeStatus::Deployed
        } else if is_last_job || job.job.is("Failed") {
            UpgradeStatus::Failed
        } else if keeps_failing || (job.is_failing() && !job.is_running()) {
            UpgradeStatus::Failing
        } else {
            UpgradeStatus::Running
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::UpgradeStatus::{Deployed, Failed, Failing, Running};
    use super::*;

    #[test]
    fn values_are_compared_as_rancher_hands_them_on() {
        let config = |values: Json| Object(json!({"spec": {"valuesContent": values.to_string()}}));
        let ranchers = config(json!({"mtu": 1400.0, "global": {"cattle": {"clusterId": "c-m-1"}}}));
        let has = |wanted: Json| has_values("a", Some(&ranchers), Some(&wanted));
        assert!(has(json!({"mtu": 1400, "pruned": null})));
        assert!(!has(json!({"mtu": 1500})) && !has(json!({})));
        assert!(!has_values("a", None, Some(&json!({}))));
        assert!(!has_values("a", Some(&ranchers), None));
        assert!(has_values("a", None, Some(&Json::Null)) && !has(Json::Null));
        assert!(
            has_values("a", None, None)
                && has_values("a", Some(&config(json!({"theirs": 1}))), None)
        );
    }

    #[test]
    fn the_config_that_rancher_always_writes_on_vsphere_stands_for_no_values() {
        let config = |values: Json| Object(json!({"spec": {"valuesContent": values.to_string()}}));
        let global = json!({"cattle": {"clusterId": "c-m-1"}});
        let [bare, old] =
            [json!({"global": global}), json!({"global": global, "a": 1})].map(config);
        assert!(has_values(VSPHERE_CSI, Some(&bare), None));
        assert!(!has_values(VSPHERE_CSI, Some(&old), None) && !has_values("a", Some(&bare), None));
    }

    #[tokio::test(start_paused = true)]
    async fn a_failing_chart_gets_a_time_and_longer_if_it_may_wait_for_another() {
        for (cause, expected) in [("mtu must be a number", 3), ("no matches for kind", 6)] {
            let (mut upgrade, started) = (ChartUpgrade::default(), Instant::now());
            while upgrade.bears_with(cause) {
                tokio::time::sleep(std::time::Duration::from_secs(5)).await;
            }
            assert_eq!(started.elapsed().as_secs(), expected * 60);
        }
    }

    const PLAIN: &[&str] = &[];
    const CHECKS: &[&str] = &["EXPECTED_RELEASE_REVISION"];
    const REPLACES: &[&str] = &["EXPECTED_RELEASE_REVISION", "CONFIG_HASH"];

    /// The revisions are words such as `failed:new:a`: a status, a config hash and a UID.
    fn look(
        upgrade: &mut ChartUpgrade,
        variables: &[&str],
        is_complete: bool,
        revisions: &str,
    ) -> UpgradeStatus {
        let variable = |name| json!({"name": name, "value": "new"});
        let env = Vec::from_iter(variables.iter().map(variable));
        let complete =
            json!({"type": "Complete", "status": if is_complete { "True" } else { "False" }});
        let job = json!({
            "metadata": {"creationTimestamp": "2"},
            "spec": {"template": {"spec": {"containers": [{"env": env}]}}},
            "status": {"conditions": [complete]},
        });
        let revisions = revisions.split_whitespace().map(|word| {
            let mut parts = word.split(':');
            let labels = json!({"status": parts.next(), "helmcharts.helm.cattle.io/configHash": parts.next()});
            let metadata = json!({"labels": labels, "uid": parts.next(), "creationTimestamp": "2"});
            Revision(Object(json!({"metadata": metadata})))
        });
        let job = ChartJob::new(Object(job), &[]);
        upgrade.status(&job, &Vec::from_iter(revisions), "1")
    }

    #[test]
    fn a_completed_job_is_no_proof_without_a_deployed_release() {
        let thrice = |hash| format!("failed:{hash}:a failed:{hash}:b failed:{hash}:c");
        for (variables, is_complete, revisions, expected) in [
            (PLAIN, true, "deployed", Deployed),
            (PLAIN, true, "", Deployed),
            (PLAIN, false, "deployed", Running),
            (PLAIN, false, "deployed failed", Running),
            (CHECKS, true, "failed deployed", Deployed),
            (CHECKS, true, "deployed failed", Failed),
            (CHECKS, true, "deployed pending-upgrade", Failed),
            (CHECKS, true, "", Failed),
            (REPLACES, true, "deployed:new", Deployed),
            (REPLACES, true, "deployed:old", Running),
            (REPLACES, true, "", Running),
            (REPLACES, true, "deployed:old failed:new:a", Running),
            (REPLACES, false, &thrice("new"), Failing),
            (REPLACES, false, &thrice("old"), Running),
            (REPLACES, true, &(thrice("new") + " deployed:new"), Deployed),
        ] {
            let upgrade = &mut ChartUpgrade::default();
            let status = look(upgrade, variables, is_complete, revisions);
            assert_eq!(status, expected, "{variables:?} {is_complete} {revisions}");
        }
    }

    #[test]
    fn failures_add_up_across_jobs_that_reinstall() {
        let mut upgrade = ChartUpgrade::default();
        let outcomes = ["a", "a", "b", "c"]
            .map(|uid| look(&mut upgrade, REPLACES, true, &format!("failed:new:{uid}")));
        assert_eq!(outcomes, [Running, Running, Running, Failing]);
    }
}
