//! Snapshot schedules, as `ParseStandard` in robfig/cron reads them for RKE2.

const DESCRIPTORS: [&str; 7] = [
    "@annually",
    "@daily",
    "@hourly",
    "@midnight",
    "@monthly",
    "@weekly",
    "@yearly",
];

/// For each field, its least and greatest number, and the names that count up from the least.
const FIELDS: [(usize, usize, &str); 5] = [
    (0, 59, ""),
    (0, 23, ""),
    (1, 31, ""),
    (1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    (0, 6, "sun mon tue wed thu fri sat"),
];

pub fn is_schedule(text: &str) -> bool {
    let is_zone = |word: &&str| word.starts_with("TZ=") || word.starts_with("CRON_TZ=");
    match Vec::from_iter(text.split_whitespace().skip_while(is_zone))[..] {
        ["@every", duration] => is_go_duration(duration),
        [descriptor] => DESCRIPTORS.contains(&descriptor),
        ref fields => {
            let is_valid = |(field, limits): (&&str, _)| {
                let mut ranges = field.split(',').filter(|range| !range.is_empty());
                ranges.all(|range| is_range(range, limits))
            };
            fields.len() == FIELDS.len() && fields.iter().zip(FIELDS).all(is_valid)
        }
    }
}

fn is_range(range: &str, (least, greatest, names): (usize, usize, &str)) -> bool {
    let (span, step) = range.split_once('/').unwrap_or((range, "1"));
    let (first, last) = span.split_once('-').unwrap_or((span, span));
    let number = |word: &str| {
        let mut names = (least..).zip(names.split_whitespace());
        let named = names.find(|(_, name)| word.eq_ignore_ascii_case(name));
        named.map(|(number, _)| number).or(word.parse().ok())
    };
    let is_within = |(first, last)| least <= first && first <= last && last <= greatest;
    step.parse::<u32>().is_ok_and(|step| step > 0)
        && (matches!(first, "*" | "?") || number(first).zip(number(last)).is_some_and(is_within))
}

/// Go has no days.
fn is_go_duration(text: &str) -> bool {
    let is_in_a_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut units = text.split(is_in_a_number).filter(|unit| !unit.is_empty());
    text.starts_with(is_in_a_number)
        && !text.ends_with(is_in_a_number)
        && units.all(|unit| ["h", "m", "s", "ms", "us", "ns"].contains(&unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_rke2_can_schedule_is_a_schedule() {
        let valid = [
            "0 */5 * * *",
            "TZ=UTC 5,35 1-5/2 ? JAN-jun mon",
            "@daily",
            "@every 1h30m",
        ];
        for schedule in valid {
            assert!(is_schedule(schedule), "{schedule}");
        }
        #[rustfmt::skip]
        let invalid = [
            "daily", "@nightly", "@every 1d", "@every 6", "0 0 */6 * * *", "0 24 * * *", "0 0 * * 7",
            "0 0 0 * *", "*/0 * * * *", "0 5-1 * * *", "0 0 L * *",
        ];
        for schedule in invalid {
            assert!(!is_schedule(schedule), "{schedule}");
        }
    }
}
