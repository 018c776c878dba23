//! Effects in words: what happens to which nodes.

use super::{Effect, MANIFEST, Nodes, PoolChange};
use crate::common::{counted, listed};
use crate::kube::text;
use crate::rancher::{Distribution, Machine, Pool, Role};
use crate::resources::cluster::edit::Transition;
use crate::resources::cluster::manifest;
use crate::resources::cluster::node_config::Filter;

/// Clauses that complete "This change …". Without `machines`, nodes are described and not counted.
pub fn describe(
    effects: &[Effect],
    change: &Transition,
    machines: Option<&[&Machine]>,
    filter: &Filter,
) -> Vec<String> {
    let scene = Scene {
        effects,
        change,
        filter,
        service: Distribution::of(change.after.text("/spec/kubernetesVersion")).name(),
    };
    let mut clauses: Vec<_> = effects
        .iter()
        .filter_map(|effect| scene.clause(effect, machines))
        .collect();
    match machines {
        Some(machines) => clauses.extend(scene.counted_nodes(machines)),
        None => clauses.extend(scene.uncounted_nodes()),
    }
    clauses
}

struct Scene<'a> {
    effects: &'a [Effect],
    change: &'a Transition,
    filter: &'a Filter,
    service: &'static str,
}

impl Scene<'_> {
    fn clause(&self, effect: &Effect, machines: Option<&[&Machine]>) -> Option<String> {
        let has_nodes = machines.is_none_or(|machines| !machines.is_empty());
        match effect {
            Effect::Pool(pool, change) => self.pool_clause(pool, *change, machines),
            Effect::Prune => {
                let (before, after) = self.change.texts(MANIFEST);
                let gone = manifest::removed(before, after);
                (!gone.is_empty())
                    .then(|| format!("deletes {}, which left additional_manifest", listed(gone)))
            }
            Effect::UpgradeCharts(charts) if has_nodes => Some(format!(
                "upgrades the charts {}, which can restart their pods",
                listed(charts)
            )),
            _ => None,
        }
    }

    fn pool_clause(
        &self,
        name: &str,
        change: PoolChange,
        machines: Option<&[&Machine]>,
    ) -> Option<String> {
        let size = match machines {
            Some(machines) => machines
                .iter()
                .filter(|machine| machine.pool() == Some(name))
                .count(),
            None => Pool::find(&self.change.before, name).map_or(0, |pool| pool.quantity()),
        };
        let its_machines = counted(size, "machine");
        Some(match change {
            PoolChange::Added { quantity } => {
                format!("adds pool {name} with {}", counted(quantity, "machine"))
            }
            PoolChange::Removed { .. } if size == 0 => {
                format!("deletes pool {name}, which has no machines")
            }
            PoolChange::Removed { .. } => format!("deletes pool {name} and its {its_machines}"),
            PoolChange::Resized { from, to } if to > from => {
                format!("adds {} to pool {name}", counted(to - from, "machine"))
            }
            PoolChange::Resized { from, to } => format!(
                "deletes {} of pool {name}, the oldest first, leaving {to}",
                counted(from - to, "machine")
            ),
            PoolChange::Rebuilt => format!(
                "rebuilds the {its_machines} of pool {name}, unless the new machine config has \
                 the same values"
            ),
            PoolChange::NewRoles => format!(
                "changes the roles of pool {name} in place, which leaves old taints behind; a new \
                 pool is safer"
            ),
            PoolChange::Relabelled => format!(
                "changes the labels or taints of pool {name} (Rancher 2.7 may rebuild its \
                 machines for that)"
            ),
        })
    }

    /// Whether the machine restarts, and if so whether a drain may come first.
    fn restart_of(&self, machine: &Machine) -> Option<bool> {
        let drains = self.effects.iter().filter_map(|effect| match effect {
            Effect::Restart { nodes, drains }
                if nodes.include(machine, self.change, self.filter) =>
            {
                Some(*drains)
            }
            _ => None,
        });
        drains.max()
    }

    fn counted_nodes(&self, machines: &[&Machine]) -> Vec<String> {
        let stays = |machine: &&Machine| {
            machine
                .pool()
                .is_none_or(|pool| Pool::find(&self.change.after, pool).is_some())
        };
        let staying: Vec<_> = machines.iter().copied().filter(stays).collect();
        let restarting: Vec<_> = staying
            .iter()
            .filter_map(|machine| Some((*machine, self.restart_of(machine)?)))
            .collect();
        let (servers, workers): (Vec<_>, Vec<_>) = restarting
            .into_iter()
            .partition(|(machine, _)| machine.roles().is_server());

        let strategy = self.change.after.at("/spec/rkeConfig/upgradeStrategy");
        let pace = |concurrency| match text(&strategy[concurrency]) {
            "" | "1" => "one at a time".to_owned(),
            "0" => "all at once".to_owned(),
            some => format!("{some} at a time"),
        };
        let etcd_nodes = servers
            .iter()
            .filter(|(machine, _)| machine.roles().has(Role::Etcd))
            .count();
        let server_pace = match pace("controlPlaneConcurrency") {
            pace if etcd_nodes == 0 => pace,
            pace if etcd_nodes == servers.len() || pace == "one at a time" => {
                "one at a time".to_owned()
            }
            pace => format!("etcd nodes one at a time and the others {pace}"),
        };
        let tiers = [
            (servers, "server", server_pace, "controlPlaneDrainOptions"),
            (
                workers,
                "worker",
                pace("workerConcurrency"),
                "workerDrainOptions",
            ),
        ];
        let restarts = tiers.into_iter().filter(|(tier, ..)| !tier.is_empty()).map(
            |(tier, noun, pace, drain_options)| {
                let drains = strategy[drain_options]["enabled"] == true
                    && machines.len() > 1
                    && tier.iter().any(|(_, drains)| *drains);
                let draining = if drains {
                    "draining each first"
                } else {
                    "without draining"
                };
                format!(
                    "restarts {} on {}, {pace}, {draining}",
                    self.service,
                    counted(tier.len(), noun)
                )
            },
        );
        let restarts: Vec<_> = restarts.collect();
        if !restarts.is_empty()
            || self
                .effects
                .iter()
                .any(|effect| matches!(effect, Effect::Pool(..)))
        {
            return restarts;
        }
        let is_reconfigured = |machine: &&&Machine| {
            self.effects.iter().any(|effect| match effect {
                Effect::Reconfigure(nodes) => nodes.include(machine, self.change, self.filter),
                _ => false,
            })
        };
        let reconfigured =
            Some(staying.iter().filter(is_reconfigured).count()).filter(|count| *count > 0);
        Vec::from_iter(reconfigured.map(|count| {
            format!(
                "reconfigures {} in place, with {} left running",
                counted(count, "node"),
                self.service
            )
        }))
    }

    fn uncounted_nodes(&self) -> Option<String> {
        let groups = self.effects.iter().filter_map(|effect| match effect {
            Effect::Restart { nodes, .. } => Some(match nodes {
                Nodes::All => "every node".to_owned(),
                Nodes::Servers => "the servers".to_owned(),
                Nodes::With(role) => format!("the {role} nodes"),
                Nodes::InPool(pool) => format!("the nodes of pool {pool}"),
                Nodes::Selected(_) | Nodes::Reconfigured => {
                    "the nodes whose settings or files change".to_owned()
                }
            }),
            _ => None,
        });
        let groups: std::collections::BTreeSet<_> = groups.collect();
        (!groups.is_empty()).then(|| format!("restarts {} on {}", self.service, listed(groups)))
    }
}
