//! The RKEControlPlane: the only object that knows what has reached the nodes.

use std::io::Read;
use std::ops::Deref;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;

use super::{Cluster, Rancher};
use crate::kube::{Error, Kind, Lookup, Object};

pub const CONTROL_PLANE: Kind = Kind {
    group: "rke.cattle.io",
    version: "v1",
    plural: "rkecontrolplanes",
    name: "RKEControlPlane",
};

/// Far above what Kubernetes stores, and far below what a hostile archive unpacks to.
const LARGEST_SPEC: u64 = 32 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ControlPlane(pub Object);

impl Deref for ControlPlane {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

impl ControlPlane {
    /// The spec of the planner's last pass that had nothing to wait for, with its own edits.
    /// Null before the first such pass, and on Rancher 2.7.0 and 2.7.1.
    pub fn applied_spec(&self) -> &Json {
        self.at("/status/appliedSpec")
    }

    /// The whole cluster spec as Rancher last picked it up, pools included.
    pub fn cluster_spec(&self) -> Option<Json> {
        decode_spec(self.annotation("rke.cattle.io/cluster-spec"))
    }

    /// What the planner is waiting for; empty if nothing.
    pub fn message(&self) -> String {
        self.condition("Ready")
            .filter(|ready| !ready.is_true())
            .map(|ready| ready.message())
            .unwrap_or_default()
    }

    /// Whether the cluster's agent has a tunnel to Rancher.
    pub fn is_connected(&self) -> bool {
        self.at("/status/agentConnected") == true
    }

    /// Whether a server has ever run.
    pub fn has_come_up(&self) -> bool {
        ["ready", "initialized", "agentConnected"]
            .iter()
            .any(|flag| self.at("/status")[flag] == true)
            || !self.applied_spec().is_null()
            || self.is("Ready")
            || self.is("Bootstrapped")
    }

    /// Whether anything here shows that machines exist, or once did.
    pub fn shows_machines(&self) -> bool {
        let message = self.message();
        self.has_come_up() || message.contains("node(s)") || message.contains("machine(s)")
    }
}

/// Unpacks a cluster spec that Rancher embedded as base64 of gzip of JSON.
pub fn decode_spec(encoded: &str) -> Option<Json> {
    let packed = BASE64_STANDARD.decode(encoded).ok()?;
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(packed.as_slice())
        .take(LARGEST_SPEC)
        .read_to_end(&mut unpacked)
        .ok()?;
    serde_json::from_slice(&unpacked).ok()
}

impl Rancher {
    /// Gone if there is none yet. Cluster owners can read it, and cluster members cannot.
    pub async fn control_plane(&self, cluster: &Cluster) -> Result<Lookup<ControlPlane>, Error> {
        let reference = CONTROL_PLANE.named(cluster.namespace(), cluster.name());
        Lookup::from_read(self.get(&reference).await.map(ControlPlane))
    }
}
