//! A workload cluster, for the tests that ask for one: a real kube-apiserver and
//! kube-controller-manager, with stand-ins for the scheduler, the kubelets, and RKE2's deploy and
//! Helm controllers. It shares no code with the provider.

pub(crate) mod apply;
pub(crate) mod cluster;
pub(crate) mod control;
mod deploy;
pub(crate) mod disk;
pub(crate) mod drain;
mod events;
pub(crate) mod helm;
pub(crate) mod klipper;
pub(crate) mod kubelet;
pub(crate) mod nodes;
pub(crate) mod servers;
pub(crate) mod yaml;
