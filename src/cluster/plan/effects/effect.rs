//! What a step does to nodes.

use super::pools::{self, by_name};
use super::{PoolChange, RancherInfo, Rejoin};
use crate::cluster::spec::pointer::{GLOBAL, TEMPLATE};
use crate::cluster::spec::{ApiServerArgs, Change, Impact, Operation, ReferencedObject};
use crate::cluster::state::PauseEffect;
use crate::rancher::{Behaviour, Pool, Role, ServerVersion};

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Operation(Operation),
    /// The cluster goes from one version to another, which restarts its nodes too.
    Upgrade {
        from: String,
        to: String,
    },
    Restart(Nodes),
    /// Some nodes get a new plan, and none restarts for it.
    Reconfigure,
    Pool(String, PoolChange),
    Rejoin(Rejoin),
    /// The manifest changes, and objects that left it are deleted. Only the wording parses it, to say which.
    Prune,
    UpgradeCharts(Vec<String>),
    /// An earlier apply's rollout is waited for.
    Await,
    OlderRancher(SideEffect),
    /// An object that clusters may use gets new content.
    NewContent(ReferencedObject),
    /// This node gets other labels or taints.
    RelabelNode(String),
    /// Those instances of a node group that are outdated, or have never joined.
    ReplaceInstances {
        group: String,
        which: &'static str,
    },
    RemoveDeadInstances {
        group: String,
    },
    Unpause(PauseEffect),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Nodes {
    All,
    Servers,
    With(Role),
    InPool(String),
    /// It depends on their labels.
    Selected,
}

impl Effect {
    /// Whether it comes only from what an older Rancher does on any write.
    pub fn is_side_effect(&self) -> bool {
        matches!(self, Self::OlderRancher(_))
    }

    /// Whether it is an effect of a change to the spec, which has to roll out.
    pub fn needs_rollout(&self) -> bool {
        !matches!(
            self,
            Self::Operation(_) | Self::Await | Self::OlderRancher(_)
        )
    }

    pub fn impact(&self) -> Impact {
        match self {
            Self::OlderRancher(SideEffect::Reshuffles) => Impact::Restart,
            Self::OlderRancher(SideEffect::Retemplates(_)) => Impact::Replace,
            Self::ReplaceInstances { .. } | Self::RemoveDeadInstances { .. } => Impact::Replace,
            Self::Operation(Operation::Restore) => Impact::Restore,
            Self::Operation(operation) if operation.is_rotation() => Impact::Restart,
            Self::Restart(_) | Self::Rejoin(_) => Impact::Restart,
            Self::Pool(_, change) if change.deletes_machines() => Impact::Replace,
            Self::Await => Impact::None,
            _ => Impact::Reconfigure,
        }
    }
}

pub fn worst(effects: &[Effect]) -> Impact {
    effects.iter().map(Effect::impact).max().unwrap_or_default()
}

/// What older Ranchers do to nodes beyond what a change asks for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SideEffect {
    /// The webhook puts `kube-apiserver-arg` in a random order.
    Reshuffles,
    /// Cluster API replaces the machines of these pools, which later versions change in place.
    Retemplates(Vec<String>),
}

impl SideEffect {
    /// For a cluster under a pod security template. A server of unknown version may have it.
    pub fn of_any_write(change: &Change, rancher_info: &RancherInfo) -> Option<Self> {
        let has_own = |args: ApiServerArgs| !args.through_a_map(true).0.is_empty();
        let shuffles = |version: &ServerVersion| version.has(Behaviour::ShufflesArguments);
        (!change.after.text(TEMPLATE).is_empty()
            && ApiServerArgs::within(change.after.at(GLOBAL)).is_some_and(has_own)
            && rancher_info.version.as_ref().is_none_or(shuffles))
        .then_some(Self::Reshuffles)
    }

    pub fn of_pools(change: &Change, rancher_info: &RancherInfo) -> Option<Self> {
        let replaces = (rancher_info.version.as_ref()?).has(Behaviour::PoolLabelsReplace);
        let pools = retemplated(change);
        (replaces && !pools.is_empty()).then_some(Self::Retemplates(pools))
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
