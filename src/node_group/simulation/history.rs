//! What users, AWS and hosts do, drawn from a seed.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::terraform::{self, Ending, Plan, Terraform};
use super::world::{CONTROL_PLANE, ETCD, Host, Image, MINUTE, Place::*, SERVER, WORKER, World};
use crate::cluster::checks::RemovalDecision;

const ROLES: [u8; 5] = [WORKER, SERVER, SERVER | WORKER, CONTROL_PLANE, ETCD];

/// Gives how often each kind of event happened.
pub fn play(seed: u64) -> BTreeMap<&'static str, usize> {
    let mut chance = Chance {
        rng: Rng::with_seed(seed),
        is_calm: false,
        needs_a_person: false,
    };
    let mut world = World::default();
    world.log("seed", seed);
    let good = chance.begin(&mut world);
    let mut terraform = Terraform {
        state: None,
        max_surge: chance.rng.usize(1..4),
        rolls_servers: !chance.one_in(4),
    };
    if !chance.one_in(8) {
        chance.is_calm = true;
        let ending = terraform.apply(&mut world, &Plan::Create, &mut chance);
        assert_eq!(ending, Ending::Done);
        chance.is_calm = false;
    }
    // A create refuses a group that has no node at all.
    chance.needs_a_person = terraform.state.is_none();
    for _ in 0..chance.rng.usize(1..4) {
        for _ in 0..chance.rng.usize(1..4) {
            match chance.rng.bool() {
                true => chance.edit(&mut world, &mut terraform, good),
                false => chance.accident(&mut world),
            }
            chance.pass_time(&mut world);
        }
        let plan = terraform.plan(&world);
        chance.apply(&mut world, &mut terraform, &plan);
    }
    if chance.one_in(5) {
        let plan = terraform.plan_destroy(&world);
        chance.apply(&mut world, &mut terraform, &plan);
    } else if !chance.needs_a_person && chance.rng.bool() {
        chance.is_calm = true;
        recover(&mut world, &mut terraform, &mut chance, good);
    }
    std::mem::take(&mut world.counts)
}

/// Once the faults have stopped, plain applies of a good image put everything right.
fn recover(world: &mut World, terraform: &mut Terraform, chance: &mut Chance, good: Image) {
    for node in world.hosts.iter_mut().filter_map(|host| host.node.as_mut()) {
        node.fails_etcd_probe = false;
    }
    (0..3).for_each(|_| world.tick());
    let nodes = world.hosts.iter().filter_map(|host| host.node.as_ref());
    let lost = nodes.filter(|node| node.silent_from.is_some());
    // The checks keep a cluster's last node of a role even when it is dead.
    let is_working_worker = |one: &Host| {
        let reports = one.node.iter().any(|node| node.silent_from.is_none());
        reports && one.image.cluster == Some(0) && one.image.roles & WORKER != 0
    };
    let lacks_a_worker = good.roles & ETCD != 0 && !world.hosts.iter().any(is_working_worker);
    if !world.is_reachable() || lost.count() >= world.desired || lacks_a_worker {
        return;
    }
    // Such a node cannot cover for a replacement that has to go first.
    let is_poor_cover =
        |one: &Host| one.place == Standby { by_roll: true } && one.image.roles != good.roles;
    if world.hosts.iter().any(is_poor_cover) {
        return;
    }
    if world.images[world.launches as usize - 1] != good {
        world.add_version(good);
    }
    (world.wanted, world.is_pinned, terraform.rolls_servers) = (world.launches, true, true);
    world.has_targets &= world.desired > 1;
    world.log("mend", world.wanted);
    for _ in 0..4 {
        let plan = terraform.plan(world);
        if terraform.apply(world, &plan, chance) == Ending::Done && world.is_as_wanted() {
            return world.log("recovered", ());
        }
        world.tick();
    }
    panic!("plain applies do not recover");
}

pub struct Chance {
    rng: Rng,
    is_calm: bool,
    /// Whether something has happened that a group refuses to clear up by itself.
    needs_a_person: bool,
}

impl Chance {
    /// Between two steps of an apply.
    pub fn interfere(&mut self, world: &mut World) {
        if !self.is_calm && self.one_in(20) {
            self.accident(world);
        }
    }

    /// After any write, or any look.
    pub fn kills(&mut self) -> bool {
        !self.is_calm && self.one_in(16)
    }

    fn one_in(&mut self, times: usize) -> bool {
        self.rng.usize(..times) == 0
    }

    fn host(&mut self, world: &World, fits: impl Fn(&Host) -> bool) -> Option<usize> {
        let fitting = (0..world.hosts.len()).filter(|id| fits(&world.hosts[*id]));
        self.rng.choice(Vec::from_iter(fitting))
    }

    /// Two clusters, and a group in the first. Gives the group's image.
    fn begin(&mut self, world: &mut World) -> Image {
        let roles = [WORKER, WORKER, SERVER, SERVER | WORKER][self.rng.usize(..4)];
        let image = |cluster, roles| Image {
            cluster: Some(cluster),
            roles,
            is_named: true,
        };
        let mut others = vec![image(1, SERVER | WORKER)];
        let servers = match roles & ETCD {
            0 => [1, 1, 3],
            _ => [0, 0, 2],
        };
        others.extend(vec![image(0, SERVER); servers[self.rng.usize(..3)]]);
        others.extend((roles & WORKER == 0 || self.rng.bool()).then_some(image(0, WORKER)));
        for other in others {
            world.add_host(Image {
                is_named: !self.one_in(4),
                ..other
            });
        }
        (0..2).for_each(|_| world.tick());
        world.desired = match roles & ETCD {
            0 => self.rng.usize(1..6),
            _ => [1, 3, 3][self.rng.usize(..3)],
        };
        world.add_version(image(0, roles));
        (world.wanted, world.has_targets) = (1, world.desired > 1 && self.one_in(3));
        (world.is_pinned, world.sees_all) = (!self.one_in(3), self.rng.bool());
        (0..2).for_each(|_| world.tick());
        image(0, roles)
    }

    fn pass_time(&mut self, world: &mut World) {
        (0..self.rng.usize(..4)).for_each(|_| world.tick());
        if self.one_in(6) {
            world.now += 20 * MINUTE;
            world.tick();
        }
    }

    /// The plan may be stale by then, and one that was killed may be applied again.
    fn apply(&mut self, world: &mut World, terraform: &mut Terraform, plan: &Plan) {
        while self.one_in(3) {
            world.log("stale plan", ());
            self.accident(world);
            self.pass_time(world);
        }
        while terraform.apply(world, plan, self) == Ending::Killed && self.rng.bool() {
            self.pass_time(world);
        }
    }

    /// A change of the configuration or of state.
    fn edit(&mut self, world: &mut World, terraform: &mut Terraform, good: Image) {
        let mut image = Image {
            cluster: Some(world.cluster),
            ..good
        };
        let what = match self.rng.usize(..18) {
            0..=3 => "new image",
            4 | 5 => {
                image.cluster = None;
                "image that never joins"
            }
            6 | 7 => {
                image.roles = ROLES[self.rng.usize(..ROLES.len())];
                // A node is not traded for one that lacks any of its roles, however it got them.
                let is_second = world.images.iter().any(|one| one.roles != good.roles);
                self.needs_a_person |= is_second || image.roles & !good.roles != 0;
                "image with other roles"
            }
            8 => {
                (image.is_named, self.needs_a_person) = (false, true);
                "image that names no instance"
            }
            // Nothing can tell of a node that was never seen, in a cluster that cannot be.
            9 if world.sees_all => {
                (image.cluster, self.needs_a_person) = (Some(1 - world.cluster), true);
                "image for another cluster"
            }
            10 if world.sees_all || world.cluster == 0 => {
                world.cluster = 1 - world.cluster;
                (image.cluster, self.needs_a_person) = (Some(world.cluster), true);
                world.desired += self.rng.usize(..2);
                terraform.state.take_if(|_| self.one_in(3));
                "other cluster_id"
            }
            11 => {
                world.add_version(image);
                return world.log("group launches another version", world.launches);
            }
            12 if world.sees_all || world.cluster == 0 => {
                world.wanted = (world.wanted - 1).max(1);
                (world.launches, terraform.rolls_servers) = (world.wanted, self.rng.bool());
                return world.log("revert", (world.wanted, terraform.rolls_servers));
            }
            16 | 17 if world.sees_all || world.cluster == 0 => {
                world.copy_version((world.wanted - 1).max(1));
                world.wanted = world.launches;
                return world.log("revert as a new version", world.wanted);
            }
            13 => {
                (terraform.state, self.needs_a_person) = (None, true);
                return world.log("state lost", ());
            }
            14 if self.one_in(3) => {
                (world.may_lose_roles, self.needs_a_person) = (true, true);
                return world.log("role_loss allowed", ());
            }
            _ => "new image",
        };
        world.add_version(image);
        world.wanted = world.launches;
        world.log(what, (world.wanted, image));
    }

    /// Whatever happens behind Terraform's back.
    fn accident(&mut self, world: &mut World) {
        let (cluster, now) = (world.cluster, world.now);
        let is_serving = |host: &Host| host.place == InService;
        let is_member = |host: &Host| host.node_in(cluster).is_some() && host.image.has(ETCD);
        let lag = self.rng.i64(0..2) * MINUTE / 2;
        match self.rng.usize(..14) {
            0 | 1 if let Some(id) = self.host(world, Host::is_listed) => {
                world.stop(id, lag);
                world.log("stopped", id);
            }
            2 | 3 if let Some(id) = self.host(world, Host::is_listed) => {
                world.stop(id, lag);
                world.place(id, Ended);
                world.log("vanished", id);
            }
            4 if let Some(id) = self.host(world, |one| one.is_listed() && one.node.is_some()) => {
                world.node(id).silent_from = None;
                world.log("started", id);
            }
            5 | 6 if let Some(id) = self.host(world, is_member) => {
                world.node(id).fails_etcd_probe ^= true;
                world.log("etcd probe", id);
            }
            7 if let Some(id) = self.host(world, |one| one.place == Outside) => {
                world.place(id, InService);
                (world.hosts[id].entered_at, self.needs_a_person) = (Some(now), true);
                world.desired += 1;
                world.log("attached", id);
            }
            8 if let Some(id) = self.host(world, is_serving) => {
                let place = [Standby { by_roll: false }, Detached][self.rng.usize(..2)];
                world.place(id, place);
                self.needs_a_person = true;
                world.log("taken out of service", (id, place));
            }
            9 if let Some(id) = self.host(world, |one| one.place == Standby { by_roll: true }) => {
                world.place(id, InService);
                world.log("put back in service", id);
                if self.rng.bool() {
                    world.now += 20 * MINUTE;
                    world.place(id, Standby { by_roll: false });
                    self.needs_a_person = true;
                    world.log("taken out of service", id);
                }
            }
            10 if world.desired < 4 => {
                world.desired += 1;
                world.log("scaled out", world.desired);
            }
            11 if self.one_in(3) => {
                (world.remembers_from, self.needs_a_person) = (now + 1, true);
                world.now += 1;
                world.log("activities expired", ());
            }
            _ if let Some(id) = self.host(world, |one| one.node_in(cluster).is_some()) => {
                let floor = [None, Some(0), Some(3)][self.rng.usize(..3)];
                if terraform::decision(world, id, floor) == RemovalDecision::Go {
                    world.log("removed by hand or by rke2_node", id);
                    if !world.node(id).is_deleting {
                        world.delete(id);
                    }
                }
            }
            _ => {}
        }
    }
}
