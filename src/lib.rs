//! A Terraform and OpenTofu provider for RKE2 clusters that Rancher manages.
//!
//! `docs/architecture.md` shows the modules and the path of one apply.

mod actions;
pub mod cli;
mod common;
mod data_sources;
mod ephemerals;
mod fields;
mod functions;
mod kube;
#[cfg(test)]
mod manual;
#[cfg(test)]
mod names;
mod operations;
pub mod plugin;
pub mod provider;
mod rancher;
mod removal;
mod resources;
mod rollout;
mod spec;
mod terraform;
mod yaml;
