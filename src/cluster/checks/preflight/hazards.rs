//! APIs that the new version no longer serves.

use std::collections::BTreeSet;

use super::disruption::Upgrade;
use super::{Finding, Topic};
use crate::cluster::spec::manifest::Contents;

/// The minor that removed it, the API version, and the kind if others stay.
const REMOVED: [(u32, &str, Option<&str>); 11] = [
    (25, "autoscaling/v2beta1", None),
    (25, "batch/v1beta1", None),
    (25, "discovery.k8s.io/v1beta1", None),
    (25, "events.k8s.io/v1beta1", None),
    (25, "node.k8s.io/v1beta1", None),
    (25, "policy/v1beta1", None),
    (26, "autoscaling/v2beta2", None),
    (26, "flowcontrol.apiserver.k8s.io/v1beta1", None),
    (27, "storage.k8s.io/v1beta1", Some("CSIStorageCapacity")),
    (29, "flowcontrol.apiserver.k8s.io/v1beta2", None),
    (32, "flowcontrol.apiserver.k8s.io/v1beta3", None),
];

pub fn in_manifest(manifest: &Contents, upgrade: &Upgrade) -> Vec<Finding> {
    let found = manifest.iter().filter_map(|(id, declared)| {
        let object = declared.object();
        let (minor, version, _) = REMOVED.into_iter().find(|(minor, version, kind)| {
            upgrade.reaches(*minor)
                && object.text("/apiVersion") == *version
                && kind.is_none_or(|kind| kind == id.kind)
        })?;
        let message = format!(
            "The manifest has {id} as {version}, which Kubernetes 1.{minor} removes. RKE2 then \
             fails to apply the manifest."
        );
        Some(Topic::RemovedApi.about(id.to_string(), message))
    });
    found.collect()
}

pub fn in_use(metrics: &str, upgrade: &Upgrade) -> Vec<Finding> {
    let samples = metrics
        .lines()
        .filter_map(|line| line.strip_prefix("apiserver_requested_deprecated_apis{"));
    let removed = samples.filter_map(|sample| {
        let label = |name: &str| {
            let mut labels = sample.split([',', '}']);
            labels.find_map(|label| {
                Some(
                    label
                        .strip_prefix(name)?
                        .strip_prefix('=')?
                        .trim_matches('"'),
                )
            })
        };
        let minor = label("removed_release")?.strip_prefix("1.")?.parse().ok()?;
        let version = format!("{}/{}", label("group")?, label("version")?);
        let api = format!(
            "{} in {}",
            label("resource")?,
            version.trim_start_matches('/')
        );
        upgrade.reaches(minor).then_some((api, minor))
    });
    let finding = |(api, minor): (String, u32)| {
        let message = format!(
            "Something asks for {api}, which Kubernetes 1.{minor} removes. The audit log names the \
             client."
        );
        Topic::RemovedApi.about(api, message)
    };
    BTreeSet::from_iter(removed)
        .into_iter()
        .map(finding)
        .collect()
}
