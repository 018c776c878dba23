//! The tests that run on both servers: the stand-in by default, and a real Rancher by `cargo live`.

mod cluster;
mod forecasts;
mod ignore_changes;
mod moved;
mod node_drivers;
mod secrets;
mod tokens;
mod waits;

fn main() -> std::process::ExitCode {
    acceptance_tests::run_suite(&[
        forecasts::SCENARIOS,
        ignore_changes::SCENARIOS,
        moved::SCENARIOS,
        node_drivers::SCENARIOS,
        secrets::SCENARIOS,
        tokens::SCENARIOS,
        waits::SCENARIOS, // one a line, in order of name
    ])
}
