//! A resource that is renamed without `moved` is destroyed and created in one apply, in no order.
//! If the create came first and found the name taken, the destroy must not then take the object.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::kube::ObjectRef;
use crate::terraform::Diagnostic;

pub enum Claim {
    Create(ObjectRef),
    Delete(ObjectRef),
}

/// For each name, whether a create of it has failed in this apply.
#[derive(Default)]
pub struct Claims(Mutex<HashMap<String, Arc<Mutex<bool>>>>);

/// Keeps every other create and delete of one name waiting.
pub struct Held {
    is_wanted: OwnedMutexGuard<bool>,
    is_create: bool,
}

impl Claims {
    pub async fn hold(&self, claim: Claim) -> Result<Held, Diagnostic> {
        let (Claim::Create(reference) | Claim::Delete(reference)) = &claim;
        let name = format!("{} {} {reference}", reference.cluster, reference.kind.name);
        let slot = self.0.lock().await.entry(name).or_default().clone();
        let held = Held {
            is_wanted: slot.lock_owned().await,
            is_create: matches!(claim, Claim::Create(_)),
        };
        if *held.is_wanted && !held.is_create {
            let refusal = Diagnostic::error(
                format!("{} {reference} was not deleted", reference.kind.name),
                "Another resource has just failed to create it, so it is still wanted.",
            );
            return Err(refusal.advise(
                "If the resource was renamed, add a moved block. Otherwise destroy it in an apply \
                 of its own.",
            ));
        }
        Ok(held)
    }
}

impl Held {
    pub fn release(mut self, has_failed: bool) {
        *self.is_wanted |= self.is_create && has_failed;
    }
}
