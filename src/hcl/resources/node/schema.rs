//! The arguments and outputs of `rke2_node`.

use super::labels_and_taints;
use crate::cluster::plan::{HealthCheck, IgnoredBudgets, UnsafeChange};
use crate::hcl::change_outputs;
use crate::hcl::cluster_id::{cluster_id_attribute, validate_cluster_id};
use crate::hcl::timeouts::{TIMEOUTS, Timeouts};
use crate::kube::label;
use crate::terraform::Presence::{Computed, Optional, Required};
use crate::terraform::{Attribute, Block, Diagnostic, Diagnostics, Type, Value};

pub const HELD: &str = "held";
pub const ON_DESTROY: &str = "on_destroy";
const UNSAFE_CHANGES: &[UnsafeChange] = &[UnsafeChange::BlockedDrain];

const DESCRIPTION: &str = "One custom node, on any platform. Creating it waits until the node is \
                           ready and the health check has passed. Destroying it drains and removes the node, and Terraform \
                           destroys the host afterwards. Take `node_name` from the host's \
                           resource, so that both are created and destroyed together.\n\nA removal \
                           has the safety checks of `rke2_remove_node`, and uses the arguments \
                           that were last applied. Replace servers with `create_before_destroy`: \
                           without it, a removal that would leave too few etcd members is refused. \
                           See [the guide to nodes](../guides/nodes.md).";

pub fn block() -> Block {
    let [_, effects] = change_outputs::attributes();
    let attributes = [
        cluster_id_attribute(),
        Required.text(
            "node_name",
            "The node's name in Kubernetes. Changing it removes the old node.",
        ),
        Optional.text_map(
            "labels",
            "Labels for the Node. Other keys are left alone, and a key that is taken out is \
             removed.",
        ),
        Attribute::optional(
            "taints",
            Type::set(Type::String),
            "Taints for the Node, each as `key=value:Effect` or `key:Effect`. Each is identified \
             by its key and effect. Other taints are left alone, and one that is taken out is \
             removed.",
        ),
        Optional.number(
            "min_etcd_nodes",
            "How many working etcd members must stay when this one is removed. Defaults to 3 once \
             the cluster has had three. Quorum is kept whatever this says.",
        ),
        Optional.flag(
            "remove_on_destroy",
            "Whether a destroy removes the node. Apply `false` before destroying a whole cluster, \
             whose last nodes cannot be removed. Defaults to `true`.",
        ),
        UnsafeChange::attribute(UNSAFE_CHANGES),
        IgnoredBudgets::attribute(),
        Computed.text("id", "The cluster and the node, as `namespace/name:node`."),
        Computed.text("machine_name", "The name of the node's Machine in Rancher."),
        Computed.text_list(
            "roles",
            "The node's roles, out of `etcd`, `control-plane` and `worker`.",
        ),
        Computed.flag(
            HELD,
            "Whether the Machine is marked as this resource's, which keeps a second `rke2_node` \
             from taking it. After an import, the next apply marks it.",
        ),
        Computed.text(
            ON_DESTROY,
            "What a destroy or a replacement does to the node, in a sentence. The diff of a \
             `-replace` shows it, since Terraform prints no provider's warning there.",
        ),
        Computed.flag(
            change_outputs::AWAITING,
            "Whether this node blocks an unfinished rollout of its cluster. If so, the plan has an \
             update that waits for that rollout, once any replacement has been made.",
        ),
        effects,
    ];
    Block::new(DESCRIPTION, attributes)
        .with_block(HealthCheck::block())
        .with_block(TIMEOUTS.block())
}

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    validate_cluster_id(config, diagnostics);
    UnsafeChange::validate(UNSAFE_CHANGES, config, diagnostics);
    IgnoredBudgets::validate(config, diagnostics);
    HealthCheck::validate(config, diagnostics);
    Timeouts::validate(config, diagnostics);
    labels_and_taints::validate(config, diagnostics);
    let mut refuse = |name, detail| diagnostics.push(Diagnostic::invalid(name, detail));
    let name = config.get("node_name").as_str();
    if name.is_some_and(|name| !label::is_subdomain(&node_name(name))) {
        let detail = "A node's name is a DNS name, as `kubectl get nodes` shows it.";
        refuse("node_name", detail);
    }
    if let Value::Int(..0) | Value::Decimal(_) = config.get("min_etcd_nodes") {
        let detail = "It must be a whole number, and not negative.";
        refuse("min_etcd_nodes", detail);
    }
}

/// As the kubelet reads a host's name.
pub fn node_name(given: &str) -> String {
    given.trim().to_lowercase()
}
