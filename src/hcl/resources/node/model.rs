//! The machine that an `rke2_node` stands for: finding it, and letting it go.

use serde::{Deserialize, Serialize};

use crate::cluster::checks::Removal;
use crate::cluster::state::{ClusterState, Etcd, PauseEffect, require_cluster};
use crate::cluster::wait::explain_unfinished;
use crate::hcl::OrCannot;
use crate::hcl::private::{Binding, decode_private, state_of};
use crate::kube::{Error, Lookup, WaitFor, WaitStatus};
use crate::rancher::workload::{LabelsAndTaints, node_of};
use crate::rancher::{Cluster, ClusterId, Machine, Machines, Rancher};
use crate::terraform::{Diagnostic, Result, State, Value};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    pub cluster: Binding,
    /// The most etcd members that the cluster was seen to have; `None` until they were counted.
    pub most_members: Option<usize>,
    /// As the last refresh found it.
    #[serde(skip_serializing_if = "PauseEffect::is_nothing")]
    pub pause: PauseEffect,
}

pub struct NodeModel {
    pub cluster: Cluster,
    pub machine: Machine,
    pub private: Private,
}

impl NodeModel {
    fn new(cluster: Cluster, machine: Machine) -> Self {
        Self {
            cluster,
            machine,
            private: Private::default(),
        }
    }

    /// `None` if the machine or its cluster is definitely gone.
    pub async fn of(rancher: &Rancher, state: &State) -> Result<Option<Self>> {
        let private: Private = decode_private(&state.private)?;
        let value = &state.value;
        let action = &format!("read node {}", value.get("id").text());
        let cluster = private.cluster.require(rancher, value, action).await?;
        let Some(cluster) = cluster.filter(|cluster| !cluster.is_terminating()) else {
            return Ok(None);
        };
        let name = value.get("machine_name").text();
        let machine = rancher.machine(&cluster, name).await;
        let machine = machine.and_then(Lookup::certain).or_cannot(action)?;
        Ok(machine.map(|machine| Self {
            cluster,
            machine,
            private,
        }))
    }

    /// Waits until a node of that name is ready.
    pub async fn awaited(rancher: &Rancher, cluster: &Cluster, name: &str) -> Result<Self> {
        let look = || async {
            let state = ClusterState::reread(rancher, cluster).await?;
            let pending = |message| WaitStatus::pending(WaitFor::NodeReady, message);
            Ok(match named(state.known_machines()?, name) {
                Some(machine) if machine.is_ready() => WaitStatus::Done(machine.clone()),
                Some(machine) => pending(format!("machine {}", Machine::describe([machine]))),
                None => pending(
                    "no host has registered under that name. A host whose machine was removed does \
                     not register again by itself"
                        .into(),
                ),
            })
        };
        let machine = match rancher.until(&format!("node {name}"), look).await {
            Ok(machine) => machine,
            Err(error) => {
                let action = format!("confirm that node {name} is ready");
                return Err(explain_unfinished(rancher, cluster, action, &error).await);
            }
        };
        let node = Self::new(cluster.clone(), machine);
        node.require_free().map(|()| node)
    }

    /// Refuses a node that an `rke2_node` stands for already.
    pub fn require_free(&self) -> Result {
        if !self.machine.is_held() {
            return Ok(());
        }
        let summary = format!("Node {} has another rke2_node", self.machine.host_name());
        let detail = format!(
            "Destroying either resource would remove the node. If its rke2_node has only been \
             renamed, use a moved block. If the other resource is no longer in state, import {}. A \
             host that replaces another needs a name of its own.",
            self.id()
        );
        Err(Diagnostic::error(summary, detail).at("node_name"))
    }

    /// `None` if there is no such node yet, or no such cluster that the user can see.
    pub async fn find(rancher: &Rancher, cluster_id: &str, name: &str) -> Result<Option<Self>> {
        let action = &format!("look for node {name}");
        let Some(id) = ClusterId::parse(cluster_id) else {
            return Ok(None);
        };
        let Lookup::Present(cluster) = rancher.find_cluster(&id).await.or_cannot(action)? else {
            return Ok(None);
        };
        let machines = rancher.machines(&cluster).await.or_cannot(action)?;
        Ok(named(&machines, name).map(|machine| Self::new(cluster, machine.clone())))
    }

    pub async fn imported(rancher: &Rancher, cluster_id: &str, name: &str) -> Result<Self> {
        let cluster = require_cluster(rancher, cluster_id).await?;
        let action = &format!("import node {name}");
        let machines = rancher.machines(&cluster).await.or_cannot(action)?;
        let missing = Error::NotFound(format!(
            "cluster {} has no such node; the rke2_nodes data source lists them",
            cluster.reference()
        ));
        let machine = named(&machines, name).ok_or(missing).or_cannot(action)?;
        Ok(Self::new(cluster, machine.clone()))
    }

    pub fn id(&self) -> String {
        format!("{}:{}", self.cluster.reference(), self.machine.host_name())
    }

    pub async fn count_members(&mut self, rancher: &Rancher) -> Result {
        self.count_among(rancher, |_| true).await
    }

    /// For a new resource. The other resources' servers may be the ones that this apply replaces, so
    /// they count only once a refresh finds them still there.
    pub async fn count_lasting_members(&mut self, rancher: &Rancher) -> Result {
        self.count_among(rancher, |other| !other.is_held()).await
    }

    async fn count_among(&mut self, rancher: &Rancher, counts: fn(&Machine) -> bool) -> Result {
        if self.machine.is_etcd_member() && self.private.most_members < Some(Etcd::REDUNDANT) {
            let machines = rancher.machines(&self.cluster).await;
            let machines = machines.or_cannot(format!("read node {}", self.id()))?;
            let members = Etcd::of(machines.all.iter().filter(|one| counts(one))).members;
            self.private.most_members = self.private.most_members.max(Some(members));
        }
        Ok(())
    }

    pub async fn labels_and_taints(&self, rancher: &Rancher) -> Result<LabelsAndTaints, Error> {
        rancher.workload(&self.cluster).await?;
        let live = rancher.get(&node_of(&self.cluster, &self.machine)).await?;
        match self.machine.may_own(&live) {
            true => Ok(LabelsAndTaints::on(&live)),
            false => Err(Error::Replaced),
        }
    }

    pub fn state(&self, mut value: Value) -> State {
        value.set("id", self.id());
        value.set("machine_name", self.machine.name());
        let roles = self.machine.roles();
        value.set("roles", Value::list(roles.iter().map(|role| role.name())));
        let private = Private {
            cluster: Binding::to(&self.cluster),
            ..self.private
        };
        state_of(value, &private)
    }

    pub async fn removal(mut self, rancher: &Rancher, arguments: &Value) -> Result<Removal> {
        // A count made now would take in the servers that are replacing this one.
        if self.private.most_members.is_none() {
            self.count_members(rancher).await?;
        }
        let min_etcd_nodes = match arguments.get("min_etcd_nodes").as_int() {
            Some(min_etcd_nodes) => min_etcd_nodes.try_into().unwrap_or(usize::MAX),
            None if self.private.most_members >= Some(Etcd::REDUNDANT) => Etcd::REDUNDANT,
            None => 0,
        };
        let removal =
            Removal::routine(rancher, &self.cluster, &self.machine, min_etcd_nodes).await?;
        Ok(removal.within(self.private.pause))
    }
}

/// A host's name can be used again, so the latest to register has it.
fn named<'a>(machines: &'a Machines, name: &str) -> Option<&'a Machine> {
    let same_name = machines.staying().filter(|one| one.host_name() == name);
    same_name.max_by_key(|one| (one.registered_at(), one.is_ready()))
}
