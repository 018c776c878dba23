//! The node drivers. Each has a kind of its own, with the options at the object's top level.
//!
//! Rancher stores numbers as text, and gives no flag a default other than `false`.

mod amazonec2;
mod azure;
mod digitalocean;
mod google;
pub mod harvester;
mod linode;
mod nutanix;
mod openstack;
mod vsphere;

use crate::fields::{Codec, Field, Literal};
use crate::kube::Kind;
use crate::rancher::machine_config::{KINDS, position};
use crate::terraform::Value;

#[derive(Debug)]
pub struct Driver {
    pub block: &'static str,
    pub title: &'static str,
    pub doc: &'static str,
    pub kind: Kind,
    pub options: &'static [Field],
}

macro_rules! driver {
    ($module:ident, $title:literal, $kind:literal) => {
        Driver {
            block: concat!(stringify!($module), "_config"),
            title: $title,
            doc: concat!("Machines on ", $title, ", of the kind `", $kind, "`."),
            kind: KINDS[position($kind)],
            options: $module::OPTIONS,
        }
    };
}

#[rustfmt::skip]
pub const DRIVERS: &[Driver] = &[
    driver!(amazonec2, "Amazon EC2", "Amazonec2Config"),
    driver!(azure, "Azure", "AzureConfig"),
    driver!(digitalocean, "DigitalOcean", "DigitaloceanConfig"),
    driver!(google, "Google Compute Engine", "GoogleConfig"),
    driver!(harvester, "Harvester", "HarvesterConfig"),
    driver!(linode, "Linode", "LinodeConfig"),
    driver!(nutanix, "Nutanix", "NutanixConfig"),
    driver!(openstack, "OpenStack", "OpenstackConfig"),
    driver!(vsphere, "vSphere", "VmwarevsphereConfig"),
];

/// What the drivers themselves fill in where the provider has no default. Nobody chose these, so
/// they are not worth a warning.
pub const FILLED_IN: [(&str, &str); 7] = [
    ("docker_port", "2376"),
    ("graceful_shutdown_timeout", "0"),
    ("http_protocol_ipv6", "disabled"),
    ("reserved_memory_size", "-1"),
    ("scopes", google::DEFAULT_SCOPES),
    ("username", "docker-user"),
    ("volume_size", "0"),
];

impl Driver {
    pub fn of_kind(kind: &str) -> Option<&'static Self> {
        DRIVERS
            .iter()
            .find(|driver| driver.kind.name.eq_ignore_ascii_case(kind))
    }

    /// The driver whose block is written; `None` while that is unknown.
    pub fn written_in(value: &Value) -> Option<&'static Self> {
        DRIVERS
            .iter()
            .find(|driver| !value.get(driver.block).items().is_empty())
    }
}

const fn text(name: &'static str, pointer: &'static str, doc: &'static str) -> Field {
    Field::text(name, pointer, doc).driver_option()
}

/// Text with the default that upstream gives it.
const fn preset(
    name: &'static str,
    pointer: &'static str,
    default: &'static str,
    doc: &'static str,
) -> Field {
    text(name, pointer, doc).default(Literal::Text(default))
}

const fn flag(name: &'static str, pointer: &'static str, doc: &'static str) -> Field {
    Field::flag(name, pointer, doc).driver_option()
}

const fn list(name: &'static str, pointer: &'static str, doc: &'static str) -> Field {
    Field::new(name, pointer, Codec::TextList, doc).driver_option()
}

const fn json(name: &'static str, pointer: &'static str, doc: &'static str) -> Field {
    Field::new(name, pointer, Codec::JsonInText, doc).driver_option()
}
