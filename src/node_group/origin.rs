//! Whether an instance that has no machine is known to be nobody's node. Only then is it terminated.

use jiff::Timestamp;

use super::NodeGroupState;
use super::instance::{GroupInstance, InstancePhase, has_lasted};
use crate::rancher::{Machine, ManagementNode};
use crate::wording::listed;

const REMEDY: &str = "To keep the instance, detach it from the group. Otherwise terminate it \
                        yourself";

impl NodeGroupState {
    /// Why an instance without a machine may still run a node.
    pub fn doubt(&self, instance: &GroupInstance) -> Option<String> {
        let id = instance.id();
        let seen = self.history.instances.get(id).cloned().unwrap_or_default();
        if instance.is(InstancePhase::Foreign) {
            return Some(format!(
                "instance {id} is or was a node of cluster {0}, and a node group removes only \
                 nodes of its own cluster. Revert cluster_id and the user data, or remove that \
                 node with `terraform-provider-rke2 remove-node {0} MACHINE` and terminate the \
                 instance yourself",
                seen.other_cluster
            ));
        }
        if !self.is_proven() {
            return Some(
                "none of its instances has ever been seen in this cluster, so none is terminated. \
                 Check cluster_id and the group's user data, and terminate them yourself if you do \
                 not need them"
                    .into(),
            );
        }
        let mut nodes = self.reading.nodes.iter();
        if let Some(node) = nodes.find(|node| node.instance_id() == Some(id)) {
            return Some(format!(
                "instance {id} runs node {}, whose machine cannot be seen. If you do not need that \
                 node, delete it with kubectl",
                node.name()
            ));
        }
        if seen.has_joined {
            return None;
        }
        let launch = (seen.launched_at).and_then(|at| Timestamp::from_second(at).ok());
        let joins_here = self.has_joined_sibling(instance);
        let suspects = self.suspects(launch, joins_here);
        if !suspects.is_empty() {
            return Some(format!(
                "instance {id} may be the host of {}, whose instance Rancher does not identify. \
                 Name nodes after their instances, or register them with user_data",
                listed(suspects)
            ));
        }
        match seen.launched_at {
            None => Some(format!(
                "instance {id} has no machine, and the group is not known to have launched it, so \
                 it may be a node of another cluster. {REMEDY}"
            )),
            Some(at) if !joins_here && self.history.serves_since.is_none_or(|since| at < since) => {
                Some(format!(
                    "instance {id} has no machine, and was launched before the group had a node in \
                     this cluster, so it may be a node of another. {REMEDY}"
                ))
            }
            Some(_) => None,
        }
    }

    /// Whether an instance with the same user data is a node of this cluster.
    fn has_joined_sibling(&self, instance: &GroupInstance) -> bool {
        let version = |one: &GroupInstance| self.reading.group.version_of(&one.aws);
        let has_joined = |one: &&GroupInstance| {
            let seen = self.history.instances.get(one.id());
            seen.is_some_and(|seen| seen.launched_at.is_some())
                && one.machine.iter().any(|it| it.has_joined())
        };
        let mut joined = self.instances.iter().filter(has_joined);
        version(instance).is_some() && joined.any(|one| version(one) == version(instance))
    }

    /// The machines and nodes that name no instance, and could be on one that was launched then.
    fn suspects(&self, launch: Option<Timestamp>, joins_here: bool) -> Vec<String> {
        let machines = &self.reading.machines;
        let may_be_its = |machine: &Machine| {
            let is_older = (machine.registered_at().zip(launch)).is_some_and(|(at, it)| at < it);
            machine.instance_id().is_none() && machine.pool().is_none() && !is_older
        };
        // Other clusters gain nodes all the time, so only one that came as it booted counts.
        let came_with_it = |(_, machine): &&(String, Machine)| {
            let is_late = |at| has_lasted(launch, self.policy.join_timeout, at);
            launch.is_some()
                && !joins_here
                && may_be_its(machine)
                && !machine.registered_at().is_some_and(is_late)
        };
        let is_orphan = |node: &&ManagementNode| {
            node.instance_id().is_none()
                && machines.iter().all(|one| one.host_name() != node.name())
        };
        let own = machines.iter().filter(|one| may_be_its(one));
        let nodes = self.reading.nodes.iter().filter(is_orphan);
        let nodes = nodes.map(ManagementNode::name);
        let others = self.reading.elsewhere.iter().filter(came_with_it);
        let others = others.map(|(cluster, one)| format!("{} of cluster {cluster}", one.name()));
        let own = own.map(|one| one.name()).chain(nodes).map(str::to_owned);
        own.chain(others).collect()
    }
}
