//! Respells the few forms that Go's YAML 1.1 scanner reads and our YAML 1.2 parser does not.
//! No edit moves text to another line, so errors keep their line numbers.

use std::ops::Range;

use granit_parser::{ErrorKind, Parser, ScanError, Span};

/// A change to the text, after which it is parsed again.
pub(super) struct Edit {
    pub range: Range<usize>,
    pub replacement: String,
}

/// Drops byte order marks, of which joined files each bring their own, and turns YAML 1.1's "next
/// line" character into the line break that it stands for.
pub(super) fn prepare(text: &str) -> String {
    let lines = text.split_inclusive('\n');
    let unmarked = String::from_iter(lines.map(|line| line.trim_start_matches('\u{feff}')));
    unmarked.replace('\u{85}', "\n")
}

/// In `[fd00::]` the last colon belongs to the unquoted scalar at `span`, and marks no key.
pub(super) fn quote_trailing_colon(text: &str, span: &Span) -> Option<Edit> {
    let (start, colon) = (span.start.byte_offset()?, span.end.byte_offset()?);
    let after = text.get(colon..)?.strip_prefix(':')?;
    after.starts_with([',', ']', '}']).then_some(())?;
    Some(Edit {
        range: start..colon + 1,
        replacement: format!("'{}'", text.get(start..=colon)?.replace('\'', "''")),
    })
}

/// The edit that gets past `error`, if Go would not have stopped there.
pub(super) fn repair(text: &str, error: &ScanError) -> Option<Edit> {
    let at = error.marker().byte_offset()?;
    match error.kind() {
        ErrorKind::CommentNotSeparated => Some(Edit {
            range: at..at,
            replacement: " ".to_owned(),
        }),
        ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation => untab_brackets(text, at),
        _ => None,
    }
}

/// Tabs may indent lines between brackets, as they do in pasted JSON.
fn untab_brackets(text: &str, at: usize) -> Option<Edit> {
    let start = text.get(..at)?.rfind('\n')? + 1;
    let (before, rest) = text.split_at_checked(start)?;
    let cut_short = Parser::new_from_str(before).find_map(Result::err)?;
    matches!(cut_short.kind(), ErrorKind::UnclosedFlowCollection { .. }).then_some(())?;

    let mut replacement = String::new();
    for line in rest.split_inclusive('\n') {
        let content = line.trim_start_matches([' ', '\t']);
        let indentation = line.strip_suffix(content)?;
        if !indentation.contains('\t') {
            break;
        }
        replacement.extend([&indentation.replace('\t', " "), content]);
    }
    (!replacement.is_empty()).then(|| Edit {
        range: start..start + replacement.len(),
        replacement,
    })
}
