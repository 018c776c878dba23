//! The options of the Harvester node driver.

use super::{json, preset, text};
use crate::fields::Field;
use crate::terraform::{Diagnostic, Diagnostics, Path, Value};

#[rustfmt::skip]
pub const OPTIONS: &[Field] = &[
    text("vm_namespace", "/vmNamespace", "The Harvester namespace of the VMs.").required(),
    text("ssh_user", "/sshUser", "The image's login user.").required(),
    text("ssh_password", "/sshPassword", "That user's password.").sensitive(),
    preset("cpu_count", "/cpuCount", "2", "The number of CPUs."),
    preset("memory_size", "/memorySize", "4", "The memory in GiB."),
    text("reserved_memory_size", "/reservedMemorySize", "The memory held back for the VM's own overhead, in MiB."),
    json("disk_info", "/diskInfo", "The disks as JSON: an object whose `disks` each have a `size`, a `bootOrder`, and an `imageName` or `storageClassName`."),
    json("network_info", "/networkInfo", "The interfaces as JSON: an object whose `interfaces` each have a `networkName`."),
    json("vm_affinity", "/vmAffinity", "The VMs' Kubernetes affinity as JSON, or its base64."),
    text("user_data", "/userData", "Cloud-init user data, or its base64. It must install `qemu-guest-agent` if the image lacks it."),
    text("network_data", "/networkData", "Cloud-init network data, or its base64."),
    text("image_name", "/imageName", "The image of a single disk. Use `disk_info` instead.").deprecated(),
    preset("disk_size", "/diskSize", "0", "That disk's size in GiB. Use `disk_info` instead.").deprecated(),
    text("disk_bus", "/diskBus", "That disk's bus. Use `disk_info` instead.").deprecated(),
    text("network_name", "/networkName", "The network of a single interface. Use `network_info` instead.").deprecated(),
    text("network_model", "/networkModel", "That interface's model. Use `network_info` instead.").deprecated(),
];

/// Disks and interfaces are each given in the current form or in the deprecated one.
pub fn validate(options: &Value, path: &Path, diagnostics: &mut Diagnostics) {
    let is_set = |name: &str| !matches!(options.get(name).text(), "" | "0");
    let may_be_set = |name: &str| is_set(name) || options.get(name).is_unknown();
    for (current, old, details) in [
        ("disk_info", "image_name", &["disk_size", "disk_bus"][..]),
        ("network_info", "network_name", &["network_model"]),
    ] {
        let (at, detail) = match [old].iter().chain(details).find(|name| is_set(name)) {
            Some(name) if is_set(current) => (
                *name,
                format!("{name} conflicts with {current}. Move its value into {current}."),
            ),
            _ if !may_be_set(current) && !may_be_set(old) => (
                current,
                format!("Harvester needs {current}, or the older {old}."),
            ),
            _ => continue,
        };
        diagnostics.push(Diagnostic::invalid(at, detail).at(path.attribute(at)));
    }
}
