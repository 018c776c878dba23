//! The RKEControlPlane: the only object that knows what has reached the nodes.

use std::io::{Read, Write};
use std::ops::Deref;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;

use super::{Cluster, Rancher, messages};
use crate::kube::{Condition, Error, Kind, Lookup, Object};

pub const CONTROL_PLANE: Kind =
    Kind::new("rke.cattle.io", "v1", "rkecontrolplanes", "RKEControlPlane");

pub const PAUSED: &str = "cluster.x-k8s.io/paused";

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
        unpack(self.annotation("rke.cattle.io/cluster-spec"))
    }

    /// Whether the planner's last pass had nothing to wait for.
    pub fn is_ready(&self) -> bool {
        self.is("Ready")
    }

    /// When it last turned ready, as Rancher spells the time; `None` while it is not.
    pub fn ready_since(&self) -> Option<&str> {
        let ready = self.condition("Ready").filter(Condition::is_true);
        ready.map(|ready| ready.since())
    }

    /// An error of the planner's own.
    pub fn error(&self) -> Option<String> {
        let ready = self.condition("Ready").filter(Condition::is_false);
        ready.map(|ready| ready.message())
    }

    /// What the planner is waiting for; empty if nothing.
    pub fn message(&self) -> String {
        self.unmet_message(&["Ready"]).unwrap_or_default()
    }

    /// Whether the planner waits only for workers, or for machines that are joining or leaving.
    pub fn is_past_servers(&self) -> bool {
        messages::is_past_servers(&self.message())
    }

    /// The value of the annotation that stops the planner, and Cluster API not.
    pub fn paused_by(&self) -> Option<&str> {
        self.at("/metadata/annotations")[PAUSED].as_str()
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
        self.has_come_up() || messages::names_machines(&self.message())
    }
}

/// Base64 of gzip of JSON, as Rancher embeds a spec and Helm a release.
pub fn pack(json: &Json) -> String {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    // Writing to memory cannot fail.
    let packed = (gzip.write_all(json.to_string().as_bytes())).and_then(|()| gzip.finish());
    BASE64_STANDARD.encode(packed.unwrap_or_default())
}

/// The reverse of [`pack`].
pub fn unpack(encoded: &str) -> Option<Json> {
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
