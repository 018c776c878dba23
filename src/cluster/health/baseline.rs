//! What was healthy before a change, and so must be healthy after it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::workloads::{CONTROLLERS, Failure, WorkloadHealth, WorkloadId, Workloads};
use crate::cluster::spec::pointer::{GLOBAL, SELECTED};
use crate::kube::{Error, Object, ObjectRef, items};
use crate::rancher::workload::{Controller, Workload, WorkloadKind};
use crate::rancher::{ControlPlane, pack, unpack};
use crate::seal::sha256;

/// Whose change a baseline is from. Each has an annotation of its own on the control plane, which
/// outlives a kill, and which no webhook sees.
#[derive(Clone, Debug)]
pub enum BaselineOwner {
    /// A cluster, a Secret, a credential or a machine config.
    Object(ObjectRef),
    NodeGroup(String),
    /// Every `rke2_node` together, since a retry may bring a host of another name.
    Nodes,
}

impl BaselineOwner {
    pub fn annotation(&self) -> String {
        let name = match self {
            Self::Object(object) => format!("{} {object}", object.kind.name),
            Self::NodeGroup(name) => format!("node group {name}"),
            Self::Nodes => "all nodes".into(),
        };
        format!("terraform-provider-rke2/baseline-{:.16}", sha256(&name))
    }
}

/// It is stored, so members may be added, with a default, but never renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// Of the object that was about to be written. While it still has this, the write never came.
    pub version: String,
    /// The nodes that were ready, in order.
    nodes: Vec<String>,
    down: BTreeSet<String>,
    workloads: Vec<HealthyWorkload>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct HealthyWorkload {
    #[serde(flatten)]
    id: WorkloadId,
    /// For one that runs on each node: where it was healthy, as places in the baseline's nodes.
    #[serde(default)]
    nodes: BTreeSet<usize>,
    /// Whether nothing at all was wrong with it.
    whole: bool,
}

/// What a node group or an `rke2_node` is doing to nodes, each by its name.
#[derive(Debug, Default)]
pub struct NodeChange {
    pub joining: BTreeSet<String>,
    /// A node that joins has no past of its own, so it must run what all of these ran.
    pub peers: BTreeSet<String>,
    pub leaving: BTreeSet<String>,
}

impl Baseline {
    /// The `joining` nodes are part of the change, although they are there already.
    pub fn of(now: &Workloads, joining: &BTreeSet<String>) -> Self {
        let known = now.nodes.keys().filter(|node| !joining.contains(*node));
        let (nodes, down): (Vec<_>, Vec<_>) = known.cloned().partition(|node| now.is_ready(node));
        let mut baseline = Self {
            nodes,
            down: down.into_iter().collect(),
            ..Self::default()
        };
        let healthy = now
            .all
            .iter()
            .filter_map(|(id, one)| baseline.healthy(id, one));
        baseline.workloads = healthy.collect();
        baseline
    }

    fn healthy(&self, id: &WorkloadId, workload: &WorkloadHealth) -> Option<HealthyWorkload> {
        let on_each_node = id.kind.runs_on_each_node();
        let failing = workload.failing_pods(id, |node| !on_each_node || self.has_node(node));
        let whole = failing.is_empty() && workload.shortfall(id).is_none();
        let well = (workload.pods.iter()).filter(|pod| on_each_node && pod.trouble.is_none());
        let nodes = BTreeSet::from_iter(well.filter_map(|pod| self.place(&pod.node)));
        let was_healthy = match on_each_node {
            true => !nodes.is_empty(),
            false => whole && !workload.is_scaled_to_zero(id),
        };
        let id = id.clone();
        was_healthy.then_some(HealthyWorkload { id, nodes, whole })
    }

    /// The one that an unfinished change of this owner's has left.
    pub fn kept_on(plane: &ControlPlane, owner: &BaselineOwner) -> Option<Self> {
        serde_json::from_value(unpack(plane.annotation(&owner.annotation()))?).ok()
    }

    pub fn packed(&self) -> String {
        pack(&json!(self))
    }

    pub fn is_empty(&self) -> bool {
        self.workloads.is_empty()
    }

    /// A look whose cost does not grow with the cluster: whether the controllers of all that was
    /// whole count every pod as ready.
    pub async fn has_all_pods_ready(&self, api: &Workload) -> Result<bool, Error> {
        let whole = self.workloads.iter().filter(|one| one.whole);
        let whole = BTreeSet::from_iter(whole.map(|one| &one.id));
        let mut are_ready = true;
        for (kind, api_kind) in CONTROLLERS {
            let of_kind = whole.iter().filter(|id| id.kind == kind);
            for namespace in BTreeSet::from_iter(of_kind.map(|id| id.namespace.as_str())) {
                let each = |one: Controller| {
                    let id = WorkloadId::new(kind, namespace, one.name());
                    are_ready &= one.has_all_pods_ready() || !whole.contains(&id);
                };
                api.scan(api_kind, Some(namespace), None, each).await?;
            }
        }
        Ok(are_ready)
    }

    /// Whether the node was there, and ready.
    pub fn has_node(&self, node: &str) -> bool {
        self.place(node).is_some()
    }

    fn place(&self, node: &str) -> Option<usize> {
        self.nodes
            .binary_search_by(|one| one.as_str().cmp(node))
            .ok()
    }

    /// What was healthy and is not. A workload that has gone, or was scaled to zero, is no regression.
    pub fn regressions(
        &self,
        now: &Workloads,
        change: &NodeChange,
        cluster: &Object,
    ) -> Vec<Failure> {
        let (mut found, no_pods) = (Vec::new(), WorkloadHealth::default());
        for before @ HealthyWorkload { id, .. } in &self.workloads {
            let workload = match now.all.get(id) {
                Some(workload) if !workload.is_scaled_to_zero(id) => workload,
                // RKE2 removes this pod at each start, so it can be missing from every node.
                None if *id == WorkloadId::static_pod("kube-proxy") && runs_kube_proxy(cluster) => {
                    &no_pods
                }
                _ => continue,
            };
            if id.kind.runs_on_each_node() {
                found.extend(self.regressions_by_node(before, workload, now, change));
            } else {
                // Removing a node that came with the change may be the cure.
                let counts = |node: &str| !change.leaving.contains(node) || self.has_node(node);
                found.extend(workload.failing_pods(id, counts));
            }
            found.extend(workload.shortfall(id).filter(|_| before.whole));
        }
        found
    }

    fn regressions_by_node(
        &self,
        before: &HealthyWorkload,
        workload: &WorkloadHealth,
        now: &Workloads,
        change: &NodeChange,
    ) -> Vec<Failure> {
        let peers = Vec::from_iter(change.peers.iter().filter_map(|peer| self.place(peer)));
        let ran_on_peers = !peers.is_empty() && peers.iter().all(|at| before.nodes.contains(at));
        let counts = |node: &str| match self.place(node) {
            _ if change.leaving.contains(node) || self.down.contains(node) => false,
            Some(place) => before.nodes.contains(&place),
            None if change.joining.contains(node) => before.whole || ran_on_peers,
            None => before.whole && (node.is_empty() || now.is_ready(node)),
        };
        // A DaemonSet's own count tells if it lacks a pod on a node that it had one on.
        let lacking = now.nodes.iter().filter(|(name, node)| {
            let is_expected = match self.has_node(name) {
                true => before.id.kind == WorkloadKind::StaticPod,
                false => {
                    let mut controller = workload.controller.iter();
                    change.joining.contains(*name)
                        && ran_on_peers
                        && controller.all(|one| one.admits(node.labels()) && !node.is_reserved())
                }
            };
            is_expected && counts(name) && workload.pod_on(name).is_none()
        });
        let failure =
            |(name, _)| Failure::of_workload(&before.id, format!("has no pod on node {name}"));
        let mut found = workload.failing_pods(&before.id, counts);
        found.extend(lacking.map(failure));
        found
    }
}

fn runs_kube_proxy(cluster: &Object) -> bool {
    let selected = items(cluster.at(SELECTED)).iter();
    let mut settings = selected
        .map(|entry| &entry["config"])
        .chain([cluster.at(GLOBAL)]);
    settings.all(|one| one["disable-kube-proxy"] != true && one["disable-kube-proxy"] != "true")
}
