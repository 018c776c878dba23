//! From the parser's events to JSON: collections, anchors, merges and the limits.

use std::collections::HashMap;
use std::rc::Rc;

use granit_parser::{ErrorKind, Event, Marker, Parser, ScanError, StrInput};
use serde_json::Value as Json;

use super::Error;
use super::dialect::{self, Edit};
use super::scalar::Scalar;
use super::tree::{Content, Entries, Node, Size};

/// The longest text that is read. Kubernetes stores no object above about 1.5 MiB.
pub const MAX_BYTES: usize = 8 << 20;

/// The deepest nesting, aliases included. With the levels of the cluster object around it, a
/// value stays under the 128 that `serde_json` reads when Rancher sends it back.
pub const MAX_DEPTH: usize = 100;

/// The most keys and values that all the aliases of a text may stand for.
pub const MAX_ALIASED_VALUES: usize = 500_000;

/// The most bytes of keys and values that all the aliases of a text may stand for.
pub const MAX_ALIASED_BYTES: usize = 16 << 20;

/// Each edit starts the parser again, so this keeps a text that is full of them quick.
const MAX_REREAD_BYTES: usize = 4 << 20;

/// What a block scalar ends with when the text stops without a line break.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LastLine {
    AsWritten,
    /// Kubernetes splits a stream line by line, and ends each line.
    Terminated,
}

#[derive(Clone, Copy)]
pub(super) struct Position {
    pub line: usize,
    column: usize,
}

impl Position {
    const START: Self = Self { line: 1, column: 1 };

    pub fn error(self, message: impl Into<String>) -> Error {
        Error {
            line: self.line,
            column: self.column,
            message: message.into(),
        }
    }
}

impl From<&Marker> for Position {
    fn from(marker: &Marker) -> Self {
        Self {
            line: marker.line(),
            column: marker.col() + 1,
        }
    }
}

/// Returns the documents that are not null, each with the place where its content starts.
pub(super) fn read(text: &str, last_line: LastLine) -> Result<Vec<(Position, Json)>, Error> {
    if text.len() > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        return Err(Position::START.error(format!("the text is over the limit of {limit} MiB")));
    }
    let mut text = dialect::prepare(text);
    let mut reread = 0;
    loop {
        match Reader::new(&text, last_line).documents() {
            Ok(documents) => return Ok(documents),
            Err(Stop::Respell(edit, _)) if reread < MAX_REREAD_BYTES => {
                reread += edit.range.end;
                text.replace_range(edit.range, &edit.replacement);
            }
            Err(Stop::Respell(_, error) | Stop::Refuse(error)) => return Err(error),
        }
    }
}

enum Stop {
    Refuse(Error),
    /// The text needs an edit first. The error tells the user how to make it instead.
    Respell(Edit, Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refuse(error)
    }
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Rc<Node>>,
    aliased: Size,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, last_line: LastLine) -> Self {
        let options = granit_parser::options! {
            emit_comments: false,
            bom_inside_document_as_content: true,
            block_scalar_eof_without_line_feed: last_line == LastLine::AsWritten,
            block_scalar_indent_at_least_one: true,
        };
        Self {
            text,
            parser: Parser::new_from_str_with_options(text, options),
            anchors: HashMap::new(),
            aliased: Size::default(),
        }
    }

    fn documents(mut self) -> Result<Vec<(Position, Json)>, Stop> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => break,
                (event, start) if event.is_node() => {
                    documents.push((start, self.node(event, start, 0)?));
                }
                _ => {}
            }
        }
        // Aliases are only expanded now that the whole text is known to be within the limits.
        let documents = documents.iter().map(|(at, node)| (*at, node.to_json()));
        Ok(documents.filter(|(_, value)| !value.is_null()).collect())
    }

    fn next(&mut self) -> Result<(Event<'a>, Position), Stop> {
        let (event, span) = match self.parser.next_event() {
            Some(Ok(found)) => found,
            Some(Err(error)) => {
                return Err(match dialect::repair(self.text, &error) {
                    Some(edit) => Stop::Respell(edit, syntax_error(&error)),
                    None => Stop::Refuse(syntax_error(&error)),
                });
            }
            None => return Ok((Event::stream_end(), Position::START)),
        };
        let at = Position::from(&span.start);
        if let Some((_, style)) = event.scalar()
            && style.is_plain()
            && !style.is_omitted()
            && let Some(edit) = dialect::quote_trailing_colon(self.text, &span)
        {
            let error = at.error("put a value that ends with a colon in quotes");
            return Err(Stop::Respell(edit, error));
        }
        Ok((event, at))
    }

    /// Reads the node that `event` starts, inside `depth` collections.
    fn node(&mut self, event: Event<'a>, at: Position, depth: usize) -> Result<Rc<Node>, Stop> {
        let anchor = event.anchor_id();
        let node = match event {
            Event::Alias { anchor_id, .. } => return Ok(self.alias(anchor_id, at, depth)?),
            Event::Scalar {
                value, style, tag, ..
            } => {
                let text = if style.is_omitted() { "" } else { &value };
                let scalar = Scalar::read(text, style.is_plain(), tag.as_deref());
                Node {
                    content: Content::Scalar(scalar.map_err(|message| at.error(message))?),
                    size: Size::of_scalar(text),
                }
            }
            _ if depth >= MAX_DEPTH => return Err(at.error(too_deep()).into()),
            Event::SequenceStart { .. } => self.sequence(depth + 1)?,
            Event::MappingStart { .. } => self.mapping(depth + 1)?,
            _ => return Err(at.error("expected a value").into()),
        };
        let node = Rc::new(node);
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, Rc::clone(&node));
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, at: Position, depth: usize) -> Result<Rc<Node>, Error> {
        let node = self
            .anchors
            .get(&anchor)
            .ok_or_else(|| at.error("this alias is inside the value that it refers to"))?;
        self.aliased.include(node.size);
        if self.aliased.values > MAX_ALIASED_VALUES || self.aliased.bytes > MAX_ALIASED_BYTES {
            return Err(at.error(format!(
                "aliases expand past the limit of {MAX_ALIASED_VALUES} values or {} MiB",
                MAX_ALIASED_BYTES >> 20
            )));
        }
        if depth + node.size.depth > MAX_DEPTH {
            return Err(at.error(too_deep()));
        }
        Ok(Rc::clone(node))
    }

    fn sequence(&mut self, depth: usize) -> Result<Node, Stop> {
        let mut items = Vec::new();
        let mut size = Size::EMPTY_COLLECTION;
        loop {
            let (event, at) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                let content = Content::Sequence(items);
                return Ok(Node { content, size });
            }
            let item = self.node(event, at, depth)?;
            size.include(item.size);
            items.push(item);
        }
    }

    /// Whatever comes last wins, be it a repeated key or a `<<`. The YAML specification lets a
    /// mapping's own key win over a later `<<`, but that is not what upstream stored.
    fn mapping(&mut self, depth: usize) -> Result<Node, Stop> {
        let mut entries = Entries::new();
        let mut size = Size::EMPTY_COLLECTION;
        loop {
            let (event, key_at) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                let content = Content::Mapping(entries);
                return Ok(Node { content, size });
            }
            let key = self.node(event, key_at, depth)?;
            let (event, value_at) = self.next()?;
            let value = self.node(event, value_at, depth)?;
            size.include(key.size);
            size.include(value.size);
            match &key.content {
                Content::Scalar(Scalar::Merge) => merge(&mut entries, &value, key_at)?,
                Content::Scalar(scalar) => {
                    let name = scalar.to_key().ok_or_else(|| {
                        key_at.error("a key cannot be empty or null; put it in quotes")
                    })?;
                    entries.insert(name, value);
                }
                _ => {
                    let cause = "a key cannot be a list or a mapping; put text such as `{{ name \
                                 }}` in quotes";
                    return Err(key_at.error(cause).into());
                }
            }
        }
    }
}

/// In a list of mappings to merge, the first one wins.
fn merge(entries: &mut Entries, value: &Rc<Node>, at: Position) -> Result<(), Error> {
    let sources = match &value.content {
        Content::Sequence(items) => items.as_slice(),
        _ => std::slice::from_ref(value),
    };
    for source in sources.iter().rev() {
        let Content::Mapping(merged) = &source.content else {
            return Err(at.error("`<<` merges a mapping or a list of mappings"));
        };
        entries.extend(merged.clone());
    }
    Ok(())
}

fn too_deep() -> String {
    format!("nesting is over the limit of {MAX_DEPTH} levels")
}

fn syntax_error(error: &ScanError) -> Error {
    use ErrorKind::*;

    let message = match error.kind() {
        UnexpectedCharacter { character: '`' } => {
            "remove the Markdown code fence, or put the value in quotes"
        }
        SimpleKeyExpected | InvalidSimpleKey => "expected a key, a colon and a space",
        // The parser's own message quotes the character.
        UnexpectedCharacter { .. } => {
            "this character is not allowed here; put the value in double quotes"
        }
        RecursionLimitExceeded => &too_deep(),
        UnknownAnchor => {
            "this alias has no anchor before it; put a value that starts with `*` in quotes"
        }
        MappingValueNotAllowed => {
            "a key cannot start here; check the indentation, or put a value with `: ` in quotes"
        }
        ExpectedDocumentStart => "text follows the end of the document; check the indentation",
        ExpectedBlockMappingKey => "expected a key; check the indentation",
        TabInBlockIndentation
        | TabInIndentation
        | TabInPlainScalar
        | TabAtBlockScalarStart
        | TabNotAllowed => "YAML is indented with spaces, not tabs",
        other => &other.to_string(),
    };
    Position::from(error.marker()).error(message)
}
