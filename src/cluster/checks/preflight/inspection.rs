//! Inspecting a cluster by GET alone, and making a refusal or warnings of what is found. Every
//! write that drains a node comes through here.

use std::time::Duration;

use futures_util::future::BoxFuture;

use super::budget::BUDGET;
use super::drain::DrainSimulation;
use super::{CheckId, PreflightFinding, hazards, health};
use crate::cluster::checks::{Finding, Input, Phase};
use crate::cluster::plan::{ApplyOptions, DrainPlan, IgnoredBudgets, UnsafeChange};
use crate::cluster::spec::manifest;
use crate::cluster::spec::pointer::MANIFEST;
use crate::cluster::state::{ClusterState, require_cluster};
use crate::kube::{Error, Object};
use crate::rancher::workload::{DAEMON_SET, NODE, POD, Workload};
use crate::rancher::{Machine, Rancher};
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::failure;

/// It can only lead to a warning, so a plan does not wait out an outage for it.
const SNAPSHOT_LIST: Duration = Duration::from_secs(4);
const MOST_LINES: usize = 12;

/// What a change drains, and what was found in the way.
pub struct Preflight {
    pub(super) drain_plan: DrainPlan,
    pub(super) found: Vec<PreflightFinding>,
}

pub fn check(input: &Input) -> Vec<Finding> {
    (input.reads.preflight.as_ref()).map_or(Vec::new(), |one| one.findings(input.options))
}

/// This check alone, for drains that no change of the spec causes.
pub async fn check_drains(
    rancher: &Rancher,
    drain_plan: DrainPlan,
    options: &ApplyOptions,
    warnings: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let preflight = Preflight::read(rancher, drain_plan, options, Phase::Plan).await;
    Finding::resolve(preflight.findings(options), options, warnings).map(drop)
}

impl Preflight {
    pub fn read<'a>(
        rancher: &'a Rancher,
        drain_plan: DrainPlan,
        options: &'a ApplyOptions,
        phase: Phase,
    ) -> BoxFuture<'a, Self> {
        Box::pin(async move {
            let (cluster, ignored) = (&drain_plan.cluster, &options.ignored_budgets);
            let may_refuse =
                !drain_plan.drains.is_empty() && !options.allowed.has(UnsafeChange::BlockedDrain);
            let found = match phase {
                Phase::Plan if cluster.has_been_ready() => {
                    inspect(rancher, &drain_plan, ignored).await
                }
                Phase::Apply if may_refuse => {
                    let look = async {
                        drains(&rancher.workload(cluster).await?, &drain_plan, ignored).await
                    };
                    look.await.unwrap_or_default()
                }
                Phase::Plan | Phase::Apply => Vec::new(),
            };
            Self { drain_plan, found }
        })
    }

    pub fn drains_for_restart(&self, machine: &Machine) -> bool {
        (self.drain_plan.drains.get(machine.node_name())).is_some_and(|one| !one.rules.is_deletion)
    }

    pub(super) fn findings(&self, options: &ApplyOptions) -> Vec<Finding> {
        let Self { drain_plan, found } = self;
        let what = format!("Cluster {}", drain_plan.cluster.reference());
        let is_unchecked = |finding: &PreflightFinding| finding.id == CheckId::Unchecked;
        let risks = lines(found, |one| !one.blocks && !is_unchecked(one)).map(|risks| {
            Diagnostic::warning(format!("{what}: the pre-flight check found risks"), risks)
        });
        let unchecked = found.iter().find(|one| is_unchecked(one)).map(|one| {
            one.unchecked_warning()
                .advise("The change is allowed, but a drain may still block it.")
        });
        let mut findings = Finding::warnings(risks.into_iter().chain(unchecked));
        let Some(obstacles) = lines(found, |one| one.blocks) else {
            return findings;
        };
        let or_options = match drain_plan.is_removal {
            true => "",
            false => ", or change the drain options. A pool's must be changed before its rebuild",
        };
        let what = (drain_plan.group.as_ref()).map_or(what, |name| format!("Node group {name}"));
        let refusal = Diagnostic::error(format!("{what} would get stuck draining"), obstacles);
        let refusal = refusal.advise(format!(
            "Rancher retries a drain for ever, with the node cordoned. Give the workload room to \
             move{or_options}. If a budget allows evictions once the node is cordoned, add it to \
             {}.",
            options.syntax.ignored_budgets()
        ));
        let is_allowed = options.allowed.has(UnsafeChange::BlockedDrain);
        findings.push(match drain_plan.is_stuck_already && !is_allowed {
            true => Finding::Warning(refusal.into_warning().advise(
                "The change is allowed, since a drain is already running. Rancher never cancels a \
                 drain, even if you revert the change: the rollout ends only once those pods can \
                 be evicted.",
            )),
            false => Finding::Refusal(refusal, Some(UnsafeChange::BlockedDrain)),
        });
        findings
    }
}

fn lines(
    findings: &[PreflightFinding],
    is_chosen: impl Fn(&PreflightFinding) -> bool,
) -> Option<String> {
    let chosen = findings.iter().filter(|one| is_chosen(one));
    let mut lines = Vec::from_iter(chosen.map(|one| one.message.clone()));
    if lines.len() > MOST_LINES {
        let more = lines.drain(MOST_LINES..).count();
        lines.push(format!("The data source rke2_preflight lists {more} more."));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// The findings for a restart of every node, with an upgrade if `version` is newer.
pub async fn inspect_restart(
    rancher: &Rancher,
    cluster_id: &str,
    version: Option<&str>,
    ignored: &IgnoredBudgets,
) -> Result<Vec<PreflightFinding>, Diagnostic> {
    let cluster = require_cluster(rancher, cluster_id).await?;
    let reference = cluster.reference();
    let state = ClusterState::read(rancher, cluster).await;
    let state = state.map_err(|error| failure(format!("read cluster {reference}"), &error))?;
    Ok(inspect(rancher, &DrainPlan::of_restart(&state, version), ignored).await)
}

/// Those that block come first. What could not be read makes one finding, which comes last.
async fn inspect(
    rancher: &Rancher,
    drain_plan: &DrainPlan,
    ignored: &IgnoredBudgets,
) -> Vec<PreflightFinding> {
    let (inside, outside) = tokio::join!(
        inside(rancher, drain_plan, ignored),
        outside(rancher, drain_plan)
    );
    let (mut findings, mut obstacle) = (Vec::new(), None);
    for part in inside.into_iter().chain(outside) {
        match part {
            Ok(found) => findings.extend(found),
            Err(error) => obstacle = obstacle.or(Some(error.to_string())),
        }
    }
    let hidden = drain_plan.unknown_drains.clone();
    findings.extend(obstacle.or(hidden).map(|reason| {
        let reason = reason.trim_end_matches('.');
        let message = format!("The cluster could not be read: {reason}.");
        CheckId::Unchecked.about(drain_plan.cluster.reference().to_string(), message)
    }));
    findings.sort_by_key(|finding| (!finding.blocks, finding.id));
    findings
}

type Part = Result<Vec<PreflightFinding>, Error>;

async fn inside(rancher: &Rancher, drain_plan: &DrainPlan, ignored: &IgnoredBudgets) -> Vec<Part> {
    let workload = match rancher.workload(&drain_plan.cluster).await {
        Ok(workload) => workload,
        Err(error) => return vec![Err(error)],
    };
    let nodes = async {
        let mut found = Vec::new();
        let each = |node| found.extend(health::of_node(&Object(node)));
        workload.scan(NODE, None, None, each).await.map(|()| found)
    };
    let apis = async {
        match drain_plan
            .upgrade
            .filter(|one| one.from.minor < one.to.minor)
        {
            Some(upgrade) => Ok(hazards::used_apis(&workload.metrics().await?, &upgrade)),
            None => Ok(Vec::new()),
        }
    };
    let (drains, nodes, [jobs, releases], apis) = tokio::join!(
        drains(&workload, drain_plan, ignored),
        nodes,
        charts(&workload),
        apis
    );
    vec![drains, nodes, jobs, releases, apis]
}

/// One finding for each failing chart: by its Job, or else by its release.
async fn charts(workload: &Workload) -> [Part; 2] {
    let (jobs, releases) = tokio::join!(workload.chart_jobs(), workload.failed_releases());
    let by_job = jobs.map(|all| Vec::from_iter(all.iter().filter_map(health::of_chart)));
    let is_new =
        |new: &PreflightFinding| (by_job.iter().flatten()).all(|old| old.subject != new.subject);
    let by_release =
        releases.map(|all| all.iter().map(health::of_release).filter(is_new).collect());
    [by_job, by_release]
}

async fn drains(workload: &Workload, drain_plan: &DrainPlan, ignored: &IgnoredBudgets) -> Part {
    if drain_plan.drains.is_empty() {
        return Ok(Vec::new());
    }
    let all = |kind| workload.list(kind, None, None);
    let (budgets, daemon_sets) = tokio::try_join!(all(BUDGET), all(DAEMON_SET))?;
    let mut simulation =
        DrainSimulation::new(&drain_plan.drains, ignored, &budgets, &daemon_sets).of_every_pod();
    workload
        .scan(POD, None, None, |pod| simulation.take(&pod))
        .await?;
    Ok(simulation.findings())
}

/// What is in the way of each of these drains. It reads only the pods of their nodes.
pub async fn inspect_drains(
    workload: &Workload,
    drain_plans: &[DrainPlan],
) -> Result<Vec<Vec<PreflightFinding>>, Error> {
    let all = |kind| workload.list(kind, None, None);
    let (budgets, daemon_sets) = tokio::try_join!(all(BUDGET), all(DAEMON_SET))?;
    let (none, mut found) = (IgnoredBudgets::default(), Vec::new());
    for DrainPlan { drains, .. } in drain_plans {
        let mut simulation = DrainSimulation::new(drains, &none, &budgets, &daemon_sets);
        for node in drains.keys() {
            let on_node = format!("spec.nodeName={node}");
            let selector = Some(("fieldSelector", on_node.as_str()));
            (workload.scan(POD, None, selector, |pod| simulation.take(&pod))).await?;
        }
        found.push(simulation.findings());
    }
    Ok(found)
}

async fn outside(rancher: &Rancher, drain_plan: &DrainPlan) -> Vec<Part> {
    let (cluster, Some(upgrade)) = (&drain_plan.cluster, &drain_plan.upgrade) else {
        return Vec::new();
    };
    let manifest = manifest::contents(cluster.text(MANIFEST));
    let mut parts = vec![
        Ok(hazards::declared_apis(&manifest, upgrade)),
        Ok(hazards::between(upgrade, cluster, &manifest)),
    ];
    if !drain_plan.takes_snapshot {
        let snapshots = rancher.within(SNAPSHOT_LIST).snapshots(cluster).await;
        parts.push(snapshots.map(|all| Vec::from_iter(health::of_snapshots(&all))));
    }
    parts
}
