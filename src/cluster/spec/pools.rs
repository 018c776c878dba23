//! Pools of machines that Rancher creates through a node driver.

use super::agents::EFFECTS;
use crate::fields::{Codec, Field, Layout, Literal, OnChange, Rule, Scope};

const HOSTNAME_LENGTH_LIMIT: Field = Field::count(
    "hostname_length_limit",
    "/hostnameLengthLimit",
    "The longest host name to give a new machine.",
)
.rule(Rule::Between(10, 63))
.in_template();

pub const DEFAULTS: &[Field] = &[HOSTNAME_LENGTH_LIMIT];

const fn seconds(name: &'static str, pointer: &'static str, doc: &'static str) -> Field {
    Field::new(name, pointer, Codec::Seconds, doc).rule(Rule::COUNT)
}

pub const POOL: &[Field] = &[
    Field::text(
        "name",
        "/name",
        "The pool's name, by which it is matched. Renaming a pool deletes its machines.",
    )
    .identifying()
    .copied_to("/displayName")
    .rendered(),
    Field::block(
        "machine_config",
        "/machineConfigRef",
        MACHINE_CONFIG,
        "What the machines are built from.",
    )
    .required()
    .on_change(OnChange::Rebuilds),
    Field::text(
        "cloud_credential_secret_name",
        "/cloudCredentialSecretName",
        "The id of a cloud credential to use instead of the cluster's.",
    ),
    Field::flag("etcd_role", "/etcdRole", "Run etcd on these machines.")
        .rendered()
        .in_template(),
    Field::flag(
        "control_plane_role",
        "/controlPlaneRole",
        "Run the control plane on these machines.",
    )
    .rendered()
    .in_template(),
    Field::flag(
        "worker_role",
        "/workerRole",
        "Run workloads on these machines.",
    )
    .rendered()
    .in_template(),
    Field::count(
        "quantity",
        "/quantity",
        "The number of machines; lowering it deletes the oldest. For an autoscaled pool it is \
         only the starting size.",
    )
    .assumed(Literal::Int(1))
    .rendered(),
    Field::count(
        "autoscaling_min_size",
        "/autoscalingMinSize",
        "The fewest machines that the autoscaler may leave. Needs Rancher 2.13.",
    )
    .nullable(),
    Field::count(
        "autoscaling_max_size",
        "/autoscalingMaxSize",
        "The most machines that the autoscaler may create. Needs Rancher 2.13.",
    )
    .nullable()
    .rendered(),
    Field::flag(
        "paused",
        "/paused",
        "Stop creating and replacing this pool's machines. An apply does not wait for a paused \
         pool.",
    )
    .rendered(),
    Field::text(
        "machine_os",
        "/machineOS",
        "The operating system: `linux` or `windows`.",
    )
    .assumed(Literal::Text("linux"))
    .restarts(Scope::Pool)
    .in_template(),
    HOSTNAME_LENGTH_LIMIT,
    Field::flag(
        "drain_before_delete",
        "/drainBeforeDelete",
        "Drain a machine before deleting it. `upgrade_strategy` does not cover that. Defaults to \
         `true` for a new pool. A pool that exists keeps its setting.",
    )
    .filled_in(Literal::Bool(true))
    .in_template(),
    seconds(
        "node_drain_timeout",
        "/drainBeforeDeleteTimeout",
        "Seconds to allow for a machine's drain before its deletion; 0 for no limit.",
    )
    .in_template(),
    seconds(
        "node_startup_timeout_seconds",
        "/nodeStartupTimeout",
        "Seconds that a new machine has to join before it is replaced.",
    ),
    seconds(
        "unhealthy_node_timeout_seconds",
        "/unhealthyNodeTimeout",
        "Seconds that a node may be unhealthy before its machine is replaced; 0 never replaces it.",
    ),
    Field::text(
        "max_unhealthy",
        "/maxUnhealthy",
        "Replace nothing while more than this number or percentage is unhealthy.",
    ),
    Field::text(
        "unhealthy_range",
        "/unhealthyRange",
        "Replace machines only while the unhealthy count is in this range, such as `[1-2]`.",
    ),
    Field::block(
        "rolling_update",
        "/rollingUpdate",
        ROLLING_UPDATE,
        "The pace at which machines are rebuilt.",
    ),
    Field::new(
        "labels",
        "/machineDeploymentLabels",
        Codec::TextMap,
        "Labels of the pool's MachineDeployment. They do not reach nodes: use `machine_labels`.",
    )
    .rule(Rule::Labels),
    Field::new(
        "annotations",
        "/machineDeploymentAnnotations",
        Codec::TextMap,
        "Annotations of the pool's MachineDeployment.",
    )
    .rule(Rule::Annotations),
    Field::new(
        "machine_labels",
        "/labels",
        Codec::TextMap,
        "Labels of the pool's nodes. A label that you remove stays on existing nodes.",
    )
    .restarts(Scope::Pool)
    .in_template()
    .rule(Rule::Labels),
    Field::blocks(
        "taints",
        "/taints",
        Layout::List,
        TAINT,
        "Taints of the pool's nodes. A taint that you remove stays on existing nodes.",
    )
    .restarts(Scope::Pool)
    .in_template(),
];

const MACHINE_CONFIG: &[Field] = &[
    Field::text(
        "kind",
        "/kind",
        "The `kind` of an `rke2_machine_config_v2`, such as `Amazonec2Config`.",
    )
    .identifying(),
    Field::text("name", "/name", "The `name` of that machine config.").identifying(),
    Field::text(
        "api_version",
        "/apiVersion",
        "Its API version; leave it out for Rancher's node drivers.",
    ),
];

const ROLLING_UPDATE: &[Field] = &[
    Field::new(
        "max_surge",
        "/maxSurge",
        Codec::IntOrText,
        "How many extra machines may exist during a rebuild: a number or a percentage.",
    ),
    Field::new(
        "max_unavailable",
        "/maxUnavailable",
        Codec::IntOrText,
        "How many machines may be missing during a rebuild: a number or a percentage.",
    ),
];

const TAINT: &[Field] = &[
    Field::text("key", "/key", "The taint's key.").identifying(),
    Field::text("value", "/value", "The taint's value, which may be empty.").required(),
    Field::text(
        "effect",
        "/effect",
        "What happens to pods that do not tolerate it.",
    )
    .default(Literal::Text("NoSchedule"))
    .rule(EFFECTS),
];
