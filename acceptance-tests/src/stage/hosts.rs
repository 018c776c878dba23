//! What a stage needs of the hosts that run its nodes.

use crate::rancher::world::Event;

/// What can be done to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    /// Its kubelet's probe fails.
    Probe,
    /// Every plan that it is handed fails.
    Install,
    /// Its kubelet stops, so the probe fails and the node turns not ready.
    Kubelet,
    /// Mends any of the above.
    None,
    /// The host is gone for good.
    Terminate,
}

/// Whatever runs the nodes.
pub(super) trait Hosts: Send + Sync {
    /// How many nodes one test may start.
    fn capacity(&self) -> usize;
    /// Boots a node with a node command that ends in its roles.
    fn join(&self, cluster: &str, node: &str, command: &str);
    fn harm(&self, cluster: &str, node: &str, harm: Harm);
    fn set_agent(&self, cluster: &str, up: bool);
    fn events(&self, cluster: &str) -> Vec<Event>;
    /// Blocks until nothing more is going to happen. `look` changes whenever something does.
    fn settle(&self, cluster: &str, look: &dyn Fn() -> String);
    /// Ends the nodes of a cluster that is gone. It never panics.
    fn drop_all(&self, cluster: &str);
}
