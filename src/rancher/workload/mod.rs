//! The cluster's own Kubernetes API, through Rancher's tunnel.

mod chart_job;
mod client;
mod controller;
mod node;
mod node_summary;
mod pod;
mod release;
mod service;

pub use chart_job::ChartJob;
pub use client::{EVENT, Workload};
pub use controller::{Controller, DAEMON_SET, DEPLOYMENT, STATEFUL_SET, WorkloadKind};
pub use node::{LabelsAndTaints, NODE, node_of};
pub use node_summary::NodeSummary;
pub use pod::{Owner, POD, Pod};
pub use release::{HELM_CHART, Revision};
pub use service::SERVICE;
