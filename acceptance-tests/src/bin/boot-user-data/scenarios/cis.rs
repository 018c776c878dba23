//! The host is ready for a CIS profile before the installer runs, and stays so.
//!
//! systemd-sysctl is real, but writes to plain files: see `kernel-parameters.sh`.

use std::fs;

use crate::cluster::Cluster;
use crate::host::Host;

const PARAMETERS: [&str; 4] = [
    "/proc/sys/vm/overcommit_memory",
    "/proc/sys/vm/panic_on_oom",
    "/proc/sys/kernel/panic",
    "/proc/sys/kernel/panic_on_oops",
];

const PREPARED: &str = "etcd
etcd
/proc/sys/vm/overcommit_memory:1
/proc/sys/vm/panic_on_oom:0
/proc/sys/kernel/panic:10
/proc/sys/kernel/panic_on_oops:1";

pub fn run(cluster: &Cluster) {
    let real_parameters = || PARAMETERS.map(|path| fs::read_to_string(path).expect("read /proc"));
    let untouched = real_parameters();

    let report = format!("id -un etcd; id -gn etcd; grep . {}", PARAMETERS.join(" "));
    cluster.serve_installer(&format!("({report}) >/var/seen-by-installer 2>&1"));
    let mut host = Host::new(cluster, None);
    // The last file that an image usually has must not win.
    host.container
        .write("etc/sysctl.d/99-sysctl.conf", "kernel.panic=5\n");
    host.container.boot();
    host.wait_for_join();
    assert_eq!(
        host.container.output("cat /var/seen-by-installer"),
        PREPARED
    );

    let _ = host.container.run("reboot");
    host.container.follow_reboot();
    host.wait_for_join();
    assert_eq!(host.container.output(&report), PREPARED, "after a reboot");
    assert_eq!(real_parameters(), untouched, "the host's own parameters");
}
