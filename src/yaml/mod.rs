//! YAML 1.1, read as upstream reads it: with Go's yaml.v2, then converted to JSON.
//!
//! Where yaml.v2 is odd but not wrong we follow it, so that the same text stores the same spec
//! after a switch. We differ where upstream loses what the user wrote: a second document, or text
//! indented less than the first line, is an error and not dropped, and an integer is not rounded
//! to 53 bits. U+2028 and U+2029 are ordinary characters, as in YAML 1.2, and not line breaks.

mod dialect;
mod emit;
mod odd_space;
mod reader;
mod scalar;
#[cfg(test)]
mod tests;
mod tree;

use serde_json::{Map, Value as Json};

pub use emit::emit;

use reader::{LastLine, Position};

/// What is wrong and where, counting from 1. It never quotes the text, which may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct Error {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    /// Where its content starts, counting from 1.
    pub line: usize,
    pub value: Json,
}

/// Reads one document that is a mapping. Empty, comment-only or null text is an empty mapping.
pub fn parse_mapping(text: &str) -> Result<Map<String, Json>, Error> {
    one_mapping(text).map_err(|error| odd_space::blame(text, error))
}

fn one_mapping(text: &str) -> Result<Map<String, Json>, Error> {
    let mut documents = reader::read(text, LastLine::AsWritten)?.into_iter();
    let Some((start, value)) = documents.next() else {
        return Ok(Map::new());
    };
    if let Some((second, _)) = documents.next() {
        return Err(second.error(
            "a second YAML document starts here, but only one is allowed; remove the `---` line \
             to join them",
        ));
    }
    match value {
        Json::Object(entries) => Ok(entries),
        Json::Array(_) => Err(start.error("expected `key: value` lines, but this is a list")),
        _ => Err(start.error(
            "expected `key: value` lines, but this is a single value; a key ends with a colon and \
             a space",
        )),
    }
}

/// Reads a stream of manifests, leaving out empty documents.
pub fn parse_documents(text: &str) -> Result<Vec<Document>, Error> {
    // Kubernetes cuts a stream at `---#` before any parser sees it.
    let lines = text.split_inclusive('\n');
    let spaced = String::from_iter(lines.map(|line| match line.starts_with("---#") {
        true if line.ends_with('\n') => "---\n",
        true => "---",
        false => line,
    }));
    let documents = reader::read(&spaced, LastLine::Terminated);
    let documents = documents
        .map_err(|error| odd_space::blame(text, error))?
        .into_iter();
    let document = |(Position { line, .. }, value)| Document { line, value };
    Ok(documents.map(document).collect())
}
