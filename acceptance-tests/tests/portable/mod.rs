//! The tests that run on both servers: the stand-in, and a real Rancher by `cargo live`.

mod behaviours;
mod cluster;
mod dead_nodes;
mod deletion;
mod drains;
mod ec2_module;
mod effects;
mod health;
mod ignore_changes;
mod lifecycle;
mod moved;
mod node_drivers;
mod node_groups;
mod nodes;
mod operations;
mod preflight;
mod promises;
mod released;
mod removal;
mod samples;
mod secret_rollouts;
mod secrets;
mod standard_user;
mod status;
mod tokens;
mod waits;

pub const SCENARIOS: &[&[acceptance_tests::Scenario]] = &[
    behaviours::SCENARIOS,
    dead_nodes::SCENARIOS,
    deletion::SCENARIOS,
    drains::SCENARIOS,
    ec2_module::SCENARIOS,
    effects::SCENARIOS,
    health::SCENARIOS,
    ignore_changes::SCENARIOS,
    lifecycle::SCENARIOS,
    moved::SCENARIOS,
    node_drivers::SCENARIOS,
    node_groups::SCENARIOS,
    nodes::SCENARIOS,
    operations::SCENARIOS,
    preflight::SCENARIOS,
    promises::SCENARIOS,
    released::SCENARIOS,
    removal::SCENARIOS,
    samples::SCENARIOS,
    secret_rollouts::SCENARIOS,
    secrets::SCENARIOS,
    standard_user::SCENARIOS,
    status::SCENARIOS,
    tokens::SCENARIOS,
    waits::SCENARIOS,
];
