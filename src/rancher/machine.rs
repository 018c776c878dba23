//! Cluster API machines, in both the `v1beta1` and the `v1beta2` shape.

use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;

use super::health::node_condition;
use super::pool::is_positive;
use super::{HealthEvidence, NodeHealth, Role, Roles, messages};
use crate::kube::{Condition, Error, Lookup, Object, items};

pub const EXCLUDE_DRAINING: &str = "machine.cluster.x-k8s.io/exclude-node-draining";
/// `user_data` registers a node with this label.
pub const INSTANCE_LABEL: &str = "terraform-provider-rke2/instance-id";
/// On a machine that an `rke2_node` stands for. A second one would lose it to the first's destroy.
pub const HELD_ANNOTATION: &str = "terraform-provider-rke2/held";
/// Cluster API puts it on a Node.
pub(super) const MACHINE_ANNOTATION: &str = "cluster.x-k8s.io/machine";
pub(super) const POOL_LABEL: &str = "rke.cattle.io/rke-machine-pool-name";

/// How far Rancher's planner has got with a machine.
#[derive(Clone, Debug, PartialEq, Eq)]
enum PlanStatus {
    /// It has not been given a plan.
    Unreported,
    Applied,
    /// With what the planner waits for.
    Pending(String),
}

/// Three questions are asked of it: [`is_up`](Self::is_up), [`is_dead`](Self::is_dead) and
/// [`is_ready`](Self::is_ready). A node whose health is unknown is none of these.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    /// Shared, since each look at a large cluster copies its machines several times.
    object: Arc<Object>,
    roles: Roles,
    health: NodeHealth,
    /// Why its health is not what the object says.
    correction: Option<&'static str>,
    plan: PlanStatus,
}

impl Deref for Machine {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}

impl Machine {
    pub fn new(object: impl Into<Arc<Object>>, evidence: &HealthEvidence) -> Self {
        let object = object.into();
        let (health, correction) = evidence.health_of(&object);
        Self {
            roles: Roles::those(|role| object.label(&role.label()) == "true"),
            health,
            correction,
            plan: match object.condition("Reconciled") {
                None => PlanStatus::Unreported,
                Some(plan) if plan.is_true() => PlanStatus::Applied,
                Some(plan) => PlanStatus::Pending(plan.message()),
            },
            object,
        }
    }

    /// One that was read by itself, so that its node is not known to be up.
    pub fn unconfirmed(object: Object) -> Self {
        Self::new(object, &HealthEvidence::default())
    }

    pub fn with_evidence(self, evidence: &HealthEvidence) -> Self {
        Self::new(self.object, evidence)
    }

    /// Notes a write that a list may not show yet.
    pub fn set_annotation(&mut self, key: &str, value: Option<String>) {
        Arc::make_mut(&mut self.object)
            .set(&["metadata", "annotations", key], value.map(Into::into));
    }

    pub fn roles(&self) -> Roles {
        self.roles.clone()
    }

    /// `None` for a custom node.
    pub fn pool(&self) -> Option<&str> {
        Some(self.label(POOL_LABEL)).filter(|pool| !pool.is_empty())
    }

    /// Empty until the node has joined.
    pub fn node_name(&self) -> &str {
        self.text("/status/nodeRef/name")
    }

    /// Its node's name, or else the one that it registered with.
    pub fn host_name(&self) -> &str {
        match self.node_name() {
            "" => self.label("rke.cattle.io/node-name"),
            name => name,
        }
    }

    /// The EC2 instance that it runs on, where that can be told.
    pub fn instance_id(&self) -> Option<&str> {
        let provider_id = self.text("/spec/providerID");
        instance_in(self.label(INSTANCE_LABEL), provider_id, self.host_name())
    }

    /// As a person finds it in Kubernetes and in AWS, such as "ip-10-0-1-7 (i-0abc)".
    pub fn node_and_instance(&self) -> String {
        match (self.host_name(), self.instance_id()) {
            ("", _) => self.name().to_owned(),
            (node, Some(id)) if !node.starts_with(id) => format!("{node} ({id})"),
            (node, _) => node.to_owned(),
        }
    }

    pub fn os(&self) -> &str {
        Some(self.label("cattle.io/os"))
            .filter(|os| !os.is_empty())
            .unwrap_or("linux")
    }

    /// Whether a Node of its node's name is not a later host's.
    pub fn may_own(&self, node: &Object) -> bool {
        ["", self.name()].contains(&node.annotation(MACHINE_ANNOTATION))
    }

    pub fn registered_at(&self) -> Option<Timestamp> {
        self.text("/metadata/creationTimestamp").parse().ok()
    }

    /// When its [`Machine::health`] last changed, if that is known.
    pub fn health_since(&self) -> Option<Timestamp> {
        let condition = node_condition(self).filter(|_| self.correction.is_none());
        condition?.since().parse().ok()
    }

    /// Whether Rancher is restarting it, or has yet to.
    pub fn is_being_configured(&self) -> bool {
        self.health == NodeHealth::Up && !self.is_terminating() && self.has_pending_plan()
    }

    /// The plan is what installs RKE2, so a machine has one before it has a node.
    pub fn has_plan(&self) -> bool {
        self.has_joined() || self.plan != PlanStatus::Unreported
    }

    pub fn has_applied_plan(&self) -> bool {
        self.plan == PlanStatus::Applied
    }

    pub fn has_pending_plan(&self) -> bool {
        matches!(self.plan, PlanStatus::Pending(_))
    }

    /// When its plan was last applied or handed out, as Rancher spells the time.
    pub fn plan_changed_at(&self) -> &str {
        self.condition("Reconciled").map_or("", |plan| plan.since())
    }

    /// Why it could not apply its plan.
    pub fn plan_failure(&self) -> Option<String> {
        let applied = self.condition("PlanApplied").filter(Condition::is_false);
        applied.map(|failed| failed.message())
    }

    /// What the planner waits for on it; empty if nothing.
    pub fn plan_message(&self) -> &str {
        match &self.plan {
            PlanStatus::Pending(message) => message,
            PlanStatus::Unreported | PlanStatus::Applied => "",
        }
    }

    /// Whether the planner waits for the machine itself, and not only for the cluster's agent.
    pub fn has_work_left(&self) -> bool {
        !self.plan_message().is_empty() && !messages::awaits_cluster_agent(self.plan_message())
    }

    /// Whether the planner has its node cordoned.
    pub fn is_in_drain(&self) -> bool {
        messages::mentions_drain(self.plan_message())
    }

    pub fn is_draining(&self) -> bool {
        messages::is_draining(self.plan_message())
    }

    /// It keeps this condition after the pause, until something wakes it.
    pub fn has_met_pause(&self) -> bool {
        self.is("Paused")
    }

    /// Whether an `rke2_node` stands for it.
    pub fn is_held(&self) -> bool {
        !self.annotation(HELD_ANNOTATION).is_empty()
    }

    /// Whether its agent reports a failing probe, and so still runs.
    pub fn fails_a_probe(&self) -> bool {
        messages::failing_probes(self.plan_message())
            .next()
            .is_some()
    }

    /// Its kubelet can still be ready.
    pub fn fails_etcd_probe(&self) -> bool {
        messages::failing_probes(self.plan_message()).any(|probe| probe == "etcd")
    }

    pub fn kubelet_version(&self) -> &str {
        self.text("/status/nodeInfo/kubeletVersion")
    }

    pub fn phase(&self) -> &str {
        self.text("/status/phase")
    }

    pub fn addresses(&self, kind: &str) -> impl Iterator<Item = &str> {
        items(self.at("/status/addresses"))
            .iter()
            .filter(move |address| address["type"] == kind)
            .filter_map(|address| address["address"].as_str())
    }

    pub fn health(&self) -> NodeHealth {
        self.health
    }

    pub fn has_joined(&self) -> bool {
        self.health != NodeHealth::NotJoined
    }

    /// Whether its node is seen to work.
    pub fn is_up(&self) -> bool {
        self.health == NodeHealth::Up && !self.is_dead()
    }

    /// Whether it does the work of this role. etcd can be down under a kubelet that is ready.
    pub fn serves(&self, role: Role) -> bool {
        self.roles.has(role) && self.is_up() && !(role == Role::Etcd && self.fails_etcd_probe())
    }

    /// A machine that has registered but not joined has no vote.
    pub fn is_etcd_member(&self) -> bool {
        self.roles.has(Role::Etcd) && self.has_joined()
    }

    pub fn skips_drain(&self) -> bool {
        !self.at("/metadata/annotations")[EXCLUDE_DRAINING].is_null()
    }

    /// Whether its deletion goes on in the end, however its drain goes.
    pub fn has_drain_timeout(&self) -> bool {
        is_positive(self.text("/spec/nodeDrainTimeout"))
            || self.at("/spec/deletion/nodeDrainTimeoutSeconds").as_u64() > Some(0)
    }

    pub fn deletion_message(&self) -> String {
        if self.has_met_pause() {
            return "its cluster is paused".into();
        }
        let v1beta1 = [
            "DrainingSucceeded",
            "VolumeDetachSucceeded",
            "PreTerminateDeleteHookSucceeded",
        ];
        self.unmet_message(&v1beta1)
            .or_else(|| Some(self.condition("Deleting")?.message()))
            .filter(|message| !message.is_empty())
            .unwrap_or_else(|| "the machine is still being deleted".into())
    }

    /// Whether it once had a node that is seen not to work, or has failed outright.
    pub fn is_dead(&self) -> bool {
        self.phase() == "Failed"
            || matches!(self.health, NodeHealth::NotReady | NodeHealth::NotReporting)
    }

    /// Whether it is up, and Rancher has nothing left to do on it.
    pub fn is_ready(&self) -> bool {
        self.phase() == "Running"
            && !self.is_terminating()
            && self.is_up()
            && self.condition("Ready").is_none_or(|ready| ready.is_true())
            && !self.has_pending_plan()
    }

    /// Why it is not ready; empty if it is.
    pub fn message(&self) -> String {
        if self.is_ready() {
            return String::new();
        }
        if self.is_terminating() {
            return "being deleted".into();
        }
        if let Some(reason) = self.correction.filter(|_| self.health != NodeHealth::Up) {
            return reason.into();
        }
        let kinds = [
            "NodeHealthy",
            "NodeReady",
            "Reconciled",
            "InfrastructureReady",
            "Ready",
        ];
        let skipped = if self.node_name().is_empty() { 2 } else { 0 };
        self.unmet_message(&kinds[skipped..])
            .unwrap_or_else(|| match self.phase() {
                "" | "Running" => "Rancher gives no reason".into(),
                phase => phase.to_lowercase(),
            })
    }

    /// Up to five machines by name, each with what is wrong with it.
    pub fn describe<'a>(machines: impl IntoIterator<Item = &'a Machine>) -> String {
        let mut machines = machines.into_iter();
        let named = machines
            .by_ref()
            .take(5)
            .map(|machine| format!("{} ({})", machine.name(), machine.message()));
        let named = named.collect::<Vec<_>>().join(", ");
        match machines.count() {
            0 => named,
            more => format!("{named} and {more} more"),
        }
    }
}

/// From what a machine or a node says of its host.
pub(super) fn instance_in<'a>(
    label: &'a str,
    provider_id: &'a str,
    name: &'a str,
) -> Option<&'a str> {
    let named = provider_id
        .rsplit('/')
        .take(1)
        .chain(name.split('.').take(1));
    [label]
        .into_iter()
        .chain(named)
        .find(|id| is_instance_id(id))
}

/// EC2 never gives one to a later instance, as it does with an address or a host's name.
pub fn is_instance_id(name: &str) -> bool {
    let digits = name.strip_prefix("i-").unwrap_or_default();
    digits.len() >= 8 && digits.chars().all(|digit| digit.is_ascii_hexdigit())
}

#[derive(Clone, Debug, Default)]
pub struct Machines {
    /// In order of name, those being deleted included.
    pub all: Vec<Machine>,
    /// A standard user's list, which can lack machines that do exist.
    pub may_be_incomplete: bool,
}

impl Machines {
    pub fn find(&self, name: &str) -> Lookup<&Machine> {
        match self.all.iter().find(|machine| machine.name() == name) {
            Some(machine) => Lookup::Present(machine),
            None if self.may_be_incomplete => Lookup::Unseen(Error::Forbidden(format!(
                "machine {name} is not in the list that it may see"
            ))),
            None => Lookup::Gone,
        }
    }

    pub fn lists(&self, name: &str) -> bool {
        matches!(self.find(name), Lookup::Present(_))
    }

    /// A cluster that has run has machines, so a standard user's empty list proves nothing.
    pub fn are_hidden(&self) -> bool {
        self.all.is_empty() && self.may_be_incomplete
    }

    /// The machines that are not being deleted.
    pub fn staying(&self) -> impl Iterator<Item = &Machine> {
        self.all.iter().filter(|machine| !machine.is_terminating())
    }
}

#[cfg(test)]
pub mod fixtures {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::rancher::Reachability;

    /// Roles `e`, `c` and `w`; then `-` if not ready, `!` if not reporting, `~` if out of reach, `^` if
    /// short of disk, `?` if not joined, `p` if the planner waits for it, `#` if for its etcd
    /// probe, and `x` if being deleted.
    pub fn machine(code: &str) -> Machine {
        let mut machine = json!({"metadata": {"name": code}});
        for (letter, role) in ['e', 'c', 'w'].into_iter().zip(Role::ALL) {
            machine["metadata"]["labels"][role.label()] = code.contains(letter).to_string().into();
        }
        if code.contains('x') {
            machine["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
        }
        if !code.contains('?') {
            machine["status"]["nodeRef"]["name"] = code.into();
        }
        let (status, reason, message) = match code.chars().find(|sign| "-!~^".contains(*sign)) {
            Some('-') => ("False", "", "Node condition Ready is False. "),
            Some('!') => ("Unknown", "", ""),
            Some('~') => ("Unknown", "ConnectionDown", ""),
            Some(_) => ("False", "", "Node condition DiskPressure is True. "),
            None => ("True", "", ""),
        };
        let node =
            json!({"type": "NodeHealthy", "status": status, "reason": reason, "message": message});
        let awaited = match code.contains('#') {
            true => "waiting for probes: calico, etcd",
            false => "waiting for plan",
        };
        let plan = json!({"type": "Reconciled", "status": "Unknown", "message": awaited});
        let conditions = [Some(node), Some(plan).filter(|_| code.contains(['p', '#']))];
        machine["status"]["conditions"] = conditions.into_iter().flatten().collect();
        parse(machine)
    }

    /// A machine of a cluster that Rancher can reach.
    pub fn parse(json: Json) -> Machine {
        let evidence = HealthEvidence {
            reachability: Reachability::Ready,
            ..HealthEvidence::default()
        };
        Machine::new(Object(json), &evidence)
    }

    impl Machine {
        pub fn edit(&mut self, edit: impl FnOnce(&mut Json)) {
            let mut json = self.object.0.clone();
            edit(&mut json);
            *self = parse(json);
        }
    }

    pub fn machines(codes: &str) -> Vec<Machine> {
        codes.split_whitespace().map(machine).collect()
    }
}
