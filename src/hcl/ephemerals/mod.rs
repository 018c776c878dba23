//! The ephemeral resources.

mod kubeconfig;

pub use kubeconfig::EphemeralKubeconfig;
