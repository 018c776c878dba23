//! What the health check looks at in a Node. The rest is skipped unparsed, since it lists images.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::pod::Condition;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeSummary {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Taint {
    key: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

impl NodeSummary {
    /// The kubelet sets it, and the cloud controller takes it off.
    pub const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn labels(&self) -> &BTreeMap<String, String> {
        &self.metadata.labels
    }

    pub fn is_ready(&self) -> bool {
        let mut conditions = self.status.conditions.iter();
        conditions.any(|one| one.r#type == "Ready" && one.status == "True")
    }

    pub fn is_uninitialized(&self) -> bool {
        (self.spec.taints.iter()).any(|taint| taint.key == Self::UNINITIALIZED)
    }

    /// Whether somebody keeps pods off it on purpose. Kubernetes' own taints tell of a fault.
    pub fn is_reserved(&self) -> bool {
        let mut keys = self.spec.taints.iter().map(|taint| &taint.key);
        keys.any(|key| !key.starts_with("node.kubernetes.io/") && key != Self::UNINITIALIZED)
    }
}
