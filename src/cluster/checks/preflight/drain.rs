//! What would block a drain: kubectl's filters and the eviction API, worked out from reads.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::budget::{Budget, Refusal};
use super::{CheckId, PreflightFinding};
use crate::cluster::plan::{DrainRules, IgnoredBudgets, NodeDrain};
use crate::kube::Object;
use crate::rancher::workload::Pod;
use crate::wording::listed;

enum PodOutcome {
    Stays,
    Goes,
    Rejected(Rejection),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rejection {
    LostDaemonSet,
    DaemonSet,
    EmptyDir,
    NoController,
}

impl DrainRules {
    fn outcome(&self, pod: &Pod, daemon_sets: &HashSet<(&str, &str)>) -> PodOutcome {
        let is_exempt = || {
            let wish = pod.label("cluster.x-k8s.io/drain").unwrap_or_default();
            matches!(wish.to_lowercase().as_str(), "skip" | "wait-completed")
        };
        let has_daemon_set =
            (pod.daemon_set()).map(|name| daemon_sets.contains(&(pod.namespace(), name)));
        match has_daemon_set {
            _ if pod.has_finished() || (self.is_deletion && is_exempt()) => PodOutcome::Stays,
            Some(false) if !self.force => PodOutcome::Rejected(Rejection::LostDaemonSet),
            Some(true) if self.ignores_daemon_sets => PodOutcome::Stays,
            Some(true) => PodOutcome::Rejected(Rejection::DaemonSet),
            _ if pod.is_mirror() => PodOutcome::Stays,
            _ if pod.has_empty_dir() && !self.deletes_empty_dirs => {
                PodOutcome::Rejected(Rejection::EmptyDir)
            }
            _ if !pod.has_controller() && !self.force => {
                PodOutcome::Rejected(Rejection::NoController)
            }
            _ => PodOutcome::Goes,
        }
    }
}

impl Rejection {
    /// What is wrong with the pods, and the drain option that takes them.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::LostDaemonSet => ("whose DaemonSet is gone", "force"),
            Self::DaemonSet => ("of a DaemonSet", "ignore_daemon_sets"),
            Self::EmptyDir => ("with an emptyDir volume", "delete_empty_dir_data"),
            Self::NoController => ("that have no controller", "force"),
        }
    }
}

/// Takes a cluster's pods one by one, and keeps only those that are in the way.
pub struct DrainSimulation<'a> {
    drains: &'a HashMap<String, NodeDrain>,
    ignored: &'a IgnoredBudgets,
    daemon_sets: HashSet<(&'a str, &'a str)>,
    budgets: Vec<Budget<'a>>,
    by_namespace: HashMap<&'a str, Vec<usize>>,
    obstacles: BTreeMap<(Obstacle, BlockDuration), BlockedPods>,
    /// How many pods each controller has, in the namespaces that have budgets. `None` unless every
    /// pod of the cluster is taken.
    instances: Option<HashMap<ControllerId, usize>>,
}

/// Its namespace, kind and name.
type ControllerId = [String; 3];

fn controller_of(pod: &Pod) -> Option<ControllerId> {
    let controller = pod.controller()?;
    Some([pod.namespace(), &controller.kind, &controller.name].map(str::to_owned))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle {
    /// Those that select a pod, by their place in the list.
    Budgets(Vec<usize>),
    Options(Rejection),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum BlockDuration {
    Lasting,
    /// The pod ends by itself.
    Passing,
    UncertainDrain,
}

#[derive(Default)]
struct BlockedPods {
    pods: Vec<String>,
    nodes: BTreeSet<String>,
    /// Whether an operator manages a budget that is in the way.
    is_managed: bool,
    /// Those of the pods that are instances of what that operator runs.
    controllers: BTreeSet<ControllerId>,
}

impl<'a> DrainSimulation<'a> {
    pub fn new(
        drains: &'a HashMap<String, NodeDrain>,
        ignored: &'a IgnoredBudgets,
        budgets: &'a [Object],
        daemon_sets: &'a [Object],
    ) -> Self {
        let budgets = Vec::from_iter(budgets.iter().filter_map(Budget::new));
        let mut by_namespace = HashMap::<_, Vec<_>>::new();
        for (index, budget) in budgets.iter().enumerate() {
            let namespace = budget.object.namespace();
            by_namespace.entry(namespace).or_default().push(index);
        }
        Self {
            drains,
            ignored,
            daemon_sets: daemon_sets
                .iter()
                .map(|one| (one.namespace(), one.name()))
                .collect(),
            budgets,
            by_namespace,
            obstacles: BTreeMap::new(),
            instances: None,
        }
    }

    pub fn of_every_pod(self) -> Self {
        let instances = Some(HashMap::new());
        Self { instances, ..self }
    }

    pub fn take(&mut self, pod: &Pod) {
        if pod.has_finished() {
            for index in self.budgets_of(pod) {
                self.budgets[index].discount_finished_pod();
            }
        } else if let Some(instances) = &mut self.instances
            && self.by_namespace.contains_key(pod.namespace())
            && let Some(controller) = controller_of(pod)
        {
            *instances.entry(controller).or_default() += 1;
        }
        let Some(drain) = self.drains.get(pod.node_name()) else {
            return;
        };
        let obstacle = match drain.rules.outcome(pod, &self.daemon_sets) {
            PodOutcome::Rejected(rejection) => Obstacle::Options(rejection),
            PodOutcome::Goes
                if drain.rules.evicts && !pod.is_pending() && !pod.is_terminating() =>
            {
                let budgets = self.budgets_of(pod);
                let is_ignored = |index: &usize| self.ignored.has(&self.budgets[*index].id);
                match budgets[..] {
                    [only] if self.budgets[only].can_evict(pod) => return,
                    _ if budgets.iter().all(is_ignored) => return,
                    _ => Obstacle::Budgets(budgets),
                }
            }
            PodOutcome::Goes | PodOutcome::Stays => return,
        };
        let duration = match (pod.will_end(), drain.is_certain) {
            (true, _) => BlockDuration::Passing,
            (false, true) => BlockDuration::Lasting,
            (false, false) => BlockDuration::UncertainDrain,
        };
        let budgets = match &obstacle {
            Obstacle::Budgets(indices) => indices.iter().map(|it| &self.budgets[*it]).collect(),
            Obstacle::Options(_) => Vec::new(),
        };
        let blocked = self.obstacles.entry((obstacle, duration)).or_default();
        blocked.is_managed |= budgets.iter().any(|budget| budget.is_managed(pod));
        if budgets.iter().any(|budget| budget.has_instance(pod)) {
            blocked.controllers.extend(controller_of(pod));
        }
        blocked
            .pods
            .push(format!("{}/{}", pod.namespace(), pod.name()));
        blocked.nodes.insert(pod.node_name().to_owned());
    }

    pub fn findings(&self) -> Vec<PreflightFinding> {
        let each = self.obstacles.iter();
        each.map(|((obstacle, duration), blocked)| self.finding(obstacle, *duration, blocked))
            .collect()
    }

    fn budgets_of(&self, pod: &Pod) -> Vec<usize> {
        let near = self.by_namespace.get(pod.namespace()).into_iter().flatten();
        near.copied()
            .filter(|index| self.budgets[*index].selects(pod))
            .collect()
    }

    fn finding(
        &self,
        obstacle: &Obstacle,
        duration: BlockDuration,
        blocked: &BlockedPods,
    ) -> PreflightFinding {
        let (pods, nodes) = (listed(&blocked.pods), listed(&blocked.nodes));
        let count = |controller| self.instances.as_ref()?.get(controller);
        let is_alone = blocked.controllers.iter().any(|it| count(it) == Some(&1));
        let (id, subject, cause) = match obstacle {
            Obstacle::Options(rejection) => {
                let (which, option) = rejection.words();
                let cause = format!("Without {option}, a drain rejects pods {which}: {pods}");
                (CheckId::UndrainablePod, pods, cause)
            }
            Obstacle::Budgets(indices) => {
                let names = listed(indices.iter().map(|index| &self.budgets[*index].id));
                let (id, cause) = match indices[..] {
                    _ if blocked.is_managed && !is_alone => (
                        CheckId::BudgetShortage,
                        format!(
                            "PodDisruptionBudget {names} allows no eviction until its operator \
                             loosens it or moves the work, and the drain waits for that. It holds"
                        ),
                    ),
                    [only] => {
                        let (id, reason) = match self.budgets[only].refusal() {
                            Refusal::ForEver(reason) => (CheckId::DisruptionBudget, reason),
                            Refusal::ForNow(reason) => (CheckId::BudgetShortage, reason),
                        };
                        (
                            id,
                            format!("PodDisruptionBudget {names} {reason}. It holds"),
                        )
                    }
                    _ => {
                        let rule = "Kubernetes evicts no pod that has several budgets";
                        (
                            CheckId::DisruptionBudget,
                            format!("{rule}, and {names} each select"),
                        )
                    }
                };
                (id, names, format!("{cause} {pods}"))
            }
        };
        let outlook = match duration {
            BlockDuration::Lasting => "",
            BlockDuration::Passing => " The drain waits until those pods have ended.",
            BlockDuration::UncertainDrain => " That drain may not happen, or has a time limit.",
        };
        PreflightFinding {
            blocks: duration == BlockDuration::Lasting && id != CheckId::BudgetShortage,
            ..id.about(subject, format!("{cause}, on {nodes}.{outlook}"))
        }
    }
}
