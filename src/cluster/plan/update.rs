//! A planned change of arguments, as something that can be made to any copy of the cluster.

use serde_json::Value as Json;

use super::Change;
use super::impact::{PoolChange, pool_changes};
use super::spec::{self, FIELDS, injected, sealed};
use crate::fields::{self, Owned, untracked};
use crate::kube::Object;
use crate::terraform::Value;

pub struct Edit<'a> {
    state: &'a Value,
    /// What the change starts from.
    prior: Value,
    intent: Value,
    /// The change as the plan knows it, which rests on nothing but state and configuration.
    pub shown: Change,
}

impl<'a> Edit<'a> {
    /// `others` has the blocks that Rancher holds and `state` lacks. The two [`Owned`] say what the
    /// configuration set before, and what it sets now.
    pub fn new(
        (state, others): (&'a Value, &Json),
        planned: &Value,
        [was_owned, is_owned]: [&Owned; 2],
    ) -> Self {
        let mut intent = fields::intent(FIELDS, state, planned, was_owned);
        keep_manifest_if_unknown(&mut intent, state, planned);
        let mut others = others.clone();
        if !others.is_null() {
            let known = [state, &intent].map(|value| spec::encode(value).0);
            sealed::open(&mut others, state.get("name").text(), known);
        }
        let whole = untracked::join(FIELDS, state, &fields::read_all(FIELDS, &others));
        let prior = untracked::reveal_replaced(FIELDS, state, planned, &whole, is_owned);
        let shown = made_to(spec::encode(&whole), &prior, &intent);
        Self {
            state,
            prior,
            intent,
            shown,
        }
    }

    /// The same change, made to the cluster as it is now.
    pub fn on(&self, live: &Object) -> Change {
        let mut change = made_to(live.clone(), &self.prior, &self.intent);
        injected::keep_moved_cloud_configs(&mut change.after, live, &self.shown.before);
        change
    }

    /// The arguments in which the edit would undo what another writer has done to `live`.
    pub fn overwritten_in(&self, live: &Object) -> Vec<String> {
        let expected = &self.shown.before;
        let mut seen = Object(injected::hide(live, expected));
        if injected::lacks_only_dropped_args(&seen, expected) {
            injected::keep_api_server_args(&mut seen, expected);
        }
        let refreshed = fields::refresh(FIELDS, &self.prior, &seen.0);
        fields::conflicts(FIELDS, [&self.prior, &self.intent, &refreshed])
    }

    /// What Terraform's diff says of the pools. There, one that state lacks looks new.
    pub fn pools_in_diff(&self) -> Vec<(String, PoolChange)> {
        pool_changes(&made_to(
            spec::encode(self.state),
            &self.prior,
            &self.intent,
        ))
    }
}

fn made_to(before: Object, prior: &Value, intent: &Value) -> Change {
    let mut after = before.clone();
    fields::write(FIELDS, prior, intent, &mut after.0);
    injected::keep_managed_values(&mut after, &before);
    injected::keep_blank_selectors(&mut after, &before);
    Change { before, after }
}

/// An object that leaves a known text may be on its way to an unknown one, and so not be deleted.
fn keep_manifest_if_unknown(intent: &mut Value, state: &Value, planned: &Value) {
    const TEXTS: [&str; 2] = ["additional_manifest", "manifests"];
    let [state, planned] = [state, planned].map(|value| value.block("rke_config"));
    if TEXTS.iter().any(|name| planned.get(name).has_unknown())
        && let Some(intent) = intent.block_mut("rke_config")
    {
        TEXTS
            .into_iter()
            .for_each(|name| intent.set(name, state.get(name).clone()));
    }
}
