//! Clusters, their nodes, and what goes wrong with them.

use serde_json::{Value, json};

use super::Rancher;
use crate::harness::eventually;
use crate::rancher::controllers::machines::{self, Node, Role};
use crate::rancher::controllers::node_plan;
use crate::rancher::controllers::operations::snapshot;
use crate::rancher::json::{Json, condition, random};
use crate::rancher::kind::{Key, Kind};
use crate::rancher::world::{Health, Hold, Operation, World};

impl Rancher {
    #[track_caller]
    pub fn cluster(&self, name: &str) -> Value {
        self.get(Kind::Cluster, name)
    }

    #[track_caller]
    pub fn control_plane(&self, cluster: &str) -> Value {
        self.get(Kind::ControlPlane, cluster)
    }

    /// The `c-m-…` id.
    #[track_caller]
    pub fn management_id(&self, cluster: &str) -> String {
        self.cluster(cluster)["status"]["clusterName"]
            .text()
            .to_owned()
    }

    #[track_caller]
    pub fn finalizers(&self, cluster: &str) -> Vec<String> {
        self.cluster(cluster)["metadata"]["finalizers"]
            .items()
            .iter()
            .map(|finalizer| finalizer.text().to_owned())
            .collect()
    }

    /// Creates a custom cluster as somebody else would, and lets the controllers settle.
    #[track_caller]
    pub fn create_cluster(&self, name: &str, version: &str) {
        let key = Key::parse(name);
        let metadata = json!({"name": key.name, "namespace": key.namespace});
        self.create(
            Kind::Cluster,
            json!({"metadata": metadata, "spec": {"kubernetesVersion": version, "rkeConfig": {}}}),
        );
        self.settle(name);
    }

    /// Blocks until the controllers have done all they can for a cluster: it has rolled out, is
    /// gone, or is stuck on something that only the test can change.
    pub fn settle(&self, cluster: &str) {
        self.block_on(self.state.settle(&Key::parse(cluster)));
    }

    /// Blocks until a cluster, perhaps one that a running apply creates, can take nodes.
    #[track_caller]
    pub fn wait_for_cluster(&self, cluster: &str) {
        let key = Key::parse(cluster);
        eventually(&format!("{cluster} has a control plane"), || {
            self.state.cache.get(Kind::ControlPlane, &key).is_some()
        });
    }

    /// Whether, at this instant, the nodes run the cluster's present spec and are all healthy, and
    /// every pool that is not paused has exactly the machines it should.
    #[track_caller]
    pub fn is_rolled_out(&self, cluster: &str) -> bool {
        let key = Key::parse(cluster);
        let pool_is_done = |pool: &Value| {
            let (spec, status) = (&pool["spec"], &pool["status"]);
            let complete = status["observedGeneration"] == pool["metadata"]["generation"]
                && status["phase"] == "Running"
                && status["replicas"] == spec["replicas"];
            complete || spec["paused"] == true
        };
        let pools_are_done = self
            .belonging_to(cluster, Kind::MachineDeployment)
            .iter()
            .all(pool_is_done);
        let (cluster, Some(plane)) = (
            self.cluster(cluster),
            self.find(Kind::ControlPlane, cluster),
        ) else {
            return false;
        };
        pools_are_done
            && cluster["status"]["observedGeneration"] == cluster["metadata"]["generation"]
            && condition(&cluster, "RKECluster")["status"] == "True"
            && plane["status"]["appliedSpec"] == node_plan::as_planned(&plane["spec"])
            && !self.state.world(&key, |world| world.has_unapplied_plans)
            && condition(&plane, "Ready")["status"] == "True"
    }

    /// Registers a custom node and gives its machine's name, without waiting for it to join.
    #[track_caller]
    pub fn register_node(&self, cluster: &str, roles: &[Role]) -> String {
        self.wait_for_cluster(cluster);
        let node = Node {
            id: random(32),
            roles: roles.to_vec(),
            ..Node::default()
        };
        self.must(machines::register(&self.state, &Key::parse(cluster), &node))
    }

    /// Registers a custom node and lets the controllers settle. No node joins until the cluster
    /// has all three roles.
    #[track_caller]
    pub fn join_node(&self, cluster: &str, roles: &[Role]) -> String {
        let name = self.register_node(cluster, roles);
        self.settle(cluster);
        name
    }

    /// Joins `servers` nodes with the etcd and control-plane roles and then `workers` workers, and
    /// gives their machines' names in that order.
    #[track_caller]
    pub fn join_nodes(&self, cluster: &str, servers: usize, workers: usize) -> Vec<String> {
        let roles = std::iter::repeat_n(&Role::SERVER[..], servers)
            .chain(std::iter::repeat_n(&[Role::Worker][..], workers));
        let names = roles
            .map(|roles| self.register_node(cluster, roles))
            .collect();
        self.settle(cluster);
        names
    }

    /// A cluster's machines in order of name, those being deleted included.
    #[track_caller]
    pub fn machines(&self, cluster: &str) -> Vec<Value> {
        self.belonging_to(cluster, Kind::Machine)
    }

    /// The UIDs of the machines that are not being deleted, once the controllers have settled.
    #[track_caller]
    pub fn machine_uids(&self, cluster: &str) -> Vec<String> {
        self.settle(cluster);
        let machines = self
            .machines(cluster)
            .into_iter()
            .filter(|machine| !machine.is_deleting());
        machines
            .map(|machine| machine["metadata"]["uid"].text().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn snapshots(&self, cluster: &str) -> Vec<Value> {
        self.belonging_to(cluster, Kind::Snapshot)
    }

    /// Takes a scheduled snapshot of the present spec on one etcd node, and gives its object's
    /// name: that of the S3 copy, if the cluster has S3. It counts as no operation.
    #[track_caller]
    pub fn add_snapshot(&self, cluster: &str) -> String {
        let machines = self.machines(cluster);
        let etcd = machines
            .iter()
            .find(|machine| Role::Etcd.is_held_by(machine))
            .expect("an etcd machine");
        let mut name = String::new();
        for mut object in snapshot::objects(
            self.profile(),
            &self.cluster(cluster),
            &self.control_plane(cluster),
            etcd,
            "etcd-snapshot",
        ) {
            object["metadata"]["namespace"] = Key::parse(cluster).namespace.into();
            name = self.create(Kind::Snapshot, object).name().to_owned();
        }
        self.settle(cluster);
        name
    }

    /// A cluster's finalizers and nodes, as lines for people to read.
    #[track_caller]
    pub fn describe(&self, cluster: &str) -> String {
        let mut text = String::from("Finalizers:\n");
        for finalizer in self.finalizers(cluster) {
            text += &format!("  {finalizer}\n");
        }
        text += "Nodes:\n";
        for machine in self.machines(cluster) {
            let is_server = Role::SERVER.iter().any(|role| role.is_held_by(&machine));
            let role = if is_server { "server" } else { "worker" };
            let (phase, uid) = (
                machine["status"]["phase"].text(),
                machine["metadata"]["uid"].text(),
            );
            let is_healthy = condition(&machine, "NodeHealthy")["status"] == "True";
            let health = if is_healthy { "" } else { ", not healthy" };
            text += &format!("  {}  {role}  {phase}{health}  uid {uid}\n", machine.name());
        }
        text
    }

    /// How often Rancher has deleted this cluster's control plane and machines by an empty apply.
    pub fn empty_applies(&self, cluster: &str) -> usize {
        self.settle(cluster);
        self.state
            .world(&Key::parse(cluster), |world| world.empty_applies)
    }

    /// The operations that have started on this cluster so far, in order.
    pub fn operations(&self, cluster: &str) -> Vec<Operation> {
        self.state
            .world(&Key::parse(cluster), |world| world.operations.clone())
    }

    /// How often an operation has started, once the controllers have settled.
    pub fn runs(&self, cluster: &str, operation: Operation) -> usize {
        self.settle(cluster);
        self.operations(cluster)
            .iter()
            .filter(|started| **started == operation)
            .count()
    }

    /// Holds something up until [`release`](Self::release). Like the methods below, it may precede
    /// the cluster, and returns once the controllers have settled.
    pub fn hold(&self, cluster: &str, hold: Hold) {
        self.change_world(cluster, |world| world.holds.insert(hold));
    }

    pub fn release(&self, cluster: &str, hold: Hold) {
        self.change_world(cluster, |world| world.holds.remove(&hold));
    }

    pub fn set_health(&self, cluster: &str, machine: &str, health: Health) {
        self.change_world(cluster, |world| world.health.insert(machine.into(), health));
    }

    /// While a cluster is down, every node is dead and its agent is disconnected.
    pub fn set_down(&self, cluster: &str, down: bool) {
        self.change_world(cluster, |world| world.down = down);
    }

    /// Keeps an operation at a phase, such as `Shutdown` or `Reencrypt`, until
    /// [`thaw`](Self::thaw).
    /// An empty phase is the first, and the only one of a certificate rotation.
    pub fn freeze(&self, cluster: &str, operation: Operation, phase: &str) {
        self.change_world(cluster, |world| {
            world.frozen.insert(operation, phase.into())
        });
    }

    pub fn thaw(&self, cluster: &str, operation: Operation) {
        self.change_world(cluster, |world| world.frozen.remove(&operation));
    }

    /// Makes the next run fail as it does in Rancher. A snapshot or key rotation ends `Failed`;
    /// a restore stops at `Restore`, and a certificate rotation hangs, until a new request.
    pub fn fail_next(&self, cluster: &str, operation: Operation) {
        self.change_world(cluster, |world| world.doomed.insert(operation));
    }

    /// Blocks until the control plane's status shows an operation at this phase.
    #[track_caller]
    pub fn wait_for_phase(&self, cluster: &str, phase: &str) {
        let key = Key::parse(cluster);
        eventually(&format!("{cluster} reaches phase {phase}"), || {
            let plane = self
                .state
                .cache
                .get(Kind::ControlPlane, &key)
                .unwrap_or_default();
            plane["status"]
                .fields()
                .any(|(field, value)| field.ends_with("Phase") && value == phase)
        });
    }

    pub(super) fn change_world<T>(&self, cluster: &str, change: impl FnOnce(&mut World) -> T) {
        let key = Key::parse(cluster);
        self.state.world(&key, change);
        self.state.wake(&key);
        self.settle(cluster);
    }

    #[track_caller]
    fn belonging_to(&self, cluster: &str, kind: Kind) -> Vec<Value> {
        let key = Key::parse(cluster);
        let mut objects = self.list(kind);
        objects
            .retain(|object| Key::of(object).sibling(object["spec"]["clusterName"].text()) == key);
        objects
    }
}
