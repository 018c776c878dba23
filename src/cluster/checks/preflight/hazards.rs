//! What an upgrade breaks: known hazards of a release, and APIs that it no longer serves.

use std::collections::BTreeSet;

use super::{CheckId, PreflightFinding};
use crate::cluster::plan::Upgrade;
use crate::cluster::spec::manifest::Contents;
use crate::cluster::spec::{charts, node_config};
use crate::kube::Object;
use crate::rancher::{Distribution, Version};

pub fn between(upgrade: &Upgrade, cluster: &Object, manifest: &Contents) -> Vec<PreflightFinding> {
    let is_rke2 = upgrade.to.distribution == Distribution::Rke2;
    let has_own_charts = manifest.keys().any(|object| object.kind == "HelmChart");
    let runs_nginx = charts::may_run_nginx(&node_config::common(cluster));
    let hazards = [
        (
            has_containerd_2(upgrade.to) && !has_containerd_2(upgrade.from),
            "containerd 2",
            "This release brings containerd 2.0. If nodes have a config.toml.tmpl of their own, \
             port it to config-v3.toml.tmpl.",
        ),
        (
            upgrade.reaches(35),
            "cgroup v1",
            "From 1.35 the kubelet does not start on a host with cgroup v1. Check that every \
             node's image uses cgroup v2.",
        ),
        (
            is_rke2 && upgrade.reaches(36) && has_own_charts,
            "chart defaults",
            "From 1.36 RKE2 no longer puts cluster values, such as the default registry, into the \
             manifest's HelmCharts. Set those that they need.",
        ),
        (
            is_rke2 && upgrade.reaches(37) && runs_nginx,
            "ingress-nginx",
            "RKE2 1.37 no longer has rke2-ingress-nginx. Move to Traefik first, if the cluster \
             runs nginx.",
        ),
    ];
    let met = hazards.into_iter().filter(|(is_met, ..)| *is_met);
    met.map(|(_, subject, message)| CheckId::ReleaseHazard.about(subject, message.into()))
        .collect()
}

fn has_containerd_2(version: Version) -> bool {
    matches!(
        (version.minor, version.patch),
        (31, 6..) | (32, 2..) | (33.., _)
    )
}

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

pub fn declared_apis(manifest: &Contents, upgrade: &Upgrade) -> Vec<PreflightFinding> {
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
        Some(CheckId::RemovedApi.about(id.to_string(), message))
    });
    found.collect()
}

pub fn used_apis(metrics: &str, upgrade: &Upgrade) -> Vec<PreflightFinding> {
    let samples = metrics
        .lines()
        .filter_map(|line| line.strip_prefix("apiserver_requested_deprecated_apis{"));
    let removed = samples.filter_map(|sample| {
        let label = |name: &str| {
            let mut labels = sample.split([',', '}']);
            let value = labels.find_map(|label| label.strip_prefix(name)?.strip_prefix('='))?;
            Some(value.trim_matches('"'))
        };
        let minor = label("removed_release")?.strip_prefix("1.")?.parse().ok()?;
        let version = format!("{}/{}", label("group")?, label("version")?);
        let version = version.trim_start_matches('/');
        let api = format!("{} in {version}", label("resource")?);
        upgrade.reaches(minor).then_some((api, minor))
    });
    let finding = |(api, minor): (String, u32)| {
        let message = format!(
            "A client still requests {api}, which Kubernetes 1.{minor} removes. The audit log \
             names the client."
        );
        CheckId::RemovedApi.about(api, message)
    };
    let distinct = BTreeSet::from_iter(removed);
    distinct.into_iter().map(finding).collect()
}
