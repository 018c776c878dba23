//! The Job with which RKE2 installs or upgrades a chart.

use super::{POD, Workload};
use crate::kube::{Error, Kind, Object, items, text};

const JOB: Kind = Kind::new("batch", "v1", "jobs", "Job");
const CHART_LABEL: &str = "helmcharts.helm.cattle.io/chart";

pub struct ChartJob {
    pub job: Object,
    pods: Vec<Object>,
}

impl ChartJob {
    /// A chart often fails once or twice, while another installs its CRDs. The Job itself fails
    /// only after a thousand.
    pub const ATTEMPTS: u64 = 3;

    pub fn chart(&self) -> &str {
        self.job.label(CHART_LABEL)
    }

    pub fn is_complete(&self) -> bool {
        self.job.is("Complete")
    }

    /// Whether it completes only if Helm succeeds. A Job that is given the release's revision ends
    /// well at its second try, because the failed first one has changed that.
    pub fn ends_as_helm_does(&self) -> bool {
        self.variable("EXPECTED_RELEASE_REVISION").is_empty()
    }

    /// What it labels its revisions with. Only a Helm controller that replaces a completed Job
    /// until the release is deployed sets one.
    pub fn config_hash(&self) -> &str {
        self.variable("CONFIG_HASH")
    }

    fn variable(&self, name: &str) -> &str {
        let mut all = items(self.job.at("/spec/template/spec/containers/0/env")).iter();
        all.find(|one| one["name"] == name)
            .map_or("", |one| text(&one["value"]))
    }

    pub fn failures(&self) -> u64 {
        let lost_pods = self.job.at("/status/failed").as_u64().unwrap_or_default();
        self.pods
            .iter()
            .map(restarts)
            .fold(lost_pods, u64::saturating_add)
    }

    pub fn is_failing(&self) -> bool {
        !self.is_complete() && (self.job.is("Failed") || self.failures() >= Self::ATTEMPTS)
    }

    pub fn is_running(&self) -> bool {
        self.pods.iter().any(is_running)
    }

    /// What its last failed attempt printed.
    pub async fn log(&self, workload: &Workload) -> Result<String, Error> {
        let newest = self
            .pods
            .iter()
            .max_by_key(|pod| pod.text("/metadata/creationTimestamp"));
        let pod = newest.ok_or_else(|| Error::NotFound("its pods are gone".into()))?;
        let has_moved_on = is_running(pod) || pod.text("/status/phase") == "Succeeded";
        let is_previous = has_moved_on && restarts(pod) > 0;
        workload.log(pod.namespace(), pod.name(), is_previous).await
    }

    pub fn new(job: Object, pods: &[Object]) -> Self {
        // The pods of the Job that it replaced can outlive that one.
        let is_its = |pod: &&Object| {
            let mut owners = items(pod.at("/metadata/ownerReferences")).iter();
            owners.any(|owner| owner["uid"] == job.uid())
        };
        Self {
            pods: pods.iter().filter(is_its).cloned().collect(),
            job,
        }
    }
}

fn is_running(pod: &Object) -> bool {
    pod.at("/status/containerStatuses/0/state/running")
        .is_object()
}

fn restarts(pod: &Object) -> u64 {
    let count = pod.at("/status/containerStatuses/0/restartCount");
    count.as_u64().unwrap_or_default()
}

impl Workload {
    pub async fn chart_job(&self, namespace: &str, chart: &str) -> Result<Option<ChartJob>, Error> {
        let name = format!("helm-install-{chart}");
        let Some(job) = self.find(JOB, namespace, &name).await? else {
            return Ok(None);
        };
        let selector = format!("{CHART_LABEL}={chart}");
        let selector = Some(("labelSelector", selector.as_str()));
        let pods = self.list(POD, Some(namespace), selector).await?;
        Ok(Some(ChartJob::new(job, &pods)))
    }

    pub async fn chart_jobs(&self) -> Result<Vec<ChartJob>, Error> {
        let of_charts = |kind| self.list(kind, None, Some(("labelSelector", CHART_LABEL)));
        let (jobs, pods) = tokio::try_join!(of_charts(JOB), of_charts(POD))?;
        let with_pods = |job| ChartJob::new(job, &pods);
        Ok(jobs.into_iter().map(with_pods).collect())
    }
}
