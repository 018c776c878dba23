//! One YAML stream that two arguments share: a text, and then named parts, each under a comment.

use std::collections::BTreeMap;

const SEPARATOR: &str = "---\n";
pub const HEADING: &str = "# terraform-provider-rke2/manifests: ";
const MARK: &str = "---\n# terraform-provider-rke2/reapply: ";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Stream {
    pub lead: String,
    pub parts: BTreeMap<String, String>,
}

impl Stream {
    pub fn split(text: &str) -> Self {
        let mut stream = Self::default();
        let mut current = &mut stream.lead;
        for line in unmarked(text).split_inclusive('\n') {
            match line.strip_prefix(HEADING) {
                Some(name) => {
                    let body = current.strip_suffix(SEPARATOR).unwrap_or(current);
                    current.truncate(body.len());
                    current = stream.parts.entry(name.trim().to_owned()).or_default();
                }
                None => current.push_str(line),
            }
        }
        stream
    }

    pub fn join(&self) -> String {
        let mut text = self.lead.clone();
        for (name, part) in &self.parts {
            text = terminated(text) + SEPARATOR + HEADING + name + "\n" + &joinable(part);
        }
        text
    }
}

/// The same stream with another checksum. Neither argument has the comment that this ends in.
pub fn marked(text: &str, id: u64) -> String {
    format!("{}{MARK}{id:016x}\n", terminated(unmarked(text).to_owned()))
}

fn unmarked(text: &str) -> &str {
    let is_last = |(rest, id): &(&str, &str)| {
        (rest.is_empty() || rest.ends_with('\n')) && !id.trim_end().contains('\n')
    };
    let split = text.rsplit_once(MARK).filter(is_last);
    split.map_or(text, |(rest, _)| rest)
}

/// A part as the stream holds it.
pub fn joinable(part: &str) -> String {
    terminated(portable(part))
}

/// The same YAML, in a form that RKE2 cuts into the same documents. Its reader ends lines only at
/// `\n`, and takes a byte order mark for content. Each of several joined files may start with one.
pub fn portable(text: &str) -> String {
    let mut portable = String::with_capacity(text.len());
    let mut lines = text.split_inclusive(['\r', '\n']).peekable();
    while let Some(line) = lines.next() {
        portable.push_str(line.trim_start_matches('\u{feff}'));
        if line.ends_with('\r') && lines.peek() != Some(&"\n") {
            portable.pop();
            portable.push('\n');
        }
    }
    portable
}

pub fn terminated(mut text: String) -> String {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

/// Refuses a text that would not come back from the stream as it went in.
pub fn check_text(text: &str) -> Result<(), String> {
    let is_in = |start: &&str| joinable(text).lines().any(|line| line.starts_with(start));
    match [HEADING, MARK.trim_start_matches(SEPARATOR)]
        .into_iter()
        .find(is_in)
    {
        Some(start) => Err(format!(
            "has a line that starts with {start:?}, which is the provider's own; take it out"
        )),
        None => Ok(()),
    }
}

pub fn check_name(name: &str) -> Result<(), String> {
    match name.is_empty()
        || name != name.trim()
        || name.contains(|c: char| c != ' ' && (c.is_whitespace() || c.is_control()))
    {
        true => Err(format!(
            "has the key {name:?}, but a key is one line with no space around it"
        )),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kube::strategies::seeded;

    const TEXT: &str = "\u{feff}?(a: 1|---|# b|\r|\n| ){0,8}";

    #[test]
    fn the_stored_form_of_the_mark_stays_as_it_is() {
        let stored = "a: 1\n---\n# terraform-provider-rke2/reapply: 00000000000000ff\n";
        assert_eq!(marked("a: 1", 255), stored);
        assert_eq!(Stream::split(stored).lead, "a: 1\n");
    }

    #[test]
    fn windows_line_ends_stay_and_what_rke2_misreads_goes() {
        let joined = "\u{feff}# a\r\n---\r\nb: 1\r\n\u{feff}---\rc: '\u{feff}'\r";
        assert_eq!(
            portable(joined),
            "# a\r\n---\r\nb: 1\r\n---\nc: '\u{feff}'\n"
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_is_joined_splits_again(lead in TEXT, parts in prop::collection::btree_map("[a-c][./ ]?[a-c]", TEXT, 1..4)) {
            let stream = Stream { lead, parts };
            let parts = stream.parts.iter().map(|(name, part)| (name.clone(), joinable(part)));
            let expected = Stream { lead: terminated(stream.lead.clone()), parts: parts.collect() };
            prop_assert_eq!(Stream::split(&stream.join()), expected);
        }

        #[test]
        fn a_mark_changes_the_text_and_neither_argument(lead in TEXT, parts in prop::collection::btree_map("[a-c]", TEXT, 0..3)) {
            let text = terminated(Stream { lead, parts }.join());
            let (once, twice) = (marked(&text, 1), marked(&marked(&text, 1), 2));
            prop_assert!(text != once && once != twice && once.len() == twice.len());
            prop_assert_eq!(Stream::split(&twice), Stream::split(&text));
        }

        #[test]
        fn a_text_without_parts_keeps_its_bytes(text in TEXT) {
            prop_assert_eq!(Stream::split(&text).join(), text);
        }
    }
}
