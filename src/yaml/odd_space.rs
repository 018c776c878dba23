//! A no-break space, as text from a web page has, is no space to YAML. The parser reads on, and
//! fails for some other reason.

use super::Error;

/// The error of such a space on the failing line or the one before it, or else `error` itself.
pub(super) fn blame(text: &str, error: Error) -> Error {
    let lines = Vec::from_iter((1..).zip(text.lines()).take(error.line));
    let has_content =
        |(_, line): &(usize, &str)| !matches!(line.trim().chars().next(), None | Some('#'));
    let mut near = lines.into_iter().rev().filter(has_content).take(2);
    let found = near.find_map(|(line, text)| Some((line, column_of_one(text)?)));
    found.map_or(error, |(line, column)| Error {
        line,
        column,
        message: "this is a no-break space, which YAML takes for a letter; type an ordinary space \
                  in its place"
            .into(),
    })
}

/// Of one in the indentation, after a list's dash, or after the first key.
fn column_of_one(line: &str) -> Option<usize> {
    let is_odd = |rest: &&str| rest.starts_with(|c: char| c.is_whitespace() && !c.is_ascii());
    let content = line.trim_start_matches([' ', '-']);
    let after_key = content.split_once(':').map(|(_, rest)| rest);
    let rest = Some(content).filter(is_odd).or(after_key.filter(is_odd))?;
    Some(line.chars().count() - rest.chars().count() + 1)
}

#[cfg(test)]
mod tests {
    use crate::yaml::{parse_documents, parse_mapping};

    #[test]
    fn the_space_is_named_where_it_stands() {
        for (text, place) in [
            ("cni:\u{a0}canal\nprofile: cis\n", (1, 5)),
            ("cni:\u{202f}canal", (1, 5)),
            ("profile: cis\ncni:\u{a0}canal\n", (2, 5)),
            ("disable:\n  -\u{a0}a\n\n  b: c\n", (2, 4)),
        ] {
            let error = parse_mapping(text).unwrap_err();
            assert!(error.message.contains("no-break space"), "{error}");
            assert_eq!((error.line, error.column), place, "{text:?}");
        }
        let error = parse_documents("kind:\u{a0}App\nspec: {}").unwrap_err();
        assert_eq!(error.line, 1);
        let other = parse_mapping("a: b\u{a0}c\n d: e").unwrap_err();
        assert!(!other.message.contains("no-break"), "{other}");
    }
}
