//! `version_skew`: skipping a minor version, going back one, or taking etcd to 3.6 too early.

use super::{Finding, Input};
use crate::cluster::plan::UnsafeChange;
use crate::cluster::spec::Change;
use crate::cluster::spec::pointer::VERSION;
use crate::cluster::state::ClusterState;
use crate::rancher::{Distribution, Version};

pub fn check(input: &Input) -> Vec<Finding> {
    let danger = input.state.and_then(|state| danger(input.change, state));
    let loss = "get an unsupported version change";
    let path = "kubernetes_version".into();
    input.unsafe_change(UnsafeChange::VersionSkew, loss, danger, path)
}

/// Measured from what the nodes run: an unfinished upgrade followed by another would skip a minor.
fn danger(change: &Change, state: &ClusterState) -> Option<String> {
    let (in_spec, wanted) = change.texts(VERSION);
    let wanted = Version::parse(wanted).filter(|_| in_spec != wanted)?;
    let kubelets = state.seen().map(|machine| machine.kubelet_version());
    let mut running: Vec<_> = kubelets
        .chain([state.applied_version()])
        .filter_map(Version::parse)
        .collect();
    if running.is_empty() || state.counted().is_err() {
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
            "Nodes run {newest}, and {wanted} cannot read the data that the newer version has \
             written. If the cluster was upgraded outside Terraform, set kubernetes_version to \
             \"{in_spec}\". To go back a minor version, restore a snapshot from before the upgrade \
             with restore_rke_config = \"kubernetesVersion\"."
        ))
    } else {
        // The 1.33 release from which etcd can go on to that of 1.34 (k3s-io/k3s#13485).
        let least = Version::parse(match wanted.distribution {
            Distribution::Rke2 => "v1.33.7+rke2r2",
            Distribution::K3s => "v1.33.7+k3s3",
        })?;
        (oldest.minor == least.minor && *oldest < least && wanted.minor > least.minor).then(|| {
            format!(
                "Nodes run {oldest}, and {wanted} moves etcd from 3.5 to 3.6. From an etcd older \
                 than 3.5.26, that upgrade brings back removed members, which can stop etcd \
                 permanently. Upgrade to {least} or a later patch first, and let that roll out."
            )
        })
    }
}
