//! Rollouts that a dead node blocks, when a resource that depends on the cluster can replace it.
//!
//! Terraform applies that resource only once the cluster has succeeded. So the cluster's wait is
//! deferred, and each such resource gets an update that resumes it. The last of them cannot defer
//! it, and so fails the apply unless the rollout finishes.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::cluster::apply::Applier;
use crate::cluster::plan::{ApplyOptions, Deferrable};
use crate::kube::ObjectRef;
use crate::terraform::{Diagnostics, Result};

/// The resources that have yet to take their turn, in this plan or this apply.
#[derive(Default)]
pub struct DeferredRollouts(Mutex<Deferrable>);

impl DeferredRollouts {
    /// For the plan of an update, which Terraform makes before it reads or applies its dependents.
    pub fn expect(&self, options: &ApplyOptions) {
        let mut pending = self.pending();
        for (cluster, owners) in &options.deferrable {
            let all = pending.entry(cluster.clone()).or_default();
            all.extend(owners.iter().cloned());
        }
    }

    /// `owner` is a held machine's name, or a node group's annotation.
    pub fn awaits(&self, cluster: &ObjectRef, owner: &str) -> bool {
        let pending = self.pending();
        (pending.get(&cluster.to_string())).is_some_and(|owners| owners.contains(owner))
    }

    /// Goes on with the wait, if it was left to `owner`, which has now done what it can.
    pub async fn resume(
        &self,
        applier: &Applier,
        cluster: &ObjectRef,
        owner: &str,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        let deferrable = {
            let mut pending = self.pending();
            let owners = pending.get_mut(&cluster.to_string());
            if !owners.is_some_and(|owners| owners.remove(owner)) {
                return Ok(());
            }
            pending.clone()
        };
        let options = ApplyOptions {
            deferrable,
            ..ApplyOptions::default().after(true)
        };
        applier.resume_cluster(cluster, &options, diagnostics).await
    }

    fn pending(&self) -> MutexGuard<'_, Deferrable> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
