//! What is wrong with a cluster before the change, and whether there is a way back.

use jiff::{SignedDuration, Timestamp};

use super::{CheckId, PreflightFinding};
use crate::kube::Object;
use crate::rancher::Snapshot;
use crate::rancher::workload::{ChartJob, Revision};
use crate::wording::{counted, listed_if_any};

const TROUBLES: [&str; 4] = [
    "DiskPressure",
    "MemoryPressure",
    "PIDPressure",
    "NetworkUnavailable",
];
/// RKE2's default schedule takes two in this time.
const RECENT: SignedDuration = SignedDuration::from_hours(24);

pub fn of_node(node: &Object) -> Option<PreflightFinding> {
    let troubles = TROUBLES.into_iter().filter(|trouble| node.is(trouble));
    let unready = (!node.is("Ready")).then(|| "is not ready".to_owned());
    let troubles = troubles.map(|trouble| format!("has {trouble}"));
    let (name, faults) = (
        node.name(),
        listed_if_any(unready.into_iter().chain(troubles))?,
    );
    Some(CheckId::UnhealthyNode.about(name, format!("Node {name} {faults}.")))
}

pub fn of_chart(job: &ChartJob) -> Option<PreflightFinding> {
    job.is_failing().then(|| {
        let (namespace, chart) = (job.job.namespace(), job.chart());
        let message = format!(
            "Chart {chart} is failing to install, after {}. See the log of job {namespace}/{}.",
            counted(job.failures().try_into().unwrap_or(usize::MAX), "attempt"),
            job.job.name()
        );
        CheckId::FailingChart.about(format!("{namespace}/{chart}"), message)
    })
}

/// Current releases of RKE2 complete the Job of such a chart.
pub fn of_release((chart, failed): &(Object, Revision)) -> PreflightFinding {
    let (namespace, name) = (chart.namespace(), chart.name());
    let message = format!(
        "Chart {name} has failed to install, at revision {} of its release. `helm history` has \
         the cause.",
        failed.number()
    );
    CheckId::FailingChart.about(format!("{namespace}/{name}"), message)
}

pub fn of_snapshots(snapshots: &[Snapshot]) -> Option<PreflightFinding> {
    let good = snapshots.iter().filter(|one| one.status() == "successful");
    let newest = good.filter_map(Snapshot::created_at).max();
    let state = match newest.map(|at| Timestamp::now().duration_since(at)) {
        Some(age) if age <= RECENT => return None,
        Some(age) => format!("The newest etcd snapshot is {} hours old", age.as_hours()),
        None => "There is no etcd snapshot".into(),
    };
    let message = format!(
        "{state}, and only a restore undoes an upgrade. Set snapshot_before_upgrade = true."
    );
    Some(CheckId::NoSnapshot.about("etcd", message))
}
