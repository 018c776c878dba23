//! Waiting until a deleted object is gone.

use crate::kube::{Error, Object, ObjectRef, WaitFor, WaitStatus};
use crate::rancher::Rancher;

pub async fn await_deletion(
    rancher: &Rancher,
    reference: &ObjectRef,
    uid: &str,
    reason: impl Fn(Object) -> String + Sync,
) -> Result<(), Error> {
    let look = || async {
        let found = rancher.find(reference).await?;
        let left = found.unless_recreated(|it| it.uid() == uid).certain()?;
        Ok(left.map_or(WaitStatus::Done(()), |left| {
            WaitStatus::pending(WaitFor::Deletion, reason(left).trim())
        }))
    };
    rancher
        .until(&format!("the deletion of {reference}"), look)
        .await
}

/// The usual reason why an object is not gone yet.
pub fn held_by_finalizers(left: Object) -> String {
    let finalizers = Vec::from_iter(left.finalizers());
    format!("it is held by the finalizers {finalizers:?}")
}
