//! Which nodes the new content of a Secret, a credential or a machine config reaches.

use std::fmt;

use futures_util::future::join_all;

use crate::cluster::spec::{Impact, ReferencedObject, Use};
use crate::cluster::state::{ReferencingCluster, referencing};
use crate::rancher::{Connection, Machines, Pool, Rancher, Role};
use crate::terraform::Diagnostic;
use crate::wording::{counted, listed, listed_if_any};

/// How a plan changes what an object holds.
pub enum ContentChange {
    /// The arguments that change, if they can be named.
    Certain(Vec<String>),
    /// This block has values that are unknown until apply.
    Possible(&'static str),
    Replacement,
}

/// `None` if no node is concerned.
pub async fn content_warning(
    connection: &Connection,
    object: &ReferencedObject,
    content_change: &ContentChange,
) -> Option<Diagnostic> {
    let is_config = object.is_machine_config();
    let Ok(rancher) = connection.as_ref().map(Rancher::briefly) else {
        let reason = "the provider's settings are not known yet";
        return is_config.then(|| rebuild(object, content_change, &uncounted(reason)));
    };
    match referencing::reached(&rancher, object).await {
        Ok(referencing) if referencing.is_empty() => None,
        Ok(referencing) if is_config => {
            let machines = join_all(referencing.iter().map(|one| machines(&rancher, one))).await;
            Some(rebuild(object, content_change, &machines.join("; ")))
        }
        Ok(referencing) => Some(delivery(object, &referencing)),
        Err(error) if is_config => Some(rebuild(object, content_change, &uncounted(error))),
        Err(error) => Some(Diagnostic::warning(
            format!("Changing {object} may restart nodes"),
            format!("The clusters that use it could not be looked up: {error}."),
        )),
    }
}

fn delivery(object: &ReferencedObject, referencing: &[ReferencingCluster]) -> Diagnostic {
    let (restarting, others): (Vec<_>, Vec<_>) = referencing
        .iter()
        .partition(|one| one.impact() == Impact::Restart);
    let mut sentences = Vec::new();
    if let Some(nodes) = listed_if_any(restarting.iter().copied().map(restarted)) {
        sentences.push(format!(
            "This restarts rke2 on {nodes}, as the upgrade_strategy allows."
        ));
    }
    if let Some(clusters) = listed_if_any(others.iter().map(|one| one.cluster.reference())) {
        sentences.push(format!(
            "Nodes of {clusters} get a new file, with rke2 left running."
        ));
    }
    let summary = match restarting.is_empty() {
        true => format!("Changing {object} reaches nodes"),
        false => format!("Changing {object} restarts nodes"),
    };
    Diagnostic::warning(summary, sentences.join(" "))
}

fn restarted(ReferencingCluster { cluster, uses }: &ReferencingCluster) -> String {
    let restarting = [Use::EveryNode, Use::Snapshots, Use::SelectedNodes];
    let nodes = match restarting.map(|how| uses.contains(&how)) {
        [true, ..] => "every node",
        [_, true, true] => "the etcd nodes and the selected nodes",
        [_, true, false] => "the etcd nodes",
        [_, false, _] => "the selected nodes",
    };
    format!("{nodes} of cluster {}", cluster.reference())
}

fn rebuild(
    object: &ReferencedObject,
    content_change: &ContentChange,
    machines: &str,
) -> Diagnostic {
    let (verb, cause) = match content_change {
        ContentChange::Certain(options) => ("rebuilds", format!("Changing {}", listed(options))),
        ContentChange::Possible(block) => (
            "may rebuild",
            format!("{block} has values that are known only after apply. If one changes, that"),
        ),
        ContentChange::Replacement => (
            "may rebuild",
            "If the new config differs from this one, moving the pools to it".into(),
        ),
    };
    Diagnostic::warning(
        format!("{} {verb} machines", object.title()),
        format!("{cause} rebuilds {machines}."),
    )
}

fn uncounted(reason: impl fmt::Display) -> String {
    format!("every machine of the pools that use it. Those could not be looked up: {reason}")
}

/// "4 machines of cluster fleet-default/prod: 3 in pool a (etcd) and 1 in pool b (worker)".
async fn machines(rancher: &Rancher, user: &ReferencingCluster) -> String {
    let machines = rancher.machines(&user.cluster).await.ok();
    let count = |pool: &Pool<'_>| {
        let seen = machines.iter().flat_map(Machines::staying);
        let seen = seen.filter(|one| one.pool() == Some(pool.name())).count();
        match &machines {
            Some(machines) if !machines.may_be_incomplete => seen,
            _ => seen.max(pool.quantity()),
        }
    };
    let describe = |pool: Pool<'_>| {
        let roles = Vec::from_iter(pool.roles().iter().map(Role::name)).join(", ");
        let paused = if pool.is_paused() {
            "; once it is unpaused"
        } else {
            ""
        };
        format!("{} in pool {} ({roles}{paused})", count(&pool), pool.name())
    };
    format!(
        "{} of cluster {}: {}",
        counted(user.pools().map(|pool| count(&pool)).sum(), "machine"),
        user.cluster.reference(),
        listed(user.pools().map(describe))
    )
}
