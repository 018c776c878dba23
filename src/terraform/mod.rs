//! Terraform's data model and the contracts that resources fulfil, free of any wire format.

mod approved;
mod diagnostic;
mod provider;
mod resource;
mod schema;
mod value;

pub use approved::{Approved, Outline};
pub use diagnostic::{Diagnostic, Diagnostics, Path, Result, Severity, Step};
pub use provider::{
    Action, Catalog, DataSource, Ephemeral, Function, FunctionError, Listed, Lister, Provider,
    SendProgress,
};
pub use resource::{Import, Outcome, Plan, Resource, State, Stored};
pub use schema::{Attribute, Block, NestedBlock, Nesting, Presence, Schema, Type};
pub use value::Value;
