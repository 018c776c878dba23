//! The kinds of machine config, one for each node driver.

use crate::kube::Kind;

const fn kind(name: &'static str, plural: &'static str) -> Kind {
    Kind::new("rke-machine-config.cattle.io", "v1", plural, name)
}

pub const KINDS: [Kind; 9] = [
    kind("Amazonec2Config", "amazonec2configs"),
    kind("AzureConfig", "azureconfigs"),
    kind("DigitaloceanConfig", "digitaloceanconfigs"),
    kind("GoogleConfig", "googleconfigs"),
    kind("HarvesterConfig", "harvesterconfigs"),
    kind("LinodeConfig", "linodeconfigs"),
    kind("NutanixConfig", "nutanixconfigs"),
    kind("OpenstackConfig", "openstackconfigs"),
    kind("VmwarevsphereConfig", "vmwarevsphereconfigs"),
];

/// Where a kind is in [`KINDS`], or else their number.
pub const fn position(name: &str) -> usize {
    let mut index = 0;
    while index < KINDS.len() && !KINDS[index].name.eq_ignore_ascii_case(name) {
        index += 1;
    }
    index
}
