//! Reports the provider's own faults, panics included, as diagnostics.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use futures_util::FutureExt;

use crate::terraform::Diagnostic;

thread_local! {
    /// Carries the source position from the hook to [`catch_panic`], which cannot see it.
    static PANIC_LOCATION: Cell<Option<String>> = const { Cell::new(None) };
}

/// An error that no configuration should be able to cause.
pub fn bug(cause: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Bug in the rke2 provider", cause).advise(concat!(
        "Please report this to the provider's maintainers, with its version: ",
        env!("CARGO_PKG_VERSION"),
        "."
    ))
}

/// Replaces the default hook, which prints the panic's message: that could quote a secret.
pub fn hide_panic_messages() {
    panic::set_hook(Box::new(|panic| {
        if let Some(location) = panic.location() {
            log::error!("panicked at {location}");
            PANIC_LOCATION.set(Some(location.to_string()));
        }
    }));
}

/// Runs `work`, turning a panic into an error that says where it happened and nothing more.
pub async fn catch_panic<T>(
    work: impl Future<Output = Result<T, Diagnostic>>,
) -> Result<T, Diagnostic> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.unwrap_or_else(|_message| {
        Err(bug(match PANIC_LOCATION.take() {
            Some(location) => format!("The provider panicked at {location}."),
            None => "The provider panicked.".to_owned(),
        }))
    })
}
