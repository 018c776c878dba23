//! The `rke2_remove_node` action and the `remove-node` subcommand, for a standard user.

use std::process::Command;
use std::time::Duration;

use acceptance_tests::{
    Build, Fault, Health, Hold, Kind, On, Operation, Profile, Reply, Rig, Run, Running, User,
    eventually,
};
use serde_json::json;

use crate::nodes::{CLUSTER, owned_cluster};

const SKIP_DRAIN: &str = "exclude-node-draining";
const CLAIM: &str = "terraform-provider-rke2/removal-claimed-at";

/// Starts the binary as a person would, logged in to the rig.
pub fn subcommand(rig: &Rig, token: &str, arguments: &[&str]) -> Running {
    let mut command = Command::new(Build::Debug.binary());
    command
        .env_clear()
        .envs(rig.environment())
        .env("RANCHER_TOKEN_KEY", token);
    Running::spawn(command.args(arguments))
}

fn remove(rig: &Rig, user: &User, arguments: &[&str]) -> Run {
    subcommand(
        rig,
        &user.token,
        &[&["remove-node", CLUSTER], arguments].concat(),
    )
    .wait()
}

fn exists(rig: &Rig, machine: &str) -> bool {
    rig.find(Kind::Machine, machine).is_some()
}

#[test]
fn the_action_removes_one_machine_and_checks_again_when_it_runs() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.login(&owned_cluster(&rig).token).write(
        r#"
        variable "cluster_id" {}
        variable "machine" {}

        action "rke2_remove_node" "this" {
          config {
            cluster_id = var.cluster_id
            machine    = var.machine
          }
        }
        "#,
    );
    let [_, first, second, third] = rig.join_nodes(CLUSTER, 1, 3).try_into().unwrap();
    let invoke = "-invoke=action.rke2_remove_node.this";

    let mark = rig.mark();
    terraform
        .var("cluster_id", rig.management_id(CLUSTER))
        .var("machine", first.as_str());
    terraform
        .run(&["apply", "-auto-approve", invoke])
        .succeeds()
        .says(&format!("Removed machine {first}"));
    assert!(!exists(&rig, &first));
    assert!(
        rig.writes_since(mark)
            .iter()
            .all(|write| write.path.ends_with(&first) && !write.body.contains(SKIP_DRAIN))
    );

    let mark = rig.mark();
    terraform
        .var("cluster_id", "fleet-default/demo")
        .var("machine", second.as_str());
    let saved = terraform.plan_with(&[invoke]);
    saved
        .succeeds()
        .warns(&format!("This deletes machine {second} (worker)"));
    rig.set_health(CLUSTER, &third, Health::Dead);
    saved.apply().fails_with("last working worker node");
    rig.assert_no_writes_since(mark);
    assert_eq!(rig.machine_uids(CLUSTER).len(), 3);
}

#[test]
fn quorum_and_roles_are_kept_unless_forced() {
    for profile in Profile::chosen_or(&Profile::BOTH) {
        let rig = Rig::with(profile);
        let owner = owned_cluster(&rig);
        let [a, b, dead, worker] = rig.join_nodes(CLUSTER, 3, 1).try_into().unwrap();
        rig.create_cluster("other", "v1.31.1+rke2r1");
        let foreign = rig.join_nodes("other", 1, 2).remove(2);
        rig.set_health(CLUSTER, &dead, Health::Dead);

        let mark = rig.mark();
        remove(&rig, &owner, &[&a])
            .fails()
            .says("would break etcd quorum")
            .says(&dead);
        remove(&rig, &owner, &[&worker])
            .fails()
            .says("last worker node");
        remove(&rig, &rig.admin(), &[&foreign, "--force"])
            .fails()
            .says("Machine not found");
        rig.assert_no_writes_since(mark);

        // So that it is still there when the deletion is sent again, and goes only if not drained.
        rig.block_drain(CLUSTER, &dead, true);
        let lost = rig.inject(On::delete("/machines/").once(), Fault::LoseReply);
        remove(&rig, &owner, &[&dead])
            .succeeds()
            .says("not drained");
        assert!(lost.hits() == 1 && !exists(&rig, &dead));

        // The API dies with the second member, before anything can mark its machine.
        rig.set_health(CLUSTER, &b, Health::Dead);
        remove(&rig, &owner, &[&b])
            .fails()
            .says("cannot reach the cluster's API");
        remove(&rig, &owner, &[&b, "--force", "--timeout", "20s"])
            .succeeds()
            .says("not to wait for etcd");
        assert_eq!(
            [&a, &b, &worker].map(|machine| exists(&rig, machine)),
            [true, false, true]
        );
    }
}

#[test]
fn dead_workers_go_before_a_server_and_a_dead_member_does_not_wait_its_turn() {
    let rig = Rig::new();
    let owner = owned_cluster(&rig);
    let mut servers = rig.join_nodes(CLUSTER, 5, 3);
    let workers = servers.split_off(5);
    // The planner takes them in this order.
    servers.sort();
    for worker in &workers[..2] {
        rig.set_health(CLUSTER, worker, Health::Dead);
    }
    remove(&rig, &owner, &[&servers[0]])
        .fails()
        .says("dead workers");
    for worker in &workers[..2] {
        remove(&rig, &owner, &[worker]).succeeds();
    }

    let init = rig.init_node(CLUSTER);
    let dead = servers
        .iter()
        .filter(|server| **server != init)
        .nth(1)
        .unwrap();
    rig.set_health(CLUSTER, dead, Health::Dead);
    remove(&rig, &owner, &[&init, "--timeout", "5s"])
        .fails()
        .says(&format!("Remove these too: {dead}"));
    remove(&rig, &owner, &[dead, "--timeout", "30s"]).succeeds();
    rig.settle(CLUSTER);
    assert!(!exists(&rig, &init) && rig.is_rolled_out(CLUSTER));
}

#[test]
fn a_server_that_fails_its_etcd_probe_counts_as_down() {
    let rig = Rig::new();
    let owner = owned_cluster(&rig);
    let [_, sound, failing, _] = rig.join_nodes(CLUSTER, 3, 1).try_into().unwrap();
    rig.set_health(CLUSTER, &failing, Health::FailingEtcd);
    rig.settle(CLUSTER);
    remove(&rig, &owner, &[&sound, "--timeout", "20s"])
        .fails()
        .says("leaving 1 of 2 members up");
    assert!(exists(&rig, &sound));
}

/// Cluster API does not look at a paused cluster, so this machine goes on saying that it is well.
#[test]
fn a_node_that_dies_during_a_rotation_is_removed_and_stops_a_restore_until_then() {
    for profile in Profile::chosen_or(&Profile::BOTH) {
        let rig = Rig::with(profile);
        let owner = owned_cluster(&rig);
        let [_, dead, _] = rig.join_nodes(CLUSTER, 1, 2).try_into().unwrap();
        let snapshot = rig.add_snapshot(CLUSTER);
        rig.freeze(CLUSTER, Operation::CertificateRotation, "");
        let rotate = json!({"spec": {"rkeConfig": {"rotateCertificates": {"generation": 1}}}});
        rig.patch(Kind::Cluster, CLUSTER, rotate);
        rig.settle(CLUSTER);
        rig.set_health(CLUSTER, &dead, Health::Dead);
        rig.thaw(CLUSTER, Operation::CertificateRotation);

        let terraform = rig.terraform();
        terraform.login(&owner.token).write(format!(
            r#"action "rke2_etcd_restore" "this" {{
              config {{
                cluster_id = "demo"
                name       = "{snapshot}"
              }}
            }}"#
        ));
        let restore = || terraform.plan_with(&["-invoke=action.rke2_etcd_restore.this"]);
        restore().fails_with(&format!("dead machines: {dead}"));

        // A deletion that met the pause has to be woken.
        rig.delete(Kind::Machine, &dead);
        rig.settle(CLUSTER);
        remove(&rig, &owner, &[&dead, "--timeout", "30s"]).succeeds();
        rig.settle(CLUSTER);
        assert!(rig.is_rolled_out(CLUSTER));
        restore().succeeds();
    }
}

#[test]
fn a_node_that_is_short_of_disk_still_counts_as_working() {
    for profile in Profile::chosen_or(&Profile::BOTH) {
        let rig = Rig::with(profile);
        let owner = owned_cluster(&rig);
        let [_, full, dead] = rig.join_nodes(CLUSTER, 1, 2).try_into().unwrap();
        rig.set_health(CLUSTER, &full, Health::UnderPressure);
        rig.set_health(CLUSTER, &dead, Health::Dead);
        remove(&rig, &owner, &[&full])
            .fails()
            .says("last working worker");
    }
}

#[test]
fn a_stuck_drain_times_out_and_force_ends_it() {
    let rig = Rig::new();
    let owner = owned_cluster(&rig);
    let [_, stuck, _] = rig.join_nodes(CLUSTER, 1, 2).try_into().unwrap();
    // With the whole cluster out of reach, a silent node may well be alive.
    rig.set_down(CLUSTER, true);
    rig.delete(Kind::Machine, &stuck);
    rig.settle(CLUSTER);
    remove(&rig, &owner, &[&stuck, "--timeout", "1s"])
        .fails()
        .says("Drain not completed yet")
        .says("pass --force");

    // Losing sight of the machine is not the same as its being gone.
    let mark = rig.mark();
    let waiting = subcommand(
        &rig,
        &owner.token,
        &["remove-node", CLUSTER, &stuck, "--timeout", "2s"],
    );
    rig.wait_for_request(mark, &On::get("/machines/"));
    rig.hold(CLUSTER, Hold::MachineAccess);
    waiting.wait().fails().never_says("Removed");
    rig.release(CLUSTER, Hold::MachineAccess);

    remove(&rig, &owner, &[&stuck, "--force"]).succeeds();
    assert!(!exists(&rig, &stuck));
}

#[test]
fn of_two_racing_removals_only_one_gets_the_spare_node() {
    let rig = Rig::new();
    let owner = owned_cluster(&rig);
    let machines = rig.join_nodes(CLUSTER, 2, 2);
    // Both have done their checks before either's delete lands.
    rig.inject(
        On::delete("/machines/"),
        Fault::Delay(Duration::from_secs(1)),
    );
    let racing: Vec<_> = machines
        .iter()
        .map(|machine| subcommand(&rig, &owner.token, &["remove-node", CLUSTER, machine]))
        .collect();
    let runs: Vec<_> = racing.into_iter().map(Running::wait).collect();

    for pair in runs.chunks(2) {
        let [refused] = pair
            .iter()
            .filter(|run| run.code != Some(0))
            .collect::<Vec<_>>()[..]
        else {
            panic!("expected one refusal: {} {}", pair[0], pair[1]);
        };
        refused.says("It is the cluster's last");
    }
    let left = rig.machines(CLUSTER);
    assert_eq!(left.len(), 2);
    assert!(
        left.iter()
            .all(|machine| machine["metadata"]["annotations"][CLAIM].is_null())
    );
}

#[test]
fn an_etcd_member_that_the_user_cannot_see_stops_the_removal() {
    let rig = Rig::new();
    let owner = owned_cluster(&rig);
    let [target, _, hidden, _] = rig.join_nodes(CLUSTER, 3, 1).try_into().unwrap();
    rig.set_health(CLUSTER, &hidden, Health::Dead);
    let mut visible = rig.machines(CLUSTER);
    visible.retain(|machine| machine["metadata"]["name"] != *hidden);
    let list = Reply::object(200, &json!({"data": visible}));
    rig.inject(On::get("/v1/cluster.x-k8s.io.machines"), Fault::Reply(list));

    let mark = rig.mark();
    remove(&rig, &owner, &[&target, "--timeout", "1s"])
        .fails()
        .says(&format!("no machine for etcd node {hidden}"));
    rig.assert_no_writes_since(mark);
}

#[test]
fn an_instance_id_names_its_machine_and_a_second_run_succeeds() {
    const INSTANCE: &str = "i-0123456789abcdef0";
    let rig = Rig::new();
    owned_cluster(&rig);
    rig.join_nodes(CLUSTER, 1, 1);
    let token = rig.registration_secret(CLUSTER, "default-token");
    let machine = rig.run_node_command(&format!("--token {token} --worker --node-name {INSTANCE}"));
    eventually("the node joins", || {
        rig.find(Kind::Machine, &machine)
            .is_some_and(|found| found["status"]["nodeRef"]["name"] == INSTANCE)
    });
    rig.settle(CLUSTER);

    remove(&rig, &rig.admin(), &[INSTANCE]).succeeds();
    assert!(!exists(&rig, &machine));
    for name in [INSTANCE, &machine] {
        remove(&rig, &rig.admin(), &[name])
            .succeeds()
            .says("nothing is removed");
    }
}

#[test]
fn a_machine_that_drops_out_of_the_list_is_not_taken_for_gone() {
    let rig = Rig::new();
    let owner = owned_cluster(&rig);
    let [server, _] = rig.join_nodes(CLUSTER, 1, 1).try_into().unwrap();
    let mut visible = rig.machines(CLUSTER);
    visible.retain(|machine| machine["metadata"]["name"] != *server);
    // The first list finds the machine, and the second looks for others with its node's name.
    let later = On::get("/v1/cluster.x-k8s.io.machines").after(2);
    rig.inject(
        later,
        Fault::Reply(Reply::object(200, &json!({"data": visible}))),
    );

    let mark = rig.mark();
    remove(&rig, &owner, &[&server, "--timeout", "3s"])
        .fails()
        .says("is not in the list");
    rig.assert_no_writes_since(mark);
}
