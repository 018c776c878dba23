//! The lifecycle of every resource that is one Kubernetes object: Secrets, credentials and
//! machine configs.

mod backing;
mod holder;
mod lifecycle;
mod planning;
mod tracked;
mod writing;

pub use backing::{Backing, Draft, TIMEOUTS, Verb, wait_attribute};
pub use lifecycle::ObjectResource;
