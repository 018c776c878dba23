//! Settings under which many Go programs share few cores. Without them, garbage collectors and idle
//! threads take more than a third of the CPU.

use std::process::Command;

/// For a server, whose heap must stay small since many run at once.
pub(super) fn tune_server(command: &mut Command) {
    command.envs([("GOMAXPROCS", "1"), ("GOGC", "300")]);
}

/// For a CLI and its providers, most of which end before they need to collect anything.
pub(crate) fn tune_cli(command: &mut Command) {
    command.envs([("GOMAXPROCS", "1"), ("GOGC", "800"), ("GOMEMLIMIT", "1GiB")]);
}

/// Go's scheduler wakes every 20 microseconds. This lets the kernel group those wake-ups in the
/// programs that were tuned, which inherit the slack of the thread that starts them.
pub(super) fn with_timer_slack<T>(command: &mut Command, spawn: fn(&mut Command) -> T) -> T {
    let is_tuned = command.get_envs().any(|(name, _)| name == "GOMAXPROCS");
    set_timer_slack(if is_tuned { 2_000_000 } else { 0 });
    let child = spawn(command);
    set_timer_slack(0);
    child
}

/// Zero restores the default.
#[cfg(target_os = "linux")]
fn set_timer_slack(nanoseconds: u64) {
    rustix::thread::set_current_timer_slack(nanoseconds.try_into().ok()).expect("set the slack");
}

#[cfg(not(target_os = "linux"))]
fn set_timer_slack(_: u64) {}
