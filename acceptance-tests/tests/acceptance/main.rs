//! The acceptance tests: one binary, with a module for each promise.

mod rig;
mod user_data;
mod examples;
mod install;
mod plugin_process;
mod check;
mod cluster_sync;
mod ec2_example;
mod nodes;
mod registration_token;
mod remove_node;
mod credentials;
mod machine_configs;
mod node_pools;
mod secrets;
mod lifecycle;
mod ownership;
mod preservation;
mod settings;
mod safety;
mod import;
mod migration;
mod operations;
mod state_format;
