//! What Rancher, a test and the cluster's own controllers share.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Mutex;

use tokio::sync::Notify;

use super::disk::Disk;
use super::drain::{Drain, Progress};
use super::kubelet::Scripts;
use super::nodes::Node;
use crate::harness::lock;
use crate::rancher::kube::Kube;

/// One of RKE2's controllers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Controller {
    /// Applies the files in the servers' directory of manifests.
    Deploy,
    /// Runs a Job for each HelmChart.
    Helm,
}

/// What Rancher's machines make of the cluster.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Hosts {
    pub nodes: Vec<Node>,
    pub disk: Disk,
    /// Whether the API would answer. Nothing in the cluster moves while it would not.
    pub is_up: bool,
}

pub(crate) struct Cluster {
    pub kube: Kube,
    pub kubeconfig: PathBuf,
    pub scripts: Mutex<Scripts>,
    pub paused: Mutex<HashSet<Controller>>,
    pub(super) hosts: Mutex<Hosts>,
    pub(crate) changed: Notify,
    /// What the controllers last acted on, and how far that got each node's drain.
    pub(super) followed: Mutex<(Hosts, HashMap<String, Progress>)>,
    pub(crate) last_error: Mutex<String>,
}

impl Cluster {
    pub fn new(kube: Kube, kubeconfig: PathBuf) -> Self {
        Self {
            kube,
            kubeconfig,
            scripts: Mutex::default(),
            paused: Mutex::default(),
            hosts: Mutex::default(),
            changed: Notify::new(),
            followed: Mutex::default(),
            last_error: Mutex::default(),
        }
    }

    /// Says whether the cluster has already caught up with them.
    pub fn follow(&self, hosts: Hosts) -> bool {
        let has_caught_up = lock(&self.followed).0 == hosts;
        let mut known = lock(&self.hosts);
        if *known != hosts {
            *known = hosts;
            self.changed.notify_one();
        }
        has_caught_up
    }

    pub fn has_node(&self, name: &str) -> bool {
        let (hosts, _) = &*lock(&self.followed);
        hosts.nodes.iter().any(|node| node.name == name)
    }

    pub fn progress(&self, node: &str, drain: &Drain) -> Progress {
        let (hosts, progress) = &*lock(&self.followed);
        let mut nodes = hosts.nodes.iter();
        let has_begun = nodes.any(|one| one.name == node && one.drain.as_ref() == Some(drain));
        let progress = progress.get(node).filter(|_| has_begun);
        progress.cloned().unwrap_or(Progress::Running)
    }
}
