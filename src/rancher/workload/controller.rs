//! What the health check looks at in a DaemonSet, a Deployment or a StatefulSet.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::pod::Condition;
use crate::kube::{Kind, redact};

pub const DAEMON_SET: Kind = Kind::new("apps", "v1", "daemonsets", "DaemonSet");
pub const DEPLOYMENT: Kind = Kind::new("apps", "v1", "deployments", "Deployment");
pub const STATEFUL_SET: Kind = Kind::new("apps", "v1", "statefulsets", "StatefulSet");

/// Baselines store these names.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
pub enum WorkloadKind {
    #[strum(to_string = "Static pod")]
    StaticPod,
    DaemonSet,
    Deployment,
    StatefulSet,
}

impl WorkloadKind {
    pub fn runs_on_each_node(self) -> bool {
        matches!(self, Self::StaticPod | Self::DaemonSet)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Controller {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    generation: u64,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<usize>,
    paused: bool,
    selector: Selector,
    template: Template,
    update_strategy: UpdateStrategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    match_labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    priority_class_name: String,
    node_selector: BTreeMap<String, String>,
    affinity: Affinity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UpdateStrategy {
    r#type: String,
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RollingUpdate {
    partition: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: Option<u64>,
    #[serde(alias = "updatedNumberScheduled")]
    updated_replicas: usize,
    desired_number_scheduled: usize,
    #[serde(alias = "numberReady")]
    ready_replicas: usize,
    conditions: Vec<Condition>,
}

impl Controller {
    pub fn namespace(&self) -> &str {
        &self.metadata.namespace
    }

    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn is_critical(&self) -> bool {
        let class = self.spec.template.spec.priority_class_name.as_str();
        matches!(class, "system-cluster-critical" | "system-node-critical")
    }

    /// When one of its conditions last changed. Only a Deployment has any.
    pub fn changed_at(&self) -> Option<Timestamp> {
        self.status
            .conditions
            .iter()
            .filter_map(Condition::since)
            .max()
    }

    /// Selects its pods, and may select more.
    pub fn label_selector(&self) -> String {
        let labels = self.spec.selector.match_labels.iter();
        Vec::from_iter(labels.map(|(key, value)| format!("{key}={value}"))).join(",")
    }

    /// How many pods it should have.
    pub fn desired(&self) -> usize {
        (self.spec.replicas).unwrap_or(self.status.desired_number_scheduled)
    }

    pub fn has_all_pods_ready(&self) -> bool {
        self.status.ready_replicas >= self.desired()
    }

    /// How many pods have its latest template, while it is still replacing others.
    pub fn updated_so_far(&self) -> Option<usize> {
        let (strategy, status) = (&self.spec.update_strategy, &self.status);
        if status.observed_generation? < self.metadata.generation {
            return Some(0);
        }
        let due = self
            .desired()
            .saturating_sub(strategy.rolling_update.partition);
        let rolls = !self.spec.paused && strategy.r#type != "OnDelete";
        (rolls && status.updated_replicas < due).then_some(status.updated_replicas)
    }

    /// Why the API server refuses its pods, as under a quota or a pod security policy.
    pub fn refusal(&self) -> Option<String> {
        let mut conditions = self.status.conditions.iter();
        let failure = conditions.find(|one| one.r#type == "ReplicaFailure" && one.status == "True");
        failure.map(|failure| redact(&failure.message))
    }

    /// Whether no selector or affinity can keep its pods off a node with these labels.
    pub fn admits(&self, labels: &BTreeMap<String, String>) -> bool {
        let pod = &self.spec.template.spec;
        pod.affinity.node_affinity.is_none()
            && (pod.node_selector.iter()).all(|(key, value)| labels.get(key) == Some(value))
    }
}
