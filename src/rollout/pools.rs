//! Whether a cluster's pools have the machines that they should. The control plane does not say.

use crate::kube::{Deadline, Error, Object};
use crate::rancher::{Cluster, Machine, Machines, Pool, Rancher};

/// Why the pools are not done; `None` if they are. Paused pools are not waited for.
pub async fn lag(
    rancher: &Rancher,
    cluster: &Cluster,
    deadline: &Deadline,
) -> Result<Option<String>, Error> {
    let (machines, deployments) = tokio::join!(rancher.machines(cluster, deadline), async {
        if cluster.pools().is_empty() {
            Ok(Vec::new())
        } else {
            rancher.pool_deployments(cluster, deadline).await
        }
    });
    let machines = match machines {
        Err(error) if error.is_invisible() => None,
        listed => Some(listed?),
    };
    let deployments = deployments?;

    let pools = cluster.pools();
    let has_lost_its_pool = |machine: &&Machine| {
        machine
            .pool()
            .is_some_and(|name| pools.iter().all(|pool| pool.name() != name))
    };
    if let Some(machine) = machines
        .iter()
        .flat_map(|machines| &machines.all)
        .find(has_lost_its_pool)
    {
        return Ok(Some(format!(
            "machine {} of a removed pool is still being deleted",
            machine.name()
        )));
    }
    Ok(pools
        .iter()
        .filter(|pool| !pool.is_paused())
        .find_map(|pool| {
            let deployment = deployments
                .iter()
                .find(|(name, _)| name == pool.name())
                .map(|(_, deployment)| deployment);
            let reason = deployment
                .and_then(|deployment| deployment_lag(pool, deployment))
                .or_else(|| machine_lag(pool, machines.as_ref()?))?;
            Some(format!("pool {} {reason}", pool.name()))
        }))
}

fn deployment_lag(pool: &Pool<'_>, deployment: &Object) -> Option<String> {
    let count = |pointer| {
        deployment
            .at(pointer)
            .as_u64()
            .and_then(|count| usize::try_from(count).ok())
    };
    let wanted = count("/spec/replicas").unwrap_or(pool.quantity());
    // `v1beta2` renamed this. Until a deployment reports it, only its machines can tell.
    let current = count("/status/upToDateReplicas")
        .or(count("/status/updatedReplicas"))
        .unwrap_or(wanted);
    if deployment.is_behind() || (wanted != pool.quantity() && !pool.is_autoscaled()) {
        Some("has not picked up the change yet".into())
    } else if current != wanted || count("/status/replicas").is_some_and(|all| all != wanted) {
        Some(format!("has {current} of {wanted} machines up to date"))
    } else {
        None
    }
}

fn machine_lag(pool: &Pool<'_>, machines: &Machines) -> Option<String> {
    let members: Vec<_> = machines
        .all
        .iter()
        .filter(|machine| machine.pool() == Some(pool.name()))
        .collect();
    let ready = members.iter().filter(|machine| machine.is_ready()).count();
    let wanted = if pool.is_autoscaled() {
        members.len().max(pool.quantity().min(1))
    } else {
        pool.quantity()
    };
    if ready < wanted {
        Some(format!("has {ready} of {wanted} machines ready"))
    } else if members.len() > wanted {
        Some(format!(
            "still has {} machines instead of {wanted}",
            members.len()
        ))
    } else {
        None
    }
}
