//! The managed resources.

mod cloud_credential;
pub mod cluster;
mod cluster_sync;
mod handover;
mod machine_config;
mod registration_token;
mod secret;

pub use cloud_credential::CloudCredential;
pub use cluster_sync::ClusterSync;
pub use machine_config::MachineConfig;
pub use registration_token::RegistrationTokenResource;
pub use secret::Secret;
