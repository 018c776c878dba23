//! Runs the portable tests for `cargo live` and `cargo matrix`. `cargo test` runs them among the
//! acceptance tests, whose servers they share.

#[path = "mod.rs"]
mod portable;

fn main() -> std::process::ExitCode {
    acceptance_tests::run_suite(portable::SCENARIOS)
}
