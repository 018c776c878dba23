//! What a change does, as far as the check cares: which nodes are drained and how, and any upgrade.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::drain::{Drain, Rules};
use crate::cluster::impact::{self, Effect, PoolChange, Server, Touch};
use crate::cluster::spec::pointer::VERSION;
use crate::cluster::{Census, Change};
use crate::kube::Object;
use crate::rancher::{Behaviour, Cluster, Health, Machine, Pool, Rancher, ServerVersion, Version};

pub struct Disruption {
    /// As the change leaves it.
    pub(super) cluster: Cluster,
    /// By node.
    pub(super) drains: HashMap<String, Drain>,
    /// Why there may be more drains than those.
    pub(super) blind_spot: Option<String>,
    pub(super) upgrade: Option<Upgrade>,
    /// A refusal could then only stand in the way of the revert or the fix.
    pub(super) is_stuck_already: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Upgrade {
    pub from: Version,
    pub to: Version,
    pub takes_snapshot: bool,
}

impl Upgrade {
    /// Whether it is the step to Kubernetes 1.`minor`, or past it.
    pub fn reaches(&self, minor: u32) -> bool {
        self.from.minor < minor && minor <= self.to.minor
    }
}

impl Disruption {
    pub fn of_edit(change: &Change, census: &Census, server: &Server) -> Self {
        let effects = impact::effects_on(change, server);
        let mut disruption = Self::new(&change.after, census);
        let machines = Vec::from_iter(census.seen());
        for (machine, touch) in impact::touches(&effects, change, &machines, server) {
            if let Touch::Restart(drain @ (impact::Drain::Yes | impact::Drain::OnOldRancher)) =
                touch
            {
                disruption.restart(census, machine, drain == impact::Drain::Yes);
            }
        }
        for effect in &effects {
            if let Effect::Pool(name, fate) = effect
                && let Some(pool) =
                    Pool::find(&change.after, name).or(Pool::find(&change.before, name))
            {
                disruption.shrink(census, pool, *fate);
            }
        }
        let (from, to) = change.texts(VERSION);
        disruption.upgrade = upgrade(from, to);
        disruption
    }

    /// Of an edit of the machine config that these pools are built from.
    pub fn of_rebuild(census: &Census, pools: &[&str]) -> Self {
        let mut disruption = Self::new(&census.cluster, census);
        for pool in pools
            .iter()
            .filter_map(|name| Pool::find(&census.cluster, name))
        {
            disruption.shrink(census, pool, PoolChange::Rebuilt);
        }
        disruption
    }

    /// Of restarting every node, to give it this version.
    pub fn of_restart(census: &Census, version: Option<&str>) -> Self {
        let mut disruption = Self::new(&census.cluster, census);
        census
            .seen()
            .for_each(|machine| disruption.restart(census, machine, true));
        disruption.upgrade =
            version.and_then(|to| upgrade(census.cluster.kubernetes_version(), to));
        disruption
    }

    pub fn of_removal<'a>(
        cluster: &Cluster,
        machines: impl IntoIterator<Item = &'a Machine>,
    ) -> Self {
        let mut disruption = Self {
            cluster: cluster.clone(),
            drains: HashMap::new(),
            blind_spot: None,
            upgrade: None,
            is_stuck_already: false,
        };
        for machine in machines {
            disruption.is_stuck_already |= machine.is_terminating();
            if machine.health() != Health::Gone && !machine.skips_drain() {
                disruption.drain(machine, Rules::DELETION, !machine.has_drain_timeout());
            }
        }
        disruption
    }

    /// With a rotation besides. An older Rancher drains for that, but not always every node.
    pub async fn with_rotation(mut self, rancher: &Rancher, census: &Census) -> Self {
        let drains = |version: &ServerVersion| version.has(Behaviour::OperationsDrain);
        if Self::may_drain(&self.cluster) && rancher.version().await.ok().is_none_or(drains) {
            census
                .seen()
                .for_each(|machine| self.restart(census, machine, false));
        }
        self
    }

    pub fn after_snapshot(mut self, takes_snapshot: bool) -> Self {
        self.upgrade = self.upgrade.map(|upgrade| Upgrade {
            takes_snapshot,
            ..upgrade
        });
        self
    }

    /// Whether any change to this cluster can drain a node.
    pub fn may_drain(cluster: &Object) -> bool {
        [true, false]
            .iter()
            .any(|of_servers| options(cluster, *of_servers)["enabled"] == true)
            || Pool::all(cluster).iter().any(Pool::drains_before_delete)
    }

    /// One that drains nothing yet.
    pub fn new(cluster: &Object, census: &Census) -> Self {
        let is_draining = |machine: &Machine| machine.message().contains("draining");

        Self {
            cluster: Cluster(cluster.clone()),
            drains: HashMap::new(),
            blind_spot: blind_spot(census).filter(|_| Self::may_drain(cluster)),
            upgrade: None,
            is_stuck_already: census.cluster.message().contains("draining")
                || census.seen().any(is_draining),
        }
    }

    fn restart(&mut self, census: &Census, machine: &Machine, is_certain: bool) {
        let options = options(&self.cluster, machine.roles().is_server());
        // Rancher never drains a cluster's only machine.
        if options["enabled"] == true && census.seen().nth(1).is_some() {
            self.drain(machine, Rules::of(options), is_certain);
        }
    }

    fn shrink(&mut self, census: &Census, pool: Pool, fate: PoolChange) {
        if !fate.deletes_machines() || !pool.drains_before_delete() {
            return;
        }
        let mut members =
            Vec::from_iter(census.seen().filter(|one| one.pool() == Some(pool.name())));
        members.sort_by_key(|machine| {
            (
                !machine.is_dead(),
                machine.text("/metadata/creationTimestamp"),
            )
        });
        let (leaving, is_certain) = match fate {
            PoolChange::Resized { to, .. } => (members.len().saturating_sub(to), !pool.is_paused()),
            PoolChange::Rebuilt => (members.len(), !pool.is_paused()),
            _ => (members.len(), matches!(fate, PoolChange::Removed { .. })),
        };
        for machine in members.into_iter().take(leaving) {
            self.drain(
                machine,
                Rules::DELETION,
                is_certain && !pool.has_drain_timeout(),
            );
        }
    }

    /// Of two drains of one node, the certain one counts, and else the first.
    fn drain(&mut self, machine: &Machine, rules: Rules, is_certain: bool) {
        let (node, drain) = (machine.node_name(), Drain { rules, is_certain });
        if !node.is_empty()
            && self
                .drains
                .get(node)
                .is_none_or(|first| is_certain && !first.is_certain)
        {
            self.drains.insert(node.to_owned(), drain);
        }
    }
}

/// A standard user's list comes from a cache, which can be from before a machine joined.
fn blind_spot(census: &Census) -> Option<String> {
    match census.counted() {
        Err(reason) => Some(format!("its machines could not be listed: {reason}")),
        Ok(machines) => {
            let nodeless = machines.into_iter().find(|one| one.node_name().is_empty());
            let name = nodeless.filter(|_| census.may_be_incomplete())?.name();
            Some(format!(
                "the token's user sees no node for machine {name} yet"
            ))
        }
    }
}

fn options(cluster: &Object, of_servers: bool) -> &Json {
    cluster.at(match of_servers {
        true => "/spec/rkeConfig/upgradeStrategy/controlPlaneDrainOptions",
        false => "/spec/rkeConfig/upgradeStrategy/workerDrainOptions",
    })
}

fn upgrade(from: &str, to: &str) -> Option<Upgrade> {
    let (from, to) = Version::parse(from).zip(Version::parse(to))?;
    (from < to).then_some(Upgrade {
        from,
        to,
        takes_snapshot: false,
    })
}
