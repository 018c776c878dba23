//! The managed resources.

mod cloud_credential;
mod cluster;
mod cluster_sync;
mod install_check;
mod machine_config;
mod manifest_objects;
mod node;
mod node_group;
mod object;
mod observed;
mod registration_token;
mod secret;

pub use cloud_credential::CloudCredential;
pub use cluster::{ClusterLister, ClusterResource};
pub use cluster_sync::ClusterSync;
pub use install_check::WithInstallCheck;
pub use machine_config::MachineConfig;
pub use node::NodeResource;
pub use node_group::NodeGroup;
pub use object::ObjectResource;
pub use observed::{LoadBalancerAddress, Observed, ServiceAccountKeys};
pub use registration_token::RegistrationTokenResource;
pub use secret::{Secret, SecretData};
