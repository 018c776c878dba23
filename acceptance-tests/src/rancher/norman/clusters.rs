//! Management clusters, with their nodes and projects.
//!
//! Follows `pkg/api/norman/store/cluster`, `pkg/api/norman/customization/cluster` and
//! `pkg/controllers/managementuser/nodesyncer`.

use serde_json::{Value, json};

use super::{Norman, flatten, kubeconfigs};
use crate::rancher::controllers::machines::Role;
use crate::rancher::http::{Outcome, Reply};
use crate::rancher::json::{Json, condition, sha256_hex, to_base64};
use crate::rancher::kind::Kind;
use crate::rancher::management;
use crate::rancher::records::ManagementCluster;
use crate::rancher::registration::ca_certificates;
use crate::rancher::world::World;

impl Norman<'_> {
    pub(super) fn clusters(&self, id: Option<&str>) -> Outcome {
        let Some(id) = id else {
            let clusters = management::visible(self.state, self.user, None);
            return Ok(self.list(clusters.iter().map(|cluster| self.cluster(cluster))));
        };
        let cluster = management::find(self.state, self.user, id)?;
        match (
            self.call.method.as_str(),
            self.call.parameter("action").as_deref(),
        ) {
            ("GET", _) => Ok(Reply::object(200, &self.cluster(&cluster))),
            ("POST", Some("generateKubeconfig")) => {
                Ok(kubeconfigs::generate(self.state, self.user, &cluster))
            }
            _ => Err(self.method_not_allowed()),
        }
    }

    fn cluster(&self, cluster: &ManagementCluster) -> Value {
        let object = cluster.object(self.state);
        let (ready, updated) = (condition(&object, "Ready"), condition(&object, "Updated"));
        let (state, message) = match (ready["status"].text(), updated["status"].text()) {
            _ if object.is_deleting() => ("removing", ""),
            ("True", "True") => ("active", ""),
            ("True", _) => ("updating", updated["message"].text()),
            ("False", _) => ("unavailable", ready["message"].text()),
            _ => ("provisioning", updated["message"].text()),
        };
        let mut flat = self.resource("cluster", &cluster.id, flatten(&object));
        flat["name"] = flat.take_field("displayName").unwrap_or_default();
        flat["state"] = state.into();
        flat["transitioning"] = if state == "active" { "no" } else { "yes" }.into();
        flat["transitioningMessage"] = message.into();
        // The cluster's agent reports it.
        if ready["status"] == "True" {
            flat["caCert"] = to_base64(ca_certificates(self.state)).into();
        }
        flat["actions"] = json!({"generateKubeconfig": format!("{}?action=generateKubeconfig", flat["links"]["self"].text())});
        flat
    }

    fn selected_clusters(&self) -> Vec<ManagementCluster> {
        management::visible(
            self.state,
            self.user,
            self.call.parameter("clusterId").as_deref(),
        )
    }

    pub(super) fn nodes(&self) -> Reply {
        let mut nodes = Vec::new();
        for cluster in self.selected_clusters() {
            let machines = self.state.cache.of_cluster(Kind::Machine, &cluster.key);
            let joined = machines
                .iter()
                .filter(|machine| !machine["status"]["nodeRef"].is_null());
            nodes.extend(joined.filter_map(|machine| self.node(&cluster, machine)));
        }
        self.list(nodes)
    }

    fn node(&self, cluster: &ManagementCluster, machine: &Value) -> Option<Value> {
        let status = &machine["status"];
        let name = format!("machine-{}", &sha256_hex(machine.name())[..5]);
        let hostname = &status["nodeRef"]["name"];
        let address = |kind: &str| {
            let mut addresses = status["addresses"].items().iter();
            addresses
                .find(|address| address["type"] == kind)
                .map_or("", |address| address["address"].text())
        };
        let mirrored = |world: &mut World| world.nodes.get(machine.name()).copied();
        let ready = self.state.world(&cluster.key, mirrored)?;
        let version = &status["nodeInfo"]["kubeletVersion"];
        let node = json!({
            "name": "", "clusterId": cluster.id, "nodeName": hostname, "hostname": hostname, "requestedHostname": hostname,
            "state": if ready == "True" { "active" } else { "unavailable" },
            "conditions": [{"type": "Ready", "status": ready}],
            "ipAddress": address("InternalIP"), "externalIpAddress": address("ExternalIP"),
            "providerId": format!("rke2://{}", hostname.text()),
            "etcd": Role::Etcd.is_held_by(machine),
            "controlPlane": Role::ControlPlane.is_held_by(machine),
            "worker": Role::Worker.is_held_by(machine),
            "labels": {"kubernetes.io/hostname": hostname, "kubernetes.io/os": "linux"},
            "annotations": {"cluster.x-k8s.io/machine": machine.name(), "cluster.x-k8s.io/cluster-name": cluster.key.name},
            "capacity": {"cpu": "4", "memory": "16Gi", "pods": "110"},
            "info": {
                "cpu": {"count": 4}, "memory": {"memTotalKiB": 16_777_216},
                "kubernetes": {"kubeletVersion": version, "kubeProxyVersion": version},
                "os": {"dockerVersion": "containerd://2.0.5", "kernelVersion": "6.8.0", "operatingSystem": "Linux"},
            },
        });
        Some(self.resource("node", &format!("{}:{name}", cluster.id), node))
    }

    pub(super) fn projects(&self) -> Reply {
        let project = |cluster: &ManagementCluster, name: &str| {
            let id = format!(
                "{}:p-{}",
                cluster.id,
                &sha256_hex(&format!("{}{name}", cluster.id))[..5]
            );
            let label = format!("authz.management.cattle.io/{}-project", name.to_lowercase());
            self.resource("project", &id, json!({"name": name, "clusterId": cluster.id, "state": "active", "labels": {label: "true"}}))
        };
        self.list(
            self.selected_clusters()
                .iter()
                .flat_map(|cluster| ["Default", "System"].map(|name| project(cluster, name))),
        )
    }
}
