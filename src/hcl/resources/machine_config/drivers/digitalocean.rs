//! The options of the DigitalOcean node driver.

use super::{flag, preset, text};
use crate::fields::Field;

#[rustfmt::skip]
pub const OPTIONS: &[Field] = &[
    preset("image", "/image", "ubuntu-22-04-x64", "The image's slug."),
    preset("region", "/region", "nyc3", "The region's slug."),
    preset("size", "/size", "s-1vcpu-1gb", "The droplet size's slug."),
    text("userdata", "/userdata", "Cloud-init user data: the content, not a path."),
    text("tags", "/tags", "Droplet tags, separated by commas."),
    flag("backups", "/backups", "Turns on DigitalOcean's backups."),
    flag("monitoring", "/monitoring", "Installs DigitalOcean's metrics agent."),
    flag("ipv6", "/ipv6", "Gives droplets an IPv6 address."),
    flag("private_networking", "/privateNetworking", "Gives droplets a private address."),
    preset("ssh_user", "/sshUser", "root", "The image's login user."),
    preset("ssh_port", "/sshPort", "22", "The port of the image's SSH server."),
    text("ssh_key_fingerprint", "/sshKeyFingerprint", "The fingerprint of a key in the account, to use in place of a generated one.").sensitive(),
    text("ssh_key_contents", "/sshKeyContents", "The private half of that key.").sensitive(),
    text("access_token", "/accessToken", "An API token. Prefer a cloud credential, which can change without rebuilding machines.").sensitive(),
];
