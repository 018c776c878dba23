//! Machines: how custom nodes register, what each machine reports, and how one is removed.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Pass;
use crate::rancher::State;
use crate::rancher::http::Outcome;
use crate::rancher::json::{Json, Verdict, set_condition, sha256, sha256_hex};
use crate::rancher::kind::{Key, Kind};
use crate::rancher::profile::{Behaviour, Profile};
use crate::rancher::world::Health;

pub(crate) const CLUSTER_LABELS: [&str; 2] = [
    "cluster.x-k8s.io/cluster-name",
    "rke.cattle.io/cluster-name",
];
pub(super) const EXCLUDE_DRAINING: &str = "machine.cluster.x-k8s.io/exclude-node-draining";
pub(super) const FINALIZER: &str = "machine.cluster.x-k8s.io";
const NODE_NAME: &str = "rke.cattle.io/node-name";
const ADDRESS: &str = "rke.cattle.io/address";
const INTERNAL_ADDRESS: &str = "rke.cattle.io/internal-address";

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
    // Rancher keeps these on the RKEBootstrap, which the stand-in does without.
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

pub(super) async fn reconcile(pass: &mut Pass<'_>) -> Outcome<()> {
    for machine in pass.owned(Kind::Machine) {
        if machine["status"]["phase"] == "Deleting" && !is_stuck_draining(pass, &machine) {
            remove(pass, &machine).await?;
        } else {
            pass.state
                .set_status(Kind::Machine, &machine, status(pass, &machine))
                .await?;
        }
    }
    Ok(())
}

/// Custom machines have no drain timeout, so a dead node blocks for ever.
fn is_stuck_draining(pass: &Pass, machine: &Value) -> bool {
    machine.is_deleting()
        && pass.world.health_of(machine.name()) == Health::Dead
        && pass.memory.plans.contains_key(machine.name())
        && machine["metadata"]["annotations"][EXCLUDE_DRAINING].is_null()
}

/// Lets the machine go, and with it the snapshots on its disk.
async fn remove(pass: &mut Pass<'_>, machine: &Value) -> Outcome<()> {
    for snapshot in pass.owned(Kind::Snapshot) {
        if snapshot["metadata"]["ownerReferences"][0]["uid"] == machine["metadata"]["uid"] {
            pass.state.purge(Kind::Snapshot, &snapshot).await?;
        }
    }
    pass.state.purge(Kind::Machine, machine).await?;
    pass.memory.plans.remove(machine.name());
    Ok(())
}

fn status(pass: &Pass, machine: &Value) -> Value {
    let (old, health) = (
        !pass.state.profile.has(Behaviour::ClusterApiV1Beta2),
        pass.world.health_of(machine.name()),
    );
    let plan = pass.memory.plans.get(machine.name());
    let mut status = machine["status"].clone();
    status["observedGeneration"] = machine["metadata"]["generation"].clone();
    status["phase"] = match plan {
        _ if machine.is_deleting() => "Deleting",
        Some(_) => "Running",
        None => "Provisioning",
    }
    .into();
    if let Some(plan) = plan {
        status["nodeRef"] = json!({"name": node_name(machine)});
        status["nodeInfo"] = json!({"kubeletVersion": plan.version, "operatingSystem": "linux", "architecture": "amd64"});
        status["addresses"] = addresses(machine);
    }

    let node = match (plan, health) {
        (None, _) => Verdict(
            if old { "False" } else { "Unknown" },
            "WaitingForNodeRef",
            "Waiting for a node to join",
        ),
        (_, Health::Healthy | Health::FailingProbe | Health::FailingInstall) => Verdict::TRUE,
        (_, Health::Unhealthy) => Verdict(
            "False",
            "NodeConditionsFailed",
            "Node condition Ready is False",
        ),
        (_, Health::Dead) => Verdict(
            "Unknown",
            "NodeConditionsFailed",
            "Kubelet stopped posting node status.",
        ),
    };
    set_condition(&mut status, "InfrastructureReady", Verdict::TRUE);
    set_condition(&mut status, "NodeHealthy", node);
    if old {
        // In v1beta1 this sums up bootstrap and infrastructure, and ignores the node.
        set_condition(&mut status, "Ready", Verdict::TRUE);
    } else {
        for summary in ["NodeReady", "Ready", "Available"] {
            set_condition(&mut status, summary, node);
        }
    }
    let progress = super::planner::detail(pass, machine);
    set_condition(
        &mut status,
        "Reconciled",
        progress.map_or(Verdict::TRUE, Verdict::waiting),
    );
    if is_stuck_draining(pass, machine) {
        let (kind, value) = if old {
            ("DrainingSucceeded", "False")
        } else {
            ("Deleting", "True")
        };
        set_condition(
            &mut status,
            kind,
            Verdict(value, "DrainingNode", "Drain not completed yet"),
        );
    }
    status
}

fn addresses(machine: &Value) -> Value {
    let seed = sha256(machine.name());
    let internal = match machine.annotation(INTERNAL_ADDRESS) {
        "" => format!("10.0.{}.{}", seed[0], seed[1].clamp(2, 254)),
        given => given.to_owned(),
    };
    let addresses = [
        ("InternalIP", internal.as_str()),
        ("ExternalIP", machine.annotation(ADDRESS)),
        ("Hostname", node_name(machine)),
    ];
    let known = addresses
        .into_iter()
        .filter(|(_, address)| !address.is_empty());
    known
        .map(|(kind, address)| json!({"type": kind, "address": address}))
        .collect()
}
