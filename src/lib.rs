//! A Terraform and OpenTofu provider for RKE2 clusters that Rancher manages.
//!
//! `docs/architecture.md` shows the modules and the path of one apply.

pub mod actions;
pub mod cli;
pub mod common;
pub mod data_sources;
pub mod ephemerals;
pub mod fields;
pub mod functions;
pub mod kube;
#[cfg(test)]
mod manual;
pub mod operations;
pub mod plugin;
pub mod provider;
pub mod rancher;
pub mod removal;
pub mod resources;
pub mod rollout;
pub mod spec;
pub mod terraform;
pub mod yaml;
