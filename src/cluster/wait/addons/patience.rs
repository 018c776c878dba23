//! For how long an add-on may fail. RKE2 tries again by itself, and applies add-ons in no order.

use std::time::Duration;

/// The kubelet's back-off starts a Job's seventh try after five minutes.
const FOR_A_DEPENDENCY: Duration = Duration::from_mins(6);
/// A chart can look for what it needs, and fail in words of its own.
pub const FOR_ANY_FAILURE: Duration = Duration::from_mins(3);

/// Whether it is of a kind, a webhook or a namespace that another add-on may be about to bring.
pub fn may_await_another(error: &str) -> bool {
    let signs = [
        "no matches for",
        "could not find the requested resource",
        "failed calling webhook",
        "not found",
    ];
    signs.iter().any(|sign| error.contains(sign))
}

/// One whose error is not known gets the longer time.
pub fn patience(error: Option<&str>) -> Duration {
    match error.is_none_or(may_await_another) {
        true => FOR_A_DEPENDENCY,
        false => FOR_ANY_FAILURE,
    }
}
