//! A host leaves its load balancers, waits, evicts its pods, and only then lets EC2 end it.

use std::os::unix::fs::symlink;
use std::time::Instant;

use acceptance_tests::Pod;
use serde_json::{Value, json};

use crate::aws::{LAUNCH_HOOK, TERMINATION_HOOK};
use crate::cluster::{Cluster, DEREGISTRATION_DELAY};
use crate::host::{Host, TARGET_STATE};

const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

pub fn with_dash(cluster: &Cluster) {
    run(cluster, "dash");
}

/// As on Amazon Linux, RHEL and SUSE.
pub fn with_bash(cluster: &Cluster) {
    run(cluster, "bash");
}

fn run(cluster: &Cluster, shell: &str) {
    cluster.serve_installer("");
    let mut host = Host::new(cluster, None);
    symlink(shell, host.container.prepare("usr/bin/sh")).expect("choose the shell");
    host.container.boot();
    host.wait_for_join();
    host.install_kubelet();
    host.wait_until("the launch ends", || {
        host.completed_hooks() == [LAUNCH_HOOK]
    });

    let (inside, id) = (&cluster.inside, &host.id);
    for name in ["quick", "slow"] {
        inside.add_pod(&Pod::new(name).suffixed(id).on(id));
    }
    let hold_slow_pod = |finalizers: Value| {
        let path = format!("/api/v1/namespaces/default/pods/slow-{id}");
        inside.patch(&path, json!({"metadata": {"finalizers": finalizers}}));
    };
    hold_slow_pod(json!(["rig.test/stopping"]));
    let pods = || {
        inside.list(&format!(
            "/api/v1/namespaces/default/pods?fieldSelector=spec.nodeName%3D{id}"
        ))
    };
    let unevicted = || {
        let is_unevicted = |pod: &&Value| pod["metadata"]["deletionTimestamp"].is_null();
        pods().iter().filter(is_unevicted).count()
    };
    let is_excluded = || host.node()["metadata"]["labels"][EXCLUDED] == "true";
    host.wait_for_polls();
    assert!(!is_excluded() && unevicted() == 2, "it is still in service");

    let terminated = Instant::now();
    host.aws.account().lifecycle_state = "Terminating:Wait";
    host.metadata.set(TARGET_STATE, "Terminated");
    host.wait_until("the Node is labelled", is_excluded);
    let is_label_first = host.node()["spec"]["unschedulable"] != true && unevicted() == 2;
    host.wait_until("a pod is evicted", || unevicted() < 2);
    let waited = terminated.elapsed();
    assert!(waited >= DEREGISTRATION_DELAY, "evicted after {waited:?}");
    assert!(is_label_first, "the drain began with the label");

    host.wait_until("both pods are evicted", || unevicted() == 0);
    let passes = || {
        let journal = host.container.output("journalctl --unit rke2-drain");
        journal.matches("not drained yet").count()
    };
    let seen = passes();
    host.wait_until("the drain waits for the slow pod", || passes() >= seen + 2);
    assert_eq!(host.completed_hooks(), [LAUNCH_HOOK], "a pod is left");

    hold_slow_pod(Value::Null);
    host.wait_until("the termination goes on", || {
        host.completed_hooks() == [LAUNCH_HOOK, TERMINATION_HOOK]
    });
    assert!(pods().is_empty());
    assert_eq!(host.node()["spec"]["unschedulable"], true);
}
