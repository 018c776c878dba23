//! What this plan or apply does with the other groups.
//!
//! Terraform destroys a cluster after its groups, and tells none of them that it will. The sign is
//! that the groups which hold etcd are destroyed too, at about the same time.

use std::collections::BTreeSet;

use tokio::sync::watch;

use super::schema::{self, NAME};
use crate::hcl::private::Binding;
use crate::terraform::{Diagnostic, Result, Value};

#[derive(Default)]
pub struct OtherGroups(watch::Sender<Notes>);

#[derive(Default)]
struct Notes {
    created: Vec<Value>,
    /// Those whose destroy would remove nodes.
    destroyed: Vec<Value>,
    leaving: BTreeSet<String>,
}

impl OtherGroups {
    /// Of a create and a destroy of one group, whichever is planned second is refused.
    pub fn note_create(&self, planned: &Value) -> Result {
        (self.0).send_modify(|notes| notes.created.push(planned.clone()));
        refuse_rename(planned, &self.0.borrow().destroyed)
    }

    pub fn note_destroy(&self, state: &Value) -> Result {
        (self.0).send_modify(|notes| notes.destroyed.push(state.clone()));
        refuse_rename(state, &self.0.borrow().created)
    }

    pub fn note_leaving(&self, instances: &BTreeSet<String>) {
        (self.0).send_modify(|notes| notes.leaving.extend(instances.iter().cloned()));
    }

    /// The instances of the groups that are destroyed.
    pub fn leaving(&self) -> BTreeSet<String> {
        self.0.borrow().leaving.clone()
    }

    /// Whether the cluster may get a new group, and so be meant to stay.
    pub fn adds_to(&self, cluster: &Binding) -> bool {
        (self.0.borrow().created.iter()).any(|one| may_join(one, cluster))
    }

    /// Asks again after each note. `wait_for` would hold the lock that `is_met` takes.
    pub async fn until(&self, is_met: impl Fn() -> bool) {
        let mut notes = self.0.subscribe();
        while !is_met() && notes.changed().await.is_ok() {}
    }
}

/// A `cluster_id` that is not known yet may be this cluster's.
pub fn may_join(group: &Value, cluster: &Binding) -> bool {
    let id = group.get("cluster_id");
    id.is_unknown() || cluster.is_named_by(id)
}

fn refuse_rename(group: &Value, others: &[Value]) -> Result {
    let is_same = |other: &Value| {
        let regions = schema::region(group).zip(schema::region(other));
        other.get(NAME) == group.get(NAME) && regions.is_none_or(|(one, other)| one == other)
    };
    if !others.iter().any(is_same) {
        return Ok(());
    }
    let name = group.get(NAME).text();
    Err(Diagnostic::error(
        format!("Node group {name} is both destroyed and created"),
        "Destroying its old resource would drain and remove its nodes. If the resource has only \
         been renamed, keep it with a moved block:\n\n  moved {\n    from = \
         rke2_node_group.OLD_NAME\n    to   = rke2_node_group.NAME\n  }",
    ))
}
