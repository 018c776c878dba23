//! Writes YAML in upstream's layout, so that a plan's diff shows only what changed.

use serde_json::{Map, Value as Json};
use unicode_normalization::is_nfc_stream_safe;

use super::scalar::Scalar;

/// Past this many bytes a key is marked with `?`. Parsers look only so far for a key's colon.
const LONGEST_SIMPLE_KEY: usize = 128;

/// Writes block-style YAML with sorted keys. Reading it back, here or with Go's yaml.v2, gives the
/// value that Kubernetes would store, even after Terraform has normalised the text to NFC.
pub fn emit(value: &Json) -> String {
    let mut out = String::new();
    node(&mut out, value, 0);
    out
}

/// Continues the current line, which is already `indent` wide if `value` is a collection.
fn node(out: &mut String, value: &Json, indent: usize) {
    match value {
        Json::Object(entries) if !entries.is_empty() => mapping(out, entries, indent),
        Json::Array(items) if !items.is_empty() => sequence(out, items, indent),
        Json::String(text) if suits_a_block(text) => block(out, text, indent.max(2)),
        Json::String(text) => line(out, &inline(text)),
        other => line(out, &other.to_string()),
    }
}

fn mapping(out: &mut String, entries: &Map<String, Json>, indent: usize) {
    let mut entries: Vec<_> = entries.iter().collect();
    entries.sort_by_key(|(key, _)| *key);
    for (key, value) in entries {
        pad(out, indent);
        let key = inline(key);
        if key.len() > LONGEST_SIMPLE_KEY {
            line(out, &format!("? {key}"));
            pad(out, indent);
        } else {
            out.push_str(&key);
        }
        match value {
            Json::Object(entries) if !entries.is_empty() => {
                line(out, ":");
                mapping(out, entries, indent + 2);
            }
            Json::Array(items) if !items.is_empty() => {
                line(out, ":");
                sequence(out, items, indent);
            }
            _ => {
                out.push_str(": ");
                node(out, value, indent + 2);
            }
        }
    }
}

fn sequence(out: &mut String, items: &[Json], indent: usize) {
    for item in items {
        pad(out, indent);
        out.push_str("- ");
        node(out, item, indent + 2);
    }
}

/// Indents a fresh line. The first entry after a `- ` stays on that line.
fn pad(out: &mut String, indent: usize) {
    if out.ends_with('\n') {
        out.extend(std::iter::repeat_n(' ', indent));
    }
}

fn line(out: &mut String, text: &str) {
    out.push_str(text);
    out.push('\n');
}

fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && text.split('\n').all(|line| !line.ends_with([' ', '\t']))
        && text
            .chars()
            .all(|c| is_visible(c) || c == '\n' || c == '\t')
        && is_nfc_stream_safe(text)
}

fn block(out: &mut String, text: &str, indent: usize) {
    let header = match text.strip_suffix('\n') {
        None => "|-",
        Some(rest) if rest.ends_with('\n') => "|+",
        Some(_) => "|",
    };
    line(out, header);
    for content in text.lines() {
        if !content.is_empty() {
            pad(out, indent);
        }
        line(out, content);
    }
}

/// A string on one line, with the lightest quoting that keeps its meaning.
fn inline(text: &str) -> String {
    let is_string = Scalar::resolve(text) == Ok(None) && !resembles_a_time(text);
    if !is_string || !text.chars().all(is_visible) || !is_nfc_stream_safe(text) {
        // An accent can also join the last letter of an escape, so test the result.
        let readable = double_quoted(text, is_visible);
        if is_nfc_stream_safe(&readable) {
            readable
        } else {
            double_quoted(text, |c| c.is_ascii() && is_visible(c))
        }
    } else if resembles_syntax(text) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        text.to_owned()
    }
}

/// Dates and `22:30` are strings to us, but not to every reader of YAML 1.1.
fn resembles_a_time(text: &str) -> bool {
    let shape = text.replace(|c: char| c.is_ascii_digit(), "0");
    let is_clock = shape.starts_with('0') && shape.trim_matches(['0', ':']).is_empty();
    is_clock || shape.starts_with("0000-00-00")
}

fn resembles_syntax(text: &str) -> bool {
    let first_word = text.split(' ').next().unwrap_or_default();
    matches!(first_word, "" | "-" | "?")
        || text.starts_with(|c| "#,[]{}&*!|>'\"%@`".contains(c))
        || text.starts_with("---")
        || text.starts_with("...")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}

fn double_quoted(text: &str, verbatim: impl Fn(char) -> bool) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if verbatim(c) => out.push(c),
            ..='\u{ffff}' => out.push_str(&format!("\\u{:04X}", u32::from(c))),
            _ => out.push_str(&format!("\\U{:08X}", u32::from(c))),
        }
    }
    out.push('"');
    out
}

/// Excludes what YAML 1.1 forbids, skips, or takes for a line break.
fn is_visible(c: char) -> bool {
    !c.is_control()
        && !matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}
