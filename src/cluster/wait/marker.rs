//! The mark of a write that its apply waits for. A killed apply saves no state, so only the object
//! itself can tell the next plan that the wait was not finished.

use std::fmt::Display;

use jiff::Timestamp;

use crate::cluster::plan::Addons;
use crate::cluster::spec::ReferencedObject;
use crate::kube::Object;
use crate::rancher::ControlPlane;

const ANNOTATION: &str = "terraform-provider-rke2/awaited";

pub struct RolloutMarker(String);

impl RolloutMarker {
    pub fn random() -> Self {
        Self(format!("{:016x}", fastrand::u64(..)))
    }

    /// With the add-ons or the machine templates that the wait covers, so that a later apply can go
    /// on with it.
    pub fn naming(&self, details: &impl Display) -> Self {
        Self(format!("{} {details}", self.0).trim_end().into())
    }

    /// What an object's marker says after its id.
    pub fn details(object: &Object) -> &str {
        Self::on(object).split_once(' ').unwrap_or_default().1
    }

    pub fn addons_of(cluster: &Object) -> Addons {
        Addons::parse(Self::on(cluster))
    }

    /// Marks `target`, unless there is nothing to write.
    pub fn put(&self, live: &Object, target: &mut Object) {
        if live != target {
            target.set_annotation(ANNOTATION, &self.0);
        }
    }

    /// Empty if no write of the object was waited for.
    pub fn on(object: &Object) -> &str {
        object.annotation(ANNOTATION)
    }
}

/// The note on a control plane that makes Rancher's planner read a Secret again.
pub const WOKEN_FOR: &str = "terraform-provider-rke2/woken-for";

/// `marker` is that of the write which Rancher's planner should deliver.
pub fn trigger_note(object: &ReferencedObject, marker: &str) -> String {
    format!("{} at {} {marker}", object.reference, Timestamp::now())
}

/// A cluster looks the same whether its nodes have new content or its planner never read it.
pub fn was_triggered(plane: &ControlPlane, object: &ReferencedObject, marker: &str) -> bool {
    let note = plane.annotation(WOKEN_FOR);
    note.starts_with(&format!("{} at ", object.reference)) && note.ends_with(marker)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::spec::ReferencedKind;
    use crate::rancher::secret::SECRET;

    #[test]
    fn a_note_counts_only_for_its_own_write() {
        let secret = |name| ReferencedObject {
            kind: ReferencedKind::Secret,
            reference: SECRET.named("fleet-default", name),
        };
        let mut plane = ControlPlane::default();
        assert!(!was_triggered(&plane, &secret("a"), ""));
        (plane.0).set_annotation(WOKEN_FOR, &trigger_note(&secret("a"), "0001"));
        assert!(was_triggered(&plane, &secret("a"), "0001"));
        assert!(!was_triggered(&plane, &secret("a"), "0002"));
        assert!(!was_triggered(&plane, &secret("b"), "0001"));
    }
}
