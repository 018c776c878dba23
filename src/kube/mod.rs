//! Talking to Kubernetes through Rancher: requests, retries, guarded patches and waits.
//!
//! Nothing here knows about Terraform.
//!
//! Widely used functions, here and above, return a `BoxFuture`. Otherwise rustc proves every nested
//! future `Send` again for each caller, which takes over a minute.

mod annotate;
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
mod redact;
mod reply;
mod request;
#[cfg(test)]
pub(crate) mod strategies;
mod taint;
mod tls;
mod update;
mod wait;

pub use create::{CreateError, Marker};
pub use deadline::Deadline;
pub use error::Error;
pub use http::{Client, Endpoint};
pub use lookup::Lookup;
pub use merge::three_way;
pub use object::{Condition, Kind, LOCAL, Object, ObjectRef, is_blank, items, text};
pub use redact::{HIDDEN, redact};
pub use request::Request;
pub use taint::Taint;
pub use tls::Trust;
pub use update::Written;
pub use wait::{Check, Retry, Wait, until};

/// Starts the name of every annotation that the provider keeps for itself.
pub const ANNOTATION_PREFIX: &str = "terraform-provider-rke2/";
