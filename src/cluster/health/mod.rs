//! The health of the workloads that a cluster cannot do without. Rancher probes none of them.

mod baseline;
#[cfg(test)]
pub mod tests;
mod workloads;

pub use baseline::{Baseline, BaselineOwner, NodeChange};
pub use workloads::{Failure, PodHealth, WorkloadId, Workloads};
