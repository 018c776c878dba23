//! The arguments and outputs of `rke2_node_group`.

use std::time::Duration;

use crate::cluster::plan::{ApplyOptions, HealthCheck, IgnoredBudgets, UnsafeChange};
use crate::cluster::spec::Impact;
use crate::fields::duration;
use crate::hcl::change_outputs;
use crate::hcl::cluster_id::{cluster_id_attribute, validate_cluster_id};
use crate::hcl::timeouts::Timeouts;
use crate::kube::label;
use crate::node_group::{InstanceCounts, RollPolicy};
use crate::terraform::Presence::{Computed, Optional, Required};
use crate::terraform::{Block, Diagnostic, Diagnostics, Value};

pub const TIMEOUTS: Timeouts = Timeouts { minutes: 180 };
pub const NAME: &str = "autoscaling_group_name";
pub const ARN: &str = "autoscaling_group_arn";
pub const PROTECTION: &str = "deletion_protection";
pub const VERSION: &str = "launch_template_version";
pub const HASH: &str = "launch_template_hash";
pub const ACCOUNT: &str = "account_id";
const DELAY: &str = "deregistration_delay";
pub const IN_SYNC: &str = "annotations_in_sync";
pub const COUNTS: [&str; 3] = [
    "outdated_instances",
    "dead_instances",
    "never_joined_instances",
];

const UNSAFE_CHANGES: &[UnsafeChange] = &[
    UnsafeChange::BlockedDrain,
    UnsafeChange::RoleLoss,
    UnsafeChange::TargetLoss,
];

const DESCRIPTION: &str = "Binds an EC2 autoscaling group to a cluster, and replaces its outdated, \
                           dead and never-joined instances: new one first, then drain, remove and \
                           terminate. An apply that stops anywhere is finished by the \
                           next.\n\nCreating it waits until the group's instances have joined, and \
                           replaces none. Destroying it drains and removes the group's nodes, \
                           unless the whole cluster is being destroyed. Replacing it for the same \
                           group, as `-replace` does, removes none. AWS credentials come from this \
                           provider's block `aws`, or from its environment, and not from the `aws` \
                           provider. See [the guide to \
                           nodes](../guides/nodes.md).";

struct Limit {
    name: &'static str,
    minutes: u64,
    doc: &'static str,
}

const LIMITS: [Limit; 3] = [
    Limit {
        name: "join_timeout",
        minutes: 20,
        doc: "How long after its launch an instance without a node counts as never joined.",
    },
    Limit {
        name: "drain_timeout",
        minutes: 15,
        doc: "How long to wait for one node's drain. After that the apply fails, and the drain \
              continues.",
    },
    Limit {
        name: "dead_after",
        minutes: 5,
        doc: "How long a node must have stopped reporting, or not be ready, for its instance to \
              count as dead.",
    },
];

pub fn block() -> Block {
    let [outdated, dead, never_joined] = COUNTS;
    let count = |name, doc: &str| {
        let doc = format!("{doc} Null if AWS or the cluster could not be read.");
        Computed.number(name, &doc)
    };
    let limits = LIMITS.map(|Limit { name, minutes, doc }| {
        let doc = format!("{doc} Defaults to `{minutes}m`.");
        Optional.text(name, &doc)
    });
    let attributes = [
        cluster_id_attribute(),
        Required.text(NAME,
            "The autoscaling group, which must exist already. Changing it replaces this resource, \
             and so removes the nodes of the old group.",
        ),
        Required.number(VERSION,
            "The version of its launch template that the group launches, and that every instance \
             should have. Usually the template's `latest_version`.",
        ),
        Optional.text(HASH,
            "Any text that changes when the template's content does, apart from tags, such as \
             `sha256(jsonencode([ami_id, instance_type, user_data]))`. AWS numbers a new version \
             only in the apply, so without this a plan cannot tell whether nodes are replaced. With \
             it, `change_impact` and `change_effects` are known, and a refresh empties them. The \
             apply goes by the content that AWS has, and never replaces more than the plan showed.",
        ),
        Optional.text("region",
            "The group's region. Defaults to the provider's `aws.region`, `AWS_REGION`, or the \
             profile's.",
        ),
        Optional.text(ACCOUNT,
            "The group's AWS account. A plan fails if the provider's credentials are for another, \
             or cannot be loaded. Usually `data.aws_caller_identity.this.account_id`.",
        ),
        Optional.number("max_surge",
            "How many extra workers may run during a roll. Servers go one at a time. Defaults to a \
             tenth of the group, rounded down, and to at least 1.",
        ),
        Optional.flag("roll_servers",
            "Whether outdated etcd and control-plane nodes are replaced, after a snapshot. Dead \
             ones are replaced in either case. Defaults to `true`.",
        ),
        Optional.flag("paused",
            "Stops the replacing of instances, even halfway through a roll, so that an apply of \
             something else can succeed. The machines of terminated instances are still removed, \
             and a destroy still drains. Defaults to `false`.",
        ),
        Optional.text(DELAY,
            "How long a working node keeps its pods after it is taken out of load balancers. It \
             applies if the cluster has a Service of type `LoadBalancer`, or the group has target \
             groups, and is added to `timeouts`. `0s` turns both steps off. Defaults to `3m`.",
        ),
        Optional.flag("remove_on_destroy",
            "Whether a destroy drains and removes the group's nodes. Apply `false` first to stop \
             managing a group that stays. Defaults to `true`.",
        ),
        Optional.flag(PROTECTION,
            "Set `true` on the group that holds the cluster's etcd. While the cluster has etcd \
             members, the provider then refuses a plan that destroys this resource or gives it a \
             new autoscaling group, even if the old one is tainted and this resource was never \
             created. If it is unset, a destroy is refused only if it takes the last etcd members. \
             Apply `false` before you destroy the cluster.",
        ),
        UnsafeChange::attribute(UNSAFE_CHANGES),
        IgnoredBudgets::attribute(),
        Computed.text("id", "The name of the autoscaling group."),
        Computed.text(ARN,
            "A group of the same name in another account or region is refused.",
        ),
        count(
            outdated,
            "How many instances came from another template or a version with other content, or \
             were left on standby by a roll.",
        ),
        count(
            dead,
            "How many nodes are dead, including those whose instance was terminated.",
        ),
        count(
            never_joined,
            "How many instances have no node after `join_timeout`.",
        ),
        Computed.flag(IN_SYNC,
            "Whether the provider's annotations on the cluster and on the group's Machines are as \
             they should be. If not, the plan has an update that corrects them and touches no node.",
        ),
        Impact::attribute(),
    ];
    Block::new(DESCRIPTION, attributes)
        .with_attributes(limits)
        .with_attributes(change_outputs::attributes())
        .with_block(HealthCheck::block())
        .with_block(TIMEOUTS.block())
}

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    validate_cluster_id(config, diagnostics);
    UnsafeChange::validate(UNSAFE_CHANGES, config, diagnostics);
    IgnoredBudgets::validate(config, diagnostics);
    HealthCheck::validate(config, diagnostics);
    Timeouts::validate(config, diagnostics);
    let mut refuse = |name, detail| diagnostics.push(Diagnostic::invalid(name, detail));
    for name in [VERSION, "max_surge"] {
        if matches!(config.get(name), Value::Int(..1) | Value::Decimal(_)) {
            refuse(name, "It must be a whole number, from 1.");
        }
    }
    for Limit { name, .. } in LIMITS {
        if let Some(Err(_)) = config.get(name).non_empty().map(duration::parse_timeout) {
            let detail = "It must be a duration above zero with its unit, such as 90s, 15m or 1h.";
            refuse(name, detail);
        }
    }
    if (config.get(DELAY).non_empty()).is_some_and(|text| duration::parse(text).is_none()) {
        refuse(
            DELAY,
            "It must be a duration with its unit, such as 0s or 3m.",
        );
    }
    let is_account = |id: &str| id.len() == 12 && id.bytes().all(|digit| digit.is_ascii_digit());
    if !config.get(ACCOUNT).non_empty().is_none_or(is_account) {
        refuse(
            ACCOUNT,
            "Give the twelve digits of an AWS account, in quotes.",
        );
    }
    let name = config.get(NAME).as_str();
    if name.is_some_and(|name| name.trim().is_empty() || name.contains(':')) {
        refuse(NAME, "Give the group's name, and not its ARN.");
    }
    if region(config).is_some_and(|region| !label::is_dns_label(region)) {
        refuse("region", "Give a region's code, such as eu-west-1.");
    }
}

pub fn region(arguments: &Value) -> Option<&str> {
    Some(arguments.get("region").text().trim()).filter(|region| !region.is_empty())
}

/// A version that is not known yet is one that no instance has.
pub fn policy(arguments: &Value) -> RollPolicy {
    let [join_timeout, drain_timeout, dead_after] = LIMITS.map(|limit| {
        duration::parse(arguments.get(limit.name).text())
            .unwrap_or(Duration::from_mins(limit.minutes))
    });
    let allowed = ApplyOptions::of(arguments).allowed;
    let delay = duration::parse(arguments.get(DELAY).text());
    RollPolicy {
        version: arguments.get(VERSION).as_int().unwrap_or_default(),
        hash: arguments.get(HASH).text().into(),
        max_surge: whole(arguments.get("max_surge")),
        rolls_servers: !arguments.get("roll_servers").is_false(),
        is_paused: arguments.get("paused").is_true(),
        may_lose_roles: allowed.has(UnsafeChange::RoleLoss),
        may_lose_targets: allowed.has(UnsafeChange::TargetLoss),
        deregistration_delay: delay.unwrap_or(Duration::from_mins(3)),
        join_timeout,
        drain_timeout,
        dead_after,
    }
}

pub fn counts(state: &Value) -> Option<InstanceCounts> {
    let [outdated, dead, never_joined] = COUNTS.map(|name| whole(state.get(name)));
    Some(InstanceCounts {
        outdated: outdated?,
        dead: dead?,
        never_joined: never_joined?,
    })
}

pub fn set_counts(state: &mut Value, counts: Option<InstanceCounts>) {
    let counts = counts.map_or([None; 3], |it| {
        [it.outdated, it.dead, it.never_joined].map(Some)
    });
    for (name, count) in COUNTS.into_iter().zip(counts) {
        state.set(name, count.and_then(|count| i64::try_from(count).ok()));
    }
}

fn whole(value: &Value) -> Option<usize> {
    value.as_int()?.try_into().ok()
}
