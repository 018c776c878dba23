//! Starting nodes, breaking them, and seeing what they did.

use std::collections::BTreeSet;

use serde_json::Value;

use super::hosts::Harm;
use super::{Stage, not_run};
use crate::harness::lock;
use crate::rancher::controllers::machines::Role;
use crate::rancher::json::{Json, condition, condition_in};
use crate::rancher::kind::Kind;
use crate::rancher::world::Event;

impl Stage {
    /// Boots nodes with the cluster's own command, and blocks until it is ready with them.
    #[track_caller]
    pub fn start_nodes(&self, cluster: &str, nodes: &[(&str, &[Role])]) {
        self.needs_nodes(nodes.len());
        for (node, roles) in nodes {
            self.join(cluster, node, roles);
        }
        // Cluster API can find the nodes well after the control plane is ready.
        self.eventually("every node has a healthy machine", || {
            nodes.iter().all(|(node, _)| {
                let machine = self.machine_of(cluster, node).unwrap_or_default();
                condition(&machine, "NodeHealthy")["status"] == "True"
            })
        });
        self.wait_until_ready(cluster);
    }

    /// Ends the test as not run, unless it may start this many more nodes.
    pub fn needs_nodes(&self, count: usize) {
        let capacity = self.hosts.capacity();
        if lock(&self.joined).len() + count > capacity {
            not_run(&format!(
                "needs more nodes than the {capacity} of LIVE_NODES"
            ));
        }
    }

    /// Boots a node with the cluster's own command, without waiting for it.
    #[track_caller]
    pub fn join(&self, cluster: &str, node: &str, roles: &[Role]) {
        self.join_with(cluster, node, roles, &self.node_command(cluster));
    }

    /// Like [`join`](Self::join), with any node command.
    pub fn join_with(&self, cluster: &str, node: &str, roles: &[Role], command: &str) {
        self.needs_nodes(1);
        lock(&self.joined).push(cluster.into());
        let flags: String = roles
            .iter()
            .map(|role| format!(" {}", role.flag()))
            .collect();
        let command = format!("{command} --node-name {node}{flags}");
        self.hosts.join(cluster, node, &command);
    }

    #[track_caller]
    pub fn node_command(&self, cluster: &str) -> String {
        let mut command = String::new();
        self.eventually(&format!("{cluster} has a node command"), || {
            let found = self.find(Kind::Cluster, cluster).unwrap_or_default();
            let Some(id) = found["status"]["clusterName"].as_str() else {
                return false;
            };
            let path = format!("/v3/clusterregistrationtokens/{id}:default-token");
            command = self.request("GET", &path, Value::Null).json()["nodeCommand"]
                .text()
                .into();
            !command.is_empty() && self.find(Kind::ControlPlane, cluster).is_some()
        });
        command
    }

    /// Harms or mends a node. Rancher notices in its own time.
    pub fn harm(&self, cluster: &str, node: &str, harm: Harm) {
        self.hosts.harm(cluster, node, harm);
    }

    /// Terminates a node's host, and blocks until its machine shows that.
    #[track_caller]
    pub fn kill(&self, cluster: &str, node: &str) {
        self.harm(cluster, node, Harm::Terminate);
        self.eventually(&format!("{node} is not healthy"), || {
            let machine = self.machine_of(cluster, node).unwrap_or_default();
            condition(&machine, "NodeHealthy")["status"] != "True"
        });
    }

    /// Stops or starts the cluster's agent, and blocks until Rancher shows that.
    #[track_caller]
    pub fn set_agent(&self, cluster: &str, up: bool) {
        self.hosts.set_agent(cluster, up);
        // The control plane's `agentConnected` can stay true for minutes.
        let management_cluster = format!("/v3/clusters/{}", self.management_id(cluster));
        self.eventually("Rancher notices the agent", || {
            let management_cluster = self.request("GET", &management_cluster, Value::Null).json();
            ["Connected", "Ready"]
                .iter()
                .all(|kind| (condition_in(&management_cluster, kind)["status"] == "True") == up)
        });
    }

    /// What the cluster's nodes have done so far, in order.
    pub fn events(&self, cluster: &str) -> Vec<Event> {
        self.hosts.events(cluster)
    }

    /// The nodes that did `what`, such as `restarted` or `cordoned`, after the first `seen` events.
    pub fn nodes_that(&self, what: &str, cluster: &str, seen: usize) -> Vec<String> {
        let events = self.events(cluster).into_iter().skip(seen);
        let nodes: BTreeSet<_> = events
            .filter(|event| event.what == what)
            .map(|event| event.node)
            .collect();
        nodes.into_iter().collect()
    }

    /// The machines whose node has this name.
    #[track_caller]
    pub fn machines_of(&self, cluster: &str, node: &str) -> Vec<Value> {
        let mut machines = self.belonging_to(cluster, Kind::Machine);
        machines.retain(|machine| machine["status"]["nodeRef"]["name"] == node);
        machines
    }

    #[track_caller]
    pub fn machine_of(&self, cluster: &str, node: &str) -> Option<Value> {
        self.machines_of(cluster, node).pop()
    }

    /// Blocks until Rancher and the nodes have done all that they are going to, stuck or not.
    pub fn settle(&self, cluster: &str) {
        let look = || self.control_plane(cluster)["status"].to_string();
        self.hosts.settle(cluster, &look);
    }

    /// Blocks until the cluster is ready and stays so.
    #[track_caller]
    pub fn wait_until_ready(&self, cluster: &str) {
        let is_ready = || {
            let plane = self.find(Kind::ControlPlane, cluster).unwrap_or_default();
            condition(&plane, "Ready")["status"] == "True"
                && plane["status"]["agentConnected"] == true
        };
        self.eventually(&format!("{cluster} is ready"), || {
            is_ready() && {
                self.settle(cluster);
                is_ready()
            }
        });
    }
}
