//! The `ttl` argument: which lifetimes Rancher keeps, and which changes need a new token.

use crate::fields::duration;
use crate::terraform::{Diagnostic, Path, Plan, Result, Value};

pub const DESCRIPTION: &str = "How long the token lasts before Rancher rotates it, in whole \
                               minutes from `30m` up, such as `720h`. A new token gets `8760h`, \
                               one year. Changing it replaces the token. It has no effect on a \
                               Rancher that does not rotate tokens, where `expires_at` is empty. \
                               After an upgrade to a Rancher that does, a token whose `ttl` was \
                               not stored is replaced.";

pub const DEFAULT: &str = "8760h";
/// In state for a lifetime that an older Rancher dropped, once the token rotates on another.
const LOST: &str = "";
/// Rancher silently raises anything shorter, zero included.
const SHORTEST_MINUTES: u64 = 30;
/// A century. Rancher's arithmetic overflows at 292 years, and then rotates without end.
const LONGEST_MINUTES: u64 = 876_000 * 60;

pub fn minutes(ttl: &str) -> Result<u64> {
    let problem = match duration::parse(ttl) {
        None => "ttl must be a duration in hours or minutes, such as 8760h for a year or 90m.",
        Some(length) if length.as_secs() / 60 < SHORTEST_MINUTES => {
            "Rancher would raise this to 30 minutes silently, and 2.15.0 does so even for 0. Use \
             30m or more, such as 87600h for ten years."
        }
        Some(length) if length.as_secs() / 60 > LONGEST_MINUTES => {
            "ttl can be at most 876000h, which is a century."
        }
        Some(length) if length.as_nanos() % 60_000_000_000 != 0 => {
            "Rancher counts ttl in whole minutes. Round it, as in 90m."
        }
        Some(length) => return Ok(length.as_secs() / 60),
    };
    Err(Diagnostic::invalid("ttl", problem))
}

/// A `ttl` that is left out keeps the token, since a new one would change every launch template.
pub fn plan(prior: &Value, wanted: &Value, plan: &mut Plan) {
    let before = prior.get("ttl");
    let default = Value::from(DEFAULT);
    let wanted = if is_lost(prior) && wanted.is_null() {
        &default
    } else {
        wanted
    };
    let is_same = !before.is_null()
        && !wanted.is_unknown()
        && duration::parse(before.text()) == duration::parse(wanted.text());
    if wanted.is_null() || is_same {
        return;
    }
    plan.value.set("ttl", wanted.clone());
    // Imported from a Rancher without lifetimes, where a new token would be no different.
    if !before.is_null() || expires(prior) {
        plan.replace.push(Path::from("ttl"));
    }
}

/// Brings `ttl` up to date with the minutes that Rancher has, keeping its spelling if it can.
pub fn record(stored: Option<i64>, state: &mut Value) {
    match stored {
        Some(stored) if minutes(state.get("ttl").text()).ok() != stored.try_into().ok() => {
            state.set("ttl", duration::format(stored.saturating_mul(60)));
        }
        None if expires(state) && !state.get("ttl").is_null() => state.set("ttl", LOST),
        _ => {}
    }
}

pub fn is_lost(state: &Value) -> bool {
    state.get("ttl").as_str() == Some(LOST)
}

pub fn expires(state: &Value) -> bool {
    !state.get("expires_at").text().is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_only_lifetimes_that_rancher_keeps() {
        assert_eq!(
            ["30m", "1.5h", DEFAULT].map(minutes),
            [Ok(30), Ok(90), Ok(525_600)]
        );
        for ttl in [
            "",
            "0",
            "0s",
            "29m",
            "-1h",
            "3600",
            "365d",
            "30m30s",
            "876001h",
            "99999999999999999999h",
        ] {
            assert_eq!(minutes(ttl).unwrap_err().path, Path::from("ttl"), "{ttl}");
        }
    }

    #[test]
    fn only_another_lifetime_replaces_a_token() {
        let replaces = |before: Value, expires_at: &str, wanted: Value| {
            let prior = Value::object([("ttl", before), ("expires_at", expires_at.into())]);
            let mut planned = Plan::default();
            plan(&prior, &wanted, &mut planned);
            !planned.replace.is_empty()
        };
        let date = "2030-01-01T00:00:00Z";
        assert!(!replaces("2h".into(), date, "120m".into()));
        assert!(!replaces("2h".into(), date, Value::Null));
        assert!(!replaces(Value::Null, "", "2h".into()));
        assert!(replaces("2h".into(), date, "3h".into()));
        assert!(replaces("2h".into(), date, Value::Unknown));
        assert!(replaces(Value::Null, date, "2h".into()));
        assert!(replaces(LOST.into(), date, "2h".into()));
        assert!(replaces(LOST.into(), date, Value::Null));
        assert!(!replaces(Value::Null, date, Value::Null));
    }
}
