//! The arguments and outputs of `rke2_cluster_sync`, which are upstream's and a few more.

use super::readiness::minimum_argument;
use crate::hcl::cluster_id::cluster_id_attribute;
use crate::hcl::kube_config;
use crate::hcl::timeouts::TIMEOUTS;
use crate::kube::text;
use crate::rancher::{ManagementNode, Role};
use crate::terraform::Presence::{Computed, Optional, OptionalComputed};
use crate::terraform::{Attribute, Block, Type, Value};

pub const NOT_READY_REASON: &str = "not_ready_reason";

const DESCRIPTION: &str = "Waits until a cluster is ready: its present spec has reached every \
                           node, Rancher can reach its API, and each role has enough ready nodes. \
                           Make whatever runs in the cluster depend on it, and make it depend on \
                           whatever launches the nodes.\n\nIt changes nothing in the cluster. By \
                           default it holds one kubeconfig token, which is renewed only once it \
                           has expired or been deleted, and is revoked on destroy. A `moved` block \
                           takes over a `rancher2_cluster_sync`.";

/// A node's plain texts: the attribute, its member in Rancher, and its description.
const NODE_TEXTS: [(&str, &str, &str); 11] = [
    ("id", "id", "The node's id in Rancher."),
    ("name", "nodeName", "The name of the Node in Kubernetes."),
    ("cluster_id", "clusterId", "The cluster's `c-m-…` id."),
    ("hostname", "hostname", "The host's name."),
    (
        "requested_hostname",
        "requestedHostname",
        "The name under which the node registered.",
    ),
    (
        "ip_address",
        "ipAddress",
        "The node's address within its own network.",
    ),
    (
        "external_ip_address",
        "externalIpAddress",
        "The public IP address; empty if it has none.",
    ),
    (
        "provider_id",
        "providerId",
        "The cloud provider's id for the host.",
    ),
    (
        "node_pool_id",
        "nodePoolId",
        "Empty: only RKE1 has node pools.",
    ),
    (
        "node_template_id",
        "nodeTemplateId",
        "Empty: only RKE1 has node templates.",
    ),
    ("ssh_user", "sshUser", "Empty: only RKE1 logs in to nodes."),
];

/// Maps whose attribute and member have one name.
const NODE_MAPS: [(&str, &str); 3] = [
    ("labels", "The Node's labels."),
    ("annotations", "The Node's annotations."),
    (
        "capacity",
        "The host's resources, such as `cpu`, `memory` and `pods`.",
    ),
];

const NODE_ROLES: [(&str, &str); 3] = [
    ("control_plane", "controlPlane"),
    ("etcd", "etcd"),
    ("worker", "worker"),
];

const SYSTEM_INFO: [(&str, &str, &str); 5] = [
    ("kubelet_version", "kubernetes", "kubeletVersion"),
    ("kube_proxy_version", "kubernetes", "kubeProxyVersion"),
    ("container_runtime_version", "os", "dockerVersion"),
    ("kernel_version", "os", "kernelVersion"),
    ("operating_system", "os", "operatingSystem"),
];

pub fn block() -> Block {
    let minimums = Role::ALL.map(|role| {
        let description = format!(
            "How many ready nodes with the {role} role to wait for. Rancher itself needs one. \
             Lowering it does not start a new wait."
        );
        Optional.number(minimum_argument(role), &description)
    });
    let attributes = [
        cluster_id_attribute(),
        OptionalComputed.number(
            "state_confirm",
            "For how many checks, five seconds apart, the cluster must be ready without a break. \
             That time is added to the timeout. Defaults to `1`.",
        ),
        OptionalComputed.flag(
            "wait_catalogs",
            "Also waits until the cluster's chart repositories have been downloaded. Defaults to \
             `false`.",
        ),
        OptionalComputed.flag(
            "synced",
            "A refresh sets this to `false` while the cluster is not ready, so that the next \
             apply waits again. Set it to `false` yourself to wait only once. Defaults to `true`.",
        ),
        kube_config::generate_attribute(),
        OptionalComputed
            .text_list("node_pool_ids", "Has no effect, as in rancher2. Remove it.")
            .deprecated(),
        Computed.text("id", "The cluster's `c-m-…` id, known once it is ready."),
        Computed.text(
            NOT_READY_REASON,
            "Why the last refresh found the cluster not ready; null if it was.",
        ),
        Computed
            .text(
                "kube_config",
                "A kubeconfig for this cluster alone, which is kept in state. The ephemeral \
             `rke2_kubeconfig` is not.",
            )
            .sensitive(),
        Computed.text(
            "default_project_id",
            "The id of the cluster's Default project.",
        ),
        Computed.text(
            "system_project_id",
            "The id of the cluster's System project.",
        ),
        Attribute::computed(
            "nodes",
            Type::list(Type::Object(node_attributes())),
            "The nodes that have joined, in order of name, as of the last refresh. An update \
             reads them again only if it waits for more nodes than are listed.",
        ),
    ];
    Block::new(DESCRIPTION, attributes)
        .with_attributes(minimums)
        .with_block(TIMEOUTS.block())
}

fn node_attributes() -> Vec<Attribute> {
    let texts = NODE_TEXTS.map(|(name, _, doc)| Computed.text(name, doc));
    let maps = NODE_MAPS.map(|(name, doc)| Computed.text_map(name, doc));
    let roles = Computed.text_list(
        "roles",
        "Some of `control_plane`, `etcd` and `worker`, in that order.",
    );
    let system_info = Computed.text_map(
        "system_info",
        "`kubelet_version`, `kube_proxy_version`, `container_runtime_version`, `kernel_version` \
         and `operating_system`.",
    );
    [&texts[..], &maps, &[roles, system_info]].concat()
}

pub fn has_role(node: &Value, role: Role) -> bool {
    let name = match role {
        Role::Etcd => "etcd",
        Role::ControlPlane => "control_plane",
        Role::Worker => "worker",
    };
    node.get("roles").items().contains(&name.into())
}

pub fn node(ManagementNode(node): &ManagementNode) -> Value {
    let mut value =
        Value::object(NODE_TEXTS.map(|(name, member, _)| (name, text(&node[member]).into())));
    for (name, _) in NODE_MAPS {
        value.set(name, Value::text_map(&node[name]));
    }
    let roles = NODE_ROLES
        .into_iter()
        .filter(|(_, member)| node[member] == true);
    value.set("roles", Value::list(roles.map(|(name, _)| name)));
    let info =
        SYSTEM_INFO.map(|(name, group, member)| (name, text(&node["info"][group][member]).into()));
    value.set("system_info", Value::object(info));
    value
}
