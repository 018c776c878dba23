//! What a plan says of the clusters that use an object.

use std::fmt;

use futures_util::future::join_all;

use super::{Dependency, Dependent, Sort, Use, search};
use crate::cluster::impact::Impact;
use crate::kube::Error;
use crate::rancher::{Connection, Machines, Pool, Rancher, Role};
use crate::terraform::Diagnostic;
use crate::wording::{counted, listed};

/// How a plan changes what an object holds.
pub enum Alteration {
    /// The arguments that change, if they can be named.
    Certain(Vec<String>),
    /// This block has values that are unknown until apply.
    Possible(&'static str),
    Replacement,
}

/// `None` if no node is concerned.
pub async fn forecast(
    connection: &Connection,
    object: &Dependency,
    alteration: &Alteration,
) -> Option<Diagnostic> {
    let is_config = object.sort == Sort::MachineConfig;
    let rancher = match connection {
        Ok(rancher) => rancher.briefly(),
        Err(_) => {
            let reason = "the provider's settings are not known yet";
            return is_config.then(|| rebuild(object, alteration, &uncounted(reason)));
        }
    };
    match search::reached(&rancher, object).await {
        Ok(dependents) if dependents.is_empty() => None,
        Ok(dependents) if is_config => {
            let machines = join_all(dependents.iter().map(|one| machines(&rancher, one))).await;
            Some(rebuild(object, alteration, &machines.join("; ")))
        }
        Ok(dependents) => Some(delivery(object, &dependents)),
        Err(error) if is_config => Some(rebuild(object, alteration, &uncounted(error))),
        Err(error) => Some(Diagnostic::warning(
            format!("Changing {object} may restart nodes"),
            format!("The clusters that use it could not be looked up: {error}."),
        )),
    }
}

fn delivery(object: &Dependency, dependents: &[Dependent]) -> Diagnostic {
    let (restarting, others): (Vec<_>, Vec<_>) = dependents
        .iter()
        .partition(|one| one.impact() == Impact::Restart);
    let mut sentences = Vec::new();
    if !restarting.is_empty() {
        let nodes = listed(restarting.iter().copied().map(restarted));
        sentences.push(format!(
            "This restarts rke2 on {nodes}, as the upgrade_strategy allows."
        ));
    }
    if !others.is_empty() {
        let clusters = listed(others.iter().map(|one| one.cluster.reference()));
        sentences.push(format!(
            "Nodes of {clusters} get a new file, with rke2 left running."
        ));
    }
    let verb = if restarting.is_empty() {
        "reaches"
    } else {
        "restarts"
    };
    Diagnostic::warning(
        format!("Changing {object} {verb} nodes"),
        sentences.join(" "),
    )
}

fn restarted(Dependent { cluster, uses }: &Dependent) -> String {
    let nodes =
        match [Use::EveryNode, Use::Snapshots, Use::SelectedNodes].map(|how| uses.contains(&how)) {
            [true, ..] => "every node",
            [_, true, true] => "the etcd nodes and the selected nodes",
            [_, true, false] => "the etcd nodes",
            [_, false, _] => "the selected nodes",
        };
    format!("{nodes} of cluster {}", cluster.reference())
}

fn rebuild(object: &Dependency, alteration: &Alteration, machines: &str) -> Diagnostic {
    let (verb, cause) = match alteration {
        Alteration::Certain(options) => ("rebuilds", format!("Changing {}", listed(options))),
        Alteration::Possible(block) => (
            "may rebuild",
            format!("{block} has values that are known only after apply. If one changes, that"),
        ),
        Alteration::Replacement => (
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
async fn machines(rancher: &Rancher, dependent: &Dependent) -> String {
    let machines = rancher.machines(&dependent.cluster).await.ok();
    let count = |pool: &Pool<'_>| {
        let seen = machines.iter().flat_map(Machines::staying);
        let seen = seen
            .filter(|machine| machine.pool() == Some(pool.name()))
            .count();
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
        counted(dependent.pools().map(|pool| count(&pool)).sum(), "machine"),
        dependent.cluster.reference(),
        listed(dependent.pools().map(describe))
    )
}

/// For a plan that deletes the object, or keeps it only from the clusters with these names.
pub async fn withdrawal(
    connection: &Connection,
    object: &Dependency,
    from: Option<&[String]>,
) -> Option<Diagnostic> {
    let mut found = match search::find(&connection.as_ref().ok()?.briefly(), object).await {
        Ok(found) => found,
        Err(Error::NotFound(_)) => return None,
        Err(error) => {
            let detail = format!("The clusters that use it could not be looked up: {error}.");
            return Some(Diagnostic::warning(
                format!("{} may be in use", object.title()),
                detail,
            ));
        }
    };
    found.retain(|Dependent { cluster, uses }| {
        // Only files and settings need the authorization.
        let needs_it = uses
            .iter()
            .any(|how| *how != Use::Snapshots && how.impact() > Impact::None);
        let is_named = |names: &[String]| names.iter().any(|name| name == cluster.name());
        !cluster.is_terminating() && from.is_none_or(|names| is_named(names) && needs_it)
    });
    let consequence = match object.sort {
        Sort::Credential => "the apply refuses to delete it",
        Sort::Secret | Sort::MachineConfig => {
            "Rancher applies no further change there, and builds no node. To replace one, give it \
             a new name and create_before_destroy"
        }
    };
    (!found.is_empty()).then(|| {
        Diagnostic::warning(
            format!("{} is in use", object.title()),
            format!(
                "This takes it from {}. Unless the same apply destroys that cluster, or changes it \
                 to do without, {consequence}.",
                listed(
                    found
                        .iter()
                        .map(|one| format!("cluster {}", one.cluster.reference()))
                )
            ),
        )
    })
}
