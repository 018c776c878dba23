//! A Terraform and OpenTofu provider for RKE2 clusters that Rancher manages.
//!
//! `docs/architecture.md` shows the modules and the path of one apply.

pub mod cli;
pub mod functions;
#[cfg(test)]
mod manual;
pub mod plugin;
pub mod terraform;
pub mod yaml;
pub mod fields;
pub mod kube;
pub mod provider;
pub mod rancher;
pub mod resources;
