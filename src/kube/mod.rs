//! Talking to Kubernetes through Rancher: requests, retries, guarded patches and waits.
//!
//! Nothing here knows about Terraform.
//!
//! Widely used functions, here and above, return a `BoxFuture`. Otherwise rustc proves every nested
//! future `Send` again for each caller, which takes over a minute.

mod client;
mod create;
mod deadline;
mod error;
mod http;
pub mod label;
mod lookup;
mod merge;
mod object;
mod patch;
mod reason;
mod redact;
mod reply;
mod reporter;
mod request;
mod retry;
mod scope;
#[cfg(test)]
pub(crate) mod strategies;
mod taint;
mod tls;
mod update;
mod wait;

pub use client::Api;
pub use create::{CreateError, CreateId};
pub use deadline::Deadline;
pub use error::Error;
pub use http::{Client, Endpoint};
pub use lookup::Lookup;
pub use merge::three_way;
pub use object::{
    Condition, Kind, LOCAL, Object, ObjectRef, is_blank, items, members, set_member, text,
};
pub use reason::{Reason, ReasonKey, WaitFor};
pub use redact::{HIDDEN, redact};
pub use reporter::Reporter;
pub use request::Request;
pub use retry::Retry;
pub use scope::is_cluster_scoped;
pub use taint::Taint;
pub use tls::Trust;
pub use update::Written;
pub use wait::{Poller, Stopwatch, WaitCondition, WaitStatus};

/// Starts the name of every annotation that the provider keeps for itself.
pub const ANNOTATION_PREFIX: &str = "terraform-provider-rke2/";
