//! A request for one operation, and what a restore puts back into the cluster's spec.

use serde_json::{Value as Json, json};

use super::{Operation, Record, Trigger};
use crate::fields;
use crate::kube::{Object, text};
use crate::terraform::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub operation: Operation,
    pub trigger: Trigger,
    /// As Rancher takes them, without the generation.
    pub arguments: Json,
    /// Whether what follows counts on being able to restore this snapshot.
    pub is_fallback: bool,
}

impl Request {
    /// `block` holds the operation's [`Operation::arguments`].
    pub fn new(operation: Operation, trigger: Trigger, block: &Value) -> Self {
        let mut arguments = json!({});
        fields::write(operation.arguments(), &Value::Null, block, &mut arguments);
        Self {
            operation,
            trigger,
            arguments,
            is_fallback: false,
        }
    }

    pub fn fallback_snapshot() -> Self {
        Self {
            is_fallback: true,
            ..Self::new(Operation::Snapshot, Trigger::once(), &Value::Null)
        }
    }

    pub fn is_resumed(&self) -> bool {
        matches!(self.trigger, Trigger::Resume { .. })
    }

    /// Whether it has been acted on, which a saved plan may not know.
    pub fn was_made(&self, cluster: &Object) -> bool {
        let answer = Record::of(cluster).answer_to(self.operation, &self.trigger);
        answer.is_some()
    }

    /// Whether the request in the cluster's spec asks for the same thing.
    pub fn has_arguments_of(&self, cluster: &Object) -> bool {
        self.operation
            .have_same_arguments(&self.arguments, self.operation.requested(cluster))
    }

    pub fn snapshot_name(&self) -> &str {
        text(&self.arguments["name"])
    }

    pub fn restore_mode(&self) -> &str {
        text(&self.arguments["restoreRKEConfig"])
    }

    /// Whether this is a restore that makes Rancher rewrite the cluster's spec.
    pub fn rewrites_spec(&self) -> bool {
        RestoredSpec::is_made_by(self.restore_mode())
    }
}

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
pub struct RestoredSpec {
    pub snapshot_spec: Json,
    pub everything: bool,
}

impl RestoredSpec {
    /// Whether a restore in this mode puts back part of the cluster's spec too.
    pub fn is_made_by(mode: &str) -> bool {
        matches!(mode, "kubernetesVersion" | "all")
    }

    pub fn version(&self) -> &str {
        text(&self.snapshot_spec["kubernetesVersion"])
    }

    pub fn applied_to(&self, cluster: &Object) -> Object {
        let mut rewritten = cluster.clone();
        let others = REWRITTEN_BY_ALL.into_iter().filter(|_| self.everything);
        for path in others.chain([["kubernetesVersion"].as_slice()]) {
            let value = (path.iter()).fold(&self.snapshot_spec, |parent, name| &parent[name]);
            let value = (!value.is_null()).then(|| value.clone());
            rewritten.set(&[&["spec"], path].concat(), value);
        }
        rewritten
    }
}
