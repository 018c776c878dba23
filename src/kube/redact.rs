//! Servers quote what they were sent. This keeps their explanation and drops the quotation.

pub const HIDDEN: &str = "(hidden)";
/// Enough for a name; anything longer in quotes is content.
const LONGEST_QUOTE: usize = 100;
const LONGEST_MESSAGE: usize = 600;

/// A server's message without quoted values, objects or anything after its first line, but for the
/// bullets in which Cluster API gives its reasons.
pub fn redact(message: &str) -> String {
    let mut lines = message.trim().lines();
    let first = lines.next().unwrap_or_default().trim_start_matches("* ");
    let bullets = lines.map_while(|line| line.trim_start().strip_prefix("* "));
    let joined = Vec::from_iter([first].into_iter().chain(bullets)).join(" ");
    let mut kept = String::new();
    let mut rest = joined.as_str();
    while let Some(start) = rest
        .find(['"', '{'])
        .filter(|_| kept.len() < LONGEST_MESSAGE)
    {
        let (before, opened) = rest.split_at(start);
        let (span, after) = opened.split_at(span_length(opened));
        let is_a_name = span.starts_with('"')
            && span.len() <= LONGEST_QUOTE
            && !span.contains('\\')
            && !before.ends_with("value: ");
        kept.push_str(before);
        kept.push_str(if is_a_name { span } else { HIDDEN });
        rest = after;
    }
    if kept.len() < LONGEST_MESSAGE {
        kept.push_str(rest);
    }
    // Go prints a map without braces or quotes, so there is no telling where it ends.
    if let Some(start) = kept.find("map[") {
        kept.replace_range(start.., HIDDEN);
    }
    kept.chars().take(LONGEST_MESSAGE).collect()
}

/// The length of the quoted string or braced object that `text` starts with.
fn span_length(text: &str) -> usize {
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if quoted => escaped = true,
            b'"' => quoted = !quoted,
            b'{' if !quoted => depth += 1,
            b'}' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 && !quoted {
            return index + 1;
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kube::strategies::seeded;

    #[test]
    fn keeps_names_and_reasons() {
        let message = r#"clusters "demo" is forbidden: User "u-1" cannot get resource "clusters""#;
        assert_eq!(redact(message), message);
    }

    #[test]
    fn keeps_what_blocks_a_drain() {
        let message = "Drain not completed yet:\n* Pod default/db: cannot evict\nkind: Secret\n* a";
        assert_eq!(
            redact(message),
            "Drain not completed yet: Pod default/db: cannot evict"
        );
    }

    #[test]
    fn hides_values_in_every_spelling() {
        for message in [
            r#"spec.x: Invalid value: "hunter2": too short"#,
            r#"spec.x: Duplicate value: {"a":{"b":"}hunter2"}}: too short"#,
            r#"bad "kind: Secret\ndata: hunter2": too short"#,
            "too short: map[password:hunter2]",
            "too short:\nkind: Secret\npassword: hunter2",
        ] {
            let shown = redact(message);
            assert!(
                !shown.contains("hunter2") && shown.contains("too short"),
                "{shown}"
            );
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn never_shows_a_quoted_object(before in "[a-z :]{0,9}", content in ".*", after in ".*") {
            let object = serde_json::json!({"a": content, "b": "hunter2"});
            let shown = redact(&format!("{before}{object}{after}"));
            prop_assert!(!shown.contains("hunter2"));
        }
    }
}
