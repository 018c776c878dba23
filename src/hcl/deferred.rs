//! Rollouts that a dead node blocks, when a resource that depends on the cluster can replace it.
//!
//! Terraform applies that resource only once the cluster has succeeded. So the cluster's wait is
//! deferred, and each such resource gets an update that resumes it. The last of them cannot defer
//! it, and so fails the apply unless the rollout finishes.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::cluster::apply::Applier;
use crate::cluster::plan::{ApplyOptions, Deferrable, HealthCheck};
use crate::kube::ObjectRef;
use crate::terraform::{Diagnostics, Result};

#[derive(Default)]
pub struct DeferredRollouts {
    /// The resources that have yet to take their turn, in this plan or this apply.
    pending: Mutex<Deferrable>,
    /// By cluster, of the resource that has left its wait to them.
    health_checks: Mutex<BTreeMap<String, HealthCheck>>,
}

impl DeferredRollouts {
    /// For the plan of an update, which Terraform makes before it reads or applies its dependents.
    pub fn expect(&self, options: &ApplyOptions) {
        let mut pending = lock(&self.pending);
        for (cluster, owners) in &options.deferrable {
            let all = pending.entry(cluster.clone()).or_default();
            all.extend(owners.iter().cloned());
            lock(&self.health_checks).insert(cluster.clone(), options.health_check.clone());
        }
    }

    /// `owner` is a held machine's name, or a node group's annotation.
    pub fn awaits(&self, cluster: &ObjectRef, owner: &str) -> bool {
        let pending = lock(&self.pending);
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
            let mut pending = lock(&self.pending);
            let owners = pending.get_mut(&cluster.to_string());
            if !owners.is_some_and(|owners| owners.remove(owner)) {
                return Ok(());
            }
            pending.clone()
        };
        let health_check = lock(&self.health_checks).get(&cluster.to_string()).cloned();
        let options = ApplyOptions {
            deferrable,
            health_check: health_check.unwrap_or_default(),
            ..ApplyOptions::default().after(true)
        };
        applier.resume_cluster(cluster, &options, diagnostics).await
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
