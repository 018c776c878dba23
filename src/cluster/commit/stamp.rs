//! The mark of a write that its apply waits for. A killed apply saves no state, so only the object
//! itself can tell the next plan that the wait was not finished.

use crate::kube::Object;

const ANNOTATION: &str = "terraform-provider-rke2/awaited";

pub struct Stamp(String);

impl Stamp {
    pub(super) fn random() -> Self {
        Self(format!("{:016x}", fastrand::u64(..)))
    }

    /// Marks `target`, unless there is nothing to write.
    pub(super) fn put(&self, live: &Object, target: &mut Object) {
        if live != target {
            target.set_annotation(ANNOTATION, &self.0);
        }
    }

    /// Empty if no write of the object was waited for.
    pub fn on(object: &Object) -> &str {
        object.annotation(ANNOTATION)
    }
}
