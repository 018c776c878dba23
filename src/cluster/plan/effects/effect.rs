//! What older Ranchers do to nodes beyond what a change asks for.

use super::pools::{self, by_name};
use super::{Impact, Server};
use crate::cluster::Change;
use crate::cluster::spec::ApiServerArgs;
use crate::cluster::spec::pointer::{GLOBAL, TEMPLATE};
use crate::rancher::{Behaviour, Pool, ServerVersion};
use crate::terraform::Diagnostic;
use crate::wording::listed;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quirk {
    /// The webhook puts `kube-apiserver-arg` in a random order.
    Reshuffles,
    /// Cluster API replaces the machines of these pools, which later versions change in place.
    Retemplates(Vec<String>),
}

impl Quirk {
    /// For a cluster under a pod security template. A server of unknown version may have it.
    pub fn of_any_write(change: &Change, server: &Server) -> Option<Self> {
        let has_own = |args: ApiServerArgs| !args.through_a_map(true).0.is_empty();
        let shuffles = |version: &ServerVersion| version.has(Behaviour::ShufflesArguments);
        (!change.after.text(TEMPLATE).is_empty()
            && ApiServerArgs::within(change.after.at(GLOBAL)).is_some_and(has_own)
            && server.version.as_ref().is_none_or(shuffles))
        .then_some(Self::Reshuffles)
    }

    pub fn of_pools(change: &Change, server: &Server) -> Option<Self> {
        let replaces = server.version.as_ref()?.has(Behaviour::PoolLabelsReplace);
        let pools = retemplated(change);
        (replaces && !pools.is_empty()).then_some(Self::Retemplates(pools))
    }

    pub fn impact(&self) -> Impact {
        match self {
            Self::Reshuffles => Impact::Restart,
            Self::Retemplates(_) => Impact::Replace,
        }
    }

    pub fn warning(&self, what: &str, server: &Server) -> Option<Diagnostic> {
        Some(match self {
            Self::Reshuffles => Diagnostic::warning(
                format!("{what}: any write may restart its servers"),
                "Under a pod security template, the webhook of an older Rancher puts \
                 kube-apiserver-arg in a random order on every write. A new order restarts each \
                 server, after a drain if that is enabled.",
            )
            .advise("Upgrade Rancher to 2.11.7, 2.12.3 or later."),
            Self::Retemplates(pools) => Diagnostic::warning(
                format!("{what}: this Rancher replaces machines for a change of their pool"),
                format!(
                    "On Rancher {}, new labels, taints, roles or drain settings replace every \
                     machine of {}.",
                    server.version.as_ref()?.0,
                    listed(pools)
                ),
            )
            .advise("From 2.7.7 they are changed in place."),
        })
    }
}

/// The pools that have machines, and get another machine template for the same machine config.
pub fn retemplated(change: &Change) -> Vec<String> {
    let after = by_name(&change.after);
    let is_changed = |before: &Pool| {
        let differs = |after: &Pool| pools::differ(before, after, |field| field.in_template);
        pools::has_machines(before) && after.get(before.name()).is_some_and(differs)
    };
    let changed = Pool::all(&change.before).into_iter().filter(is_changed);
    changed.map(|pool| pool.name().to_owned()).collect()
}
