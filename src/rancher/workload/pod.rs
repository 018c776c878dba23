//! What a drain and the health check look at in a pod. The rest is skipped unparsed, since a cluster has thousands.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::WorkloadKind;
use crate::kube::{Kind, redact};

pub const POD: Kind = Kind::new("", "v1", "pods", "Pod");

/// A container that ran for longer than this before it ended is not in a loop of crashes.
const SHORT_RUN: SignedDuration = SignedDuration::from_mins(3);

/// The groups and kinds whose pods run to an end.
const TASKS: [(&str, &str); 3] = [
    ("batch", "Job"),
    ("argoproj.io", "Workflow"),
    ("tekton.dev", "TaskRun"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    creation_timestamp: Option<String>,
    labels: HashMap<String, String>,
    annotations: HashMap<String, IgnoredAny>,
    owner_references: Vec<Owner>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    api_version: String,
    pub kind: String,
    pub name: String,
    controller: bool,
}

impl Owner {
    /// Whether its kind is an operator's own, and not one of Kubernetes'.
    pub fn is_custom(&self) -> bool {
        self.group().contains('.') && !self.group().ends_with(".k8s.io")
    }

    fn group(&self) -> &str {
        self.api_version.rsplit_once('/').unwrap_or_default().0
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    active_deadline_seconds: Option<IgnoredAny>,
    volumes: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    empty_dir: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

/// Pods, nodes and controllers all have these.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    pub r#type: String,
    pub status: String,
    pub message: String,
    last_transition_time: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    restart_count: u64,
    state: ContainerState,
    last_state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    waiting: Option<StateDetails>,
    running: Option<StateDetails>,
    terminated: Option<StateDetails>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StateDetails {
    reason: String,
    started_at: Option<String>,
    finished_at: Option<String>,
}

fn time(text: &Option<String>) -> Option<Timestamp> {
    text.as_ref()?.parse().ok()
}

impl Condition {
    pub fn since(&self) -> Option<Timestamp> {
        time(&self.last_transition_time)
    }
}

impl ContainerStatus {
    /// Whether its last run was short, and this one has yet to last twice as long.
    fn may_crash_again(&self, now: Timestamp) -> Option<bool> {
        let last = self.last_state.terminated.as_ref()?;
        let lasted = time(&last.finished_at)?.duration_since(time(&last.started_at)?);
        let uptime = now.duration_since(time(&self.state.running.as_ref()?.started_at)?);
        Some(lasted < SHORT_RUN && uptime <= lasted.saturating_mul(2))
    }
}

impl Pod {
    pub fn namespace(&self) -> &str {
        &self.metadata.namespace
    }

    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn uid(&self) -> &str {
        &self.metadata.uid
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.get(key).map(String::as_str)
    }

    pub fn node_name(&self) -> &str {
        &self.spec.node_name
    }

    pub fn is_ready(&self) -> bool {
        self.condition("Ready")
            .is_some_and(|ready| ready.status == "True")
    }

    /// When it last became ready or stopped being so, or else was created.
    pub fn changed_at(&self) -> Option<Timestamp> {
        let ready = self.condition("Ready").and_then(Condition::since);
        ready.or(time(&self.metadata.creation_timestamp))
    }

    pub fn restarts(&self) -> u64 {
        let counts = self.containers().map(|one| one.restart_count);
        counts.fold(0, u64::saturating_add)
    }

    /// A pod without a probe is ready between its crashes.
    pub fn is_crashing(&self, now: Timestamp) -> bool {
        self.containers().any(|one| {
            let mut waiting = one.state.waiting.iter();
            waiting.any(|it| it.reason == "CrashLoopBackOff")
                || one.may_crash_again(now) == Some(true)
        })
    }

    /// What is wrong with it, as in "is not ready (CrashLoopBackOff)".
    pub fn trouble(&self, now: Timestamp) -> Option<String> {
        if self.is_ready() {
            return self.is_crashing(now).then(|| "keeps restarting".into());
        }
        let scheduled = self.condition("PodScheduled");
        if let Some(refused) = scheduled.filter(|one| one.status == "False") {
            let why = redact(&refused.message);
            return Some(format!(
                "cannot be scheduled ({})",
                why.trim_end_matches('.')
            ));
        }
        let states = self.containers().map(|one| &one.state);
        let stopped = states.filter_map(|one| one.waiting.as_ref().or(one.terminated.as_ref()));
        let mut reasons = stopped.map(|one| one.reason.as_str());
        Some(
            match reasons.find(|reason| !["", "Completed"].contains(reason)) {
                Some(reason) => format!("is not ready ({reason})"),
                None if self.is_pending() => "has not started".into(),
                None => "is not ready".into(),
            },
        )
    }

    pub fn is_pending(&self) -> bool {
        self.status.phase == "Pending"
    }

    pub fn has_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Whether it goes away by itself. Its restart policy does not tell: virtual machines and
    /// storage managers have `Never` too.
    pub fn will_end(&self) -> bool {
        let is_of_a_task = |owner: &Owner| TASKS.contains(&(owner.group(), &owner.kind));
        self.is_terminating()
            || self.spec.active_deadline_seconds.is_some()
            || self.controller().is_some_and(is_of_a_task)
    }

    /// Whether it stands for one that the kubelet runs from a file.
    pub fn is_mirror(&self) -> bool {
        self.metadata
            .annotations
            .contains_key("kubernetes.io/config.mirror")
    }

    pub fn has_empty_dir(&self) -> bool {
        self.spec
            .volumes
            .iter()
            .any(|volume| volume.empty_dir.is_some())
    }

    pub fn has_controller(&self) -> bool {
        self.controller().is_some()
    }

    /// The name of the DaemonSet that it belongs to.
    pub fn daemon_set(&self) -> Option<&str> {
        let owner = self.controller()?;
        (owner.kind == "DaemonSet" && owner.api_version == "apps/v1").then_some(&owner.name)
    }

    /// The kind and name of the workload that it belongs to. A Deployment owns it through a
    /// ReplicaSet, and a static pod is named after its file and its node.
    pub fn workload(&self) -> Option<(WorkloadKind, &str)> {
        if self.is_mirror() {
            let name = self.name().strip_suffix(self.node_name())?;
            return Some((WorkloadKind::StaticPod, name.strip_suffix('-')?));
        }
        let owner = self.controller()?;
        match owner.kind.as_str() {
            "DaemonSet" => Some((WorkloadKind::DaemonSet, &owner.name)),
            "StatefulSet" => Some((WorkloadKind::StatefulSet, &owner.name)),
            "ReplicaSet" => {
                let name = owner.name.strip_suffix(self.label("pod-template-hash")?)?;
                Some((WorkloadKind::Deployment, name.strip_suffix('-')?))
            }
            _ => None,
        }
    }

    fn condition(&self, kind: &str) -> Option<&Condition> {
        (self.status.conditions.iter()).find(|one| one.r#type == kind)
    }

    fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        (self.status.init_container_statuses.iter()).chain(&self.status.container_statuses)
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.metadata
            .owner_references
            .iter()
            .find(|owner| owner.controller)
    }
}
