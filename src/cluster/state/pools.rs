//! Whether a cluster's pools have the machines that they should. The control plane does not say.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use crate::kube::{Error, Object, Reason, WaitFor, is_blank, items, text};
use crate::rancher::{Cluster, Machine, Machines, Pool, Rancher};

/// Why the pools are not done; `None` if they are. Paused pools are not waited for.
pub async fn pools_lag(
    rancher: &Rancher,
    cluster: &Cluster,
    machines: Option<&Machines>,
) -> Result<Option<Reason>, Error> {
    let pools = cluster.pools();
    let deployments = match pools.as_slice() {
        [] => Vec::new(),
        _ => rancher.pool_deployments(cluster).await?,
    };
    let is_removed = |name| pools.iter().all(|pool| pool.name() != name);
    let mut listed = machines.iter().flat_map(|machines| &machines.all);
    if let Some(machine) = listed.find(|machine| machine.pool().is_some_and(is_removed)) {
        let name = machine.name();
        let message = format!("machine {name} of a removed pool is still being deleted");
        return Ok(Some(Reason::new(WaitFor::Deletion, message).about(name)));
    }
    let mut active = pools.iter().filter(|pool| !pool.is_paused());
    Ok(active.find_map(|pool| {
        let reason = (deployments.iter().find(|(name, _)| name == pool.name()))
            .and_then(|(_, deployment)| deployment_lag(pool, deployment))
            .or_else(|| machine_lag(pool, machines?))?;
        let message = format!("pool {} {reason}", pool.name());
        Some(Reason::new(WaitFor::Pool, message).about(pool.name()))
    }))
}

/// The pools whose machines a write gives other labels, taints or roles, or another OS or machine
/// config. No count in a pool's deployment shows that at once.
pub fn altered_pools(before: &Cluster, after: &Cluster) -> HashSet<String> {
    let alters = |old: &Pool<'_>, new: &Pool<'_>| {
        let differs = |key: &&str| {
            old.0[key] != new.0[key] && !(is_blank(&old.0[key]) && is_blank(&new.0[key]))
        };
        old.roles() != new.roles()
            || old.machine_config() != new.machine_config()
            || ["labels", "taints", "machineOS", "paused"]
                .iter()
                .any(differs)
    };
    let old: HashMap<_, _> = (before.pools().into_iter())
        .map(|pool| (pool.name(), pool))
        .collect();
    let active = after.pools().into_iter().filter(|pool| !pool.is_paused());
    active
        .filter(|new| old.get(new.name()).is_some_and(|old| alters(old, new)))
        .map(|pool| pool.name().to_owned())
        .collect()
}

/// Why a machine of an `altered_pools` pool is behind, although its deployment counts it as up to date.
pub fn pools_lag_in_place(
    cluster: &Cluster,
    machines: &Machines,
    altered_pools: &HashSet<String>,
) -> Option<Reason> {
    let mut pools = cluster.pools().into_iter();
    pools.find_map(|pool| {
        let name = altered_pools.get(pool.name())?;
        let mut members = machines
            .staying()
            .filter(|machine| machine.pool() == Some(name));
        let behind = members.find(|machine| !is_as_pool(&pool, machine))?.name();
        let message = format!(
            "pool {name} has not given machine {behind} its labels, taints, roles and OS yet"
        );
        Some(Reason::new(WaitFor::Pool, message).about(name))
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
        && machine.os() == pool.os()
        && labels(&copied("labels")) == labels(&pool.0["labels"])
        && taints(&copied("taints")) == taints(&pool.0["taints"])
}

fn deployment_lag(pool: &Pool<'_>, deployment: &Object) -> Option<String> {
    let count = |pointer| usize::try_from(deployment.at(pointer).as_u64()?).ok();
    let wanted = count("/spec/replicas").unwrap_or(pool.quantity());
    // `v1beta2` renamed this. Until a deployment reports it, only its machines can tell.
    let current = count("/status/upToDateReplicas")
        .or(count("/status/updatedReplicas"))
        .unwrap_or(wanted);
    if deployment.is_behind() || (wanted != pool.quantity() && !pool.is_autoscaled()) {
        Some("has not received the change yet".into())
    } else if current != wanted || count("/status/replicas").is_some_and(|all| all != wanted) {
        Some(format!("has {current} of {wanted} machines up to date"))
    } else {
        None
    }
}

fn machine_lag(pool: &Pool<'_>, machines: &Machines) -> Option<String> {
    let members = (machines.all.iter()).filter(|one| one.pool() == Some(pool.name()));
    let count = members.clone().count();
    let ready = members.filter(|machine| machine.is_ready()).count();
    let wanted = if pool.is_autoscaled() {
        count.max(pool.quantity().min(1))
    } else {
        pool.quantity()
    };
    if ready < wanted {
        Some(format!("has {ready} of {wanted} machines ready"))
    } else if count > wanted {
        Some(format!("still has {count} machines instead of {wanted}"))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::{put_in_pool, with_pool};
    use crate::rancher::machine::fixtures::machines;

    #[test]
    fn a_new_os_is_waited_for_until_the_machines_have_it() {
        let cluster = |os| {
            Cluster(Object(
                with_pool(json!({"name": "a", "workerRole": true, "machineOS": os})).0,
            ))
        };
        let (before, after) = (cluster(Json::Null), cluster("windows".into()));
        let lags = |os: &str| {
            let mut all = machines("w");
            put_in_pool(&mut all[0], "a");
            all[0].edit(|json| json["metadata"]["labels"]["cattle.io/os"] = os.into());
            let machines = Machines {
                all,
                may_be_incomplete: false,
            };
            pools_lag_in_place(&after, &machines, &altered_pools(&before, &after)).is_some()
        };
        assert_eq!(["linux", "windows"].map(lags), [true, false]);
    }
}
