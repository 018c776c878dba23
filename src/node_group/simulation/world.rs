//! Hosts, their nodes and an autoscaling group as they really are. It imports nothing of the
//! provider's, and each write of the provider is checked here against what it has promised.

use std::collections::{BTreeMap, BTreeSet};

use Place::*;

/// Roles, as bits.
pub const ETCD: u8 = 1;
pub const CONTROL_PLANE: u8 = 2;
pub const WORKER: u8 = 4;
pub const SERVER: u8 = ETCD | CONTROL_PLANE;
const ROLES: [u8; 3] = [ETCD, CONTROL_PLANE, WORKER];

/// Times are in seconds.
pub const MINUTE: i64 = 60;
pub const DEAD_AFTER: i64 = 2 * MINUTE;

/// What a host's user data does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Image {
    /// `None` never joins.
    pub cluster: Option<usize>,
    pub roles: u8,
    /// Whether its machine says which instance it is.
    pub is_named: bool,
}

impl Image {
    /// Whether it has any of these roles.
    pub fn has(self, roles: u8) -> bool {
        self.roles & roles != 0
    }

    fn each_role(self) -> impl Iterator<Item = u8> {
        ROLES.into_iter().filter(move |role| self.has(*role))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Outside,
    InService,
    Standby { by_roll: bool },
    Detached,
    Ended,
}

#[derive(Clone, Debug)]
pub struct Host {
    pub place: Place,
    pub image: Image,
    /// `None` unless the group launched it.
    pub version: Option<i64>,
    pub entered_at: Option<i64>,
    pub moved_at: i64,
    pub joins_at: Option<i64>,
    pub node: Option<Node>,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub registered_at: i64,
    /// When Rancher notices, which is a while after the host has stopped.
    pub silent_from: Option<i64>,
    pub fails_etcd_probe: bool,
    pub marked_at: Option<i64>,
    pub is_deleting: bool,
}

/// A node with its host, and that host's number.
pub struct ClusterNode<'a> {
    pub id: usize,
    pub host: &'a Host,
    pub node: &'a Node,
}

/// What the user has read in a plan, or written in the configuration.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shown {
    pub outdated: usize,
    pub dead: usize,
    pub never_joined: usize,
    pub restarts: bool,
    pub snapshot: bool,
    pub is_destroy: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Condition {
    Alive,
    Dead,
    NoNode,
}

#[derive(Default)]
struct Apply {
    shown: Shown,
    /// How each host was at its start.
    before: Vec<Condition>,
    touched: BTreeSet<usize>,
    has_snapshot: bool,
}

#[derive(Default)]
pub struct World {
    pub now: i64,
    pub hosts: Vec<Host>,
    /// The versions of the launch template, from 1.
    pub images: Vec<Image>,
    /// For each of those, the first version with the same content.
    pub contents: Vec<i64>,
    pub has_targets: bool,
    pub launches: i64,
    pub is_pinned: bool,
    pub desired: usize,
    /// AWS has dropped the activities before this.
    pub remembers_from: i64,
    /// Whether the token's user sees every cluster.
    pub sees_all: bool,

    /// The configuration.
    pub cluster: usize,
    pub wanted: i64,
    pub may_lose_roles: bool,

    apply: Apply,
    pub events: Vec<String>,
    pub counts: BTreeMap<&'static str, usize>,
}

impl Host {
    pub fn is_listed(&self) -> bool {
        matches!(self.place, InService | Standby { .. })
    }

    /// Whether its node can be told to be the group's.
    fn is_own(&self) -> bool {
        self.is_listed() && self.image.is_named
    }

    pub fn node_in(&self, cluster: usize) -> Option<&Node> {
        self.node
            .as_ref()
            .filter(|_| self.image.cluster == Some(cluster))
    }
}

impl Node {
    pub fn has_been_silent(&self, length: i64, now: i64) -> bool {
        self.silent_from.is_some_and(|from| now - from >= length)
    }
}

impl World {
    pub fn log(&mut self, what: &'static str, detail: impl std::fmt::Debug) {
        *self.counts.entry(what).or_default() += 1;
        self.events.push(format!("{} {what} {detail:?}", self.now));
    }

    pub fn add_host(&mut self, image: Image) -> usize {
        self.hosts.push(Host {
            place: Outside,
            image,
            version: None,
            entered_at: None,
            moved_at: self.now,
            joins_at: image.cluster.map(|_| self.now + MINUTE),
            node: None,
        });
        self.hosts.len() - 1
    }

    pub fn node(&mut self, host: usize) -> &mut Node {
        self.hosts[host].node.as_mut().expect("a machine")
    }

    pub fn place(&mut self, host: usize, place: Place) {
        (self.hosts[host].place, self.hosts[host].moved_at) = (place, self.now);
    }

    pub fn stop(&mut self, host: usize, lag: i64) {
        let (from, host) = (self.now + lag, &mut self.hosts[host]);
        host.joins_at = None;
        if let Some(node) = &mut host.node {
            node.silent_from.get_or_insert(from);
        }
    }

    /// A minute, in which hosts join, deletions end, and AWS keeps the group at its size.
    pub fn tick(&mut self) {
        self.now += MINUTE;
        for host in &mut self.hosts {
            host.node.take_if(|node| node.is_deleting);
            if let Some(registered_at) = host.joins_at.take_if(|at| *at <= self.now) {
                host.node = Some(Node {
                    registered_at,
                    ..Node::default()
                });
            }
        }
        let hosts = self.hosts.iter();
        let serving = hosts.filter(|one| one.place == InService);
        for _ in serving.count()..self.desired {
            let new = self.add_host(self.images[self.launches as usize - 1]);
            let host = &mut self.hosts[new];
            (host.place, host.version) = (InService, Some(self.launches));
            host.entered_at = Some(self.now);
            self.log("launch", (new, self.launches));
        }
    }

    /// Adds a version of the launch template, which the group then launches.
    pub fn add_version(&mut self, image: Image) {
        self.images.push(image);
        self.launches = self.images.len() as i64;
        self.contents.push(self.launches);
    }

    /// Adds a version with the content of an earlier one.
    pub fn copy_version(&mut self, version: i64) {
        self.add_version(self.images[version as usize - 1]);
        self.contents[self.launches as usize - 1] = self.contents[version as usize - 1];
    }

    pub fn content(&self, version: i64) -> i64 {
        self.contents[version as usize - 1]
    }

    fn is_equal_to_wanted(&self, version: i64) -> bool {
        self.content(version) == self.content(self.wanted)
    }

    pub fn nodes_in(&self, cluster: usize) -> impl Iterator<Item = ClusterNode<'_>> {
        let hosts = self.hosts.iter().enumerate();
        hosts.filter_map(move |(id, host)| {
            host.node_in(cluster)
                .map(|node| ClusterNode { id, host, node })
        })
    }

    /// The nodes that have this role in the cluster, and are staying.
    fn holders(&self, role: u8) -> impl Iterator<Item = ClusterNode<'_>> {
        let nodes = self.nodes_in(self.cluster);
        nodes.filter(move |one| one.host.image.has(role) && !one.node.is_deleting)
    }

    fn working(&self, role: u8) -> impl Iterator<Item = ClusterNode<'_>> {
        self.holders(role).filter(move |ClusterNode { node, .. }| {
            !(node.has_been_silent(0, self.now) || (role == ETCD && node.fails_etcd_probe))
        })
    }

    pub fn has_quorum(&self) -> bool {
        2 * self.working(ETCD).count() > self.holders(ETCD).count()
    }

    /// Rancher takes a while to notice a lost quorum, so this goes by the kubelets alone.
    pub fn is_reachable(&self) -> bool {
        let members = self.holders(ETCD);
        let up = members.filter(|one| !one.node.has_been_silent(0, self.now));
        2 * up.count() > self.holders(ETCD).count() && self.working(CONTROL_PLANE).count() > 0
    }

    fn condition(&self, host: &Host) -> Condition {
        let is_gone = host.place == Ended && host.moved_at >= self.remembers_from;
        let is_others = host.place == Standby { by_roll: false };
        match host.node_in(self.cluster).filter(|_| host.image.is_named) {
            None => Condition::NoNode,
            // No plan counts it, until it ends.
            Some(node) if is_others && node.marked_at.is_none() => Condition::Alive,
            Some(node)
                if is_gone || node.is_deleting || node.has_been_silent(DEAD_AFTER, self.now) =>
            {
                Condition::Dead
            }
            Some(_) => Condition::Alive,
        }
    }

    pub fn begin_apply(&mut self, shown: Shown) {
        self.log("apply", shown);
        self.apply = Apply {
            shown,
            before: self.hosts.iter().map(|host| self.condition(host)).collect(),
            ..Apply::default()
        };
    }

    /// No more hosts of any kind than the plan showed, and none that is somebody else's.
    fn touch(&mut self, what: &'static str, id: usize) {
        self.log(what, id);
        self.now += 1;
        let (host, Apply { shown, before, .. }) = (&self.hosts[id], &self.apply);
        // Once AWS has forgotten that it was detached, a silent host looks like one that has ended.
        let is_forgotten = host.moved_at < self.remembers_from;
        let has_ended = host.place == Ended || (host.place == Detached && is_forgotten);
        assert!(host.is_listed() || has_ended, "it is not the group's");
        if shown.is_destroy {
            return assert_eq!(what, "remove", "a destroy writes nothing to AWS");
        }
        if let (Standby { by_roll: false }, Some(node)) = (host.place, &host.node) {
            // Right after a roll's mark, or once AWS has forgotten, nobody can tell whose it is.
            let is_unclear = |at| host.moved_at - at <= 15 * MINUTE || is_forgotten;
            assert!(
                node.marked_at.is_some_and(is_unclear),
                "somebody else put it on standby"
            );
        }
        // The plan says that the machine of an instance that ends meanwhile goes too.
        let ended_meanwhile = has_ended && before.get(id) != Some(&Condition::Dead);
        if ended_meanwhile && shown.outdated + shown.dead > 0 {
            return;
        }
        self.apply.touched.insert(id);
        let (shown, touched) = (self.apply.shown, &self.apply.touched);
        let before = touched.iter().filter_map(|id| self.apply.before.get(*id));
        let were = |kind| before.clone().filter(|one| **one == kind).count();
        let (alive, dead) = (were(Condition::Alive), were(Condition::Dead));
        assert!(
            alive <= shown.outdated,
            "more working nodes than the plan showed"
        );
        assert!(
            alive + dead <= shown.outdated + shown.dead,
            "more nodes than the plan showed"
        );
        let all = shown.outdated + shown.dead + shown.never_joined;
        assert!(touched.len() <= all, "more instances than the plan showed");
    }

    pub fn snapshot(&mut self) {
        self.log("snapshot", ());
        assert!(self.apply.shown.snapshot, "the plan showed no snapshot");
        self.apply.has_snapshot = true;
    }

    pub fn mark(&mut self, id: usize, is_marked: bool) {
        self.log("mark", (id, is_marked));
        self.now += 1;
        self.node(id).marked_at = is_marked.then_some(self.now);
    }

    pub fn put_on_standby(&mut self, id: usize) {
        self.touch("set aside", id);
        assert_eq!(self.hosts[id].place, InService);
        let targets = |world: &Self| {
            let serving = world.own_nodes().filter(|one| one.host.place == InService);
            serving
                .filter(|one| !one.node.has_been_silent(0, world.now))
                .count()
        };
        let before = targets(self);
        self.place(id, Standby { by_roll: true });
        assert!(
            !self.has_targets || before == 0 || targets(self) > 0,
            "no target is left"
        );
    }

    pub fn exit_standby(&mut self, id: usize) {
        self.touch("returned", id);
        assert!(self.is_current(&self.hosts[id]), "it is outdated");
        self.place(id, InService);
        self.desired += 1;
    }

    fn is_current(&self, host: &Host) -> bool {
        host.version
            .is_some_and(|version| self.is_equal_to_wanted(version))
    }

    pub fn terminate(&mut self, id: usize) {
        self.touch("terminate", id);
        assert!(self.hosts[id].node.is_none(), "it is a cluster's node");
        self.stop(id, 0);
        self.place(id, Ended);
    }

    /// For a group. The node must be dead, or the group as well off without it.
    pub fn remove(&mut self, id: usize) {
        let host = self.hosts[id].clone();
        let node = host.node_in(self.cluster).expect("a node of this cluster");
        self.touch("remove", id);
        if node.is_deleting {
            return;
        }
        let shown = self.apply.shown;
        assert!(
            shown.restarts || !host.image.has(SERVER),
            "the plan showed no server"
        );
        let may_go_at_once = shown.is_destroy || host.place == Ended;
        let length = if may_go_at_once { 0 } else { DEAD_AFTER };
        if !node.has_been_silent(length, self.now) {
            assert!(
                self.apply.has_snapshot || !host.image.has(ETCD),
                "no snapshot came first"
            );
            match shown.is_destroy {
                true => self.assert_others_stay(host.image),
                false => self.assert_replaced(id),
            }
        }
        self.delete(id);
    }

    /// A destroy that cannot finish must not begin.
    fn assert_others_stay(&self, image: Image) {
        for role in image.each_role() {
            let stays = self.working(role).any(|one| !one.host.is_own());
            assert!(stays, "role {role} is only in the group");
        }
    }

    fn assert_replaced(&self, id: usize) {
        let waiting = self.hosts.iter().filter(|one| {
            one.place == Standby { by_roll: true } && one.node_in(self.cluster).is_some()
        });
        let start = waiting.map(|one| one.moved_at).min();
        // A canary may go for another, and only a node from before the roll may not.
        let registered_at = self.hosts[id].node.as_ref().map(|node| node.registered_at);
        let is_canary =
            self.hosts[id].place == InService && registered_at >= start.map(|at| at - 1);
        let is_rejected = |host: &Host| {
            !is_canary
                && host.place == InService
                && host
                    .version
                    .is_some_and(|version| !self.is_equal_to_wanted(version))
                && start.is_some_and(|start| host.entered_at > Some(start))
        };
        let roles = match self.may_lose_roles {
            true => vec![SERVER | WORKER],
            false => self.hosts[id].image.each_role().collect(),
        };
        for role in roles {
            let covers =
                |one: &ClusterNode| one.id != id && one.host.is_listed() && !is_rejected(one.host);
            let others = Vec::from_iter(self.working(role).filter(covers));
            let is_its_successor = |ClusterNode { host, node, .. }: &ClusterNode| {
                self.is_current(host) && start.is_some_and(|at| node.registered_at >= at - 1)
            };
            let is_succeeded =
                self.hosts[id].place != InService && others.iter().any(is_its_successor);
            let is_mixed = (self.hosts.iter()).any(|one| one.is_listed() && !one.image.has(role));
            assert!(
                others.len() >= self.desired || (is_mixed && is_succeeded),
                "role {role} has no replacement"
            );
        }
    }

    /// For whoever removes a node: the cluster keeps its quorum, and every role that it has.
    pub fn delete(&mut self, id: usize) {
        let before = ROLES.map(|role| self.working(role).count());
        self.node(id).is_deleting = true;
        let is_member = self.hosts[id].image.has(ETCD);
        assert!(!is_member || self.has_quorum(), "etcd has lost its quorum");
        for (role, before) in ROLES.into_iter().zip(before) {
            assert!(
                before == 0 || self.working(role).count() > 0,
                "role {role} has no node left"
            );
        }
    }

    fn own_nodes(&self) -> impl Iterator<Item = ClusterNode<'_>> {
        self.nodes_in(self.cluster).filter(|one| one.host.is_own())
    }

    /// After an update that succeeded, or a plan that was empty.
    pub fn assert_nothing_is_half_done(&self) {
        for ClusterNode { host, node, .. } in self.own_nodes().filter(|one| !one.node.is_deleting) {
            assert_ne!(
                host.place,
                Standby { by_roll: true },
                "it is left on standby"
            );
            assert!(
                host.place != InService || node.marked_at.is_none(),
                "a mark is left"
            );
        }
    }

    pub fn assert_drained(&self) {
        assert_eq!(self.own_nodes().count(), 0, "the destroy has left a node");
        let will_join = |host: &Host| host.place == InService && host.joins_at > Some(self.now);
        assert!(
            !self.hosts.iter().any(will_join),
            "a node will join after the destroy"
        );
    }

    pub fn is_as_wanted(&self) -> bool {
        let is_right = |host: &Host| match host.place {
            InService => {
                let works = host
                    .node_in(self.cluster)
                    .is_some_and(|node| node.silent_from.is_none());
                works && self.is_current(host)
            }
            Standby { by_roll } => !by_roll,
            Ended => host.node.is_none(),
            Outside | Detached => true,
        };
        self.hosts.iter().all(is_right)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.events.join("\n"));
            (self.hosts.iter().enumerate()).for_each(|(id, host)| eprintln!("{id}: {host:?}"));
        }
    }
}
