use std::time::Duration;

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::json;

use super::course::{Course, Step};
use super::member::Standing;
use super::sighting::Sighting;
use super::{Mandate, Memory, Policy, Roster};
use crate::aws::{Instance, Lifecycle, Template};
use crate::cluster::commit::RETIRING;
use crate::kube::strategies::seeded;
use crate::rancher::machine::{INSTANCE_LABEL, fixtures};
use crate::rancher::{Health, Machine, Node};

const MINUTE: Duration = Duration::from_mins(1);

/// A group of version 1 that is to have version 2, beside machines that are not its own.
struct World {
    now: Sighting,
    roles: &'static str,
    policy: Policy,
    memory: Memory,
    is_image_bad: bool,
}

impl World {
    fn new(roles: &'static str, size: usize) -> Self {
        let mut world = Self {
            now: Sighting {
                is_reachable: true,
                ..Sighting::default()
            },
            roles,
            policy: Policy {
                version: 1,
                max_surge: 1,
                rolls_servers: true,
                join_timeout: 3 * MINUTE,
                drain_timeout: MINUTE,
                dead_after: MINUTE,
            },
            memory: Memory::default(),
            is_image_bad: false,
        };
        (world.now.group.arn, world.now.group.desired) = ("arn".into(), size);
        world.now.machines = fixtures::machines(if roles == "w" { "ec" } else { "w" });
        let registered = world.now.now.to_string();
        world.now.machines[0].0.0["metadata"]["creationTimestamp"] = registered.into();
        (0..5).for_each(|_| world.tick());
        world.memory = world.roster().memory;
        world.policy.version = 2;
        world
    }

    fn roster(&self) -> Roster {
        let mut sighting = self.now.clone();
        sighting.group.template = Some(self.template());
        Roster::of(sighting, &self.policy, &self.memory)
    }

    fn template(&self) -> Template {
        Template {
            id: "lt".into(),
            version: Some(self.policy.version),
        }
    }

    /// A minute, in which instances that were launched join, and AWS fills the group.
    fn tick(&mut self) {
        self.now.now += MINUTE;
        let is_new = |at: &Timestamp| *at + MINUTE == self.now.now && !self.is_image_bad;
        let launched = self
            .now
            .history
            .launched
            .iter()
            .filter(|(_, at)| is_new(at));
        let joined = Vec::from_iter(launched.map(|(id, _)| self.machine(id, "")));
        self.now.machines.extend(joined);
        let serving = self
            .now
            .group
            .instances
            .iter()
            .filter(|one| !one.is_set_aside());
        for _ in serving.count()..self.now.group.desired {
            let id = id(self.now.history.launched.len());
            self.now.history.launched.insert(id.clone(), self.now.now);
            let (lifecycle, template) = (Lifecycle::InService, Some(self.template()));
            self.now.group.instances.push(Instance {
                id,
                lifecycle,
                template,
                weight: 1,
            });
        }
    }

    fn machine(&self, id: &str, signs: &str) -> Machine {
        let Machine(mut object) = fixtures::machine(&format!("{}{signs}", self.roles));
        object.0["metadata"]["name"] = id.into();
        object.0["metadata"]["labels"][INSTANCE_LABEL] = id.into();
        object.0["status"]["phase"] = "Running".into();
        object.0["status"]["conditions"][0]["lastTransitionTime"] = self.now.now.to_string().into();
        Machine(object)
    }

    fn silence(&mut self, id: &str) {
        let status = self.machine(id, "!").at("/status").clone();
        for machine in self.now.machines.iter_mut().filter(|one| one.name() == id) {
            machine.0.0["status"] = status.clone();
        }
    }

    fn end(&mut self, id: &str) {
        self.now
            .group
            .instances
            .retain(|instance| instance.id != id);
        self.now.history.terminated.insert(id.into());
    }

    fn working(&self) -> usize {
        let is_working = |one: &&Machine| one.instance_id().is_some() && one.health() == Health::Up;
        self.now.machines.iter().filter(is_working).count()
    }

    /// Plans and applies, and is killed after `writes`. Holds every write to the promises.
    fn apply(&mut self, mut writes: usize) -> Result<(), String> {
        let mut course = Course::set(&self.roster(), Mandate::UpTo(usize::MAX))?;
        let (mut memory, mut waits) = (self.memory.clone(), 0);
        while writes > 0 {
            let roster = Roster::of(self.roster().sighting, &self.policy, &memory);
            let (working, desired) = (self.working(), self.now.group.desired);
            course.is_past_grace = waits > 1;
            match course.next(&roster) {
                Step::Done => break,
                Step::Stop(reason) => return Err(reason),
                Step::Wait(reason) => {
                    assert!(waits < 10, "it waits for ever: {reason}");
                    waits += 1;
                    self.tick();
                    continue;
                }
                Step::Snapshot => course.has_snapshot = true,
                Step::SetAside(member) => self.set_aside(member.id(), true),
                Step::Remove(machines) => {
                    let is_healthy_server =
                        |one: &&Machine| one.roles().is_server() && !one.is_dead();
                    assert!(course.has_snapshot || !machines.iter().any(is_healthy_server));
                    self.now.machines.retain(|one| !machines.contains(&one));
                }
                Step::Terminate(member) => {
                    assert!(
                        self.now
                            .machines
                            .iter()
                            .all(|one| one.name() != member.id())
                    );
                    self.end(member.id());
                }
            }
            let surge = if self.roles == "w" {
                self.policy.max_surge
            } else {
                1
            };
            let set_aside = self
                .roster()
                .members
                .into_iter()
                .filter(|one| one.is_set_aside());
            assert!(set_aside.count() <= surge);
            assert!(self.working() >= working.min(desired), "capacity was lost");
            (memory, waits, writes) = (roster.memory, 0, writes - 1);
        }
        Ok(())
    }

    fn set_aside(&mut self, id: &str, is_ours: bool) {
        for instance in self
            .now
            .group
            .instances
            .iter_mut()
            .filter(|one| one.id == id)
        {
            instance.lifecycle = Lifecycle::Standby;
        }
        for machine in self
            .now
            .machines
            .iter_mut()
            .filter(|one| is_ours && one.name() == id)
        {
            machine.0.set_annotation(RETIRING, "now");
        }
    }

    fn standing(&self, id: &str) -> Option<Standing> {
        let members = self.roster().members;
        members
            .iter()
            .find(|one| one.id() == id)
            .map(|one| one.standing)
    }
}

fn id(number: usize) -> String {
    format!("i-{number:08}")
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_roll_keeps_capacity_and_finishes_wherever_it_is_killed(
        (roles, size) in prop_oneof![(Just("w"), 1..6usize), (Just("ec"), 3..6usize)],
        max_surge in 1..4usize,
        kills in prop::collection::vec((0..6usize, any::<bool>()), 0..4),
        death in prop::option::of((0..4usize, any::<prop::sample::Index>(), any::<bool>())),
    ) {
        let mut world = World::new(roles, size);
        world.policy.max_surge = max_surge;
        for (run, (writes, is_image_bad)) in kills.into_iter().enumerate() {
            if let Some((_, which, has_ended)) = death.filter(|death| death.0 == run) {
                let id = which.get(&world.now.group.instances).id.clone();
                if world.now.machines.iter().any(|machine| machine.name() == id) {
                    world.silence(&id);
                    has_ended.then(|| world.end(&id));
                }
            }
            world.is_image_bad = is_image_bad;
            world.apply(writes).ok();
        }
        world.is_image_bad = false;
        (0..4).for_each(|_| world.tick());
        prop_assert_eq!(world.apply(usize::MAX), Ok(()));
        prop_assert_eq!(world.roster().tally().work(true), 0);
        prop_assert_eq!((world.now.group.instances.len(), world.now.machines.len()), (size, size + 1));
    }
}

#[test]
fn a_bad_image_costs_one_canary_and_no_node() {
    let mut world = World::new("w", 5);
    (world.policy.max_surge, world.is_image_bad) = (3, true);
    assert!(
        world
            .apply(usize::MAX)
            .unwrap_err()
            .contains("has not joined")
    );
    assert_eq!((world.working(), world.now.history.launched.len()), (5, 6));
}

#[test]
fn workers_that_all_look_dead_stay_until_a_new_one_has_joined() {
    let mut world = World::new("w", 3);
    (0..3).for_each(|number| world.silence(&id(number)));
    (world.policy.version, world.is_image_bad) = (1, true);
    world.tick();
    assert!(world.apply(usize::MAX).is_err());
    assert_eq!(world.now.machines.len(), 4);
}

#[test]
fn a_dead_server_waits_for_the_dead_workers_of_another_group() {
    let mut world = World::new("ec", 3);
    world.policy.version = 1;
    let worker = world.now.machines[0].name().to_owned();
    world.silence(&worker);
    world.silence(&id(0));
    world.end(&id(0));
    let roster = world.roster();
    let mut course = Course::set(&roster, Mandate::UpTo(1)).unwrap();
    assert!(matches!(course.next(&roster), Step::Wait(_)));

    // Nobody is clearing them.
    course.is_past_grace = true;
    assert!(matches!(course.next(&roster), Step::Remove(_)));
}

#[test]
fn outdated_servers_stay_unless_they_are_to_roll() {
    let mut world = World::new("ec", 3);
    world.policy.rolls_servers = false;
    assert_eq!(world.apply(usize::MAX), Ok(()));
    assert_eq!(
        (
            world.roster().tally().outdated,
            world.now.history.launched.len()
        ),
        (3, 3)
    );
}

#[test]
fn an_apply_replaces_no_more_than_its_plan_showed() {
    let mut world = World::new("w", 3);
    let allows = |world: &World, mandate| Course::set(&world.roster(), mandate).is_ok();
    assert!(allows(&world, Mandate::OutdatedAnd(0)) && allows(&world, Mandate::UpTo(3)));
    assert!(!allows(&world, Mandate::UpTo(2)));
    let roster = world.roster();
    assert!(matches!(
        Course::set(&roster, Mandate::NeverJoined)
            .unwrap()
            .next(&roster),
        Step::Done
    ));

    world.policy.version = 1;
    world.silence(&id(0));
    world.tick();
    assert!(!allows(&world, Mandate::OutdatedAnd(0)) && !allows(&world, Mandate::UpTo(0)));
}

#[test]
fn a_group_that_serves_another_cluster_loses_nothing() {
    let mut world = World::new("w", 3);
    (world.now.machines, world.memory) = (Vec::new(), Memory::default());
    assert!(
        world
            .apply(usize::MAX)
            .unwrap_err()
            .contains("Check cluster_id")
    );
    assert_eq!(world.now.group.instances.len(), 3);
}

#[test]
fn an_instance_that_may_run_a_node_is_not_terminated() {
    let hidden = Node(json!({"nodeName": "host", "providerId": format!("aws:///zone/{}", id(0))}));
    let mut world = World::new("w", 2);
    world.now.machines.retain(|machine| machine.name() != id(0));
    world.now.nodes.push(hidden);
    assert!(
        world
            .apply(usize::MAX)
            .unwrap_err()
            .contains("runs node host")
    );

    // The server does not say what it runs on, and now it has registered since that launch.
    world.now.machines[0].0.0["metadata"]["creationTimestamp"] = world.now.now.to_string().into();
    (world.now.nodes, world.memory) = (Vec::new(), Memory::default());
    assert!(
        world
            .apply(usize::MAX)
            .unwrap_err()
            .contains("may be the host of ec")
    );
    assert_eq!(world.standing(&id(0)), Some(Standing::NeverJoined));
}

#[test]
fn an_absent_instance_is_dead_only_once_terminated_or_silent() {
    let mut world = World::new("w", 2);
    world.now.group.instances.clear();
    assert_eq!(world.roster().tally().dead, 0);
    world.silence(&id(0));
    assert_eq!(world.roster().tally().dead, 0);
    world.now.now += MINUTE;
    assert_eq!(world.roster().tally().dead, 1);
    world.now.history.detached.insert(id(0));
    assert_eq!(world.roster().tally().dead, 0);
    world.end(&id(1));
    assert_eq!(world.roster().tally().dead, 1);
}

#[test]
fn an_instance_that_somebody_put_on_standby_is_left_alone() {
    let mut world = World::new("w", 2);
    world.set_aside(&id(0), false);
    assert_eq!(world.apply(usize::MAX), Ok(()));
    assert_eq!(world.standing(&id(0)), Some(Standing::Parked));
    assert_eq!(world.standing(&id(1)), None);
}

#[test]
fn nothing_is_written_during_an_operation_or_out_of_reach() {
    let obstacles: [fn(&mut Sighting); 2] = [
        |sighting| sighting.operation = Some("a restore is still running".into()),
        |sighting| sighting.is_reachable = false,
    ];
    for obstacle in obstacles {
        let mut world = World::new("ec", 3);
        world.silence(&id(0));
        world.tick();
        obstacle(&mut world.now);
        let roster = world.roster();
        let step = Course::set(&roster, Mandate::UpTo(3))
            .unwrap()
            .next(&roster);
        assert!(matches!(step, Step::Wait(_)), "{step:?}");
    }
}
