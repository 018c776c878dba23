//! Effects in words: what happens to which nodes.

use std::collections::{BTreeSet, HashMap};

use super::pools::by_name;
use super::{Drain, Effect, NodeEffect, Nodes, PoolChange, RancherInfo, Rejoin, node_effects};
use crate::cluster::spec::manifest::Difference;
use crate::cluster::spec::pointer::VERSION;
use crate::cluster::spec::{Change, Impact, drain_options};
use crate::kube::text;
use crate::rancher::{Distribution, Machine, Role};
use crate::terraform::Diagnostic;
use crate::wording::{counted, listed, listed_if_any, listed_up_to};

const MOST_OBJECTS: usize = 50;

#[derive(Debug, Default)]
pub struct EffectSummary {
    /// They complete "This change …".
    pub clauses: Vec<String>,
    /// The worst that is sure to happen to the machines that the cluster has now.
    pub impact: Impact,
    /// The nodes that restart, if "servers" or "workers" means only some of them.
    pub only: Vec<String>,
}

impl EffectSummary {
    pub fn append(&mut self, next: Self) {
        self.clauses.extend(next.clauses);
        self.impact = self.impact.max(next.impact);
        self.only.extend(next.only);
    }

    /// `None` if there is nothing to say.
    pub fn into_warning(self, what: &str, has_unknowns: bool) -> Option<Diagnostic> {
        let headline = match self.impact {
            Impact::None | Impact::Reconfigure => "this change reaches its nodes",
            Impact::Restart => "nodes will restart",
            Impact::Replace => "machines will be deleted",
            Impact::Restore => "the whole cluster will go down",
        };
        let mut detail = format!("This change {}.", self.clauses.join("; "));
        if let Some(nodes) = listed_if_any(&self.only) {
            detail += &format!(" The restart is limited to {nodes}.");
        }
        if has_unknowns {
            detail += " Some arguments are unknown until apply, so it may do more.";
        }
        (!self.clauses.is_empty())
            .then(|| Diagnostic::warning(format!("{what}: {headline}"), detail))
    }
}

/// Without `machines`, nodes are described and not counted.
pub fn describe(
    effects: &[Effect],
    change: &Change,
    machines: Option<&[&Machine]>,
    rancher_info: &RancherInfo,
) -> EffectSummary {
    let formatter = EffectFormatter {
        effects,
        change,
        machines,
        service: Distribution::of(change.after.text(VERSION)).name(),
    };
    let mut summary = match machines {
        Some(machines) => formatter.counted_nodes(machines, rancher_info),
        None => formatter.uncounted_nodes(),
    };
    let sizes = formatter.pool_sizes();
    let causes = effects
        .iter()
        .filter_map(|effect| formatter.clause(effect, &sizes));
    summary.clauses.splice(..0, causes);
    let others = effects
        .iter()
        .filter(|effect| !matches!(effect, Effect::Restart(_) | Effect::Rejoin(_)));
    summary.impact = others.map(Effect::impact).fold(summary.impact, Impact::max);
    summary
}

struct EffectFormatter<'a> {
    effects: &'a [Effect],
    change: &'a Change,
    machines: Option<&'a [&'a Machine]>,
    service: &'static str,
}

impl EffectFormatter<'_> {
    fn clause(&self, effect: &Effect, pool_sizes: &HashMap<&str, usize>) -> Option<String> {
        let has_nodes = self.machines.is_none_or(|machines| !machines.is_empty());
        match effect {
            Effect::Pool(pool, change) => {
                let size = pool_sizes.get(pool.as_str()).copied();
                Some(pool_clause(pool, *change, size.unwrap_or_default()))
            }
            Effect::Rejoin(rejoin) => self.rejoin_clause(*rejoin),
            Effect::Upgrade { from, to } if has_nodes => {
                Some(format!("moves the cluster from {from} to {to}"))
            }
            Effect::Prune => manifest_clause(self.change),
            Effect::UpgradeCharts(charts) if has_nodes => Some(format!(
                "upgrades the charts {}, which can restart their pods",
                listed(charts)
            )),
            _ => None,
        }
    }

    fn pool_sizes(&self) -> HashMap<&str, usize> {
        let Some(machines) = self.machines else {
            let pools = by_name(&self.change.before).into_iter();
            return pools.map(|(name, pool)| (name, pool.quantity())).collect();
        };
        let mut sizes = HashMap::new();
        for pool in machines.iter().filter_map(|machine| machine.pool()) {
            *sizes.entry(pool).or_default() += 1;
        }
        sizes
    }

    fn rejoin_clause(&self, rejoin: Rejoin) -> Option<String> {
        let of_servers = rejoin == Rejoin::Servers;
        let is_concerned = |machine: &&Machine| machine.roles().is_server() == of_servers;
        if (self.machines).is_some_and(|machines| !machines.iter().any(is_concerned)) {
            return None;
        }
        let service = self.service;
        let draining = self.draining(Drain::OnOldRancher, of_servers);
        Some(match rejoin {
            Rejoin::Servers => format!(
                "restarts {service} on the other servers if the init node goes, which is usually \
                 the oldest etcd node, {draining}"
            ),
            Rejoin::Workers => format!(
                "restarts {service} on the workers that joined through a control-plane node that \
                 goes, {draining}"
            ),
            Rejoin::WorkersOnOldRancher => format!(
                "on Rancher before 2.7.5 may restart {service} on every worker, to join it to a new \
                 control-plane node, {}",
                self.draining(Drain::Yes, false)
            ),
        })
    }

    fn changes_a_pool(&self) -> bool {
        (self.effects.iter()).any(|effect| matches!(effect, Effect::Pool(..)))
    }

    fn draining(&self, drain: Drain, of_servers: bool) -> &'static str {
        let options = drain_options(&self.change.after, of_servers);
        // A cluster's only machine is never drained.
        let stays_alone =
            self.machines.is_some_and(|machines| machines.len() == 1) && !self.changes_a_pool();
        match drain {
            _ if options["enabled"] != true || stays_alone => "without draining",
            Drain::No => "without draining",
            Drain::OnOldRancher => "with a drain only on Rancher before 2.12",
            Drain::Yes => "draining each first",
        }
    }

    fn counted_nodes(&self, machines: &[&Machine], rancher_info: &RancherInfo) -> EffectSummary {
        let node_effects = node_effects(self.effects, self.change, machines, rancher_info);
        let mut summary = EffectSummary::default();
        let mut is_partial = false;
        for of_servers in [true, false] {
            let tier = node_effects
                .iter()
                .filter(|(machine, _)| machine.roles().is_server() == of_servers);
            let restarts = tier.clone().filter_map(|(machine, effect)| match effect {
                NodeEffect::Restart(drain) => Some((*machine, *drain)),
                _ => None,
            });
            let (restarting, drains): (Vec<_>, Vec<_>) = restarts.unzip();
            let Some(drain) = drains.into_iter().max() else {
                continue;
            };
            let noun = if of_servers { "server" } else { "worker" };
            summary.clauses.push(format!(
                "restarts {} on {}, {}, {}",
                self.service,
                counted(restarting.len(), noun),
                self.pace(&restarting, of_servers),
                self.draining(drain, of_servers)
            ));
            summary.impact = Impact::Restart;
            is_partial |= restarting.len() < tier.count();
            let names = restarting.iter().map(|machine| match machine.node_name() {
                "" => machine.name().to_owned(),
                node => node.to_owned(),
            });
            summary.only.extend(names);
        }
        summary.only.retain(|_| is_partial);
        summary.only.sort();

        let effects = node_effects.iter().map(|(_, effect)| *effect);
        let reconfigured = effects.filter(|one| *one != NodeEffect::None).count();
        if summary.clauses.is_empty() && reconfigured > 0 && !self.changes_a_pool() {
            summary.clauses.push(format!(
                "reconfigures {} in place, with {} left running",
                counted(reconfigured, "node"),
                self.service
            ));
        }
        summary
    }

    fn pace(&self, restarting: &[&Machine], of_servers: bool) -> String {
        let strategy = self.change.after.at("/spec/rkeConfig/upgradeStrategy");
        let concurrency = match of_servers {
            true => &strategy["controlPlaneConcurrency"],
            false => &strategy["workerConcurrency"],
        };
        let has_etcd = |machine: &&Machine| machine.roles().has(Role::Etcd);
        let pace = match text(concurrency) {
            _ if restarting.iter().all(has_etcd) => return "one at a time".to_owned(),
            "" | "1" => return "one at a time".to_owned(),
            "0" => "all at once".to_owned(),
            some => format!("{some} at a time"),
        };
        if restarting.iter().any(has_etcd) {
            format!("etcd nodes one at a time and the others {pace}")
        } else {
            pace
        }
    }

    fn uncounted_nodes(&self) -> EffectSummary {
        let groups = self.effects.iter().filter_map(|effect| match effect {
            Effect::Restart(nodes) => Some(match nodes {
                Nodes::All => "every node".to_owned(),
                Nodes::Servers => "the servers".to_owned(),
                Nodes::With(role) => format!("the {role} nodes"),
                Nodes::InPool(pool) => format!("the nodes of pool {pool}"),
                Nodes::Selected => "the nodes whose settings or files change".to_owned(),
            }),
            _ => None,
        });
        let Some(groups) = listed_if_any(BTreeSet::from_iter(groups)) else {
            return EffectSummary::default();
        };
        EffectSummary {
            clauses: vec![format!("restarts {} on {groups}", self.service)],
            impact: Impact::Restart,
            only: Vec::new(),
        }
    }
}

fn pool_clause(name: &str, change: PoolChange, size: usize) -> String {
    let its_machines = counted(size, "machine");
    match change {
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
        PoolChange::Capped { to } => {
            format!("lets the autoscaler delete the machines of pool {name} beyond {to}")
        }
        PoolChange::Unpaused => format!(
            "unpauses pool {name}, which rebuilds its {its_machines} if their config has changed meanwhile"
        ),
        PoolChange::Rebuilt => format!(
            "rebuilds the {its_machines} of pool {name}, unless the new machine config has the \
             same values"
        ),
        PoolChange::NewRoles => format!(
            "changes the roles of pool {name} in place, which leaves old taints behind; a new pool \
             is safer"
        ),
        PoolChange::Relabelled => format!("changes the labels or taints of pool {name}"),
    }
}

fn manifest_clause(change: &Change) -> Option<String> {
    let [before, after] = change.manifests();
    let objects = Difference::between(&before, &after);
    let clauses = [
        ("adds", objects.added, ""),
        ("changes", objects.changed, ""),
        ("deletes", objects.deleted, ", which left the manifest"),
    ]
    .into_iter()
    .filter(|(_, objects, _)| !objects.is_empty())
    .map(|(verb, objects, cause)| format!("{verb} {}{cause}", listed_up_to(MOST_OBJECTS, objects)));
    Some(Vec::from_iter(clauses).join("; ")).filter(|clause| !clause.is_empty())
}
