//! Before Rancher 2.7.7, Cluster API replaces machines for changes that later reach them in place.

use super::edit::Transition;
use crate::common::{Impact, Session, listed};
use crate::rancher::{Behaviour, Pool};
use crate::terraform::{Diagnostic, Diagnostics};

/// What a pool has in its machine template, besides the machine config.
const IN_TEMPLATE: [&str; 9] = [
    "controlPlaneRole",
    "drainBeforeDelete",
    "drainBeforeDeleteTimeout",
    "etcdRole",
    "hostnameLengthLimit",
    "labels",
    "machineOS",
    "taints",
    "workerRole",
];

/// What such changes do on this Rancher; `None` if its version cannot be read.
pub async fn impact(
    session: &Session,
    change: &Transition,
    what: &str,
    diagnostics: &mut Diagnostics,
) -> Option<Impact> {
    let is_changed = |before: &Pool| {
        let after = Pool::find(&change.after, before.name());
        (before.quantity() > 0 || before.is_autoscaled())
            && after
                .is_some_and(|after| IN_TEMPLATE.iter().any(|key| before.0[key] != after.0[key]))
    };
    let changed: Vec<_> = Pool::all(&change.before)
        .into_iter()
        .filter(is_changed)
        .collect();
    if changed.is_empty() {
        return Some(Impact::None);
    }
    let (rancher, deadline) = session.briefly().ok()?;
    let version = rancher.version(&deadline).await.ok()?;
    if !version.has(Behaviour::PoolLabelsReplace) {
        return Some(Impact::None);
    }
    let warning = Diagnostic::warning(
        format!("{what}: this Rancher replaces machines for a change of their pool"),
        format!(
            "On Rancher {}, new labels, taints, roles or drain settings replace every machine \
             of {}.",
            version.0,
            listed(changed.iter().map(|pool| pool.name()))
        ),
    );
    diagnostics.push(warning.advise("From 2.7.7 they are changed in place."));
    Some(Impact::Replace)
}
