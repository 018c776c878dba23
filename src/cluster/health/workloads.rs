//! One look at the system's workloads, and at what is wrong with each.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cluster::plan::SYSTEM;
use crate::kube::{Error, Kind};
use crate::rancher::workload::{
    Controller, DAEMON_SET, DEPLOYMENT, NODE, NodeSummary, POD, Pod, STATEFUL_SET, Workload,
    WorkloadKind,
};
use crate::wording::counted;

/// Priority alone is too narrow: the ingress controllers and Rancher's agent have none.
const SYSTEM_NAMESPACES: [&str; 4] = [SYSTEM, "cattle-system", "calico-system", "tigera-operator"];
pub(super) const CONTROLLERS: [(WorkloadKind, Kind); 3] = [
    (WorkloadKind::DaemonSet, DAEMON_SET),
    (WorkloadKind::Deployment, DEPLOYMENT),
    (WorkloadKind::StatefulSet, STATEFUL_SET),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WorkloadId {
    pub kind: WorkloadKind,
    pub namespace: String,
    pub name: String,
}

impl WorkloadId {
    pub fn new(kind: WorkloadKind, namespace: &str, name: &str) -> Self {
        let (namespace, name) = (namespace.into(), name.into());
        Self {
            kind,
            namespace,
            name,
        }
    }

    /// One of RKE2's own, such as `kube-proxy`.
    pub fn static_pod(name: &str) -> Self {
        Self::new(WorkloadKind::StaticPod, SYSTEM, name)
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Clone, Debug)]
pub struct PodHealth {
    pub name: String,
    pub uid: String,
    /// Empty until it is scheduled.
    pub node: String,
    pub restarts: u64,
    /// Completes "The pod …".
    pub trouble: Option<String>,
    pub is_crashing: bool,
    pub since: Option<Timestamp>,
}

#[derive(Default)]
pub struct WorkloadHealth {
    /// Static pods have none.
    pub controller: Option<Controller>,
    /// Without those that have finished or are being deleted.
    pub pods: Vec<PodHealth>,
}

/// One thing that is wrong with a workload. It displays as a clause.
#[derive(Clone, Debug)]
pub struct Failure {
    pub workload: WorkloadId,
    pub pod: Option<PodHealth>,
    pub since: Option<Timestamp>,
    clause: String,
}

impl Failure {
    pub(super) fn of_workload(workload: &WorkloadId, clause: String) -> Self {
        Self {
            workload: workload.clone(),
            pod: None,
            since: None,
            clause: format!("{workload} {clause}"),
        }
    }

    fn of_pod(workload: &WorkloadId, pod: &PodHealth) -> Option<Self> {
        let (name, trouble) = (&pod.name, pod.trouble.as_ref()?);
        let place = match pod.node.as_str() {
            "" => String::new(),
            node => format!(" on node {node}"),
        };
        let restarts = match pod.restarts.try_into().unwrap_or(usize::MAX) {
            0 => String::new(),
            restarts => format!(", after {}", counted(restarts, "restart")),
        };
        Some(Self {
            workload: workload.clone(),
            pod: Some(pod.clone()),
            since: pod.since,
            clause: format!("{workload}: pod {name}{place} {trouble}{restarts}"),
        })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.clause)
    }
}

impl WorkloadHealth {
    pub fn pod_on(&self, node: &str) -> Option<&PodHealth> {
        self.pods.iter().find(|pod| pod.node == node)
    }

    /// The failures of its pods on the nodes that count.
    pub(super) fn failing_pods(
        &self,
        id: &WorkloadId,
        counts: impl Fn(&str) -> bool,
    ) -> Vec<Failure> {
        let pods = self.pods.iter().filter(|pod| counts(&pod.node));
        pods.filter_map(|pod| Failure::of_pod(id, pod)).collect()
    }

    /// Pods that it lacks, or has yet to update. A pod that fails explains either, and stands for it.
    pub(super) fn shortfall(&self, id: &WorkloadId) -> Option<Failure> {
        let controller = self.controller.as_ref()?;
        let (has, desired) = (self.pods.len(), controller.desired());
        let clause = match (controller.refusal(), controller.updated_so_far()) {
            _ if self.pods.iter().any(|pod| pod.trouble.is_some()) => return None,
            (Some(refusal), _) => format!("cannot create a pod: {refusal}"),
            (_, Some(updated)) => format!("has updated {updated} of {desired} pods"),
            _ if has < desired => format!("has {has} of {desired} pods"),
            _ => return None,
        };
        let pods = self.pods.iter().map(|pod| pod.since);
        Some(Failure {
            since: pods.chain([controller.changed_at()]).max().flatten(),
            ..Failure::of_workload(id, clause)
        })
    }

    pub(super) fn is_scaled_to_zero(&self, id: &WorkloadId) -> bool {
        !id.kind.runs_on_each_node() && self.controller.iter().all(|one| one.desired() == 0)
    }
}

#[derive(Default)]
pub struct Workloads {
    pub nodes: BTreeMap<String, NodeSummary>,
    pub all: BTreeMap<WorkloadId, WorkloadHealth>,
}

impl Workloads {
    /// Reads the pods of the system's namespaces and of `own`, and elsewhere only those of
    /// workloads with a critical priority.
    pub fn read<'a>(
        api: &'a Workload,
        own: &'a BTreeSet<String>,
    ) -> BoxFuture<'a, Result<Self, Error>> {
        Box::pin(async move {
            let own = own.iter().map(String::as_str);
            let whole = BTreeSet::from_iter(SYSTEM_NAMESPACES.into_iter().chain(own));
            let mut found = Self::default();
            api.scan(NODE, None, None, |node| found.add_node(node))
                .await?;
            let mut pod_lists = BTreeSet::from([(SYSTEM.to_owned(), String::new())]);
            for (kind, api_kind) in CONTROLLERS {
                let each = |one: Controller| {
                    let selector = match whole.contains(one.namespace()) {
                        true => String::new(),
                        false if one.is_critical() => one.label_selector(),
                        false => return,
                    };
                    pod_lists.insert((one.namespace().to_owned(), selector));
                    found.add_controller(kind, one);
                };
                api.scan(api_kind, None, None, each).await?;
            }
            // Two selectors can match one pod.
            let (now, mut seen) = (Timestamp::now(), BTreeSet::new());
            for (namespace, selector) in &pod_lists {
                let selector = (!selector.is_empty()).then_some(("labelSelector", &**selector));
                let each = |pod: Pod| {
                    if seen.insert(pod.uid().to_owned()) {
                        found.add_pod(&pod, now);
                    }
                };
                api.scan(POD, Some(namespace), selector, each).await?;
            }
            Ok(found)
        })
    }

    pub(super) fn add_node(&mut self, node: NodeSummary) {
        self.nodes.insert(node.name().to_owned(), node);
    }

    pub(super) fn add_controller(&mut self, kind: WorkloadKind, controller: Controller) {
        if !controller.is_terminating() {
            let id = WorkloadId::new(kind, controller.namespace(), controller.name());
            self.all.entry(id).or_default().controller = Some(controller);
        }
    }

    /// Comes after the nodes and the controllers. A pod can outlive its Node by a minute.
    pub(super) fn add_pod(&mut self, pod: &Pod, now: Timestamp) {
        let node = pod.node_name();
        let is_live = !pod.has_finished() && !pod.is_terminating();
        let has_place = node.is_empty() || self.nodes.contains_key(node);
        let Some((kind, name)) = pod.workload().filter(|_| is_live && has_place) else {
            return;
        };
        let id = WorkloadId::new(kind, pod.namespace(), name);
        if kind == WorkloadKind::StaticPod || self.all.contains_key(&id) {
            self.all.entry(id).or_default().pods.push(PodHealth {
                name: pod.name().to_owned(),
                uid: pod.uid().to_owned(),
                node: node.to_owned(),
                restarts: pod.restarts(),
                trouble: pod.trouble(now),
                is_crashing: pod.is_crashing(now),
                since: pod.changed_at(),
            });
        }
    }

    pub fn is_ready(&self, node: &str) -> bool {
        self.nodes.get(node).is_some_and(NodeSummary::is_ready)
    }

    /// All that is wrong now, but for the pods of nodes that are down.
    pub fn failures(&self) -> Vec<Failure> {
        let counts = |node: &str| node.is_empty() || self.is_ready(node);
        let of_one = |(id, workload): (&WorkloadId, &WorkloadHealth)| {
            let failing = workload.failing_pods(id, counts).into_iter();
            failing.chain(workload.shortfall(id))
        };
        self.all.iter().flat_map(of_one).collect()
    }

    /// Each workload that is replacing its pods, with how many it has replaced.
    pub fn updates(&self) -> impl Iterator<Item = (WorkloadId, usize)> {
        let all = self.all.iter();
        all.filter_map(|(id, one)| Some((id.clone(), one.controller.as_ref()?.updated_so_far()?)))
    }

    pub fn pods_mut(&mut self) -> impl Iterator<Item = &mut PodHealth> {
        self.all.values_mut().flat_map(|one| &mut one.pods)
    }
}
