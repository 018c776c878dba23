//! What a machine reports: its node as Cluster API sees it, and its plan as Rancher does.
//!
//! Follows Cluster API's `machine_controller_noderef.go` and `machine_controller_status.go`, and
//! Rancher's `pkg/controllers/capr/plansecret/plansecret.go`.

use serde_json::{Value, json};

use super::machines::{ADDRESS, INTERNAL_ADDRESS, node_name};
use super::{Pass, machine_deletion};
use crate::rancher::http::Outcome;
use crate::rancher::json::{ConditionStatus, Json, condition, set_capi_condition, sha256};
use crate::rancher::kind::Kind;
use crate::rancher::profile::Behaviour;
use crate::rancher::world::Health;

const PLAN_FAILED: &str = "error applying plan -- check rancher-system-agent.service logs on node \
                           for more information";

pub(super) async fn reconcile(pass: &mut Pass<'_>) -> Outcome<()> {
    let sight = sight(pass);
    for machine in pass.owned(Kind::Machine) {
        let mut status = machine["status"].clone();
        let is_paused = machine_deletion::is_paused(pass, &machine);
        if pass.state.profile.has(Behaviour::ClusterApiV1Beta2) {
            set_capi_condition(&mut status, "Paused", ConditionStatus::of(is_paused));
        }
        if !is_paused {
            if machine.is_deleting()
                && machine_deletion::advance(pass, &machine, &mut status).await?
            {
                continue;
            }
            let is_registering = sight == Sight::Clear && is_registering(pass, &machine);
            pass.again |= is_registering;
            let sight = if is_registering { Sight::Frozen } else { sight };
            describe_node(pass, &machine, sight, &mut status);
        }
        describe_plan(pass, &machine, &mut status);
        pass.state
            .set_status(Kind::Machine, &machine, status)
            .await?;
        mirror_node(pass, &machine, sight);
    }
    Ok(())
}

/// How Cluster API sees the workload cluster.
#[derive(Clone, Copy, PartialEq)]
enum Sight {
    Clear,
    /// Conditions keep their last values: for good in `v1beta1`, and for a while in `v1beta2`.
    Frozen,
    Lost,
}

fn sight(pass: &mut Pass) -> Sight {
    if pass.is_reachable() || pass.memory.hosts.is_empty() {
        pass.memory.timers.remove("connection");
        Sight::Clear
    } else if pass.state.profile.has(Behaviour::ClusterApiV1Beta2)
        && pass.has_waited("connection", String::new(), pass.timing.connection_grace)
    {
        Sight::Lost
    } else {
        Sight::Frozen
    }
}

/// A machine gets its `nodeRef` from the Node, so never before the workload cluster has that.
fn is_registering(pass: &Pass, machine: &Value) -> bool {
    let mut workload = pass.world.workload.iter();
    machine["status"]["nodeRef"].is_null()
        && pass.has_node(machine)
        && pass.host(machine).is_some_and(|host| !host.lost_node)
        && workload.any(|cluster| !cluster.has_node(node_name(machine)))
}

/// Rancher's own copy of a node follows it through a pause, but not through an outage.
fn mirror_node(pass: &Pass, machine: &Value, sight: Sight) {
    let Some(host) = pass.host(machine).filter(|_| sight == Sight::Clear) else {
        return;
    };
    let ready = match pass.health(machine) {
        _ if host.lost_node || host.started_with.is_none() => None,
        Health::Dead => Some("Unknown"),
        Health::Unhealthy => Some("False"),
        _ => Some("True"),
    };
    pass.state.world(pass.key, |world| match ready {
        Some(ready) => world.nodes.insert(machine.name().to_owned(), ready),
        None => world.nodes.remove(machine.name()),
    });
}

fn describe_node(pass: &Pass, machine: &Value, sight: Sight, status: &mut Value) {
    let host = pass.host(machine);
    let running = host.and_then(|host| host.started_with.as_ref());
    if let Some(plan) = running.filter(|_| sight == Sight::Clear) {
        status["nodeRef"] = json!({"name": node_name(machine)});
        status["nodeInfo"] = json!({"kubeletVersion": plan.version, "operatingSystem": "linux", "architecture": "amd64"});
        status["addresses"] = addresses(machine);
    }
    let has_node = !status["nodeRef"].is_null();
    status["observedGeneration"] = machine["metadata"]["generation"].clone();
    status["phase"] = match has_node {
        _ if machine.is_deleting() => "Deleting",
        true => "Running",
        false => "Provisioning",
    }
    .into();
    set_capi_condition(status, "InfrastructureReady", ConditionStatus::TRUE);
    let node = match sight {
        _ if !has_node => Node::Awaited,
        Sight::Frozen => return,
        Sight::Lost => Node::OutOfReach,
        Sight::Clear if host.is_some_and(|host| host.lost_node) => Node::Deleted,
        Sight::Clear => Node::Seen(pass.health(machine)),
    };
    if pass.state.profile.has(Behaviour::ClusterApiV1Beta2) {
        let (ready, healthy) = node.in_v1beta2();
        set_capi_condition(status, "NodeReady", ready);
        for summary in ["NodeHealthy", "Ready", "Available"] {
            set_capi_condition(status, summary, healthy);
        }
    } else {
        set_capi_condition(status, "NodeHealthy", node.in_v1beta1());
        // This sums up bootstrap and infrastructure, and ignores the node.
        set_capi_condition(status, "Ready", ConditionStatus::TRUE);
    }
}

#[derive(Clone, Copy)]
enum Node {
    Awaited,
    OutOfReach,
    Deleted,
    Seen(Health),
}

impl Node {
    fn in_v1beta1(self) -> ConditionStatus<'static> {
        let failed = |status, message| ConditionStatus(status, "NodeConditionsFailed", message);
        match self {
            Self::Awaited | Self::OutOfReach => ConditionStatus("False", "WaitingForNodeRef", ""),
            Self::Deleted => ConditionStatus("False", "NodeNotFound", ""),
            Self::Seen(Health::Dead) => failed(
                "Unknown",
                "Node condition MemoryPressure is Unknown. Node condition DiskPressure is \
                 Unknown. Node condition PIDPressure is Unknown. Node condition Ready is Unknown. ",
            ),
            Self::Seen(Health::Unhealthy) => failed("False", "Node condition Ready is False. "),
            Self::Seen(Health::UnderPressure) => {
                failed("False", "Node condition DiskPressure is True. ")
            }
            Self::Seen(_) => ConditionStatus::TRUE,
        }
    }

    /// `NodeReady` and `NodeHealthy`.
    fn in_v1beta2(self) -> (ConditionStatus<'static>, ConditionStatus<'static>) {
        let both = |status, reason, message| {
            let verdict = ConditionStatus(status, reason, message);
            (verdict, verdict)
        };
        match self {
            Self::Awaited => both(
                "Unknown",
                "InspectionFailed",
                "Waiting for CustomMachine to report spec.providerID",
            ),
            Self::OutOfReach => both(
                "Unknown",
                "ConnectionDown",
                "Remote connection probe failed",
            ),
            Self::Deleted => both(
                "False",
                "NodeDeleted",
                "Node has been deleted while the Machine still exists",
            ),
            Self::Seen(Health::Dead) => (
                ConditionStatus(
                    "Unknown",
                    "NodeReadyUnknown",
                    "* Node.Ready: Kubelet stopped posting node status.",
                ),
                ConditionStatus(
                    "Unknown",
                    "NodeHealthyUnknown",
                    "* Node.AllConditions: Kubelet stopped posting node status.",
                ),
            ),
            Self::Seen(Health::Unhealthy) => both(
                "False",
                "NodeNotReady",
                "* Node.Ready: kubelet is not ready",
            ),
            Self::Seen(Health::UnderPressure) => (
                ConditionStatus::TRUE,
                ConditionStatus(
                    "False",
                    "NodeNotHealthy",
                    "* Node.DiskPressure: kubelet has disk pressure",
                ),
            ),
            Self::Seen(_) => (ConditionStatus::TRUE, ConditionStatus::TRUE),
        }
    }
}

fn describe_plan(pass: &Pass, machine: &Value, status: &mut Value) {
    let applied = if pass.host(machine).is_some_and(|host| host.failed) {
        ConditionStatus("False", "Error", PLAN_FAILED)
    } else {
        ConditionStatus::TRUE
    };
    set_capi_condition(status, "PlanApplied", applied);
    match pass.memory.progress.get(machine.name()).map(String::as_str) {
        None => {}
        Some("") => set_capi_condition(status, "Reconciled", ConditionStatus::TRUE),
        Some(message) => {
            set_capi_condition(status, "Reconciled", ConditionStatus::waiting(message))
        }
    }
}

/// What Rancher's summary of a machine holds against it.
pub(super) fn troubles(machine: &Value) -> Vec<String> {
    let has_node = !machine["status"]["nodeRef"].is_null();
    let kinds = ["PlanApplied", "NodeHealthy"].into_iter();
    kinds
        .take(if has_node { 2 } else { 1 })
        .map(|kind| ConditionStatus::copied(condition(machine, kind)))
        .filter(|ConditionStatus(status, ..)| !["", "True"].contains(status))
        .map(
            |ConditionStatus(_, reason, message)| if message.is_empty() { reason } else { message },
        )
        .map(str::to_owned)
        .collect()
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
