//! The one form of a change.

use crate::kube::Object;

/// A cluster before and after a change.
#[cfg_attr(test, derive(Debug))]
pub struct Change {
    pub before: Object,
    pub after: Object,
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.before == self.after
    }

    pub fn changes(&self, pointer: &str) -> bool {
        self.before.at(pointer) != self.after.at(pointer)
    }

    /// The text at a pointer, before and after.
    pub fn texts(&self, pointer: &str) -> (&str, &str) {
        (self.before.text(pointer), self.after.text(pointer))
    }
}
