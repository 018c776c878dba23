//! The acceptance tests: one binary, with a module for each promise.

mod rig;
mod user_data;
mod examples;
mod install;
mod plugin_process;
