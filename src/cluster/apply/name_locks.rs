//! A resource that is renamed without `moved` is destroyed and created in one apply, in no order.
//! If the create came first and found the name taken, the destroy must not then take the object.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::kube::ObjectRef;
use crate::terraform::Diagnostic;

/// For each name, whether a create of it has failed in this apply.
#[derive(Default)]
pub struct NameLocks(Mutex<HashMap<String, Arc<Mutex<bool>>>>);

impl NameLocks {
    /// Keeps every other create and delete of the name waiting.
    pub async fn lock(&self, reference: &ObjectRef) -> OwnedMutexGuard<bool> {
        let name = format!("{} {} {reference}", reference.cluster, reference.kind.name);
        let slot = self.0.lock().await.entry(name).or_default().clone();
        slot.lock_owned().await
    }

    pub async fn lock_for_delete(
        &self,
        reference: &ObjectRef,
    ) -> Result<OwnedMutexGuard<bool>, Diagnostic> {
        let create_failed = self.lock(reference).await;
        if *create_failed {
            let refusal = Diagnostic::error(
                format!("{} {reference} was not deleted", reference.kind.name),
                "Another resource in this apply tried to create an object of the same name, so the \
                 configuration still needs it.",
            );
            return Err(refusal.advise(
                "If the resource was renamed, add a moved block. Otherwise destroy it in a \
                 separate apply.",
            ));
        }
        Ok(create_failed)
    }
}
