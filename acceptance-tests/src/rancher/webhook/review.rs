//! What the mutator and the validator are asked, and how they refuse.
//!
//! Follows `pkg/admission/admission.go` in rancher/webhook.

use serde_json::Value;

use crate::rancher::json::NO_CREATOR_RBAC;
use crate::rancher::kube::Kube;
use crate::rancher::profile::Behaviour;

/// One write that awaits admission.
pub(super) struct Review<'a> {
    pub kube: &'a Kube,
    pub user: &'a str,
    pub is_cluster: bool,
    pub is_create: bool,
    pub dry_run: bool,
    /// The feature for an agent's priority class and disruption budget.
    pub is_scheduling_on: bool,
    pub old: &'a Value,
    pub new: &'a Value,
}

impl Review<'_> {
    pub fn has(&self, behaviour: Behaviour) -> bool {
        self.kube.profile.has(behaviour)
    }

    pub fn has_no_creator(&self) -> bool {
        self.has(Behaviour::WebhookAllowsNoCreator)
            && !self.new["metadata"]["annotations"][NO_CREATOR_RBAC].is_null()
    }

    /// The new value at a JSON pointer, if it is set and differs from the old one.
    pub fn changed(&self, pointer: &str) -> Option<&Value> {
        self.new
            .pointer(pointer)
            .filter(|new| !new.is_null() && *new != "" && Some(*new) != self.old.pointer(pointer))
    }
}

/// A status code and message. With 500 the webhook itself fails, rather than denying the request.
pub(super) struct Refusal(pub u16, pub String);

pub(super) type Admission = Result<(), Refusal>;

pub(super) fn require(holds: bool, code: u16, message: impl Into<String>) -> Admission {
    if holds {
        Ok(())
    } else {
        Err(Refusal(code, message.into()))
    }
}
