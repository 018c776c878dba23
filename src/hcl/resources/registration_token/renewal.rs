//! The `renew_before` argument: when a token is due for a successor.

use std::time::Duration;

use jiff::Timestamp;

use crate::fields::duration;
use crate::terraform::{Diagnostic, Value};

pub const ARGUMENT: &str = "renew_before";
pub const DESCRIPTION: &str = "Plan a new token once this one has less than this long left, such \
    as `2160h`. Defaults to a quarter of `ttl`, and `0` renews nothing. It must be shorter than \
    `ttl`, and should be far longer than the time between your applies. A renewal is an update, so \
    it needs no `create_before_destroy`. The old token works until its own `expires_at`, and a \
    later renewal or the destroy deletes it. A token that does not expire is not renewed.";

/// Refuses a window that is no duration, or in which every new token would be due at once.
pub fn check(window: &Value, ttl: &Value) -> Option<Diagnostic> {
    let window = duration::parse(window.as_str()?);
    let problem = match (window, duration::parse(ttl.text())) {
        (None, _) => {
            "renew_before must be a duration, such as 2160h for 90 days, or 0 for never.".into()
        }
        (Some(window), Some(lifetime)) if window >= lifetime => format!(
            "renew_before must be shorter than ttl, which is {}, or every apply would renew the \
             token.",
            ttl.text()
        ),
        _ => return None,
    };
    Some(Diagnostic::error("Invalid renew_before", problem).at(ARGUMENT))
}

/// Whether the token was in its window when it was last read. An unknown window may be any.
pub fn is_due(token: &Value, window: &Value, read_at: Option<i64>) -> bool {
    let expires_at = token.get("expires_at").text().parse::<Timestamp>().ok();
    let (Some(expires_at), Some(read_at)) = (expires_at, read_at) else {
        return false;
    };
    let left = expires_at.as_second().saturating_sub(read_at);
    let left = Duration::from_secs(left.try_into().unwrap_or_default());
    window.is_unknown() || left < length(token, window)
}

/// Zero if the token is never renewed.
pub fn length(token: &Value, window: &Value) -> Duration {
    let quarter = || Some(duration::parse(token.get("ttl").text())? / 4);
    (duration::parse(window.text()).or_else(quarter)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_must_fit_in_the_lifetime() {
        let is_refused = |window: Value, ttl: Value| check(&window, &ttl).is_some();
        for window in ["", "-1h", "90d", "120m", "3h"] {
            assert!(is_refused(window.into(), "2h".into()), "{window}");
        }
        assert!(!is_refused("119m".into(), "2h".into()));
        assert!(!is_refused("3h".into(), Value::Unknown));
        assert!(!is_refused(Value::Unknown, "2h".into()));
        assert!(!is_refused(Value::Null, "2h".into()));
    }

    #[test]
    fn only_the_time_of_the_refresh_decides() {
        let expires_at = ("expires_at", "1970-01-01T02:00:00Z".into());
        let token = Value::object([expires_at, ("ttl", "2h".into())]);
        let hour = Value::from("1h");
        assert_eq!(
            [None, Some(3600), Some(3601), Some(i64::MAX)].map(|at| is_due(&token, &hour, at)),
            [false, false, true, true]
        );
        assert!(is_due(&token, &Value::Unknown, Some(0)));
        assert!(!is_due(&token, &"0".into(), Some(i64::MAX)));
        let by_default = [5400, 5401].map(|at| is_due(&token, &Value::Null, Some(at)));
        assert_eq!(by_default, [false, true]);
        let lasting = Value::object([("expires_at", "".into())]);
        assert!(!is_due(&lasting, &Value::Unknown, Some(i64::MAX)));
    }
}
