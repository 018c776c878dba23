//! `network_change` and `data_loss`: settings that uninstall a bundled chart.

use super::{Finding, Input};
use crate::cluster::plan::UnsafeChange;
use crate::cluster::spec::bundled::{self, ADDONS, Bundled, Carries};
use crate::cluster::spec::{Change, in_rke_config};
use crate::wording::listed_if_any;

pub fn network(change: &Change) -> Option<String> {
    let loss = "Pods would lose their network or DNS, or Rancher would lose its connection to the \
                cluster";
    danger(change, Carries::Network, loss)
}

pub fn check(input: &Input) -> Vec<Finding> {
    let loss = "Deleting a CRD deletes its objects, and volumes and their snapshots would lose \
                their driver";
    let danger = danger(input.change, Carries::Data, loss);
    let path = in_rke_config("machine_global_config");
    input.unsafe_change(UnsafeChange::DataLoss, "lose data", danger, path)
}

fn danger(change: &Change, carries: Carries, loss: &str) -> Option<String> {
    let gone = bundled::uninstalled(change);
    let (vital, others): (Vec<_>, Vec<_>) = gone.iter().partition(|one| one.carries == carries);
    let names = |all: Vec<&Bundled>| {
        listed_if_any(all.iter().map(|one| match one.name {
            ADDONS => "addons (every object of the manifest)",
            name => name,
        }))
    };
    let vital = names(vital)?;
    let also = names(others).map_or(String::new(), |all| format!(" They also turn off {all}."));
    Some(format!(
        "The new settings turn off {vital}, and a server uninstalls what is turned off. \
         {loss}.{also} If you did not intend this, revert the setting."
    ))
}
