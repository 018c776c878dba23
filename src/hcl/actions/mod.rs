//! The actions.

mod operation;
mod remove_node;

pub use operation::OperationAction;
pub use remove_node::RemoveNode;
