//! A cluster's object before and after a change.

use super::manifest::{self, Contents};
use super::pointer::{GLOBAL, MANIFEST, SELECTED};
use crate::kube::Object;

#[cfg_attr(test, derive(Debug))]
pub struct Change {
    pub before: Object,
    pub after: Object,
}

impl Change {
    pub fn new(before: Object, after: Object) -> Self {
        Self { before, after }
    }

    pub fn none(cluster: &Object) -> Self {
        Self::new(cluster.clone(), cluster.clone())
    }

    pub fn sides(&self) -> [&Object; 2] {
        [&self.before, &self.after]
    }

    pub fn is_empty(&self) -> bool {
        self.before == self.after
    }

    pub fn changes(&self, pointer: &str) -> bool {
        self.before.at(pointer) != self.after.at(pointer)
    }

    /// Whether the global config or a selector config changes.
    pub fn changes_configs(&self) -> bool {
        self.changes(GLOBAL) || self.changes(SELECTED)
    }

    pub fn manifests(&self) -> [Contents; 2] {
        self.sides()
            .map(|side| manifest::contents(side.text(MANIFEST)))
    }

    pub fn texts(&self, pointer: &str) -> (&str, &str) {
        (self.before.text(pointer), self.after.text(pointer))
    }
}
