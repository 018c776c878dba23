//! `rke2_nodes`: a cluster's machines, and the nodes behind them.

use std::sync::Arc;

use async_trait::async_trait;

use crate::cluster::state::ClusterState;
use crate::hcl::Session;
use crate::hcl::cluster_id::{cluster_id_attribute, cluster_of, validate_cluster_id};
use crate::rancher::{Machine, Reachability, Role};
use crate::terraform::Presence::{Computed, Optional};
use crate::terraform::{
    Attribute, Block, DataSource, Diagnostic, Diagnostics, Result, Type, Value,
};
use crate::wording::{failure, listed};

pub struct Nodes(pub Arc<Session>);

#[async_trait]
impl DataSource for Nodes {
    fn schema(&self) -> Block {
        let node = vec![
            Computed.text(
                "machine_name",
                "The name of the Machine in Rancher, which `rke2_remove_node` takes.",
            ),
            Computed.text(
                "node_name",
                "The name of the Node in Kubernetes; empty until it has joined.",
            ),
            Computed.text_list(
                "roles",
                "Some of `etcd`, `control-plane` and `worker`, in that order.",
            ),
            Computed.text("pool", "The machine pool; empty for a custom node."),
            Computed.text_list("internal_addresses", "The node's private IP addresses."),
            Computed.text_list("external_addresses", "The node's public IP addresses."),
            Computed.text(
                "version",
                "The Kubernetes version that its kubelet runs; empty until it has joined.",
            ),
            Computed.text(
                "phase",
                "The Machine's phase, such as `Provisioning`, `Running` or `Deleting`. A dead \
                 node stays `Running`.",
            ),
            Computed.flag(
                "ready",
                "Whether the node is up, and Rancher has nothing left to do on it. It is `false` \
                 while Rancher cannot reach the cluster, since the node's health is then unknown.",
            ),
            Computed.text("message", "Why it is not ready; empty if it is."),
        ];
        Block::new(
            "The nodes of a cluster as Rancher knows them, including those that are joining, dead \
             or being deleted. It can be read while the cluster is unreachable, and `ready` is \
             then `false` for every node. It does not wait for nodes; `rke2_cluster_sync` does.",
            [
                cluster_id_attribute(),
                Optional.text(
                    "role",
                    "Lists only the nodes with this role: `etcd`, `control-plane` or `worker`.",
                ),
                Attribute::computed(
                    "nodes",
                    Type::list(Type::Object(node)),
                    "The nodes, in order of machine name.",
                ),
            ],
        )
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_cluster_id(config, diagnostics);
        diagnostics.extend(role(config).err());
    }

    async fn read(&self, config: &Value, diagnostics: &mut Diagnostics) -> Result<Value> {
        let role = role(config)?;
        let rancher = &self.0.briefly()?;
        let cluster = cluster_of(rancher, config).await;
        let cluster = cluster.map_err(|error| error.at("cluster_id"))?;
        let reference = cluster.reference();
        let failed = |error| failure(format!("list the nodes of cluster {reference}"), &error);
        let state = ClusterState::read(rancher, cluster.clone()).await;
        let state = state.map_err(failed)?;
        let machines = state.known_machines().map_err(failed)?;

        let unlisted = rancher
            .unlisted_nodes(&cluster, machines)
            .await
            .map_err(failed)?;
        if !unlisted.is_empty() {
            let detail = format!(
                "The token's user cannot see a machine for {}. Rancher gives a standard user \
                 access to new machines after a moment, so plan again; if this stays, check the \
                 user's role in the cluster.",
                listed(unlisted.iter().map(|node| node.name()))
            );
            let summary = format!("The list of nodes of cluster {reference} is incomplete");
            // An empty list would make a for_each destroy everything that it feeds. It can be true
            // only of a cluster that is down, whose nodes Rancher still remembers.
            if machines.all.is_empty() && state.reachability() == Reachability::Ready {
                return Err(Diagnostic::error(summary, detail));
            }
            diagnostics.push(Diagnostic::warning(summary, detail));
        }

        let wanted = machines
            .all
            .iter()
            .filter(|machine| role.is_none_or(|role| machine.roles().has(role)));
        let mut result = config.clone();
        result.set("nodes", Value::list(wanted.map(node)));
        Ok(result)
    }
}

fn role(config: &Value) -> Result<Option<Role>> {
    let advice = "Set role to etcd, control-plane or worker, or leave it out.";
    let parse = |name| Role::parse(name).ok_or_else(|| Diagnostic::invalid("role", advice));
    config.get("role").as_str().map(parse).transpose()
}

fn node(machine: &Machine) -> Value {
    let addresses = |kind| Value::list(machine.addresses(kind));
    Value::object([
        ("machine_name", machine.name().into()),
        ("node_name", machine.node_name().into()),
        ("roles", Value::list(machine.roles().iter().map(Role::name))),
        ("pool", machine.pool().unwrap_or_default().into()),
        ("internal_addresses", addresses("InternalIP")),
        ("external_addresses", addresses("ExternalIP")),
        ("version", machine.kubelet_version().into()),
        ("phase", machine.phase().into()),
        ("ready", machine.is_ready().into()),
        ("message", machine.message().into()),
    ])
}
