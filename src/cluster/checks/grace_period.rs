//! Drains that kill pods at once. A cluster's own plan replaces a stored grace period of 0, but
//! another resource or an action drains with what is stored.

use super::{Finding, Input};
use crate::cluster::spec::drain_options;
use crate::rancher::{Behaviour, Cluster, Machine, Rancher};
use crate::terraform::Diagnostic;
use crate::wording::listed_if_any;

pub fn check(input: &Input) -> Vec<Finding> {
    let (None, Some(state), Some(preflight)) =
        (input.update(), input.state, &input.reads.preflight)
    else {
        return Vec::new();
    };
    let drains_tier = |of_servers| {
        let mut tier = (state.seen()).filter(|one| one.roles().is_server() == of_servers);
        tier.any(|one| preflight.drains_for_restart(one))
    };
    Finding::warnings(warning(&state.cluster, drains_tier))
}

/// Nodes that joined through a removed server restart, and a Rancher before 2.12 drains for that.
pub async fn rejoin_warning(
    rancher: &Rancher,
    cluster: &Cluster,
    removed: &[&Machine],
) -> Option<Diagnostic> {
    let has_server = removed.iter().any(|one| one.roles().is_server());
    let warning = warning(cluster, |_| has_server)?;
    let version = rancher.version().await.ok();
    (version.is_none_or(|version| version.has(Behaviour::OperationsDrain))).then_some(warning)
}

/// It never refuses, since the 0 may have been written on purpose.
pub fn warning(cluster: &Cluster, drains_tier: impl Fn(bool) -> bool) -> Option<Diagnostic> {
    let tiers = [(true, "control_plane"), (false, "worker")].into_iter();
    let blocks = tiers.filter_map(|(of_servers, tier)| {
        let options = drain_options(cluster, of_servers);
        let is_zero = options["gracePeriod"].as_i64().unwrap_or_default() == 0;
        (options["enabled"] == true && is_zero && drains_tier(of_servers))
            .then(|| format!("{tier}_drain_options"))
    });
    Some(Diagnostic::warning(
        format!(
            "Cluster {} drains with no grace period",
            cluster.reference()
        ),
        format!(
            "The cluster has grace_period 0 in {}, so pods are killed at once on each node that \
             Rancher drains for a restart. To give each pod its own grace period, write \
             grace_period = -1 there, and apply that to the cluster first.",
            listed_if_any(blocks)?
        ),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::with_version;

    #[test]
    fn only_a_tier_that_drains_with_zero_is_named() {
        for (workers, drains_workers, is_warned) in [
            (json!({"enabled": true, "gracePeriod": 0}), true, true),
            (json!({"enabled": true}), true, true),
            (json!({"enabled": true, "gracePeriod": 0}), false, false),
            (json!({"enabled": true, "gracePeriod": -1}), true, false),
            (json!({"enabled": false, "gracePeriod": 0}), true, false),
        ] {
            let config = json!({"upgradeStrategy": {"workerDrainOptions": workers}});
            let cluster = Cluster(with_version("v1.31.1+rke2r1", &config));
            let said = warning(&cluster, |of_servers| of_servers || drains_workers);
            let is_named = said.map(|one| one.detail.contains("0 in worker_drain_options, so"));
            assert_eq!(is_named, is_warned.then_some(true), "{workers}");
        }
    }
}
