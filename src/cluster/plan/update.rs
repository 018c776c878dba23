//! Everything that one update asks of a cluster. The plan checks it, and the apply makes it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::effects::{Effect, PoolChange, RancherInfo, pool_changes};
use super::{ApplyOptions, DrainPlan};
use crate::cluster::spec::operations::blocks;
use crate::cluster::spec::{self, Change, FIELDS, Impact, Operation, Request, injected, sealed};
use crate::cluster::state::ClusterState;
use crate::fields::{self, Owned, Removals, untracked};
use crate::kube::{Object, ObjectRef};
use crate::rancher::Pool;
use crate::terraform::Value;

pub struct ClusterUpdate<'a> {
    pub reference: ObjectRef,
    pub planned: &'a Value,
    /// The planned values that the configuration sets.
    pub configured: &'a Value,
    pub edit: SpecEdit<'a>,
    pub requests: Vec<Request>,
    pub options: ApplyOptions,
    /// The last manifest that Rancher was seen to hold and that parses, or its outline.
    pub readable_manifest: Option<String>,
}

impl ClusterUpdate<'_> {
    pub fn rotates(&self) -> bool {
        self.requests.iter().any(|one| one.operation.is_rotation())
    }

    pub fn restores(&self) -> bool {
        (self.requests.iter()).any(|one| one.operation == Operation::Restore)
            || blocks::of(self.planned, Operation::Restore).has_unknown()
    }

    /// What the pre-flight check is to look at. A restore replaces all that it would read, and must
    /// never be held back.
    pub fn drain_plan(
        &self,
        change: &Change,
        effects: &[Effect],
        state: &ClusterState,
        rancher_info: &RancherInfo,
    ) -> Option<DrainPlan> {
        let has = |operation| self.requests.iter().any(|one| one.operation == operation);

        let disrupts = effects
            .iter()
            .any(|effect| !effect.is_side_effect() && effect.impact() >= Impact::Restart);
        (disrupts && !self.restores() && state.may_have_machines()).then(|| DrainPlan {
            takes_snapshot: self.options.snapshots_before(change) || has(Operation::Snapshot),
            ..DrainPlan::of_edit(change, effects, state, rancher_info)
        })
    }
}

/// A planned change of arguments, as something that can be made to any copy of the cluster.
pub struct SpecEdit<'a> {
    state: Cow<'a, Value>,
    planned: &'a Value,
    was_owned: &'a Owned,
    prior: Value,
    desired: Value,
    /// The change as the plan knows it, which rests on nothing but state and configuration.
    pub planned_change: Change,
}

impl<'a> SpecEdit<'a> {
    /// `others` has the blocks that Rancher holds and `state` lacks. The two [`Owned`] say what the
    /// configuration set before, and what it sets now.
    pub fn new(
        state: &'a Value,
        others: &Json,
        autoscaled_sizes: &BTreeMap<String, i64>,
        planned: &'a Value,
        was_owned: &'a Owned,
        is_owned: &Owned,
    ) -> Self {
        let mut desired = fields::intent(FIELDS, state, planned, was_owned);
        keep_manifest_if_unknown(&mut desired, state, planned);
        let sized = with_sizes_of_freed_pools(state, &desired, autoscaled_sizes);
        let (state, mut others) = (sized.as_ref(), others.clone());
        if !others.is_null() {
            let known = [state, &desired].map(|value| spec::encode(value).0);
            sealed::open(&mut others, state.get("name").text(), known);
        }
        let whole = untracked::join(FIELDS, state, &fields::read_all(FIELDS, &others));
        let prior = untracked::reveal_replaced(FIELDS, state, planned, &whole, is_owned);
        let planned_change = made_to(spec::encode(&whole), &prior, &desired);
        Self {
            state: sized,
            planned,
            was_owned,
            prior,
            desired,
            planned_change,
        }
    }

    /// The same change, made to the cluster as it is now.
    pub fn on(&self, live: &Object) -> Change {
        let mut change = made_to(live.clone(), &self.prior, &self.desired);
        injected::keep_moved_cloud_configs(&mut change.after, live, &self.planned_change.before);
        change
    }

    /// The arguments in which the edit would undo what another writer has done to `live`.
    pub fn overwritten_in(&self, live: &Object) -> Vec<String> {
        let expected = &self.planned_change.before;
        let mut seen = Object(injected::hide(live, expected));
        if injected::lacks_only_dropped_args(&seen, expected) {
            injected::keep_api_server_args(&mut seen, expected);
        }
        let refreshed = fields::refresh(FIELDS, &self.prior, &seen.0);
        fields::conflicts(FIELDS, [&self.prior, &self.desired, &refreshed])
    }

    /// The arguments that the plan showed as going, and that are still in `stored`.
    pub fn surviving_in(&self, stored: &Object) -> Vec<String> {
        let removals = Removals {
            prior: &self.state,
            planned: self.planned,
            intent: &self.desired,
            owned: self.was_owned,
        };
        let stored = injected::hide(stored, &spec::encode(&self.desired));
        removals.surviving(FIELDS, &fields::read_all(FIELDS, &stored))
    }

    /// What Terraform's diff says of the pools. There, one that state lacks looks new.
    pub fn pools_in_diff(&self) -> Vec<(String, PoolChange)> {
        let in_state = spec::encode(&self.state);
        pool_changes(&made_to(in_state, &self.prior, &self.desired))
    }
}

/// A pool that stops being autoscaled goes from the autoscaler's size back to its `quantity`.
fn with_sizes_of_freed_pools<'a>(
    state: &'a Value,
    desired: &Value,
    sizes: &BTreeMap<String, i64>,
) -> Cow<'a, Value> {
    if sizes.is_empty() {
        return Cow::Borrowed(state);
    }
    let (sides, mut state) = ([state, desired].map(spec::encode), state.clone());
    let pools = state
        .block_mut("rke_config")
        .and_then(|it| it.get_mut("machine_pools"));
    for pool in pools.into_iter().flat_map(Value::items_mut) {
        let name = pool.get("name").text();
        let is_autoscaled = |side| Pool::find(side, name).map(|pool| pool.is_autoscaled());
        let is_freed = sides.each_ref().map(is_autoscaled) == [Some(true), Some(false)];
        if let Some(size) = sizes.get(name).filter(|_| is_freed) {
            pool.set("quantity", Value::Int(*size));
        }
    }
    Cow::Owned(state)
}

fn made_to(before: Object, prior: &Value, desired: &Value) -> Change {
    let mut after = before.clone();
    fields::write(FIELDS, prior, desired, &mut after.0);
    injected::keep_managed_values(&mut after, &before);
    injected::keep_blank_selectors(&mut after, &before);
    Change { before, after }
}

/// An object that leaves a known text may be on its way to an unknown one, and so not be deleted.
fn keep_manifest_if_unknown(desired: &mut Value, state: &Value, planned: &Value) {
    const TEXTS: [&str; 2] = ["additional_manifest", "manifests"];
    let [state, planned] = [state, planned].map(|value| value.block("rke_config"));
    if TEXTS.iter().any(|name| planned.get(name).has_unknown())
        && let Some(desired) = desired.block_mut("rke_config")
    {
        for name in TEXTS {
            desired.set(name, state.get(name).clone());
        }
    }
}
