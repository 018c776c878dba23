use std::time::Duration;

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::json;

use super::instance::{InstancePhase, RETIRING};
use super::state::NodeGroupReading;
use super::step::{Planner, RollProgress, RollStep};
use super::*;
use crate::aws::{Instance, Lifecycle, Template};
use crate::kube::strategies::seeded;
use crate::rancher::machine::{INSTANCE_LABEL, fixtures};
use crate::rancher::{Machine, ManagementNode};

const MINUTE: Duration = Duration::from_mins(1);

/// A group of version 1 that is to have version 2, beside machines that are not its own.
struct World {
    now: NodeGroupReading,
    roles: &'static str,
    policy: RollPolicy,
    history: InstanceHistory,
    is_image_bad: bool,
    looks: usize,
}

impl World {
    fn new(roles: &'static str, size: usize) -> Self {
        let mut world = Self {
            now: NodeGroupReading {
                is_reachable: true,
                ..NodeGroupReading::default()
            },
            roles,
            policy: RollPolicy {
                version: 1,
                rolls_servers: true,
                join_timeout: 3 * MINUTE,
                drain_timeout: MINUTE,
                dead_after: MINUTE,
                ..RollPolicy::default()
            },
            history: InstanceHistory::default(),
            is_image_bad: false,
            looks: 0,
        };
        (world.now.group.arn, world.now.group.desired) = ("arn".into(), size);
        world.now.machines = fixtures::machines(if roles == "w" { "ec" } else { "w" });
        let registered = world.now.now.to_string();
        world.now.machines[0]
            .edit(|json| json["metadata"]["creationTimestamp"] = registered.into());
        (0..5).for_each(|_| world.tick());
        world.history = world.state().history;
        world.policy.version = 2;
        world
    }

    /// Two workers, of which the first has no machine.
    fn with_a_machine_missing() -> Self {
        let mut world = Self::new("w", 2);
        world.now.machines.retain(|machine| machine.name() != id(0));
        world
    }

    fn state(&self) -> NodeGroupState {
        let mut reading = self.now.clone();
        reading.group.template = Some(self.template());
        NodeGroupState::of(reading, &self.policy, &self.history)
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
            .activity
            .entered
            .iter()
            .filter(|(_, at)| is_new(at));
        let joined = Vec::from_iter(launched.map(|(id, _)| self.machine(id, "")));
        self.now.machines.extend(joined);
        let instances = self.now.group.instances.iter();
        let serving = instances.filter(|one| !one.is_on_standby());
        for _ in serving.count()..self.now.group.desired {
            let id = id(self.now.activity.entered.len());
            self.now.activity.entered.insert(id.clone(), self.now.now);
            let (lifecycle, template) = (Lifecycle::InService, Some(self.template()));
            self.now.group.instances.push(Instance {
                id,
                lifecycle,
                template,
                weight: 1,
                ..Instance::default()
            });
        }
    }

    fn machine(&self, id: &str, signs: &str) -> Machine {
        let (code, now) = (format!("{}{signs}", self.roles), self.now.now.to_string());
        let mut machine = fixtures::machine(&code);
        machine.edit(|json| {
            json["metadata"]["name"] = id.into();
            json["metadata"]["labels"][INSTANCE_LABEL] = id.into();
            json["metadata"]["creationTimestamp"] = now.clone().into();
            json["status"]["phase"] = "Running".into();
            json["status"]["conditions"][0]["lastTransitionTime"] = now.into();
        });
        machine
    }

    fn stop_reporting(&mut self, id: &str) {
        let status = self.machine(id, "!").at("/status").clone();
        for machine in self.machines_named(id) {
            machine.edit(|json| json["status"] = status.clone());
        }
    }

    fn end(&mut self, id: &str) {
        self.now.group.instances.retain(|one| one.id != id);
        self.now.activity.terminated.insert(id.into());
    }

    fn working(&self) -> usize {
        let is_working = |one: &&Machine| one.instance_id().is_some() && one.is_up();
        self.now.machines.iter().filter(is_working).count()
    }

    fn plan(&self) -> ReplacementLimit {
        let state = self.state();
        let group_plan = NodeGroupPlan {
            name: "group",
            policy: &self.policy,
            history: &state.history,
            counts: state.counts(),
            change: TemplateChange::None,
        };
        group_plan.limit()
    }

    fn first_step(&self, run: &RollProgress) -> String {
        let state = self.state();
        let planner = RollPlanner::set(&state, self.plan()).unwrap();
        format!("{:?}", planner.next(&state, run))
    }

    /// Plans and applies, and is killed after `writes`. Holds every write to the promises.
    fn apply(&mut self, mut writes: usize) -> Result<(), String> {
        let planner = RollPlanner::set(&self.state(), self.plan())?;
        let mut run = RollProgress::default();
        let (mut history, mut waits) = (self.history.clone(), 0);
        while writes > 0 {
            let state = NodeGroupState::of(self.state().reading, &self.policy, &history);
            let (working, desired) = (self.working(), self.now.group.desired);
            (run.is_past_grace, self.looks) = (waits > 1, self.looks + 1);
            match planner.next(&state, &run) {
                RollStep::Done => break,
                RollStep::Stop(reason) => return Err(reason),
                RollStep::Wait(reason) => {
                    assert!(waits < 10, "it waits for ever: {reason}");
                    waits += 1;
                    self.tick();
                    continue;
                }
                RollStep::Snapshot => run.has_snapshot = true,
                RollStep::EnterStandby(all) => {
                    all.iter()
                        .for_each(|one| self.put_on_standby(one.id(), true));
                }
                RollStep::ExitStandby(one, replacement) => {
                    replacement.inspect(|replacement| self.end(replacement.id()));
                    let mut instances = self.now.group.instances.iter_mut();
                    instances.find(|it| it.id == one.id()).unwrap().lifecycle =
                        Lifecycle::InService;
                }
                RollStep::RemoveInTurn(machines) => {
                    self.now.machines.retain(|one| !machines.contains(&one));
                }
                RollStep::Unmark(marked) => {
                    let all = self.now.machines.iter_mut();
                    all.filter(|one| *one == marked)
                        .for_each(|one| one.set_annotation(RETIRING, None));
                }
                RollStep::Remove(machines, _) => {
                    let is_healthy_server =
                        |one: &&Machine| one.roles().is_server() && !one.is_dead();
                    assert!(run.has_snapshot || !machines.iter().any(is_healthy_server));
                    self.now.machines.retain(|one| !machines.contains(&one));
                }
                RollStep::Terminate(all) => {
                    for one in all {
                        assert_eq!(self.machines_named(one.id()).count(), 0);
                        self.end(one.id());
                    }
                }
            }
            let surge = match self.roles {
                "w" => self.policy.surge(desired),
                _ => 1,
            };
            assert!(self.state().on_standby().count() <= surge);
            assert!(self.working() >= working.min(desired), "capacity was lost");
            (history, waits, writes) = (state.history, 0, writes - 1);
        }
        Ok(())
    }

    #[track_caller]
    fn assert_finishes(&mut self) {
        assert_eq!(self.apply(usize::MAX), Ok(()));
    }

    #[track_caller]
    fn assert_stops(&mut self, reason: &str) {
        let said = self.apply(usize::MAX).unwrap_err();
        assert!(said.contains(reason), "{said}");
    }

    fn put_on_standby(&mut self, id: &str, is_ours: bool) {
        let instances = self.now.group.instances.iter_mut();
        for instance in instances.filter(|one| one.id == id) {
            instance.lifecycle = Lifecycle::Standby;
        }
        let at = self.now.now + MINUTE / 2;
        for machine in self.machines_named(id).filter(|_| is_ours) {
            machine.set_annotation(RETIRING, Some(at.to_string()));
        }
    }

    fn machines_named(&mut self, name: &str) -> impl Iterator<Item = &mut Machine> {
        (self.now.machines.iter_mut()).filter(move |one| one.name() == name)
    }

    fn phase(&self, id: &str) -> Option<InstancePhase> {
        let mut instances = self.state().instances.into_iter();
        Some(instances.find(|one| one.id() == id)?.phase)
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
        world.policy.max_surge = Some(max_surge);
        for (run, (writes, is_image_bad)) in kills.into_iter().enumerate() {
            if let Some((_, which, has_ended)) = death.filter(|death| death.0 == run) {
                let id = which.get(&world.now.group.instances).id.clone();
                if world.now.machines.iter().any(|machine| machine.name() == id) {
                    world.stop_reporting(&id);
                    has_ended.then(|| world.end(&id));
                }
            }
            world.is_image_bad = is_image_bad;
            world.apply(writes).ok();
        }
        world.is_image_bad = false;
        (0..4).for_each(|_| world.tick());
        prop_assert_eq!(world.apply(usize::MAX), Ok(()));
        prop_assert_eq!(world.state().counts(), InstanceCounts::default());
        prop_assert_eq!((world.now.group.instances.len(), world.now.machines.len()), (size, size + 1));
    }
}

#[test]
fn a_bad_image_costs_one_canary_and_no_node() {
    let mut world = World::new("w", 5);
    (world.policy.max_surge, world.is_image_bad) = (Some(3), true);
    world.assert_stops("has not joined");
    assert_eq!((world.working(), world.now.activity.entered.len()), (5, 6));
}

#[test]
fn workers_that_all_look_dead_stay_until_a_new_one_has_joined() {
    let mut world = World::new("w", 3);
    (0..3).for_each(|number| world.stop_reporting(&id(number)));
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
    world.stop_reporting(&worker);
    world.stop_reporting(&id(0));
    world.end(&id(0));
    let mut run = RollProgress::default();
    assert!(world.first_step(&run).starts_with("Wait"));

    // Nobody is clearing them.
    run.is_past_grace = true;
    assert!(world.first_step(&run).starts_with("Remove"));
}

#[test]
fn outdated_servers_stay_unless_they_are_to_roll() {
    let mut world = World::new("ec", 3);
    world.policy.rolls_servers = false;
    world.assert_finishes();
    assert_eq!(world.state().counts().outdated, 3);
    assert_eq!(world.now.activity.entered.len(), 3);
}

#[test]
fn an_apply_keeps_within_each_count_of_its_plan() {
    let allows = |world: &World, [outdated, dead, never_joined]: [usize; 3]| {
        let mut limit = ReplacementLimit::default();
        (limit.shown.outdated, limit.shown.dead) = (outdated, dead);
        limit.shown.never_joined = never_joined;
        RollPlanner::set(&world.state(), limit).is_ok()
    };
    let mut world = World::new("w", 4);
    assert!(allows(&world, [4, 0, 0]) && !allows(&world, [3, 9, 9]));
    let state = world.state();
    let step = RollPlanner::of_create(&state).next(&state, &RollProgress::default());
    assert!(matches!(step, RollStep::Done));

    world.end(&id(0));
    (0..2).for_each(|number| world.stop_reporting(&id(number)));
    world.now.now += MINUTE;
    assert!(allows(&world, [4, 0, 0]) && allows(&world, [2, 2, 0]) && !allows(&world, [2, 1, 0]));
    world.policy.version = 1;
    assert!(allows(&world, [0, 2, 0]) && !allows(&world, [0, 1, 9]));
}

#[test]
fn a_plan_counts_what_another_version_outdates_from_state() {
    let world = World::new("w", 3);
    let outdated = |version| {
        let policy = &RollPolicy {
            version,
            ..world.policy.clone()
        };
        let group_plan = NodeGroupPlan {
            name: "group",
            policy,
            history: &world.history,
            counts: InstanceCounts::default(),
            change: TemplateChange::Version,
        };
        group_plan.limit().shown.outdated
    };
    assert_eq!([1, 2].map(outdated), [0, 3]);
}

#[test]
fn a_roll_stops_at_a_canary_with_fewer_roles_unless_that_is_allowed() {
    let mut world = World::new("ec", 3);
    world.roles = "c";
    for _ in 0..2 {
        world.assert_stops("replaces: etcd");
        assert_eq!(world.now.machines.len(), 5);
    }
    let mut world = World::new("ecw", 3);
    (world.roles, world.policy.may_lose_roles) = ("ec", true);
    world.assert_finishes();
}

#[test]
fn a_server_on_standby_returns_when_its_roll_is_reverted() {
    let mut world = World::new("ec", 3);
    world.apply(2).unwrap();
    (0..2).for_each(|_| world.tick());
    (world.policy.version, world.policy.rolls_servers) = (1, false);
    assert_eq!(world.plan().shown.outdated, 2);
    world.assert_finishes();
    assert_eq!(world.state().counts(), InstanceCounts::default());
    assert_eq!(
        (world.working(), world.phase(&id(0))),
        (3, Some(InstancePhase::Working))
    );
}

#[test]
fn replacements_that_are_outdated_themselves_do_not_keep_each_other() {
    let mut world = World::new("w", 2);
    world.apply(1).unwrap();
    world.now.group.desired = 3;
    (0..2).for_each(|_| world.tick());
    world.policy.version = 3;
    world.assert_finishes();
    assert_eq!(world.state().counts(), InstanceCounts::default());
}

#[test]
fn a_mark_does_not_outlive_its_roll() {
    let marked = || {
        let mut world = World::new("w", 2);
        world.policy.version = 1;
        world.put_on_standby(&id(0), true);
        world
    };
    let mut world = marked();
    world.now.group.instances[0].lifecycle = Lifecycle::InService;
    assert!(world.state().has_stale_marks());
    world.assert_finishes();
    world.put_on_standby(&id(0), false);
    assert_eq!(world.phase(&id(0)), Some(InstancePhase::StandbyByOthers));

    // No apply came in between, but AWS says that this standby began long after the mark.
    let mut world = marked();
    (world.now.activity.on_standby).insert(id(0), world.now.now + 60 * MINUTE);
    assert_eq!(world.phase(&id(0)), Some(InstancePhase::StandbyByOthers));
}

#[test]
fn an_instance_is_never_joined_only_if_it_can_be_no_clusters_node() {
    type Cause = fn(&mut World);
    let causes: [(Cause, &str); 5] = [
        (|_| {}, ""),
        (
            |world| _ = world.now.activity.ran_before.insert(id(0)),
            "may be the host of ec",
        ),
        (
            |world| {
                world.now.activity.ran_before.insert(id(0));
                world.now.machines.remove(0);
            },
            "not known to have launched",
        ),
        (
            |world| world.now.elsewhere = vec![("a/blue".into(), world.machine(&id(0), ""))],
            "node of cluster a/blue",
        ),
        (
            |world| {
                let earlier = world.now.activity.entered[&id(0)] - MINUTE / 2;
                world.now.activity.entered.insert(id(0), earlier);
                world.now.group.instances[0].template = None;
            },
            "before the group had a node",
        ),
    ];
    for (cause, expected) in causes {
        let mut world = World::with_a_machine_missing();
        (world.policy.version, world.history) = (1, InstanceHistory::default());
        cause(&mut world);
        let said = world.apply(usize::MAX).err().unwrap_or_default();
        assert!(said.contains(expected), "{expected}: {said}");
        assert_eq!(world.phase(&id(0)).is_none(), expected.is_empty());
    }
}

#[test]
fn the_nodes_of_the_cluster_that_a_group_has_left_are_not_its_to_terminate() {
    let mut world = World::with_a_machine_missing();
    (world.policy.version, world.history) = (1, world.history.leaving("a/blue"));
    assert_eq!(world.state().counts(), InstanceCounts::default());
    world.assert_stops("node of cluster a/blue");
}

#[test]
fn a_group_that_serves_another_cluster_loses_nothing() {
    let mut world = World::new("w", 3);
    (world.now.machines, world.history) = (Vec::new(), InstanceHistory::default());
    world.assert_stops("Check cluster_id");
    assert_eq!(world.now.group.instances.len(), 3);
}

#[test]
fn an_instance_that_may_run_a_node_is_not_terminated() {
    let hidden =
        ManagementNode(json!({"nodeName": "host", "providerId": format!("aws:///zone/{}", id(0))}));
    let mut world = World::with_a_machine_missing();
    world.now.nodes.push(hidden);
    world.assert_stops("runs node host");

    // The server does not say what it runs on, and now it has registered since that launch.
    world.now.machines[0]
        .edit(|json| json["metadata"]["creationTimestamp"] = world.now.now.to_string().into());
    (world.now.nodes, world.history) = (Vec::new(), InstanceHistory::default());
    world.assert_stops("may be the host of ec");
    assert_eq!(world.phase(&id(0)), Some(InstancePhase::NeverJoined));
}

#[test]
fn an_absent_instance_is_dead_only_once_terminated_or_not_reporting() {
    let dead = |world: &World| world.state().counts().dead;
    let mut world = World::new("w", 2);
    world.now.group.instances.clear();
    assert_eq!(dead(&world), 0);
    world.stop_reporting(&id(0));
    assert_eq!(dead(&world), 0);
    world.now.now += MINUTE;
    assert_eq!(dead(&world), 1);
    world.now.activity.detached.insert(id(0));
    assert_eq!(dead(&world), 0);
    world.end(&id(1));
    assert_eq!(dead(&world), 1);
}

#[test]
fn an_instance_that_somebody_put_on_standby_is_left_alone() {
    let mut world = World::new("w", 2);
    world.put_on_standby(&id(0), false);
    world.assert_finishes();
    assert_eq!(world.phase(&id(0)), Some(InstancePhase::StandbyByOthers));
    assert_eq!(world.phase(&id(1)), None);
}

#[test]
fn nothing_is_written_during_an_operation_or_out_of_reach() {
    let obstacles: [fn(&mut NodeGroupReading); 2] = [
        |reading| reading.operation = Some("a restore is still running".into()),
        |reading| reading.is_reachable = false,
    ];
    for obstacle in obstacles {
        let mut world = World::new("ec", 3);
        world.stop_reporting(&id(0));
        world.tick();
        obstacle(&mut world.now);
        let step = world.first_step(&RollProgress::default());
        assert!(step.starts_with("Wait"), "{step}");
    }
}

#[test]
fn a_dead_member_that_stays_keeps_the_cluster_from_ending() {
    let (mut world, leaving) = (World::new("ec", 2), [id(0)].into());
    world.stop_reporting(&id(1));
    let takes = |counts_dead| takes_etcd(&world.now.machines, &leaving, counts_dead);
    assert_eq!((takes(true), takes(false)), (false, true));
}

#[test]
fn servers_above_the_desired_capacity_are_named() {
    for (roles, desired, warnings) in [("ec", 3, 0), ("ec", 1, 1), ("w", 1, 0)] {
        let mut world = World::new(roles, 3);
        world.now.group.desired = desired;
        assert_eq!(
            world.state().warnings("group").len(),
            warnings,
            "{roles} {desired}"
        );
    }
}

#[test]
fn reverting_a_bad_image_as_a_new_version_replaces_only_its_canary() {
    let mut world = World::new("w", 3);
    world.is_image_bad = true;
    world.assert_stops("has not joined");
    (world.policy.version, world.now.group.equal_versions) = (3, [1, 3].into());
    world.assert_finishes();
    let left = world.now.group.instances.iter().map(|one| one.id.clone());
    assert_eq!(Vec::from_iter(left), [0, 1, 2].map(id));
    assert_eq!(world.state().counts(), InstanceCounts::default());
    assert!(!world.state().has_stale_marks());
}

#[test]
fn a_hash_tells_a_plan_which_instances_a_version_without_a_number_outdates() {
    let mut world = World::new("w", 3);
    (world.policy.version, world.policy.hash) = (1, "old".into());
    world.history = world.state().history;
    (world.policy.version, world.policy.hash) = (2, "new".into());
    world.apply(3).unwrap();
    let (history, counts) = (world.state().history, world.state().counts());
    let outdated = |hash: &str, change| {
        let (version, hash) = (0, hash.into());
        let policy = &RollPolicy {
            version,
            hash,
            ..world.policy.clone()
        };
        let (name, history) = ("group", &history);
        let group_plan = NodeGroupPlan {
            name,
            policy,
            history,
            counts,
            change,
        };
        group_plan.limit().shown.outdated
    };
    assert_eq!(outdated("new", TemplateChange::None), 2);
    assert_eq!(outdated("old", TemplateChange::Content), 1);
    assert_eq!(outdated("third", TemplateChange::Content), 3);
}

#[test]
fn a_roll_of_ten_times_the_workers_takes_no_more_looks() {
    let looks = [20, 200].map(|size| {
        let mut world = World::new("w", size);
        world.assert_finishes();
        assert_eq!(world.state().counts(), InstanceCounts::default());
        world.looks
    });
    assert!(looks[1] <= looks[0], "{looks:?}");
}

#[test]
fn a_roll_leaves_a_target_in_the_groups_load_balancers() {
    let with_targets = |size| {
        let mut world = World::new("w", size);
        (world.now.group.has_targets, world.policy.max_surge) = (true, Some(9));
        world
    };
    let mut world = with_targets(4);
    for _ in 0..20 {
        world.apply(1).unwrap();
        let instances = world.state().instances;
        assert!(
            instances
                .iter()
                .any(|one| one.is_in_service() && one.is_ready())
        );
    }
    assert_eq!(world.state().counts(), InstanceCounts::default());
    let said = |world: &World| world.state().obstacle_warnings("a").remove(0).summary;
    assert_eq!(
        said(&with_targets(4)),
        "Node group a keeps 1 target during the roll"
    );

    let mut world = with_targets(1);
    assert!(said(&world).contains("would currently be refused"));
    world.assert_stops("Raise min_size to 2");
    world.policy.may_lose_targets = true;
    world.assert_finishes();
}

#[test]
fn no_roll_begins_in_a_group_that_cannot_finish_it() {
    type Setting = fn(&mut crate::aws::Group);
    let settings: [(Setting, &str); 4] = [
        (
            |it| it.suspended = ["Launch".into()].into(),
            "Launch suspended",
        ),
        (|it| it.is_being_deleted = true, "deleting the group"),
        (|it| it.has_warm_pool = true, "warm pool"),
        (
            |it| (it.has_targets, it.suspended) = (true, ["AddToLoadBalancer".into()].into()),
            "AddToLoadBalancer suspended",
        ),
    ];
    for (setting, cause) in settings {
        for roles in ["w", "ec"] {
            let mut world = World::new(roles, 3);
            setting(&mut world.now.group);
            let step = world.first_step(&RollProgress::default());
            assert!(step.starts_with("Stop") && step.contains(cause), "{step}");
        }
    }
}

#[test]
fn a_retained_server_is_named_and_holds_no_roll_up() {
    let mut world = World::new("ec", 3);
    world.now.group.desired = 4;
    world.policy.version = 1;
    (0..2).for_each(|_| world.tick());
    let first = &mut world.now.group.instances[0];
    (first.lifecycle, first.is_retained) = (Lifecycle::Terminating, true);
    (world.now.group.desired, world.policy.version) = (3, 2);
    assert_eq!(world.first_step(&RollProgress::default()), "Snapshot");
    assert!(world.state().warnings("a")[0].detail.contains(&id(0)));
}

#[test]
fn a_paused_group_removes_only_the_machines_of_terminated_instances() {
    let mut world = World::new("w", 3);
    world.is_image_bad = true;
    world.assert_stops("has not joined");
    world.policy.is_paused = true;
    let step = |world: &World| {
        let (state, planner) = (world.state(), PausedPlanner::new(world.plan()));
        let step = format!("{:?}", planner.next(&state, &RollProgress::default()));
        (
            step.split('(').next().unwrap().to_owned(),
            world.plan().shown.describe(),
        )
    };
    assert_eq!(step(&world), ("Done".into(), String::new()));
    world.stop_reporting(&id(1));
    world.end(&id(1));
    assert_eq!(step(&world), ("Remove".into(), "1 dead instance".into()));
}
