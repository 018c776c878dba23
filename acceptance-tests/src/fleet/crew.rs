//! Makes nodes of hosts, and knows which of them work.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::step::node_name;
use crate::rancher::controllers::machines::Role;
use crate::rancher::json::{Json, condition};
use crate::rancher::kind::Kind;
use crate::rancher::world::Hold;
use crate::stage::{Harm, Stage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Servers,
    Workers,
}

impl Tier {
    pub const BOTH: [Self; 2] = [Self::Servers, Self::Workers];

    pub fn name(self) -> &'static str {
        ["servers", "workers"][self as usize]
    }

    fn roles(self) -> &'static [Role] {
        match self {
            Self::Servers => &Role::SERVER,
            Self::Workers => &[Role::Worker],
        }
    }
}

/// What becomes of a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boot {
    Joins,
    NeverRegisters,
    /// It has a machine and a node, which is never ready.
    NeverReady,
}

#[derive(Clone)]
pub(super) struct Host {
    pub node: String,
    pub tier: Tier,
    pub boot: Boot,
    /// More flags for its node command.
    pub flags: String,
}

struct RegisteredInstance {
    host: Host,
    is_running: bool,
    is_harmed: bool,
    /// A node that has been ready counts through a restart, which Rancher orders and not we.
    was_ready: bool,
}

#[derive(Clone, Copy, Default)]
struct Count {
    wanted: usize,
    /// How many nodes must work: as many as have, up to what is wanted, less those that a test broke.
    floor: usize,
    peak: usize,
}

pub(super) struct Crew<'a> {
    stage: &'a Stage,
    cluster: String,
    command: String,
    members: BTreeMap<String, RegisteredInstance>,
    /// Hosts that have gone, and that may be built again under their old name.
    ended: BTreeSet<String>,
    counts: [Count; 2],
    pub is_watched: bool,
    pub botches_next_boot: bool,
}

impl<'a> Crew<'a> {
    pub fn new(stage: &'a Stage, cluster: &str) -> Self {
        Self {
            stage,
            cluster: cluster.into(),
            command: String::new(),
            members: BTreeMap::new(),
            ended: BTreeSet::new(),
            counts: Default::default(),
            is_watched: true,
            botches_next_boot: false,
        }
    }

    pub fn machines(&self) -> Vec<Value> {
        match self.stage.rig() {
            Some(rig) => rig.machines(&self.cluster),
            None => self.stage.belonging_to(&self.cluster, Kind::Machine),
        }
    }

    pub fn want(&mut self, tier: Tier, nodes: usize) {
        let count = &mut self.counts[tier as usize];
        (count.wanted, count.floor) = (nodes, count.floor.min(nodes));
    }

    pub fn take_peak(&mut self, tier: Tier) -> usize {
        std::mem::take(&mut self.counts[tier as usize].peak)
    }

    /// Boots the hosts that are new, and silences the nodes of those that are gone.
    pub fn follow(&mut self, hosts: &[Host]) {
        let mut gone: Vec<_> = self.members.keys().cloned().collect();
        gone.retain(|node| self.members[node].is_running);
        gone.retain(|node| hosts.iter().all(|host| host.node != *node));
        for node in gone {
            self.assert_removed(&node);
            self.harm(&node, Harm::Terminate);
            self.ended.insert(node);
        }
        for host in hosts {
            if self.ended.remove(&host.node) || !self.members.contains_key(&host.node) {
                self.boot(host);
            }
        }
        for (tier, count) in Tier::BOTH.into_iter().zip(&mut self.counts) {
            let present = hosts.iter().filter(|host| host.tier == tier).count();
            count.peak = count.peak.max(present);
        }
    }

    pub fn harm(&mut self, node: &str, harm: Harm) {
        let member = self.members.get_mut(node).expect("a host that has booted");
        member.is_harmed = harm != Harm::None;
        member.is_running &= harm != Harm::Terminate;
        let Host { tier, boot, .. } = member.host;
        if boot != Boot::NeverRegisters {
            self.stage.harm(&self.cluster, node, harm);
        }
        let working = self.working(tier, &self.machines()).len();
        let floor = &mut self.counts[tier as usize].floor;
        *floor = working.min(*floor);
    }

    /// A host may end only after its machine, unless the test itself has ended it.
    #[track_caller]
    pub fn assert_removed(&self, node: &str) {
        let has_machine = || self.machines().iter().any(|one| node_name(one) == node);
        let is_running = self.members.get(node).is_some_and(|one| one.is_running);
        assert!(
            !(self.is_watched && is_running && has_machine()),
            "the host of {node} is ended while it has a machine"
        );
    }

    /// Asserts quorum and capacity, as they are once the machine of `leaving` is being deleted.
    #[track_caller]
    pub fn check(&mut self, leaving: Option<&str>) {
        if !self.is_watched {
            return;
        }
        let machines = self.machines();
        for machine in &machines {
            if let Some(member) = self.members.get_mut(node_name(machine)) {
                member.was_ready |= condition(machine, "NodeHealthy")["status"] == "True";
            }
        }
        for tier in Tier::BOTH {
            let mut working = self.working(tier, &machines);
            let count = &mut self.counts[tier as usize];
            count.floor = count.floor.max(working.len().min(count.wanted));
            working.retain(|node| Some(node.as_str()) != leaving);
            assert!(
                working.len() >= count.floor,
                "capacity is lost: {} {} must work, and only {working:?} do without {leaving:?}",
                count.floor,
                tier.name()
            );
        }
        self.check_etcd(&machines, leaving);
    }

    #[track_caller]
    fn check_etcd(&self, machines: &[Value], leaving: Option<&str>) {
        let is_member =
            |one: &&Value| Role::Etcd.is_held_by(one) && !one["status"]["nodeRef"].is_null();
        let is_up = |one: &&&Value| {
            let member = self.members.get(node_name(one));
            member.is_some_and(|member| member.is_running)
        };
        let (going, staying): (Vec<_>, Vec<_>) = machines
            .iter()
            .filter(is_member)
            .partition(|one| one.is_deleting() || Some(node_name(one)) == leaving);
        let (up, members) = (staying.iter().filter(is_up).count(), staying.len());
        assert!(
            2 * up > members || members + going.len() == 0,
            "quorum is lost: {up} of {members} members are up without {leaving:?}"
        );
        let going: Vec<_> = going
            .iter()
            .filter(is_up)
            .map(|one| node_name(one))
            .collect();
        assert!(going.len() < 2, "servers leave at once: {going:?}");
    }

    /// The nodes that have been ready, are not harmed, and stay.
    pub fn working(&self, tier: Tier, machines: &[Value]) -> Vec<String> {
        let works = |node: &&str| {
            let member = self.members.get(*node);
            member.is_some_and(|one| one.host.tier == tier && one.was_ready && !one.is_harmed)
        };
        let staying = machines.iter().filter(|machine| !machine.is_deleting());
        let nodes = staying.map(node_name).filter(works);
        nodes.map(str::to_owned).collect()
    }

    fn boot(&mut self, host: &Host) {
        let boot = match std::mem::take(&mut self.botches_next_boot) {
            true => Boot::NeverRegisters,
            false => host.boot,
        };
        let host = &Host {
            boot,
            ..host.clone()
        };
        let member = RegisteredInstance {
            host: host.clone(),
            is_running: true,
            is_harmed: false,
            was_ready: false,
        };
        self.members.insert(host.node.clone(), member);
        match host.boot {
            Boot::Joins => self.join(host),
            Boot::NeverRegisters => {}
            Boot::NeverReady => {
                // Or it could be seen ready for a moment.
                let rig = self.stage.rig().expect("the stand-in");
                rig.hold(&self.cluster, Hold::Rollout);
                self.join(host);
                self.harm(&host.node, Harm::Kubelet);
                rig.release(&self.cluster, Hold::Rollout);
            }
        }
    }

    fn join(&mut self, host: &Host) {
        if self.command.is_empty() {
            self.command = self.stage.node_command(&self.cluster);
        }
        let command = format!("{}{}", self.command, host.flags);
        self.stage
            .join_with(&self.cluster, &host.node, host.tier.roles(), &command);
    }
}
