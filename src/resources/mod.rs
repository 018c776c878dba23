//! The managed resources.

pub mod cluster;
pub mod common;
mod cluster_sync;
mod cloud_credential;
mod machine_config;
mod registration_token;
mod secret;

pub use cluster_sync::ClusterSync;
pub use registration_token::RegistrationTokenResource;
pub use cloud_credential::CloudCredential;
pub use machine_config::MachineConfig;
pub use secret::Secret;
