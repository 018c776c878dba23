//! The provider's gRPC service: each call is decoded, handed to the provider and encoded again.
//!
//! A handler returns the error that stopped it. [`routes`] adds that, or a panic, to the
//! response's diagnostics, because Terraform shows a gRPC error with no context and saves nothing.

mod action;
mod adopt;
mod apply;
mod lifecycle;
mod notes;
mod plan;
mod planned;
mod routes;
mod schema;
mod service;
#[cfg(test)]
mod tests;
mod values;

use super::proto;
use crate::terraform::{Diagnostic, Diagnostics};
pub use service::Service;

type Reply<T> = Result<T, Diagnostic>;

fn report(diagnostics: Diagnostics) -> Vec<proto::Diagnostic> {
    diagnostics.into_iter().map(Into::into).collect()
}
