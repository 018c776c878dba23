//! Single settings that are known to stop a node.

use crate::cluster::checks::{Problem, service_accounts};
use crate::cluster::plan::effects::NodeSettings;
use crate::cluster::spec::components::{Arguments, Component};
use crate::kube::text;
use crate::rancher::{Distribution, Role, Version};

/// Rancher writes the value of each to a file: `fileParams` in `pkg/capr/planner/planner.go`.
const FILE_CONTENTS: [&str; 4] = [
    "audit-policy-file",
    "cloud-provider-config",
    "flannel-conf",
    "private-registry",
];

/// The first minor without Kubernetes' own AWS cloud provider.
const WITHOUT_AWS: u32 = 27;

pub fn fatal(node: &NodeSettings, version: Version) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut add = |key: &str, fault: &str| {
        problems.push(Problem::new(node.path(key), format!("{key} {fault}")));
    };
    for key in FILE_CONTENTS {
        if is_a_path(text(node.get(key))) {
            let fault = "is a path, and Rancher takes this value as the file's content. Give the \
                         content itself, for example with file().";
            add(key, fault);
        }
    }
    let etcd = Arguments::of(node.get("etcd-arg"));
    let retention = etcd.values("auto-compaction-retention", None).pop();
    if node.roles.has(Role::Etcd) && retention.is_some_and(|it| it.parse::<i64>().is_ok()) {
        let fault = "gives auto-compaction-retention a bare number, which etcd cannot read from \
                     its config file. Give it a unit, as in 1h.";
        add("etcd-arg", fault);
    }
    if version.minor >= WITHOUT_AWS && kubelets_cloud_provider(node) == Some(true) {
        let fault = "has cloud-provider=aws, which Kubernetes removed in 1.27. Use \
                     cloud-provider=external, with AWS' cloud controller.";
        add(&Component::Kubelet.key(), fault);
    }
    let key = Component::KubeApiserver.key();
    let own = service_accounts::own_issuer(node);
    let arguments = Arguments::of(node.get(&key));
    let mut issuers = arguments.values("service-account-issuer", Some(&own));
    issuers.sort_unstable();
    if node.roles.has(Role::ControlPlane) && issuers.windows(2).any(|it| it[0] == it[1]) {
        add(
            &key,
            "gives the same service-account-issuer twice. Give it once.",
        );
    }
    problems
}

pub fn doubtful(node: &NodeSettings, version: Version) -> Vec<Problem> {
    const KEY: &str = "cloud-provider-name";
    let passes_it_on = matches!(
        (version.minor, version.patch),
        (WITHOUT_AWS..=28, _) | (29, ..11) | (30, ..7) | (31, ..3)
    );
    let reaches_the_kubelet = version.distribution == Distribution::Rke2
        && passes_it_on
        && node.get(KEY) == "aws"
        && kubelets_cloud_provider(node).is_none();
    let message = "This release gives cloud-provider-name: aws to the kubelet, which has lost that \
                   provider. Add cloud-provider=external to kubelet-arg, or use v1.29.11, v1.30.7, \
                   v1.31.3 or later.";
    Vec::from_iter(reaches_the_kubelet.then(|| Problem::new(node.path(KEY), message)))
}

/// Whether `kubelet-arg` names `aws`, if it names any.
fn kubelets_cloud_provider(node: &NodeSettings) -> Option<bool> {
    let arguments = Arguments::of(node.get(&Component::Kubelet.key()));
    Some(arguments.values("cloud-provider", None).pop()? == "aws")
}

/// One word that is no YAML mapping, no JSON, no setting and no `secret://` reference.
fn is_a_path(value: &str) -> bool {
    let value = value.trim();
    value.contains(['/', '.'])
        && !value.contains(|c: char| c.is_whitespace() || ":={[#".contains(c))
}
