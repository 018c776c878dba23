//! A cluster, and the way of a change to it. Each folder uses only those before it in this order:
//! `spec`, `state`, `plan`, `checks`, `health`, `diagnosis`, `wait` and `apply`.

pub mod apply;
pub mod checks;
pub mod diagnosis;
pub mod health;
pub mod plan;
pub mod spec;
pub mod state;
pub mod wait;
