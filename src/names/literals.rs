//! The string literals of Rust source. It is read as tokens, which shows the inside of any macro.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

pub struct Literal {
    pub text: String,
    pub line: usize,
    pub place: Place,
}

#[derive(Clone)]
pub enum Place {
    /// The first argument of this function or method.
    Argument(String),
    /// An index, or a key in `json!`.
    Member,
    Other,
}

#[derive(Default)]
pub struct Source {
    pub literals: Vec<Literal>,
    test_modules: Vec<String>,
}

/// Every Rust file under `directory` that is compiled outside tests.
pub fn sources(directory: &Path) -> Vec<(PathBuf, Source)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(sources(&path));
        } else if path.extension() == Some("rs".as_ref()) {
            let source = Source::parse(&fs::read_to_string(&path).unwrap());
            found.push((path, source));
        }
    }
    let mut tests = Vec::new();
    for (file, source) in &found {
        let children = match file.file_name().unwrap().to_str() {
            Some("lib.rs" | "main.rs" | "mod.rs") => file.with_file_name(""),
            _ => file.with_extension(""),
        };
        tests.extend(source.test_modules.iter().map(|name| children.join(name)));
    }
    found.retain(|(file, _)| !tests.iter().any(|t| file.with_extension("").starts_with(t)));
    found
}

impl Source {
    pub fn parse(code: &str) -> Self {
        let mut source = Self::default();
        source.read(code.parse().unwrap(), Place::Other);
        source
    }

    /// A literal that begins `tokens` stands in the place `first`.
    fn read(&mut self, tokens: TokenStream, first: Place) {
        let tokens = Vec::from_iter(tokens);
        // Groups are spelt without their contents.
        let spelt = Vec::from_iter(tokens.iter().map(|token| match token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => "{}".to_owned(),
            TokenTree::Group(_) => "()".to_owned(),
            other => other.to_string(),
        }));
        let mut in_test = false;
        for (index, token) in tokens.iter().enumerate() {
            let before = |steps| index.checked_sub(steps).map_or("", |at: usize| &spelt[at]);
            match token {
                // The item after `#[cfg(test)]` is passed over.
                _ if in_test => {
                    in_test = !matches!(before(0), ";" | "{}");
                    if (before(2), before(0)) == ("mod", ";") {
                        self.test_modules.push(before(1).to_owned());
                    }
                }
                TokenTree::Group(attribute)
                    if before(1) == "#" || before(2) == "#" && before(1) == "!" =>
                {
                    in_test = attribute.to_string().replace(' ', "") == "[cfg(test)]";
                }
                TokenTree::Group(group) => {
                    let is_index = group.stream().into_iter().count() == 1
                        && before(1).ends_with(|c: char| c.is_alphanumeric() || ")?".contains(c));
                    let place = match group.delimiter() {
                        Delimiter::Bracket if is_index => Place::Member,
                        Delimiter::Parenthesis if before(1) == "from" => {
                            Place::Argument(format!("{}::from", before(4)))
                        }
                        Delimiter::Parenthesis => Place::Argument(before(1).to_owned()),
                        _ => Place::Other,
                    };
                    self.read(group.stream(), place);
                }
                TokenTree::Literal(literal) if before(0).starts_with(['"', 'r']) => {
                    let place = match spelt.get(index + 1) {
                        Some(next) if next == ":" => Place::Member,
                        _ if index == 0 => first.clone(),
                        _ => Place::Other,
                    };
                    let quoted = before(0).trim_start_matches('r').trim_matches('#');
                    let text = quoted[1..quoted.len() - 1].to_owned();
                    let line = literal.span().start().line;
                    self.literals.push(Literal { text, line, place });
                }
                _ => {}
            }
        }
    }
}
