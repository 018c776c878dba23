//! cloud-init runs user data only once, so after a reboot the unit rke2-user-data must go on.

use crate::aws::LAUNCH_HOOK;
use crate::cluster::Cluster;
use crate::host::Host;

const REBOOT_ONCE: &str = "[ -e /var/rebooted ] || { touch /var/rebooted; reboot; }";
/// By then Rancher knows the host, and the user data does not know that it does.
const REBOOT_AT_EXIT: &str = "trap 'reboot; sleep 60' EXIT";

pub fn run(cluster: &Cluster) {
    cluster.serve_installer(REBOOT_AT_EXIT);
    let mut host = Host::new(cluster, Some(REBOOT_ONCE));
    host.container.boot();
    host.container.follow_reboot();
    assert_eq!(host.registrations(), 0, "after the reboot in `before`");

    host.container.follow_reboot();
    let machine = host.machine();

    host.wait_for_join();
    let journal = host
        .container
        .run("journalctl --boot --unit rke2-user-data");
    journal.says("the Rancher agent is installed");
    assert_eq!(host.registrations(), 2);
    assert_eq!(host.machine()["uid"], machine["uid"]);

    host.install_kubelet();
    host.wait_until("the launch ends", || {
        host.completed_hooks() == [LAUNCH_HOOK]
    });

    // A host that has joined does none of it again.
    let _ = host.container.run("reboot");
    host.container.follow_reboot();
    host.wait_for_join();
    host.wait_for_polls();
    assert_eq!(host.registrations(), 2);
    assert_eq!(host.completed_hooks(), [LAUNCH_HOOK]);
}
