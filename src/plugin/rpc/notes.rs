//! What one process remembers between calls, to tell a replacement from a create.
//!
//! Terraform tells a provider of no replacement, and of no resource's address. It shows in the
//! order of the calls:
//!
//! | Cause | Calls |
//! | --- | --- |
//! | An argument, `-replace`, `replace_triggered_by` | A plan with the prior state, then one without it that has the first one's private bytes |
//! | A taint | An upgrade and a read of the object, then the plan of a create, and none of the object |
//! | `create_before_destroy`, in the apply | A create, then the plan of a destroy and its delete |

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;

use super::planned::Names;
use crate::plugin::proto::DynamicValue;
use crate::terraform::{Diagnostics, Value};

/// Terraform's calls for one object follow each other at once. One that has had none for this long
/// is taken to be tainted, if a create has its names.
const QUIET: Duration = Duration::from_millis(500);
/// The same where the names are unknown or others, so that the object's own create comes first.
const LONG_QUIET: Duration = Duration::from_secs(3);

/// Of one type of resource. States are kept as they were sent, which is far smaller.
#[derive(Default)]
pub struct Notes {
    unplanned: watch::Sender<Unplanned>,
    first_calls: Mutex<Vec<FirstCall>>,
    created: Mutex<Vec<(Names, Value)>>,
}

#[derive(Default)]
struct Unplanned {
    count: usize,
    objects: Vec<(usize, Loaded)>,
}

/// An object that Terraform has taken from state, and has not planned.
#[derive(Clone, Default)]
pub struct Loaded {
    /// With its id.
    pub names: Names,
    pub state: Option<DynamicValue>,
    /// `None` until it is read, which happens in no apply, and not with `-refresh=false`.
    pub private: Option<Vec<u8>>,
    /// The planned value of the create that has its names.
    pub successor: Option<Value>,
    /// Whether its destroy has been planned.
    pub is_checked: bool,
}

#[derive(Clone)]
pub struct FirstCall {
    pub prior: Option<DynamicValue>,
    /// Whether its destroy has been planned.
    pub is_checked: bool,
    pub warnings: Diagnostics,
}

impl Notes {
    pub fn load(&self, object: Loaded) {
        self.unplanned.send_modify(|unplanned| {
            unplanned.count += 1;
            unplanned.objects.push((unplanned.count, object));
        });
    }

    /// For the next call about an object, which shows that it was not waiting for a create.
    pub fn take(&self, names: &Names) -> Option<Loaded> {
        let mut taken = None;
        self.unplanned.send_modify(|Unplanned { objects, .. }| {
            let position = objects.iter().rposition(|(_, one)| one.names == *names);
            taken = position.map(|position| objects.remove(position).1);
        });
        taken
    }

    /// The tainted objects that a create may replace: those of its names, or else those that no
    /// create has the names of.
    pub async fn tainted(&self, names: &Names, planned: &Value) -> Vec<Loaded> {
        let latest = self.unplanned.borrow().count;
        let is_same = |one: &Loaded| names.are_those_of(&one.names);
        let same = self.left(latest, QUIET, is_same, Some(planned)).await;
        if !same.is_empty() {
            return same;
        }
        // An apply also loads objects that it does not plan, to check their conditions.
        let is_possible = |one: &Loaded| {
            one.successor.is_none() && (one.private.is_some() || names.may_be_those_of(&one.names))
        };
        self.left(latest, LONG_QUIET, is_possible, None).await
    }

    /// The matching objects, up to the `latest`, that get no call within `quiet`.
    async fn left(
        &self,
        latest: usize,
        quiet: Duration,
        matches: impl Fn(&Loaded) -> bool,
        successor: Option<&Value>,
    ) -> Vec<Loaded> {
        let is_left = |(number, one): &(usize, Loaded)| *number <= latest && matches(one);
        let mut changes = self.unplanned.subscribe();
        let all_called = changes.wait_for(|unplanned| !unplanned.objects.iter().any(is_left));
        let mut left = Vec::new();
        if tokio::time::timeout(quiet, all_called).await.is_ok() {
            return left;
        }
        self.unplanned.send_modify(|unplanned| {
            for (_, one) in unplanned.objects.iter_mut().filter(|one| is_left(one)) {
                left.push(one.clone());
                (one.successor, one.is_checked) = (successor.cloned(), true);
            }
        });
        left
    }

    /// Gives the number by which the second call finds it.
    pub fn note_first_call(&self, call: FirstCall) -> usize {
        let mut calls = lock(&self.first_calls);
        calls.push(call);
        calls.len() - 1
    }

    pub fn first_call(&self, number: usize) -> Option<FirstCall> {
        lock(&self.first_calls).get(number).cloned()
    }

    pub fn note_created(&self, names: Names, state: Value) {
        lock(&self.created).push((names, state));
    }

    /// The state of an object that this process has created with those names.
    pub fn created(&self, names: &Names) -> Option<Value> {
        let created = lock(&self.created);
        let found = created.iter().find(|(one, _)| one.are_those_of(names));
        found.map(|(_, state)| state.clone())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
