//! A planned change as something that can be made to any copy of the cluster.

use super::Known;
use crate::fields;
use crate::kube::Object;
use crate::spec::{self, injected};
use crate::terraform::Value;

pub struct Edit<'a> {
    prior: &'a Value,
    intent: Value,
    /// The change as the plan shows it, which rests on nothing but state and configuration.
    pub shown: Transition,
}

/// A cluster before and after a change.
pub struct Transition {
    pub before: Object,
    pub after: Object,
}

impl<'a> Edit<'a> {
    pub fn new(prior: &'a Known, planned: &Value) -> Self {
        let intent = fields::intent(
            spec::FIELDS,
            &prior.value,
            planned,
            prior.private.tracking.owned(),
        );
        let before = spec::encode(&prior.value);
        let after = edited(&prior.value, &intent, &before);
        Self {
            prior: &prior.value,
            intent,
            shown: Transition { before, after },
        }
    }

    /// The same change, made to the cluster as it is now.
    pub fn on(&self, live: &Object) -> Transition {
        Transition {
            before: live.clone(),
            after: edited(self.prior, &self.intent, live),
        }
    }
}

fn edited(prior: &Value, intent: &Value, cluster: &Object) -> Object {
    let mut edited = cluster.clone();
    fields::write(spec::FIELDS, prior, intent, &mut edited.0);
    injected::keep_managed_values(&mut edited, cluster);
    edited
}

impl Transition {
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
