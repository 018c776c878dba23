//! A host joins once, leaves no secret behind, and ends its launch only when its Node is ready.

use acceptance_tests::{Health, condition};
use serde_json::{Value, json};

use crate::aws::LAUNCH_HOOK;
use crate::cluster::{self, Cluster};
use crate::host::Host;
use crate::signature::{SECRET_KEY, SESSION_TOKEN};

pub fn run(cluster: &Cluster) {
    cluster.serve_installer("");
    let mut host = Host::new(cluster, None);
    host.container.boot();
    host.wait_for_join();
    assert_eq!(host.container.output("cloud-init status"), "status: done");
    check_registration(&host);
    check_units(&host);
    check_launch_hook(cluster, &host);
    check_secrets(cluster, &host);
    assert_eq!(host.aws.account().token_reads, 1);
    assert_eq!(host.registrations(), 1);
}

fn check_registration(host: &Host) {
    let machine = host.machine();
    for (label, value) in [
        ("rke.cattle.io/worker-role", json!("true")),
        ("rke.cattle.io/etcd-role", Value::Null),
        ("rke.cattle.io/control-plane-role", Value::Null),
        ("rke.cattle.io/node-name", json!(host.id)),
        ("example.com/tier", json!("edge")),
    ] {
        assert_eq!(machine["labels"][label], value, "{label}");
    }
    let annotations = &machine["annotations"];
    assert_eq!(
        annotations["rke.cattle.io/taints"],
        "dedicated=edge:NoSchedule"
    );
    assert_eq!(annotations["rke.cattle.io/internal-address"], "10.0.1.23");
    assert_eq!(
        host.container
            .output("cat /etc/rancher/rke2/config.yaml.d/60-provider-id.yaml"),
        format!("kubelet-arg+:\n- provider-id=aws:///eu-west-1a/{}", host.id)
    );
}

fn check_units(host: &Host) {
    let verify = "systemd-analyze verify rke2-user-data.service rke2-drain.service 2>&1";
    assert_eq!(host.container.output(verify), "");
    let results = "systemctl show --value -p Result rke2-user-data; systemctl is-active rke2-drain";
    assert_eq!(host.container.output(results), "success\nactive");
}

fn check_launch_hook(cluster: &Cluster, host: &Host) {
    let machine = host.machine();
    let set_health = |health| {
        let name = machine["name"].as_str().expect("a name");
        cluster.rig.set_health(cluster::NAME, name, health);
    };
    host.wait_for_polls();
    assert!(host.completed_hooks().is_empty(), "there is no kubelet yet");

    set_health(Health::Unhealthy);
    host.wait_until("the Node is not ready", || {
        condition(&host.node(), "Ready")["status"] == "False"
    });
    host.install_kubelet();
    host.wait_for_polls();
    assert!(host.completed_hooks().is_empty(), "the Node is not ready");

    set_health(Health::Healthy);
    host.wait_until("a hook is completed", || !host.completed_hooks().is_empty());
    host.wait_for_polls();
    assert_eq!(host.completed_hooks(), [LAUNCH_HOOK]);
}

fn check_secrets(cluster: &Cluster, host: &Host) {
    // The stand-in's installer records its own variables, for the acceptance tests.
    host.container
        .output("rm -f /etc/rancher/agent/installer-environment");
    // The journal's own files may be compressed.
    host.container
        .output("journalctl --all --output=export >/tmp/journal");
    let files_with = |texts: &[&str]| {
        let search = format!(
            "find / /run /tmp /dev/shm -xdev -type f -newer /.complete -exec grep -lF '{}' {{}} +",
            texts.join("\n")
        );
        host.container.run(&search).stdout
    };
    // A search that finds nothing at all would prove nothing.
    let found = files_with(&["the launch hook is completed"]);
    assert!(
        found.contains("/tmp/journal") && found.contains("/node.sh"),
        "{found}"
    );
    assert_eq!(files_with(&[&cluster.token, SECRET_KEY, SESSION_TOKEN]), "");
}
