//! Whether a cluster is healthy, moving or stuck, and why. It only reads.
//!
//! `status`, `check`, a timeout and an interrupt all give this one diagnosis.

mod evidence;
mod node_rows;
mod of_cluster;
mod of_machines;
mod of_workloads;
mod problem;
mod report;
#[cfg(test)]
mod tests;

pub use report::{Diagnosis, Verdict};
