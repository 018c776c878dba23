//! The options of the Google Compute Engine node driver.

use super::{flag, list, text};
use crate::fields::Field;

pub const DEFAULT_SCOPES: &str = "https://www.googleapis.com/auth/devstorage.read_only,\
    https://www.googleapis.com/auth/logging.write,\
    https://www.googleapis.com/auth/monitoring.write";

#[rustfmt::skip]
pub const OPTIONS: &[Field] = &[
    text("project", "/project", "The id of the Google Cloud project that gets the instances.").required(),
    text("zone", "/zone", "The zone, such as `europe-west1-b`.").required(),
    text("machine_type", "/machineType", "The machine type, such as `n2-standard-4`.").required(),
    text("machine_image", "/machineImage", "The image, as `project/global/images/name`.").required(),
    text("disk_size", "/diskSize", "The boot disk's size in GB.").required(),
    text("disk_type", "/diskType", "The boot disk's type, such as `pd-balanced`.").required(),
    text("network", "/network", "The name of the VPC network to attach to, such as `default`.").required(),
    text("sub_network", "/subnetwork", "The subnetwork within `network`."),
    text("address", "/address", "A reserved external address, by name or value."),
    flag("use_internal_ip", "/useInternalIp", "Reaches instances at their internal address."),
    flag("use_internal_ip_only", "/useInternalIpOnly", "Gives instances no external address."),
    list("open_port", "/openPort", "Ports to open to the internet. Needs `external_firewall_rule_prefix`."),
    text("external_firewall_rule_prefix", "/externalFirewallRulePrefix", "Starts the name of the firewall rule for `open_port`."),
    text("internal_firewall_rule_prefix", "/internalFirewallRulePrefix", "Starts the name of the firewall rule that lets the nodes reach each other."),
    text("tags", "/tags", "Network tags, separated by commas."),
    text("vm_labels", "/vmLabels", "Instance labels as `key1,value1,key2,value2`."),
    text("scopes", "/scopes", "The OAuth scopes of the instances, separated by commas."),
    flag("preemptable", "/preemptible", "Launches preemptible instances."),
    flag("use_existing", "/useExisting", "Takes over an instance instead of creating one, which Rancher does not support."),
    text("user_data", "/userdata", "Cloud-init user data: the content, not a path."),
    text("username", "/username", "The login user to create."),
    text("auth_encoded_json", "/authEncodedJson", "A service account's key file. Prefer a cloud credential, which can change without rebuilding machines.").sensitive(),
];
