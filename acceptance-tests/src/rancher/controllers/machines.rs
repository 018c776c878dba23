//! Machines, and how custom nodes register one.
//!
//! Follows Rancher's `pkg/capr/configserver/custom.go` and `pkg/controllers/capr/unmanaged`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Pass;
use crate::rancher::State;
use crate::rancher::http::Outcome;
use crate::rancher::json::{Json, sha256_hex};
use crate::rancher::kind::{Key, Kind};
use crate::rancher::profile::{Behaviour, Profile};

pub(crate) const CLUSTER_LABELS: [&str; 2] = [
    "cluster.x-k8s.io/cluster-name",
    "rke.cattle.io/cluster-name",
];
pub(super) const EXCLUDE_DRAINING: &str = "machine.cluster.x-k8s.io/exclude-node-draining";
pub(super) const FINALIZER: &str = "machine.cluster.x-k8s.io";
const NODE_NAME: &str = "rke.cattle.io/node-name";
pub(super) const ADDRESS: &str = "rke.cattle.io/address";
pub(super) const INTERNAL_ADDRESS: &str = "rke.cattle.io/internal-address";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Etcd,
    ControlPlane,
    Worker,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Etcd, Self::ControlPlane, Self::Worker];
    pub const SERVER: [Self; 2] = [Self::Etcd, Self::ControlPlane];

    pub fn is_held_by(self, machine: &Value) -> bool {
        machine.label(self.labels()[0]) == "true"
    }

    /// As a node command takes it.
    pub fn flag(self) -> &'static str {
        ["--etcd", "--controlplane", "--worker"][self as usize]
    }

    pub(super) fn labels(self) -> &'static [&'static str] {
        match self {
            Self::Etcd => &["rke.cattle.io/etcd-role"],
            Self::ControlPlane => &[
                "rke.cattle.io/control-plane-role",
                "cluster.x-k8s.io/control-plane",
            ],
            Self::Worker => &["rke.cattle.io/worker-role"],
        }
    }

    pub(super) fn pool_field(self) -> &'static str {
        match self {
            Self::Etcd => "etcdRole",
            Self::ControlPlane => "controlPlaneRole",
            Self::Worker => "workerRole",
        }
    }
}

/// What a custom node says about itself. Labels and taints are joined with commas.
#[derive(Default)]
pub(crate) struct Node {
    pub id: String,
    pub roles: Vec<Role>,
    pub name: String,
    pub address: String,
    pub internal_address: String,
    pub labels: String,
    pub taints: String,
}

/// Creates a node's machine and gives its name. Registering again changes nothing.
pub(crate) async fn register(state: &Arc<State>, cluster: &Key, node: &Node) -> Outcome<String> {
    let id = sha256_hex(&node.id);
    let name = format!("custom-{}", &id[..12]);
    let mut labels = json!({"cattle.io/os": "linux", "rke.cattle.io/machine-id": id[..63]});
    let given = node
        .labels
        .split(',')
        .filter(|label| !label.is_empty())
        .map(|label| label.split_once('=').unwrap_or((label, "")));
    let roles = node
        .roles
        .iter()
        .flat_map(|role| role.labels())
        .map(|label| (*label, "true"));
    let node_name = Some((NODE_NAME, node.name.as_str())).filter(|_| !node.name.is_empty());
    for (label, value) in given
        .chain(roles)
        .chain(node_name)
        .chain(CLUSTER_LABELS.map(|label| (label, cluster.name.as_str())))
    {
        labels[label] = value.into();
    }
    // Rancher keeps these on the RKEBootstrap, which the stand-in leaves bare.
    let flags = [
        (ADDRESS, &node.address),
        (INTERNAL_ADDRESS, &node.internal_address),
        ("rke.cattle.io/taints", &node.taints),
    ];
    let annotations: Value = flags
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| (key, value.as_str()))
        .collect();
    let machine = json!({
        "metadata": {"name": name, "labels": labels, "annotations": annotations, "finalizers": [FINALIZER]},
        "spec": spec(state.profile, cluster, "rke.cattle.io", "CustomMachine", &name),
    });
    match state
        .create(Kind::Machine, &cluster.namespace, machine)
        .await
    {
        Err(reply) if reply.status != 409 => Err(reply),
        _ => Ok(name),
    }
}

pub(super) fn spec(profile: Profile, cluster: &Key, group: &str, kind: &str, name: &str) -> Value {
    json!({
        "clusterName": cluster.name,
        "bootstrap": {"configRef": reference(profile, "rke.cattle.io", "RKEBootstrap", name)},
        "infrastructureRef": reference(profile, group, kind, name),
    })
}

pub(super) fn reference(profile: Profile, group: &str, kind: &str, name: &str) -> Value {
    if profile.has(Behaviour::ClusterApiV1Beta2) {
        json!({"apiGroup": group, "kind": kind, "name": name})
    } else {
        json!({"apiVersion": format!("{group}/v1"), "kind": kind, "name": name})
    }
}

pub(super) fn node_name(machine: &Value) -> &str {
    match machine.label(NODE_NAME) {
        "" => machine.name(),
        name => name,
    }
}

/// Gives each etcd machine its `RKEBootstrap`. The stand-in reads no other machine's.
pub(super) async fn add_bootstraps(pass: &Pass<'_>) -> Outcome<()> {
    for machine in pass.members() {
        let key = Key::of(&machine);
        if Role::Etcd.is_held_by(&machine) && pass.state.cache.get(Kind::Bootstrap, &key).is_none()
        {
            let bootstrap =
                json!({"metadata": {"name": key.name}, "spec": {"clusterName": pass.key.name}});
            pass.state
                .create(Kind::Bootstrap, &key.namespace, bootstrap)
                .await?;
        }
    }
    Ok(())
}
