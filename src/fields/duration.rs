//! Durations as Go spells them, such as `1h30m0s`.

use std::time::Duration;

use jiff::SignedDuration;

pub fn parse(text: &str) -> Option<Duration> {
    match text.trim() {
        "0" => Some(Duration::ZERO),
        text => text.parse::<SignedDuration>().ok()?.try_into().ok(),
    }
}

pub fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let limit = parse(text).filter(|limit| !limit.is_zero());
    limit.ok_or("The timeout must be a duration with its unit, such as 90s, 15m or 1h")
}

pub fn format(seconds: i64) -> String {
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kube::strategies::seeded;

    #[test]
    fn reads_and_writes_as_go_does() {
        assert_eq!(
            [format(45), format(330), format(3600)],
            ["45s", "5m30s", "1h0m0s"]
        );
        assert_eq!(parse("1.5h"), Some(Duration::from_secs(5400)));
        assert_eq!(parse("500ms"), Some(Duration::from_millis(500)));
        assert_eq!([parse("30"), parse("-1s"), parse("")], [None; 3]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn round_trips(seconds in 0..i64::from(i32::MAX)) {
            prop_assert_eq!(parse(&format(seconds)), Some(Duration::from_secs(seconds.unsigned_abs())));
        }
    }
}
