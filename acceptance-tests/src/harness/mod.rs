//! Finds the real programs and runs them: etcd, kube-apiserver, Terraform and OpenTofu.

pub(crate) mod api_server;
pub(crate) mod go;
mod installation;
pub(crate) mod pki;
pub(crate) mod plan;
pub(crate) mod process;
pub(crate) mod provider;
pub(crate) mod run;
pub mod shared;
pub(crate) mod tools;
pub(crate) mod workspace;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long anything may take before a test gives up. Generous, for loaded machines.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// How many tests run at once, unless `--test-threads` says otherwise.
pub(crate) fn test_threads() -> usize {
    let chosen = std::env::var("RUST_TEST_THREADS").ok();
    (chosen.and_then(|threads| threads.parse().ok()))
        .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// Blocks until `condition` holds, and panics with `what` if it never does.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Locks despite poisoning, so that one failed test does not fail the others.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
