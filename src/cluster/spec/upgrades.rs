//! The pace at which changes reach nodes.

use serde_json::Value as Json;

use crate::fields::{Field, Literal, Rule};
use crate::kube::Object;

pub const STRATEGY: &[Field] = &[
    Field::text(
        "control_plane_concurrency",
        "/controlPlaneConcurrency",
        "How many control-plane nodes change at once: a number or a percentage. Empty means 1, \
         and `\"0\"` all. Nodes with the etcd role always go one at a time.",
    ),
    Field::text(
        "worker_concurrency",
        "/workerConcurrency",
        "How many workers change at once: a number or a percentage. Empty means 1, and `\"0\"` \
         all.",
    ),
    Field::block(
        "control_plane_drain_options",
        "/controlPlaneDrainOptions",
        DRAIN,
        "Draining of servers before a restart. Without the block, none.",
    ),
    Field::block(
        "worker_drain_options",
        "/workerDrainOptions",
        DRAIN,
        "Draining of workers before a restart. Without the block, none.",
    ),
];

const DRAIN: &[Field] = &[
    Field::flag("enabled", "/enabled", "Drain each node before it restarts.")
        .default(Literal::Bool(true)),
    Field::flag(
        "force",
        "/force",
        "Also remove pods that no controller would recreate.",
    ),
    Field::flag(
        "ignore_daemon_sets",
        "/ignoreDaemonSets",
        "Go on although DaemonSet pods remain.",
    )
    .assumed(Literal::Bool(true)),
    Field::flag(
        "ignore_errors",
        "/ignoreErrors",
        "Stored, but Rancher does not act on it.",
    ),
    Field::flag(
        "delete_empty_dir_data",
        "/deleteEmptyDirData",
        "Also remove pods with `emptyDir` volumes, and their data.",
    ),
    Field::flag(
        "disable_eviction",
        "/disableEviction",
        "Delete pods instead of evicting them, which ignores disruption budgets.",
    ),
    Field::count(
        "grace_period",
        "/gracePeriod",
        "Seconds that each pod has to stop. The default, -1, gives each pod its own grace period, \
         and 0 kills pods at once. A stored 0 that the configuration does not set becomes -1 with \
         the next change that restarts nodes.",
    )
    .rule(Rule::Between(-1, i32::MAX as i64))
    .filled_in(Literal::Int(-1))
    .sticky(),
    Field::count(
        "timeout",
        "/timeout",
        "Seconds to allow for each attempt; 0 means 600.",
    )
    .sticky(),
    Field::count(
        "skip_wait_for_delete_timeout_seconds",
        "/skipWaitForDeleteTimeoutSeconds",
        "Stop waiting for a pod that has been terminating for this many seconds.",
    )
    .sticky(),
];

pub fn drain_options(cluster: &Object, of_servers: bool) -> &Json {
    cluster.at(match of_servers {
        true => "/spec/rkeConfig/upgradeStrategy/controlPlaneDrainOptions",
        false => "/spec/rkeConfig/upgradeStrategy/workerDrainOptions",
    })
}
