//! The actions.

mod operation;
mod remove_node;
mod timeout;

pub use operation::OperationAction;
pub use remove_node::RemoveNode;
