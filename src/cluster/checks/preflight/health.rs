//! What is wrong with a cluster before the change, and whether there is a way back.

use jiff::{SignedDuration, Timestamp};

use super::{Finding, Topic};
use crate::kube::Object;
use crate::rancher::Snapshot;
use crate::rancher::workload::ChartJob;
use crate::wording::{counted, listed};

const TROUBLES: [&str; 4] = [
    "DiskPressure",
    "MemoryPressure",
    "PIDPressure",
    "NetworkUnavailable",
];
/// RKE2's default schedule takes two in this time.
const RECENT: SignedDuration = SignedDuration::from_hours(24);

pub fn of_node(node: &Object) -> Option<Finding> {
    let troubles = TROUBLES.into_iter().filter(|trouble| node.is(trouble));
    let unready = (!node.is("Ready")).then(|| "is not ready".to_owned());
    let faults = Vec::from_iter(
        unready
            .into_iter()
            .chain(troubles.map(|trouble| format!("has {trouble}"))),
    );
    let name = node.name();
    (!faults.is_empty())
        .then(|| Topic::UnhealthyNode.about(name, format!("Node {name} {}.", listed(faults))))
}

pub fn of_chart(job: &ChartJob) -> Option<Finding> {
    job.is_failing().then(|| {
        let (namespace, chart) = (job.job.namespace(), job.chart());
        let message = format!(
            "Chart {chart} is failing to install, after {}. See the log of job {namespace}/{}.",
            counted(job.failures().try_into().unwrap_or(usize::MAX), "attempt"),
            job.job.name()
        );
        Topic::FailingChart.about(format!("{namespace}/{chart}"), message)
    })
}

pub fn of_snapshots(snapshots: &[Snapshot], now: Timestamp) -> Option<Finding> {
    let good = snapshots
        .iter()
        .filter(|snapshot| snapshot.status() == "successful");
    let state = match good
        .filter_map(Snapshot::created_at)
        .max()
        .map(|at| now.duration_since(at))
    {
        Some(age) if age <= RECENT => return None,
        Some(age) => format!("The newest etcd snapshot is {} hours old", age.as_hours()),
        None => "There is no etcd snapshot".into(),
    };
    let message =
        format!("{state}, and only a restore undoes an upgrade. Set snapshot_before_upgrade.");
    Some(Topic::NoSnapshot.about("etcd", message))
}
