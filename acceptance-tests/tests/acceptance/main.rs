//! The acceptance tests: one binary, with a module for each promise.

mod addons;
mod arguments;
mod check;
mod cluster_sync;
mod credentials;
mod ec2_module;
mod examples;
mod fatal_settings;
mod fleet_refresh;
mod health;
mod import;
mod install;
mod kubeconfigs;
mod layout;
mod lifecycle;
mod machine_configs;
mod migration;
mod module_tests;
mod newer_upstream;
mod node_groups;
mod node_pools;
mod node_resource;
mod nodes;
mod old_pools;
mod operations;
mod ownership;
mod plugin_process;
#[expect(dead_code, reason = "only `cargo live` reads the lists of scenarios")]
#[path = "../portable/mod.rs"]
mod portable;
mod preflight;
mod preservation;
mod registration_token;
mod remove_node;
mod rig;
mod safety;
mod schema;
mod secrets;
mod settings;
mod stage;
mod state_format;
mod status;
mod user_data;
mod webhook;
