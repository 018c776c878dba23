//! The stand-in's nodes.

use std::collections::HashMap;
use std::sync::Mutex;

use super::hosts::{Harm, Hosts};
use crate::harness::lock;
use crate::rancher::world::{Event, Health};
use crate::rig::Rancher;

pub(super) struct Simulated {
    rancher: Rancher,
    /// The machine of the latest host of each cluster and name.
    machines: Mutex<HashMap<[String; 2], String>>,
}

impl Simulated {
    pub fn new(rancher: &Rancher) -> Self {
        Self {
            rancher: rancher.clone(),
            machines: Mutex::default(),
        }
    }
}

impl Hosts for Simulated {
    fn capacity(&self) -> usize {
        usize::MAX
    }

    fn join(&self, cluster: &str, node: &str, command: &str) {
        let machine = self.rancher.run_node_command(command);
        lock(&self.machines).insert([cluster.into(), node.into()], machine);
    }

    fn harm(&self, cluster: &str, node: &str, harm: Harm) {
        let health = match harm {
            Harm::Probe => Health::FailingProbe,
            Harm::Install => Health::FailingInstall,
            Harm::Kubelet => Health::Unhealthy,
            Harm::None => Health::Healthy,
            Harm::Terminate => Health::Dead,
        };
        let machine = lock(&self.machines)[&[cluster.into(), node.into()]].clone();
        self.rancher.set_health(cluster, &machine, health);
    }

    fn set_agent(&self, cluster: &str, up: bool) {
        self.rancher.set_agent(cluster, up);
    }

    fn events(&self, cluster: &str) -> Vec<Event> {
        self.rancher.events(cluster)
    }

    fn settle(&self, cluster: &str, _: &dyn Fn() -> String) {
        self.rancher.settle(cluster);
    }

    fn drop_all(&self, _: &str) {}
}
