//! ETCDSnapshot objects, which mirror a cluster's own list of snapshots.

use std::cmp::Reverse;
use std::ops::Deref;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde_json::Value as Json;

use super::control_plane::unpack;
use super::{Cluster, Machine, Rancher};
use crate::kube::{Error, Kind, Lookup, Object, items, text};

const SNAPSHOT: Kind = Kind::new("rke.cattle.io", "v1", "etcdsnapshots", "ETCDSnapshot");
const CLUSTER_LABEL: &str = "rke.cattle.io/cluster-name";
const MACHINE_ID_LABEL: &str = "rke.cattle.io/machine-id";

/// Not `Debug`, since it embeds the cluster's spec with its manifest.
#[derive(Clone)]
pub struct Snapshot(Object);

impl Deref for Snapshot {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

impl Snapshot {
    pub fn cluster_name(&self) -> &str {
        match self.text("/spec/clusterName") {
            "" => self.label(CLUSTER_LABEL),
            name => name,
        }
    }

    pub fn created_at(&self) -> Option<Timestamp> {
        self.text("/snapshotFile/createdAt").parse().ok()
    }

    pub fn node_name(&self) -> &str {
        self.text("/snapshotFile/nodeName")
    }

    pub fn is_in_s3(&self) -> bool {
        self.at("/snapshotFile/s3").is_object()
            || self.text("/snapshotFile/location").starts_with("s3://")
    }

    /// `successful`, `failed`, or `missing` when the cluster no longer lists the file.
    pub fn status(&self) -> &str {
        match self.text("/snapshotFile/status") {
            _ if self.at("/status/missing") == true => "missing",
            "" => "successful",
            status => status,
        }
    }

    pub fn is_on(&self, machine: &Machine) -> bool {
        let mut owners = items(self.at("/metadata/ownerReferences")).iter();
        let owner = owners.find(|owner| owner["kind"] == "Machine");
        // Node names recur in an autoscaling group, so they are the last resort.
        match (owner, self.label(MACHINE_ID_LABEL)) {
            (Some(owner), _) => owner["name"] == machine.name(),
            (None, "") => self.node_name() == machine.node_name(),
            (None, id) => id == machine.label(MACHINE_ID_LABEL),
        }
    }

    /// The cluster's spec when the snapshot was taken. Old snapshots can lack it.
    pub fn cluster_spec(&self) -> Option<Json> {
        let decoded = BASE64_STANDARD.decode(self.text("/snapshotFile/metadata"));
        let metadata: Json = serde_json::from_slice(&decoded.ok()?).ok()?;
        unpack(text(&metadata["provisioning-cluster-spec"])).filter(Json::is_object)
    }
}

impl Rancher {
    /// A cluster's snapshots, newest first.
    pub async fn snapshots(&self, cluster: &Cluster) -> Result<Vec<Snapshot>, Error> {
        let label = Some((CLUSTER_LABEL, cluster.name()));
        let listing = self.list(SNAPSHOT, Some(cluster.namespace()), label);
        let listing = listing.await?;
        let mut snapshots: Vec<_> = listing.objects.into_iter().map(Snapshot).collect();
        snapshots.sort_by_key(|one| (Reverse(one.created_at()), one.name().to_owned()));
        Ok(snapshots)
    }

    /// A snapshot in the cluster's namespace, whichever cluster it is of.
    pub async fn snapshot(&self, cluster: &Cluster, name: &str) -> Result<Lookup<Snapshot>, Error> {
        let reference = SNAPSHOT.named(cluster.namespace(), name);
        Ok(self.look(&reference).await?.map(Snapshot))
    }
}
