//! A document before its aliases are expanded, so that a bomb is measured without being built.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value as Json;

use super::scalar::Scalar;

/// Shared between an anchor and its aliases.
pub(super) struct Node {
    pub content: Content,
    pub size: Size,
}

pub(super) enum Content {
    Scalar(Scalar),
    Sequence(Vec<Rc<Node>>),
    Mapping(Entries),
}

pub(super) type Entries = BTreeMap<String, Rc<Node>>;

impl Node {
    pub fn to_json(&self) -> Json {
        match &self.content {
            Content::Scalar(scalar) => scalar.to_json(),
            Content::Sequence(items) => items.iter().map(|item| item.to_json()).collect(),
            Content::Mapping(entries) => entries.iter().map(|(k, v)| (k, v.to_json())).collect(),
        }
    }
}

/// How large a node is once its aliases are expanded.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub values: usize,
    pub bytes: usize,
    pub depth: usize,
}

impl Size {
    pub const EMPTY_COLLECTION: Self = Self {
        values: 1,
        bytes: 0,
        depth: 1,
    };

    pub fn of_scalar(text: &str) -> Self {
        Self {
            values: 1,
            bytes: text.len(),
            depth: 0,
        }
    }

    pub fn include(&mut self, child: Self) {
        self.values += child.values;
        self.bytes += child.bytes;
        self.depth = self.depth.max(child.depth + 1);
    }
}
