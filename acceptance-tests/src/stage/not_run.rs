//! Ending a scenario for which the server lacks something.

use std::panic;

/// What such a scenario unwinds with: the reason.
pub(super) struct NotRun(pub String);

/// Ends a scenario, which is then reported as ignored, with this reason.
pub fn not_run(reason: &str) -> ! {
    panic::resume_unwind(Box::new(NotRun(reason.into())))
}
