//! Management clusters and what hangs off them. They are kept in memory and drawn on request.
//!
//! Follows `pkg/controllers/provisioningv2/cluster/controller.go` and
//! `pkg/controllers/management/clusterconnected`.

use serde_json::{Value, json};

use super::State;
use super::accounts::is_standard_user;
use super::http::{Outcome, Reply};
use super::json::{ConditionStatus, Json, condition, set_condition};
use super::kind::{Key, Kind};
use super::records::ManagementCluster;
use super::registration::Secrets;
use crate::harness::lock;

/// The answer for an object that is absent, which a standard user cannot tell from forbidden.
pub(super) fn hidden(user: &str, plural: &str, name: &str) -> Reply {
    if is_standard_user(user) && plural != "settings" {
        return forbidden(user, plural, name);
    }
    let message = format!("{plural}.management.cattle.io \"{name}\" not found");
    Reply::rancher_error(404, "NotFound", &message)
}

pub(super) fn forbidden(user: &str, plural: &str, name: &str) -> Reply {
    let message = format!(
        "{plural}.management.cattle.io \"{name}\" is forbidden: User \"{user}\" cannot get resource \
         \"{plural}\" in API group \"management.cattle.io\" at the cluster scope"
    );
    Reply::rancher_error(403, "Forbidden", &message)
}

pub(super) fn find(state: &State, user: &str, id: &str) -> Outcome<ManagementCluster> {
    visible(state, user, Some(id))
        .pop()
        .ok_or_else(|| hidden(user, "clusters", id))
}

/// The clusters that a user may see: all of them, or the one with this id.
pub(super) fn visible(state: &State, user: &str, id: Option<&str>) -> Vec<ManagementCluster> {
    let mut clusters: Vec<_> = match id {
        Some(id) => lock(&state.management)
            .get(id)
            .cloned()
            .into_iter()
            .collect(),
        None => lock(&state.management).values().cloned().collect(),
    };
    clusters.retain(|cluster| lock(&state.accounts).may_read(user, Kind::Cluster, &cluster.key));
    clusters
}

/// Objects of a `management.cattle.io` kind in their Kubernetes form; `None` for an unknown kind.
pub(super) fn objects(
    state: &State,
    user: &str,
    plural: &str,
    namespace: &str,
    name: Option<&str>,
    secrets: Secrets,
) -> Option<Vec<Value>> {
    let (kind, mut objects): (_, Vec<_>) = match plural {
        "settings" => {
            let setting =
                |(name, value)| json!({"metadata": {"name": name}, "value": value, "default": ""});
            (
                "Setting",
                lock(&state.settings).iter().map(setting).collect(),
            )
        }
        "clusters" => (
            "Cluster",
            visible(state, user, name)
                .iter()
                .map(|cluster| cluster.object(state))
                .collect(),
        ),
        "clusterregistrationtokens" => {
            let clusters = visible(state, user, Some(namespace).filter(|id| !id.is_empty()));
            let tokens = clusters.iter().flat_map(|cluster| {
                cluster
                    .tokens
                    .values()
                    .map(|token| token.object(state, cluster, secrets))
            });
            ("ClusterRegistrationToken", tokens.collect())
        }
        _ => return None,
    };
    objects.retain(|object| name.is_none_or(|name| object.name() == name));
    for object in &mut objects {
        object["apiVersion"] = "management.cattle.io/v3".into();
        object["kind"] = kind.into();
    }
    Some(objects)
}

pub(super) fn is_connected(state: &State, cluster: &Key) -> bool {
    state
        .cache
        .get(Kind::ControlPlane, cluster)
        .is_some_and(|plane| plane["status"]["agentConnected"] == true)
}

pub(super) fn running_version(state: &State, cluster: &Key) -> Value {
    let plane = state
        .cache
        .get(Kind::ControlPlane, cluster)
        .unwrap_or_default();
    plane["status"]["appliedSpec"]["kubernetesVersion"].clone()
}

impl ManagementCluster {
    pub fn object(&self, state: &State) -> Value {
        let cluster = state
            .cache
            .get(Kind::Cluster, &self.key)
            .unwrap_or_default();
        let connected = is_connected(state, &self.key);
        let mut status = json!({"provider": "rke2", "version": {"gitVersion": running_version(state, &self.key)}});
        set_condition(&mut status, "Connected", ConditionStatus::of(connected));
        let ready = match (connected, cluster["status"]["ready"] == true) {
            (true, _) => ConditionStatus::TRUE,
            (false, true) => {
                ConditionStatus("False", "Disconnected", "Cluster agent is not connected")
            }
            (false, false) => ConditionStatus::waiting("Waiting for API to be available"),
        };
        set_condition(&mut status, "Ready", ready);
        for kind in ["Provisioned", "Updated"] {
            if !condition(&cluster, kind).is_null() {
                set_condition(
                    &mut status,
                    kind,
                    ConditionStatus::copied(condition(&cluster, kind)),
                );
            }
        }

        let metadata = &cluster["metadata"];
        let mut annotations = metadata["annotations"].clone();
        annotations["objectset.rio.cattle.io/owner-gvk"] =
            "provisioning.cattle.io/v1, Kind=Cluster".into();
        annotations["objectset.rio.cattle.io/owner-name"] = self.key.name.as_str().into();
        annotations["objectset.rio.cattle.io/owner-namespace"] = self.key.namespace.as_str().into();
        json!({
            "metadata": {
                "name": self.id, "labels": metadata["labels"], "annotations": annotations,
                "creationTimestamp": metadata["creationTimestamp"],
                "deletionTimestamp": metadata["deletionTimestamp"],
            },
            "spec": {
                "displayName": self.key.name, "fleetWorkspaceName": self.key.namespace,
                "localClusterAuthEndpoint": cluster["spec"]["localClusterAuthEndpoint"],
            },
            "status": status,
        })
    }
}
