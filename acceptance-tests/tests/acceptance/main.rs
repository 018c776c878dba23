//! The acceptance tests: one binary, with a module for each promise.

mod check;
mod cluster_sync;
mod credentials;
mod ec2_example;
mod examples;
mod import;
mod install;
mod lifecycle;
mod machine_configs;
mod migration;
mod node_pools;
mod nodes;
mod operations;
mod ownership;
mod plugin_process;
mod preservation;
mod registration_token;
mod remove_node;
mod rig;
mod safety;
mod schema;
mod secrets;
mod settings;
mod state_format;
mod user_data;
mod webhook;
