//! The options of the Nutanix node driver.

use super::{flag, list, preset, text};
use crate::fields::Field;

#[rustfmt::skip]
pub const OPTIONS: &[Field] = &[
    text("cluster", "/cluster", "The Nutanix cluster that runs the VMs.").required(),
    text("vm_image", "/vmImage", "The disk image that each VM is cloned from.").required(),
    list("vm_network", "/vmNetwork", "The networks to attach, by name or UUID.").required(),
    text("project", "/project", "The Prism project that owns the VMs."),
    list("vm_categories", "/vmCategories", "Prism categories, each as `key=value`."),
    preset("vm_cpus", "/vmCpus", "2", "The number of virtual sockets."),
    preset("vm_cores", "/vmCores", "1", "The cores in each socket."),
    flag("vm_cpu_passthrough", "/vmCpuPassthrough", "Shows the guest the host's own processor."),
    preset("vm_mem", "/vmMem", "2048", "The memory in MB."),
    list("vm_gpu", "/vmGpu", "The devices to pass through, by name."),
    preset("vm_image_size", "/vmImageSize", "0", "How many GiB the boot disk grows to. `0` leaves it as it is."),
    preset("disk_size", "/diskSize", "0", "How many GiB a second disk has. `0` adds none."),
    text("storage_container", "/storageContainer", "Where that second disk is kept, as a UUID."),
    preset("boot_type", "/bootType", "legacy", "The firmware, `legacy` or `uefi`."),
    flag("vm_serial_port", "/vmSerialPort", "Adds a port for a text console."),
    text("cloud_init", "/cloudInit", "User data for the guest: the content, not a path."),
    preset("timeout", "/timeout", "300", "How many seconds each of Prism's tasks may take."),
    text("endpoint", "/endpoint", "The host name or address of Prism Central. Prefer a cloud credential, which can change without rebuilding machines."),
    preset("port", "/port", "9440", "Where Prism Central listens."),
    flag("insecure", "/insecure", "Trusts any certificate of Prism Central."),
    text("username", "/username", "The Prism user."),
    text("password", "/password", "That user's password.").sensitive(),
];
