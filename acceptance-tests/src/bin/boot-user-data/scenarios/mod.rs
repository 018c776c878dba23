//! Each scenario boots a host of its own, and panics if a check fails.

mod cis;
mod first_boot;
mod reboots;
mod scale_in;

use crate::cluster::Cluster;

pub type Scenario = (&'static str, fn(&Cluster));

pub const ALL: &[Scenario] = &[
    ("first-boot", first_boot::run),
    ("reboots", reboots::run),
    ("cis", cis::run),
    ("scale-in", scale_in::with_dash),
    ("scale-in-with-bash", scale_in::with_bash),
];
