//! How a step of the planner ends.
//!
//! Follows the handling of errors in Rancher's `pkg/controllers/capr/planner/controller.go`.

/// Why a pass of the planner stopped early.
pub(super) enum Stop {
    Waiting(String),
    /// Rancher logs these and discards the pass, so the status stays as it was.
    HardError,
    /// A hard error about what the spec names. Its conditions reach the next handler, which saves them.
    Failed(String),
}

pub(super) type Step = Result<(), Stop>;

pub(super) fn wait(message: impl Into<String>) -> Step {
    Err(Stop::Waiting(message.into()))
}
