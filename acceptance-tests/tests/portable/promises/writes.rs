//! The promise that nothing is written that the plan did not show, and that success wrote it all.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::model::{Form, ResourceType};
use super::shown::{Change, value_of};
use super::snapshot::{Leaves, Object, Snapshot, leaves};
use super::state::State;

/// One apply, as Rancher saw it.
pub struct Writes<'a> {
    pub changes: &'a [Change<'a>],
    /// The addresses that Terraform reported as done.
    pub done: &'a BTreeSet<String>,
    pub state: &'a State,
    pub when_planned: &'a Snapshot,
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
}

/// What a plan lets an apply do to one object.
#[derive(Default)]
struct Licence<'a> {
    /// New values by pointer. A null is a removal.
    values: Leaves,
    /// Arguments that were unknown in the plan, and that no finished apply has made known.
    open: Vec<&'a str>,
}

impl Writes<'_> {
    pub fn broken(&self) -> Vec<String> {
        let mut broken = Vec::new();
        for (key, old) in &self.before.objects {
            let change = (self.changes.iter()).find(|change| change.key().as_ref() == Some(key));
            let is_doomed = change.is_some_and(|change| change.does("delete"));
            let is_done = change.is_some_and(|change| self.is_done(change));
            let Some(new) = self.after.objects.get(key).filter(|new| new.uid == old.uid) else {
                broken.extend((!is_doomed).then(|| format!("unplanned write: {key} was deleted")));
                continue;
            };
            if is_doomed {
                broken.extend(is_done.then(|| format!("not applied: {key} still exists")));
                continue;
            }
            let licence = change
                .map(|change| self.licence(change))
                .unwrap_or_default();
            let count = broken.len();
            broken.extend(licence.excess(key, old, new));
            broken.extend(licence.shortfall(key, new).filter(|_| is_done));
            if let Some(change) = change.filter(|_| broken.len() > count) {
                let (differences, warnings) = (change.differences(), &change.warnings);
                broken.push(format!(
                    "The plan had {differences:#?}, and warned {warnings:#?}"
                ));
            }
        }
        broken.extend(self.creations());
        broken
    }

    fn is_done(&self, change: &Change) -> bool {
        self.done.contains(&change.resource.address)
    }

    fn creations(&self) -> Vec<String> {
        let (mut broken, mut unclaimed) = (Vec::new(), BTreeMap::<_, isize>::new());
        let is_new = |object: &&Object| {
            self.before
                .objects
                .values()
                .all(|old| old.uid != object.uid)
        };
        for object in self.after.objects.values().filter(is_new) {
            *unclaimed.entry(object.ty).or_default() += 1;
        }
        for change in self.changes.iter().filter(|change| change.does("create")) {
            let (ty, address) = (change.resource.ty, &change.resource.address);
            *unclaimed.entry(ty).or_default() -= 1;
            if !self.is_done(change) || ty == ResourceType::Sync {
                continue;
            }
            let key = self.state.key(address).unwrap_or_default();
            match self.after.objects.get(&key).filter(is_new) {
                Some(object) => broken.extend(self.licence(change).shortfall(&key, object)),
                None => broken.push(format!("not applied: {address} was not created")),
            }
        }
        let extra = unclaimed.into_iter().filter(|(_, count)| *count > 0);
        broken.extend(extra.map(|(ty, count)| format!("unplanned write: {count} more of {ty:?}")));
        broken
    }

    fn licence<'a>(&self, change: &Change<'a>) -> Licence<'a> {
        let state = self.state.attributes(&change.resource.address);
        let seen = change
            .key()
            .and_then(|key| self.when_planned.objects.get(&key));
        let is_update = change.does("update");
        let mut licence = Licence::default();
        for field in &change.resource.fields {
            let Some(pointer) = &field.stored else {
                continue;
            };
            let new = match (change.is_unknown(field), self.is_done(change)) {
                (false, _) => value_of(field, &change.after),
                (true, true) => value_of(field, state),
                (true, false) => {
                    licence.open.push(pointer);
                    continue;
                }
            };
            let old = value_of(field, &change.before);
            // In a new block, a `false` that is written out replaces what another writer has set,
            // even under `ignore_changes`, which has no prior value to put in its place.
            let is_written_out = old.is_null() && !new.is_null() && *new == field.value;
            let is_same = leaves(pointer, old) == leaves(pointer, new) && !is_written_out;
            if is_update && (is_same || (new.is_null() && change.leaves_alone(field))) {
                continue;
            }
            let mut values = leaves(pointer, &field.as_stored(new));
            values.entry(pointer.clone()).or_default();
            if field.form == Form::Yaml {
                // The plan shows these key by key.
                let was_set = old.as_str().is_some_and(|text| !text.is_empty());
                let seen = seen.iter().flat_map(|object| &object.leaves);
                for (leaf, value) in seen.filter(|(leaf, _)| leaf.starts_with(pointer)) {
                    if values.entry(leaf.clone()).or_default() == value && was_set {
                        values.remove(leaf);
                    }
                }
            }
            licence.values.extend(values);
        }
        licence
    }
}

impl Licence<'_> {
    fn excess(&self, key: &str, old: &Object, new: &Object) -> Vec<String> {
        let pointers = BTreeSet::from_iter(old.leaves.keys().chain(new.leaves.keys()));
        let excess = |pointer: &String| {
            let [old, new] = [old, new].map(|object| at(object, pointer));
            let is_allowed = old == new
                || self.values.get(pointer) == Some(new)
                || self.open.iter().any(|open| pointer.starts_with(open))
                || is_bookkeeping(pointer, old);
            (!is_allowed)
                .then(|| format!("unplanned write: {key} {pointer} went from {old} to {new}"))
        };
        pointers.into_iter().filter_map(excess).collect()
    }

    fn shortfall(&self, key: &str, object: &Object) -> impl Iterator<Item = String> {
        self.values.iter().filter_map(move |(pointer, planned)| {
            let stored = at(object, pointer);
            (stored != planned)
                .then(|| format!("not applied: {key} {pointer} is {stored}, not {planned}"))
        })
    }
}

fn at<'a>(object: &'a Object, pointer: &str) -> &'a Value {
    object.leaves.get(pointer).unwrap_or(&Value::Null)
}

/// The provider's own annotations, and what Rancher's controllers add. They take nothing away.
fn is_bookkeeping(pointer: &str, old: &Value) -> bool {
    pointer.starts_with("/metadata/annotations/terraform-provider-rke2~1")
        || pointer.ends_with("/dynamicSchemaSpec")
        || (old.is_null() && pointer.starts_with("/metadata/") && pointer.contains("cattle.io"))
}
