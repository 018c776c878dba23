//! A planned change as something that can be made to any copy of the cluster.

use super::Known;
use crate::fields::{self, Owned, untracked};
use crate::kube::Object;
use crate::spec::{self, FIELDS, injected};
use crate::terraform::Value;

pub struct Edit<'a> {
    state: &'a Value,
    /// What the change starts from.
    prior: Value,
    intent: Value,
    /// The change as the plan knows it, which rests on nothing but state and configuration.
    pub shown: Transition,
}

/// A cluster before and after a change.
#[cfg_attr(test, derive(Debug))]
pub struct Transition {
    pub before: Object,
    pub after: Object,
}

impl<'a> Edit<'a> {
    pub fn new(known: &'a Known, config: &Value, planned: &Value) -> Self {
        let state = &known.value;
        let intent = fields::intent(FIELDS, state, planned, known.private.tracking.owned());
        let others = fields::read_all(FIELDS, &known.private.untracked);
        let whole = untracked::join(FIELDS, state, &others);
        let prior =
            untracked::reveal_replaced(FIELDS, state, planned, &whole, &Owned::by(FIELDS, config));
        let before = spec::encode(&whole);
        let after = edited(&prior, &intent, &before);
        Self {
            state,
            prior,
            intent,
            shown: Transition { before, after },
        }
    }

    /// The change as Terraform's diff has it, where a pool that state lacks looks new.
    pub fn diffed(&self) -> Transition {
        self.on(&spec::encode(self.state))
    }

    /// The same change, made to the cluster as it is now.
    pub fn on(&self, live: &Object) -> Transition {
        Transition {
            before: live.clone(),
            after: edited(&self.prior, &self.intent, live),
        }
    }
}

fn edited(prior: &Value, intent: &Value, cluster: &Object) -> Object {
    let mut edited = cluster.clone();
    fields::write(FIELDS, prior, intent, &mut edited.0);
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
