//! A PodDisruptionBudget, and whether the eviction API would let one of its pods go.

use serde::Deserialize;

use crate::cluster::spec::selectors::Requirement;
use crate::kube::{Kind, Object};
use crate::rancher::workload::{Owner, Pod};

pub const BUDGET: Kind = Kind::new(
    "policy",
    "v1",
    "poddisruptionbudgets",
    "PodDisruptionBudget",
);

pub struct Budget<'a> {
    pub object: &'a Object,
    /// `namespace/name`.
    pub id: String,
    /// The operator's object that it belongs to.
    operator: Option<Owner>,
    selector: Vec<Requirement<'a>>,
    allowed: i64,
    healthy: i64,
    needed: i64,
    /// How many pods could be healthy.
    possible: i64,
}

/// Why an eviction is refused. Each reason completes "The budget …".
pub enum Refusal {
    ForEver(String),
    ForNow(String),
}

impl<'a> Budget<'a> {
    /// `None` for one that selects nothing.
    pub fn new(object: &'a Object) -> Option<Self> {
        let selector = object.at("/spec/selector");
        let count = |pointer| object.at(pointer).as_i64().unwrap_or_default();
        let owners = Vec::<Owner>::deserialize(object.at("/metadata/ownerReferences"));
        Some(Self {
            object,
            operator: owners.into_iter().flatten().find(Owner::is_custom),
            id: format!("{}/{}", object.namespace(), object.name()),
            selector: Requirement::all(selector).filter(|_| selector.is_object())?,
            allowed: count("/status/disruptionsAllowed"),
            healthy: count("/status/currentHealthy"),
            needed: count("/status/desiredHealthy"),
            possible: count("/status/expectedPods"),
        })
    }

    /// For a pod in its namespace.
    pub fn selects(&self, pod: &Pod) -> bool {
        self.selector
            .iter()
            .all(|one| one.holds(pod.label(one.key)))
    }

    /// Whether an operator manages it or the pod, and so may loosen it once the node is cordoned.
    /// CloudNativePG and Rook own their budgets, and Longhorn only its pods.
    pub fn is_managed(&self, pod: &Pod) -> bool {
        self.operator.is_some() || pod.controller().is_some_and(Owner::is_custom)
    }

    /// Whether the pod is an instance of what the budget's operator runs, such as a database. If it
    /// is the only one, the operator has nowhere to move its work.
    pub fn has_instance(&self, pod: &Pod) -> bool {
        let both = self.operator.as_ref().zip(pod.controller());
        both.is_some_and(|(operator, controller)| {
            (controller.kind == operator.kind && controller.name == operator.name)
                || (controller.kind == "StatefulSet" && self.possible <= 1)
        })
    }

    /// With a plain number as its minimum, a budget expects even the pods that have finished.
    pub fn discount_finished_pod(&mut self) {
        if self.object.at("/spec/minAvailable").is_number() {
            self.possible = self.possible.saturating_sub(1);
        }
    }

    pub fn can_evict(&self, pod: &Pod) -> bool {
        let spares_unready = || {
            self.object.at("/spec/unhealthyPodEvictionPolicy") == "AlwaysAllow"
                || (self.healthy >= self.needed && self.needed > 0)
        };
        (self.allowed > 0 && !self.object.is_behind()) || (!pod.is_ready() && spares_unready())
    }

    pub fn refusal(&self) -> Refusal {
        let (healthy, needed, possible) = (self.healthy, self.needed, self.possible);
        let condition = self.object.condition("DisruptionAllowed");
        let has_failed = condition.is_some_and(|condition| condition.reason() == "SyncFailed");
        let is_counted =
            !self.object.is_behind() && self.object.at("/status/observedGeneration").is_number();
        if has_failed {
            Refusal::ForEver("cannot count its pods, since their controller has no scale".into())
        } else if !is_counted {
            Refusal::ForNow("has not counted its pods yet".into())
        } else if possible <= 0 {
            Refusal::ForEver("cannot count its pods, since they have no controller".into())
        } else if possible <= needed {
            Refusal::ForEver(format!(
                "can never allow an eviction: it needs {needed} healthy of {possible} pods"
            ))
        } else {
            Refusal::ForNow(format!(
                "allows no eviction for now: it needs {needed} of {possible} pods healthy, and has {healthy}"
            ))
        }
    }
}
