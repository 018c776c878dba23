//! A Terraform and OpenTofu provider for RKE2 clusters that Rancher manages.
//!
//! `docs/architecture.md` shows the modules and the path of one apply.

mod aws;
pub mod cli;
mod cluster;
mod fields;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod hcl;
mod kube;
#[cfg(test)]
mod manual;
#[cfg(test)]
mod names;
mod node_group;
pub mod plugin;
pub mod provider;
mod rancher;
mod seal;
mod terraform;
mod wording;
mod yaml;
