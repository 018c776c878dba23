//! What a restore puts back into the cluster's spec.

use serde_json::Value as Json;

use crate::kube::{Object, text};

const REWRITTEN_BY_ALL: [&[&str]; 11] = [
    &["defaultPodSecurityAdmissionConfigurationTemplateName"],
    &["clusterAgentDeploymentCustomization"],
    &["fleetAgentDeploymentCustomization"],
    &["webhookDeploymentCustomization"],
    &["rkeConfig", "machineGlobalConfig"],
    &["rkeConfig", "machineSelectorConfig"],
    &["rkeConfig", "chartValues"],
    &["rkeConfig", "registries"],
    &["rkeConfig", "upgradeStrategy"],
    &["rkeConfig", "additionalManifest"],
    &["rkeConfig", "networking"],
];

/// What Rancher will copy from a snapshot into the cluster's spec.
pub struct Rewrite {
    pub(super) snapshot_spec: Json,
    pub(super) everything: bool,
}

impl Rewrite {
    /// Whether a restore in this mode puts back part of the cluster's spec too.
    pub fn is_made_by(mode: &str) -> bool {
        matches!(mode, "kubernetesVersion" | "all")
    }

    pub(super) fn version(&self) -> &str {
        text(&self.snapshot_spec["kubernetesVersion"])
    }

    pub fn applied_to(&self, cluster: &Object) -> Object {
        let mut rewritten = cluster.clone();
        let others = REWRITTEN_BY_ALL.into_iter().filter(|_| self.everything);
        for path in others.chain([["kubernetesVersion"].as_slice()]) {
            let value = path
                .iter()
                .fold(&self.snapshot_spec, |parent, name| &parent[name]);
            rewritten.set(
                &[&["spec"], path].concat(),
                Some(value.clone()).filter(|value| !value.is_null()),
            );
        }
        rewritten
    }
}
