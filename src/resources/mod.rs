//! The managed resources.

pub mod common;
