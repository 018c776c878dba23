//! User data runs once. A unit finishes what a reboot cuts short.

use super::*;

/// What the script runs until its unit is enabled. None of it waits for anything.
const FIRST_MOMENTS: [&str; 8] = [
    "mkdir",
    "chmod",
    "flock",
    "install",
    "mv",
    "mkdir",
    "cat",
    "systemctl",
];

#[test]
fn a_node_registers_once_wherever_its_first_boot_is_cut() {
    let rig = rig_with_cluster();
    let secret = rig.registration_secret(CLUSTER, "default-token");
    let options = json!({
        "token_command": "cat token", "before": "cat token >before", "after": "cat before >after",
    });
    let script = worker_script(&node_command_without_token(&rig), options);

    for step in FIRST_MOMENTS.len() + 1.. {
        let id = format!("i-{step:017}");
        let instance = Instance::launch(&id);
        instance.write("token", &secret);
        instance.cut_power_before(step);
        let first = instance.boot(&script);
        let programs = instance.restore_power();
        println!("cut before step {step} of {programs:?}");
        assert_eq!(programs[..FIRST_MOMENTS.len()], FIRST_MOMENTS);

        if let Some(unit) = instance.start_unit(JOINING) {
            unit.wait().succeeds();
        }
        let machine = machine_with(&rig, INSTANCE_LABEL, &id);
        assert_eq!(machine["labels"]["rke.cattle.io/node-name"], id);
        assert_eq!(instance.read("after"), secret);
        assert!(instance.start_unit(JOINING).is_none());
        assert!(instance.start_unit(LEAVING).is_some());

        if programs.len() < step {
            first.succeeds();
            break;
        }
        first.fails();
    }
}

#[test]
fn nothing_is_begun_during_a_shutdown_or_beside_another_attempt() {
    let rig = rig_with_cluster();
    let options = json!({
        "before": "echo before >>steps; echo stopping >run/systemd/state",
        "after": "echo after >>steps; until [ -e ready ]; do sleep 0.05; done",
    });
    let script = worker_script(&node_command(&rig), options);
    let instance = Instance::launch(INSTANCE_ID);

    instance.boot(&script).fails().says("shutting down");
    let start = || instance.start_unit(JOINING).unwrap();
    start().wait().fails().says("shutting down");
    assert!(rig.machines(CLUSTER).is_empty());
    let kept = instance.path("etc/rancher/agent/user-data/node.sh");
    assert_eq!(kept.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let secret = rig.registration_secret(CLUSTER, "default-token");
    assert!(!instance.read(RETRY_UNIT).contains(&secret));

    instance.write("run/systemd/state", "starting");
    let attempts = [start(), start()];
    eventually("the last step begins", || {
        instance.read("steps").contains("after")
    });
    instance.write("ready", "");
    for attempt in attempts {
        attempt.wait().succeeds().never_says(&secret);
    }
    assert_eq!(instance.read("steps"), "before\nafter\n");
    assert_eq!(
        only_machine(&rig)["labels"]["rke.cattle.io/node-name"],
        INSTANCE_ID
    );

    // An image that was made of this node.
    instance.metadata.set("instance-id", "i-0fedcba9876543210");
    let terminated = "autoscaling/target-lifecycle-state";
    instance.metadata.set(terminated, "Terminated");
    let leaving = instance.start_unit(LEAVING).unwrap().wait();
    for run in [instance.boot(&script), leaving] {
        let status = run.says("another node's identity").code.unwrap();
        let is_final = format!("RestartPreventExitStatus={status}\n");
        assert!(instance.read(RETRY_UNIT).contains(&is_final));
    }
}

#[test]
fn a_script_from_a_pipe_joins_and_says_that_it_leaves_no_unit() {
    let rig = rig_with_cluster();
    let instance = Instance::launch(INSTANCE_ID);
    instance.write("piped", &worker_script(&node_command(&rig), json!({})));

    Running::spawn(instance.command("sh").args(["-c", "cat piped | sh"]))
        .wait()
        .succeeds()
        .says("no unit will retry it");

    only_machine(&rig);
    assert_eq!(instance.read("systemctl.log"), "");
}
