//! How Rancher's agents are deployed in a cluster.

use super::pointer::VARIABLES;
use crate::fields::{Codec, Field, Layout, Literal, Rule};
use crate::kube::{Object, items, text};

/// From 2.9, Rancher adds it to the node command's variables, from `data_directories`.
pub const AGENT_VAR_DIR: &str = "CATTLE_AGENT_VAR_DIR";

/// Whether a shell accepts it as a variable's name, as the node command needs.
pub fn is_variable_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Each name with its value.
pub fn agent_env_vars(cluster: &Object) -> impl Iterator<Item = (&str, &str)> {
    let all = items(cluster.at(VARIABLES)).iter();
    all.map(|variable| (text(&variable["name"]), text(&variable["value"])))
}

pub const EFFECTS: Rule = Rule::OneOf(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);

pub const CUSTOMIZATION: &[Field] = &[
    Field::new(
        "override_affinity",
        "/overrideAffinity",
        Codec::JsonText,
        "A Kubernetes affinity, as JSON, that replaces the default.",
    ),
    Field::blocks(
        "append_tolerations",
        "/appendTolerations",
        Layout::List,
        TOLERATION,
        "Tolerations on top of the default ones.",
    ),
    Field::blocks(
        "override_resource_requirements",
        "/overrideResourceRequirements",
        Layout::Last,
        RESOURCES,
        "Requests and limits that replace the default ones.",
    ),
    Field::blocks(
        "scheduling_customization",
        "/schedulingCustomization",
        Layout::First,
        SCHEDULING,
        "Priority and disruption budget. Needs Rancher 2.11, with its feature \
         `cluster-agent-scheduling-customization`.",
    ),
];

const TOLERATION: &[Field] = &[
    Field::text(
        "key",
        "/key",
        "The taint key to tolerate. From 2.9.1, Rancher refuses an empty one.",
    )
    .required()
    .rule(Rule::WarnIfEmpty(
        "From 2.9.1, Rancher's webhook refuses every write of a cluster that has such a \
         toleration. Write one for each taint key.",
    )),
    Field::text(
        "value",
        "/value",
        "The taint value to tolerate, for the operator `Equal`.",
    ),
    Field::text("operator", "/operator", "How the value is matched.")
        .assumed(Literal::Text("Equal"))
        .rule(Rule::OneOf(&["Equal", "Exists"])),
    Field::text(
        "effect",
        "/effect",
        "The effect to tolerate; empty for all.",
    )
    .default(Literal::Text("NoSchedule"))
    .rule(EFFECTS),
    Field::new(
        "seconds",
        "/tolerationSeconds",
        Codec::Int,
        "How long a `NoExecute` taint is tolerated; 0 for ever.",
    ),
];

const RESOURCES: &[Field] = &[
    Field::new(
        "cpu_limit",
        "/limits/cpu",
        Codec::Quantity,
        "The CPU limit, such as `500m`.",
    ),
    Field::new(
        "memory_limit",
        "/limits/memory",
        Codec::Quantity,
        "The memory limit, such as `512Mi`.",
    ),
    Field::new(
        "cpu_request",
        "/requests/cpu",
        Codec::Quantity,
        "The CPU request, such as `250m`.",
    ),
    Field::new(
        "memory_request",
        "/requests/memory",
        Codec::Quantity,
        "The memory request, such as `256Mi`.",
    ),
];

const SCHEDULING: &[Field] = &[
    Field::blocks(
        "priority_class",
        "/priorityClass",
        Layout::First,
        PRIORITY_CLASS,
        "A priority class for the agent.",
    ),
    Field::blocks(
        "pod_disruption_budget",
        "/podDisruptionBudget",
        Layout::First,
        DISRUPTION_BUDGET,
        "A disruption budget for the agent. Set one of its two arguments.",
    ),
];

const PRIORITY_CLASS: &[Field] = &[
    Field::count("value", "/value", "The priority of the agent's pods.")
        .required()
        .always_sent()
        .rule(Rule::Between(-1_000_000_000, 1_000_000_000)),
    Field::text(
        "preemption_policy",
        "/preemptionPolicy",
        "Whether the agent may evict pods of lower priority.",
    )
    .rule(Rule::OneOf(&["PreemptLowerPriority", "Never"])),
];

const DISRUPTION_BUDGET: &[Field] = &[
    Field::text(
        "min_available",
        "/minAvailable",
        "How many pods must stay up: a number or a percentage.",
    ),
    Field::text(
        "max_unavailable",
        "/maxUnavailable",
        "How many pods may be down: a number or a percentage.",
    ),
];
