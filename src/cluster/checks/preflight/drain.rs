//! What would hold up a drain: kubectl's filters and the eviction API, worked out from reads.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value as Json;

use super::budget::Budget;
use super::{Finding, Topic};
use crate::cluster::IgnoredBudgets;
use crate::kube::Object;
use crate::rancher::workload::Pod;
use crate::wording::listed;

pub struct Drain {
    pub rules: Rules,
    /// False if it may not happen, or is abandoned after a time.
    pub is_certain: bool,
}

#[derive(Clone, Copy)]
pub struct Rules {
    force: bool,
    ignores_daemon_sets: bool,
    deletes_empty_dirs: bool,
    evicts: bool,
    is_deletion: bool,
}

/// What a drain does with one pod.
enum Fate {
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

impl Rules {
    /// Cluster API's, when it deletes a machine. They reject no pod.
    pub const DELETION: Self = Self {
        force: true,
        ignores_daemon_sets: true,
        deletes_empty_dirs: true,
        evicts: true,
        is_deletion: true,
    };

    /// Rancher's, before a restart.
    pub fn of(options: &Json) -> Self {
        Self {
            force: options["force"] == true,
            ignores_daemon_sets: options["ignoreDaemonSets"] != false,
            deletes_empty_dirs: options["deleteEmptyDirData"] == true,
            evicts: options["disableEviction"] != true,
            is_deletion: false,
        }
    }

    fn fate(&self, pod: &Pod, daemon_sets: &HashSet<(&str, &str)>) -> Fate {
        let is_exempt = || {
            let wish = pod.label("cluster.x-k8s.io/drain").unwrap_or_default();
            matches!(wish.to_lowercase().as_str(), "skip" | "wait-completed")
        };
        let has_daemon_set =
            (pod.daemon_set()).map(|name| daemon_sets.contains(&(pod.namespace(), name)));
        match has_daemon_set {
            _ if pod.has_finished() || (self.is_deletion && is_exempt()) => Fate::Stays,
            Some(false) if !self.force => Fate::Rejected(Rejection::LostDaemonSet),
            Some(true) if self.ignores_daemon_sets => Fate::Stays,
            Some(true) => Fate::Rejected(Rejection::DaemonSet),
            _ if pod.is_mirror() => Fate::Stays,
            _ if pod.has_empty_dir() && !self.deletes_empty_dirs => {
                Fate::Rejected(Rejection::EmptyDir)
            }
            _ if !pod.has_controller() && !self.force => Fate::Rejected(Rejection::NoController),
            _ => Fate::Goes,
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
pub struct Rehearsal<'a> {
    drains: &'a HashMap<String, Drain>,
    ignored: &'a IgnoredBudgets,
    daemon_sets: HashSet<(&'a str, &'a str)>,
    budgets: Vec<Budget<'a>>,
    by_namespace: HashMap<&'a str, Vec<usize>>,
    obstacles: BTreeMap<(Obstacle, Permanence), Held>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle {
    /// Those that select a pod, by their place in the list.
    Budgets(Vec<usize>),
    Options(Rejection),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Permanence {
    Lasting,
    /// The pod ends by itself.
    Passing,
    UncertainDrain,
}

#[derive(Default)]
struct Held {
    pods: Vec<String>,
    nodes: BTreeSet<String>,
}

impl<'a> Rehearsal<'a> {
    pub fn new(
        drains: &'a HashMap<String, Drain>,
        ignored: &'a IgnoredBudgets,
        [budgets, daemon_sets]: [&'a [Object]; 2],
    ) -> Self {
        let selecting = budgets
            .iter()
            .filter_map(|object| Some((object.namespace(), Budget::new(object)?)));
        let (namespaces, budgets): (Vec<_>, Vec<_>) = selecting.unzip();
        let mut by_namespace = HashMap::<_, Vec<_>>::new();
        for (index, namespace) in namespaces.into_iter().enumerate() {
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
        }
    }

    pub fn take(&mut self, pod: &Pod) {
        if pod.has_finished() {
            for index in self.budgets_of(pod) {
                self.budgets[index].discount_finished_pod();
            }
        }
        let Some(drain) = self.drains.get(pod.node_name()) else {
            return;
        };
        let obstacle = match drain.rules.fate(pod, &self.daemon_sets) {
            Fate::Rejected(rejection) => Obstacle::Options(rejection),
            Fate::Goes if drain.rules.evicts && !pod.is_pending() && !pod.is_terminating() => {
                let budgets = self.budgets_of(pod);
                let is_ignored = |index: &usize| self.ignored.has(&self.budgets[*index].id);
                match budgets[..] {
                    [only] if self.budgets[only].lets_go(pod) => return,
                    _ if budgets.iter().all(is_ignored) => return,
                    _ => Obstacle::Budgets(budgets),
                }
            }
            Fate::Goes | Fate::Stays => return,
        };
        let permanence = match (pod.will_end(), drain.is_certain) {
            (true, _) => Permanence::Passing,
            (false, true) => Permanence::Lasting,
            (false, false) => Permanence::UncertainDrain,
        };
        let held = self.obstacles.entry((obstacle, permanence)).or_default();
        held.pods
            .push(format!("{}/{}", pod.namespace(), pod.name()));
        held.nodes.insert(pod.node_name().to_owned());
    }

    pub fn findings(&self) -> Vec<Finding> {
        let each = self.obstacles.iter();
        each.map(|((obstacle, permanence), held)| self.finding(obstacle, *permanence, held))
            .collect()
    }

    fn budgets_of(&self, pod: &Pod) -> Vec<usize> {
        let near = self.by_namespace.get(pod.namespace()).into_iter().flatten();
        near.copied()
            .filter(|index| self.budgets[*index].selects(pod))
            .collect()
    }

    fn finding(&self, obstacle: &Obstacle, permanence: Permanence, held: &Held) -> Finding {
        let (pods, nodes) = (listed(&held.pods), listed(&held.nodes));
        let (topic, subject, cause) = match obstacle {
            Obstacle::Options(rejection) => {
                let (which, option) = rejection.words();
                let cause = format!("Without {option}, a drain rejects pods {which}: {pods}");
                (Topic::UndrainablePod, pods, cause)
            }
            Obstacle::Budgets(indices) => {
                let names = listed(indices.iter().map(|index| &self.budgets[*index].id));
                let (is_for_ever, cause) = match indices[..] {
                    [only] => {
                        let refusal = self.budgets[only].refusal();
                        (
                            refusal.is_for_ever,
                            format!(
                                "PodDisruptionBudget {names} {}. It holds {pods}",
                                refusal.reason
                            ),
                        )
                    }
                    _ => (
                        true,
                        format!(
                            "Kubernetes evicts no pod that has several budgets, and {names} each select {pods}"
                        ),
                    ),
                };
                let topic = if is_for_ever {
                    Topic::DisruptionBudget
                } else {
                    Topic::BudgetShortage
                };
                (topic, names, cause)
            }
        };
        let outlook = match permanence {
            Permanence::Lasting => "",
            Permanence::Passing => " The drain waits until those have ended.",
            Permanence::UncertainDrain => " That drain may not happen, or has a time limit.",
        };
        Finding {
            blocks: permanence == Permanence::Lasting && topic != Topic::BudgetShortage,
            ..topic.about(subject, format!("{cause}, on {nodes}.{outlook}"))
        }
    }
}
