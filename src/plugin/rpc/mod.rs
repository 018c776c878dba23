//! The provider's gRPC service: each call is decoded, handed to the provider and encoded again.
//!
//! A handler returns the error that stopped it. [`routes`] adds that, or a panic, to the
//! response's diagnostics, because Terraform shows a gRPC error with no context and saves nothing.

mod action;
mod adopt;
mod apply;
mod function;
mod lifecycle;
mod list;
mod lookup;
mod managed;
mod reply;
mod routes;
mod schema;
mod service;
#[cfg(test)]
mod tests;
mod values;

use reply::{Reply, report};
pub use service::Service;
