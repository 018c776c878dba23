//! Whether a cluster's pools have the machines that they should. The control plane does not say.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use crate::kube::{Error, Object, is_blank, items, text};
use crate::rancher::{Cluster, Machine, Machines, Pool, Rancher};

/// Why the pools are not done; `None` if they are. Paused pools are not waited for.
pub async fn lag(
    rancher: &Rancher,
    cluster: &Cluster,
    machines: Option<&Machines>,
) -> Result<Option<String>, Error> {
    let pools = cluster.pools();
    let deployments = match pools.as_slice() {
        [] => Vec::new(),
        _ => rancher.pool_deployments(cluster).await?,
    };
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
                .or_else(|| machine_lag(pool, machines?))?;
            Some(format!("pool {} {reason}", pool.name()))
        }))
}

/// The pools whose machines a write gives other labels, taints or roles, or another machine
/// config. No count in a pool's deployment shows that at once.
pub fn altered(before: &Cluster, after: &Cluster) -> HashSet<String> {
    let alters = |old: &Pool<'_>, new: &Pool<'_>| {
        let differs = |key: &&str| {
            old.0[key] != new.0[key] && !(is_blank(&old.0[key]) && is_blank(&new.0[key]))
        };
        old.roles() != new.roles()
            || old.machine_config() != new.machine_config()
            || ["labels", "taints", "paused"].iter().any(differs)
    };
    let old: HashMap<_, _> = before
        .pools()
        .into_iter()
        .map(|pool| (pool.name(), pool))
        .collect();
    let active = after.pools().into_iter().filter(|pool| !pool.is_paused());
    active
        .filter(|new| old.get(new.name()).is_some_and(|old| alters(old, new)))
        .map(|pool| pool.name().to_owned())
        .collect()
}

/// Why a machine of an `altered` pool is behind, although its deployment counts it as up to date.
pub fn lag_in_place(
    cluster: &Cluster,
    machines: &Machines,
    altered: &HashSet<String>,
) -> Option<String> {
    let mut pools = cluster.pools().into_iter();
    pools.find_map(|pool| {
        let name = altered.get(pool.name())?;
        let mut members = machines
            .staying()
            .filter(|machine| machine.pool() == Some(name));
        let behind = members.find(|machine| !is_as_pool(&pool, machine))?.name();
        Some(format!(
            "pool {name} has not given machine {behind} its labels, taints and roles yet"
        ))
    })
}

fn is_as_pool(pool: &Pool<'_>, machine: &Machine) -> bool {
    let copied = |key: &str| {
        let annotation = machine.annotation(&format!("rke.cattle.io/{key}"));
        serde_json::from_str(annotation).unwrap_or(Json::Null)
    };
    let taints = |list: &Json| -> Vec<[String; 3]> {
        items(list)
            .iter()
            .map(|taint| ["key", "value", "effect"].map(|part| text(&taint[part]).to_owned()))
            .collect()
    };
    let labels = |map: &Json| map.as_object().cloned().unwrap_or_default();
    machine.roles() == pool.roles()
        && labels(&copied("labels")) == labels(&pool.0["labels"])
        && taints(&copied("taints")) == taints(&pool.0["taints"])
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
