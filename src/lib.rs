//! A Terraform and OpenTofu provider for RKE2 clusters that Rancher manages.
//!
//! `docs/architecture.md` shows the modules and the path of one apply.

pub mod functions;
pub mod plugin;
pub mod terraform;
pub mod yaml;
