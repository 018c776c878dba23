//! The options of the Linode node driver.

use super::{flag, preset, text};
use crate::fields::Field;

#[rustfmt::skip]
pub const OPTIONS: &[Field] = &[
    preset("image", "/image", "linode/ubuntu18.04", "The image to boot."),
    preset("region", "/region", "us-east", "The Linode region."),
    preset("instance_type", "/instanceType", "g6-standard-4", "The Linode plan."),
    text("label", "/label", "The instance's label, if not the machine's name."),
    text("tags", "/tags", "Instance tags, separated by commas."),
    preset("swap_size", "/swapSize", "512", "The swap disk's size in MB."),
    flag("create_private_ip", "/createPrivateIp", "Gives instances a private address."),
    text("stackscript", "/stackscript", "A StackScript to run, by id or as `user/label`."),
    text("stackscript_data", "/stackscriptData", "The StackScript's inputs as a JSON object."),
    text("authorized_users", "/authorizedUsers", "Linode users whose SSH keys may log in as root, separated by commas."),
    text("root_pass", "/rootPass", "The password that `root` gets on each instance.").sensitive(),
    text("ssh_user", "/sshUser", "The image's login user."),
    preset("ssh_port", "/sshPort", "22", "The port of the image's SSH server."),
    preset("docker_port", "/dockerPort", "2376", "The Docker engine's port, which RKE2 does not use."),
    text("ua_prefix", "/uaPrefix", "Text to put in front of the driver's `User-Agent` header."),
    text("token", "/token", "An API token. Prefer a cloud credential, which can change without rebuilding machines.").sensitive(),
];
