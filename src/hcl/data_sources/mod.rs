//! The data sources.

mod cloud_credential;
mod cluster;
mod etcd_snapshots;
mod nodes;
mod preflight;
mod versions;

pub use cloud_credential::CredentialData;
pub use cluster::ClusterData;
pub use etcd_snapshots::EtcdSnapshots;
pub use nodes::Nodes;
pub use preflight::Preflight;
pub use versions::Versions;
