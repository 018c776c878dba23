//! The options of the vSphere node driver.

use super::{list, preset, text};
use crate::fields::{Field, Rule};

#[rustfmt::skip]
pub const OPTIONS: &[Field] = &[
    preset("creation_type", "/creationType", "template", "What to make each VM from.").rule(Rule::OneOf(&["vm", "template", "library", "legacy"])),
    text("clone_from", "/cloneFrom", "The VM, template or library item to clone."),
    text("content_library", "/contentLibrary", "The content library that holds `clone_from`."),
    preset("boot2docker_url", "/boot2dockerUrl", "https://releases.rancher.com/os/latest/rancheros-vmware.iso", "The ISO that a `legacy` VM boots."),
    preset("os", "/os", "linux", "The guest's operating system, `linux` or `windows`."),
    preset("cpu_count", "/cpuCount", "2", "The number of CPUs."),
    preset("memory_size", "/memorySize", "2048", "The memory in MB."),
    preset("disk_size", "/diskSize", "20480", "The disk's size in MB."),
    text("datacenter", "/datacenter", "The inventory path of the datacenter that gets the VMs, such as `/dc1`."),
    text("datastore", "/datastore", "The datastore of their disks."),
    text("datastore_cluster", "/datastoreCluster", "A datastore cluster to use in place of `datastore`."),
    text("folder", "/folder", "An existing folder for the VMs."),
    text("pool", "/pool", "The resource pool of the VMs."),
    text("hostsystem", "/hostsystem", "The host to run them on, if vSphere is not to choose."),
    list("network", "/network", "The networks to attach, one interface each."),
    text("cloud_config", "/cloudConfig", "Cloud-init user data, delivered on an ISO: the content, not a path."),
    text("cloudinit", "/cloudinit", "The URL of cloud-init data, delivered through `guestinfo`."),
    list("cfgparam", "/cfgparam", "Advanced VM settings, each as `key=value`."),
    list("custom_attributes", "/customAttribute", "Custom attributes, each as `id=value`."),
    list("tags", "/tag", "vSphere tags, by their `urn:` ids."),
    list("vapp_property", "/vappProperty", "vApp properties, each as `key=value`."),
    text("vapp_transport", "/vappTransport", "How vApp properties reach the guest.").rule(Rule::OneOf(&["iso", "com.vmware.guestInfo"])),
    text("vapp_ip_protocol", "/vappIpprotocol", "The vApp's IP protocol.").rule(Rule::OneOf(&["IPv4", "IPv6"])),
    text("vapp_ip_allocation_policy", "/vappIpallocationpolicy", "How the vApp gets its addresses.").rule(Rule::OneOf(&["dhcp", "fixed", "transient", "fixedAllocated"])),
    text("graceful_shutdown_timeout", "/gracefulShutdownTimeout", "How many seconds a guest gets to shut down before its VM is destroyed."),
    preset("ssh_user", "/sshUser", "docker", "The image's login user."),
    preset("ssh_user_group", "/sshUserGroup", "staff", "That user's group."),
    preset("ssh_password", "/sshPassword", "tcuser", "That user's password.").sensitive(),
    preset("ssh_port", "/sshPort", "22", "The port of the image's SSH server."),
    text("vcenter", "/vcenter", "The host name or address of vCenter. Prefer a cloud credential, which can change without rebuilding machines."),
    preset("vcenter_port", "/vcenterPort", "443", "The port of vCenter."),
    text("username", "/username", "The vCenter user."),
    text("password", "/password", "That user's password.").sensitive(),
];
