//! The cluster's own Kubernetes API, through Rancher's tunnel.

mod chart_job;
mod client;
mod node;
mod pod;
mod release;

pub use chart_job::ChartJob;
pub use client::Workload;
pub use node::{LabelsAndTaints, NODE, node_of};
pub use pod::{POD, Pod};
pub use release::{HELM_CHART, Revision};
