//! The pools that use a machine config: saying what an edit does to them, and waiting until it has.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::common::{counted, failure, listed};
use crate::kube::{Check, Deadline, Error, Object, ObjectRef, text, until};
use crate::rancher::{CLUSTER, Cluster, Pool, Rancher};
use crate::rollout;
use crate::terraform::{Diagnostic, Diagnostics};

/// Rancher reacts to an edit within seconds, unless the pool's frozen schema lacks the option.
const PICKUP: Duration = Duration::from_secs(45);

/// The cluster that a machine config serves, and the names of the pools that use it.
pub struct Users {
    pub cluster: Cluster,
    pools: Vec<String>,
}

impl Users {
    /// `None` if no pool uses the config.
    pub async fn find(
        rancher: &Rancher,
        config: &Object,
        reference: &ObjectRef,
        deadline: &Deadline,
    ) -> Result<Option<Self>, Error> {
        let owners = config.at("/metadata/ownerReferences").as_array();
        let clusters = match owners
            .into_iter()
            .flatten()
            .find(|owner| owner["kind"] == CLUSTER.name)
        {
            Some(owner) => {
                let owner = CLUSTER.named(&reference.namespace, text(&owner["name"]));
                Vec::from_iter(rancher.find(&owner, deadline).await?.map(Cluster))
            }
            // Rancher records the owner late, and not at all while the cluster's spec has an error.
            None => {
                rancher
                    .clusters(Some(&reference.namespace), deadline)
                    .await?
            }
        };
        Ok(clusters
            .into_iter()
            .filter(|cluster| !cluster.is_terminating())
            .find_map(|cluster| {
                let uses_it = |pool: &&Pool<'_>| {
                    pool.machine_config() == (reference.kind.name, reference.name.as_str())
                };
                let pools = Vec::from_iter(
                    cluster
                        .pools()
                        .iter()
                        .filter(uses_it)
                        .map(|pool| pool.name().to_owned()),
                );
                (!pools.is_empty()).then_some(Self { cluster, pools })
            }))
    }

    fn pools(&self) -> impl Iterator<Item = Pool<'_>> {
        self.pools
            .iter()
            .filter_map(|name| Pool::find(&self.cluster, name))
    }

    /// "pools a and b of cluster fleet-default/prod".
    pub fn names(&self) -> String {
        let noun = if self.pools.len() == 1 {
            "pool"
        } else {
            "pools"
        };
        format!(
            "{noun} {} of cluster {}",
            listed(&self.pools),
            self.cluster.reference()
        )
    }

    /// "4 machines of cluster fleet-default/prod: 3 in pool a (etcd) and 1 in pool b (worker)".
    pub async fn machines(&self, rancher: &Rancher, deadline: &Deadline) -> String {
        let machines = rancher.machines(&self.cluster, deadline).await.ok();
        let count = |pool: &Pool<'_>| {
            let seen = machines.iter().flat_map(|machines| machines.staying());
            let seen = seen
                .filter(|machine| machine.pool() == Some(pool.name()))
                .count();
            match &machines {
                Some(machines) if !machines.may_be_incomplete => seen,
                _ => seen.max(pool.quantity()),
            }
        };
        let describe = |pool: Pool<'_>| {
            let roles = Vec::from_iter(pool.roles().iter().map(|role| role.name())).join(", ");
            let paused = if pool.is_paused() {
                "; once it is unpaused"
            } else {
                ""
            };
            format!("{} in pool {} ({roles}{paused})", count(&pool), pool.name())
        };
        let total = counted(self.pools().map(|pool| count(&pool)).sum(), "machine");
        format!(
            "{total} of cluster {}: {}",
            self.cluster.reference(),
            listed(self.pools().map(describe))
        )
    }

    /// The name of each unpaused pool's machine template, which holds a hash of the config.
    pub async fn templates(
        &self,
        rancher: &Rancher,
        deadline: &Deadline,
    ) -> Result<BTreeMap<String, String>, Error> {
        let deployments = rancher.pool_deployments(&self.cluster, deadline).await?;
        let is_active = |name: &str| {
            self.pools()
                .any(|pool| pool.name() == name && !pool.is_paused())
        };
        let ours = deployments.into_iter().filter(|(pool, _)| is_active(pool));
        Ok(ours
            .map(|(pool, deployment)| {
                (
                    pool,
                    deployment
                        .text("/spec/template/spec/infrastructureRef/name")
                        .to_owned(),
                )
            })
            .collect())
    }

    /// Waits until the pools have left the templates that they had `before`, and are rebuilt.
    pub async fn await_rebuild(
        &self,
        rancher: &Rancher,
        before: &BTreeMap<String, String>,
        deadline: &Deadline,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        if self.pools().all(|pool| pool.is_paused()) {
            return Ok(());
        }
        let look = || async {
            let now = self.templates(rancher, deadline).await?;
            let is_behind = |pool: &&String| now.get(*pool) == before.get(*pool);
            Ok(before
                .keys()
                .find(is_behind)
                .map_or(Check::Done(()), |pool| {
                    Check::Pending(format!("pool {pool} still has its old machine template"))
                }))
        };
        let doubt = match until("the rebuild to start", &deadline.within(PICKUP), look).await {
            Ok(()) if !before.is_empty() => {
                return rollout::wait(rancher, &self.cluster, deadline).await;
            }
            Ok(()) => "the token's user cannot see the pools' MachineDeployments".to_owned(),
            Err(Error::TimedOut(reason)) if !deadline.has_passed() => {
                format!(
                    "{reason}. A pool ignores options that its driver gained after the pool was \
                     created"
                )
            }
            Err(error) => {
                return Err(
                    failure(format!("finish rebuilding {}", self.names()), &error)
                        .advise(rollout::CARRIES_ON),
                );
            }
        };
        diagnostics.push(Diagnostic::warning(
            format!("The rebuild of {} was not confirmed", self.names()),
            format!("The machine config is changed, but {doubt}."),
        ));
        Ok(())
    }
}
