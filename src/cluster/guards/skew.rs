//! `version_skew`: skipping a minor version, or going back one.

use crate::cluster::spec::pointer::VERSION;
use crate::cluster::{Census, Change};
use crate::kube::text;
use crate::rancher::Version;

/// Measured from what the nodes run: an unfinished upgrade followed by another would skip a minor.
pub fn danger(change: &Change, census: &Census) -> Option<String> {
    let (in_spec, wanted) = change.texts(VERSION);
    let wanted = Version::parse(wanted).filter(|_| in_spec != wanted)?;
    let kubelets = census.seen().map(|machine| machine.kubelet_version());
    let applied = (census.plane()).map(|plane| text(&plane.applied_spec()["kubernetesVersion"]));
    let mut running: Vec<_> = kubelets.chain(applied).filter_map(Version::parse).collect();
    if running.is_empty() || census.counted().is_err() {
        running.extend(Version::parse(in_spec));
    }
    let (oldest, newest) = (running.iter().min()?, running.iter().max()?);
    if wanted.minors_after(oldest) > 1 {
        Some(format!(
            "Nodes run {oldest}, so {wanted} would skip a minor version, which can corrupt the \
             cluster's data. Upgrade to v{}.{} first, and let that roll out.",
            oldest.major,
            oldest.minor.saturating_add(1)
        ))
    } else if wanted.minors_after(newest) < 0 {
        Some(format!(
            "Nodes run {newest}, and {wanted} cannot read the data that it has written. To go \
             back a minor version, restore a snapshot from before the upgrade with \
             restore_rke_config = \"kubernetesVersion\"."
        ))
    } else {
        None
    }
}
