//! Waiting for the add-ons, after the nodes have their files.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::chart;
use super::chart::ChartUpgrade;
use super::manifest::ManifestCondition;
use crate::cluster::plan::{Addons, ChartId, SYSTEM};
use crate::cluster::spec::charts::normalize_values;
use crate::cluster::spec::manifest;
use crate::cluster::spec::pointer::{CHARTS, MANIFEST};
use crate::cluster::wait::rollout::overwritten;
use crate::kube::{Error, Reason, Reporter, Stopwatch, WaitCondition, WaitFor, WaitStatus};
use crate::rancher::workload::Workload;
use crate::rancher::{Cluster, Rancher};
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::{failure, sentence};

/// The cluster's agent restarts with the network, and with the server that it runs on.
const OUTAGE: Duration = Duration::from_secs(180);
/// The Helm controller reacts at once, unless a change leaves its job as it was.
const REACTION: Duration = Duration::from_secs(120);

const REMEDY: &str = "The change is stored. Fix or revert the manifest or chart values, and \
    apply again. To stop waiting for add-ons, set wait_for_addons = false.";
const LOOKS_AGAIN: &str = "The next plan has an update that checks the add-ons again, unless \
                           wait_for_addons is false.";
const UNREAD: &str = "The nodes have the change, but the provider cannot read whether RKE2 has \
                      applied it";

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// This apply's, with the manifest that it replaced.
    Write(&'a str),
    EarlierApply,
}

/// How far RKE2 has got with one add-on.
#[derive(Debug, PartialEq, Eq)]
pub enum AddonStatus {
    Done,
    /// Waiting can add nothing, but the user should know this, as a sentence.
    Remarked(String),
    /// Why there is no telling yet, as a sentence. The next apply looks again.
    Doubtful(String),
    Pending(Reason),
    /// The cause, in sentences and with no secret in them.
    Failed(String),
}

impl AddonStatus {
    /// Of two add-ons together.
    pub fn and(self, other: Self) -> Self {
        use AddonStatus::{Done, Doubtful, Failed, Pending, Remarked};
        match (self, other) {
            (Failed(a), Failed(b)) => Failed(format!("{a}\n\n{b}")),
            (failed @ Failed(_), _) | (_, failed @ Failed(_)) => failed,
            (pending @ Pending(_), _) | (_, pending @ Pending(_)) => pending,
            (Done, other) | (other, Done) => other,
            (Remarked(a), Remarked(b)) => Remarked(format!("{a} {b}")),
            (Doubtful(a) | Remarked(a), Doubtful(b) | Remarked(b)) => Doubtful(format!("{a} {b}")),
        }
    }
}

/// How a wait ended, short of an error.
#[derive(Default)]
pub struct Ended {
    /// Whether a later apply must look again.
    pub is_unfinished: bool,
    pub warnings: Diagnostics,
}

/// `cluster` is as the write left it.
pub fn wait_for_addons<'a>(
    rancher: &'a Rancher,
    cluster: &'a Cluster,
    addons: &'a Addons,
    origin: Origin<'a>,
) -> BoxFuture<'a, Result<Ended, Diagnostic>> {
    Box::pin(async move {
        if addons.is_empty() {
            return Ok(Ended::default());
        }
        let what = format!("the add-ons of cluster {}", cluster.reference());
        let mut condition = AddonCondition {
            rancher,
            written: cluster,
            addons,
            manifest: ManifestCondition::after(match origin {
                Origin::Write(earlier) => earlier,
                Origin::EarlierApply => "",
            }),
            upgrades: BTreeMap::new(),
            lacks_job: Stopwatch::default(),
            last_answer: Instant::now(),
        };
        let cannot = |cause| Diagnostic::error(format!("Cannot apply {what}"), cause);
        let poller = rancher.poller(Reporter::new(&what));
        let ended = match poller.run(&mut condition).await {
            Ok(Ok(status)) => status,
            Ok(Err(arguments)) => return Err(cannot(overwritten(arguments))),
            Err(error) => {
                let causes = condition.upgrades.into_values().filter_map(|one| one.cause);
                let failed =
                    causes.fold(failure(format!("apply {what}"), &error), Diagnostic::advise);
                return Err(failed.advise(REMEDY));
            }
        };
        let reference = cluster.reference();
        let summary = format!("The add-ons of cluster {reference} were not confirmed");
        match ended {
            AddonStatus::Done => Ok(Ended::default()),
            // A doubt gets one more look. Otherwise no plan would ever be empty.
            AddonStatus::Doubtful(doubt) if matches!(origin, Origin::Write(_)) => Ok(Ended {
                is_unfinished: true,
                warnings: vec![Diagnostic::warning(summary, doubt).advise(LOOKS_AGAIN)],
            }),
            AddonStatus::Remarked(remark) | AddonStatus::Doubtful(remark) => Ok(Ended {
                is_unfinished: false,
                warnings: vec![Diagnostic::warning(summary, remark)],
            }),
            AddonStatus::Failed(cause) => Err(cannot(cause).advise(REMEDY)),
            AddonStatus::Pending(reason) => Err(cannot(sentence(reason)).advise(REMEDY)),
        }
    })
}

/// The arguments whose awaited part another writer has changed.
fn undone(addons: &Addons, written: &Cluster, now: &Cluster) -> Vec<String> {
    let manifest = (addons.manifest && written.text(MANIFEST) != now.text(MANIFEST))
        .then(|| "rke_config.additional_manifest".to_owned());
    let has_other_values = |id: &&ChartId| {
        let [written, now] =
            [written, now].map(|side| normalize_values(&side.at(CHARTS)[&id.name]));
        id.namespace == SYSTEM && written != now
    };
    let charts = addons.charts.iter().filter(has_other_values);
    let charts = charts.map(|id| format!("{} in rke_config.chart_values", id.name));
    manifest.into_iter().chain(charts).collect()
}

struct AddonCondition<'a> {
    rancher: &'a Rancher,
    written: &'a Cluster,
    addons: &'a Addons,
    manifest: ManifestCondition,
    upgrades: BTreeMap<&'a ChartId, ChartUpgrade>,
    /// By the chart's name.
    lacks_job: Stopwatch<String>,
    last_answer: Instant,
}

#[async_trait]
impl WaitCondition for AddonCondition<'_> {
    /// Or the arguments that another writer has changed since.
    type Output = Result<AddonStatus, Vec<String>>;

    async fn check(&mut self) -> Result<WaitStatus<Self::Output>, Error> {
        let cluster = self.rancher.reread(self.written).await?;
        let undone = undone(self.addons, self.written, &cluster);
        if !undone.is_empty() {
            return Ok(WaitStatus::Done(Err(undone)));
        }
        let status = match self.rancher.workload(&cluster).await {
            Err(error) => self.observe_error(error)?,
            Ok(workload) => match self.progress(&workload, &cluster).await {
                Ok(status) => self.observe(status),
                // It answers, and lacks the kinds in which RKE2 reports. No later look would differ.
                Err(error @ Error::NotServed(_)) => {
                    AddonStatus::Remarked(format!("{UNREAD}: {error}."))
                }
                Err(error) => self.observe_error(error)?,
            },
        };
        Ok(match status {
            AddonStatus::Pending(reason) => WaitStatus::Pending(reason),
            ended => WaitStatus::Done(Ok(ended)),
        })
    }
}

impl AddonCondition<'_> {
    fn observe(&mut self, status: AddonStatus) -> AddonStatus {
        self.last_answer = Instant::now();
        let AddonStatus::Pending(reason) = status else {
            return status;
        };
        let chart = (reason.kind == WaitFor::HelmJob).then(|| reason.subject.clone());
        match self.lacks_job.time(chart) > Some(REACTION) {
            true => AddonStatus::Doubtful(format!("After two minutes, {reason}.")),
            false => AddonStatus::Pending(reason),
        }
    }

    fn observe_error(&self, error: Error) -> Result<AddonStatus, Error> {
        Ok(match &error {
            Error::Interrupted => return Err(error),
            Error::Forbidden(_) => AddonStatus::Doubtful(format!("{UNREAD}: {error}.")),
            _ if self.last_answer.elapsed() > OUTAGE => AddonStatus::Failed(format!(
                "The cluster has not answered for three minutes: {error}."
            )),
            // The deadline cut this look short, and the one before it says more.
            _ if error.is_transient() && self.rancher.deadline.has_passed() => return Err(error),
            _ => AddonStatus::Pending(Reason::new(
                WaitFor::Connection,
                format!("the cluster does not answer: {error}"),
            )),
        })
    }

    /// The manifest comes first, since it can hold the charts.
    async fn progress(
        &mut self,
        workload: &Workload,
        cluster: &Cluster,
    ) -> Result<AddonStatus, Error> {
        let mut all = Vec::new();
        if self.addons.manifest {
            match self.manifest.look(workload, cluster).await? {
                unfinished @ (AddonStatus::Pending(_) | AddonStatus::Failed(_)) => {
                    return Ok(unfinished);
                }
                finished => all.push(finished),
            }
        }
        let contents = manifest::contents(cluster.text(MANIFEST));
        for id in &self.addons.charts {
            let upgrade = self.upgrades.entry(id).or_default();
            all.push(chart::look(workload, cluster, &contents, id, upgrade).await?);
        }
        Ok(all.into_iter().fold(AddonStatus::Done, AddonStatus::and))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::with_config;

    #[test]
    fn only_what_is_awaited_can_be_undone() {
        let cluster = |manifest: &str, a: u8, b: u8| {
            let values = json!({"a": {"x": a}, "b": {"x": b}});
            let config = json!({"additionalManifest": manifest, "chartValues": values});
            Cluster(with_config(config))
        };
        let written = cluster("new", 2, 2);
        let undone = |awaited, now| undone(&Addons::parse(awaited), &written, &now).join(", ");
        let old = || cluster("old", 1, 1);
        assert_eq!(undone("manifest", old()), "rke_config.additional_manifest");
        assert_eq!(
            undone("kube-system/a", old()),
            "a in rke_config.chart_values"
        );
        let only_b = cluster("new", 2, 1);
        assert_eq!(undone("manifest kube-system/a other/b", only_b), "");
    }
}
