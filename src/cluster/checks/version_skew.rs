//! `version_skew`: skipping a minor version, going back one, or taking etcd to 3.6 too early.

use crate::cluster::spec::pointer::VERSION;
use crate::cluster::{Census, Change};
use crate::kube::text;
use crate::rancher::{Distribution, Version};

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
        let floor = Version::parse(etcd_floor(wanted.distribution))?;
        (oldest.minor == floor.minor && *oldest < floor && wanted.minor > floor.minor).then(|| {
            format!(
                "Nodes run {oldest}, and {wanted} moves etcd from 3.5 to 3.6. Before 3.5.26 that \
                 brings back members that were removed long ago, which can stop etcd for good. \
                 Upgrade to {floor} or a later patch first, and let that roll out."
            )
        })
    }
}

/// The 1.33 release from which etcd can go on to that of 1.34 (k3s-io/k3s#13485).
fn etcd_floor(distribution: Distribution) -> &'static str {
    match distribution {
        Distribution::Rke2 => "v1.33.7+rke2r2",
        Distribution::K3s => "v1.33.7+k3s3",
    }
}
