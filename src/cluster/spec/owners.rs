//! Objects that the manifest declares, and that Rancher or RKE2 writes into another file too.
//!
//! A server applies the file that has changed, and at each start all of them in order of name. So
//! the two take turns. Follows Rancher's `pkg/capr/planner` and `pkg/systemtemplate`.

use std::collections::BTreeMap;

use super::manifest::{self, ObjectId};
use super::pointer::{AUTH_ENDPOINT, CHARTS, MANIFEST};
use super::{bundled, node_config};
use crate::kube::Object;

const SCHEDULING: &str = "/spec/clusterAgentDeploymentCustomization/schedulingCustomization";

/// The agent's objects by kind, namespace and name. No namespace stands for a cluster-wide kind.
const AGENTS: [(&str, &str, &str); 8] = [
    ("Namespace", "", "cattle-system"),
    ("ClusterRole", "", "cattle-admin"),
    ("ClusterRole", "", "proxy-clusterrole-kubeapiserver"),
    ("ClusterRoleBinding", "", "cattle-admin-binding"),
    (
        "ClusterRoleBinding",
        "",
        "proxy-role-binding-kubernetes-master",
    ),
    ("ServiceAccount", "cattle-system", "cattle"),
    ("Deployment", "cattle-system", "cattle-cluster-agent"),
    ("Service", "cattle-system", "cattle-cluster-agent"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    ChartValues,
    VSphere,
    Rancher,
    Server,
}

/// A line for each object, with its other owner and the way out.
pub fn describe(contested: &BTreeMap<ObjectId, Owner>) -> Option<String> {
    let line = |(id, owner): (&ObjectId, &Owner)| {
        let remedy = match owner {
            Owner::ChartValues => {
                "Rancher writes it for that chart's key in chart_values, even an empty one. Take \
                 the key out, or move the values there."
            }
            Owner::VSphere => {
                "Rancher writes it for cloud-provider-name: rancher-vsphere. Move its values to \
                 chart_values."
            }
            Owner::Rancher => "Rancher writes it for its own use. Take it out of the manifest.",
            Owner::Server => {
                "It is a bundled chart. Configure it in chart_values, or turn it off and give \
                 yours another name."
            }
        };
        format!("The manifest has {id}. {remedy}")
    };
    (!contested.is_empty()).then(|| Vec::from_iter(contested.iter().map(line)).join("\n"))
}

/// Each object of the manifest that has another owner.
pub fn contested(cluster: &Object) -> BTreeMap<ObjectId, Owner> {
    let contents = manifest::contents(cluster.text(MANIFEST));
    let owned = |id: &ObjectId| Some((id.clone(), owner(cluster, id)?));
    contents.keys().filter_map(owned).collect()
}

fn owner(cluster: &Object, id: &ObjectId) -> Option<Owner> {
    let is_vsphere = || {
        let mut variants = node_config::variants(cluster).into_iter();
        variants.any(|all| node_config::words(&all, "cloud-provider-name") == ["rancher-vsphere"])
    };
    let schedules = |member| !cluster.at(SCHEDULING)[member].is_null();
    let is_ranchers = match (id.kind.as_str(), id.namespace.as_str(), id.name.as_str()) {
        ("HelmChartConfig", "kube-system", chart) if cluster.at(CHARTS).get(chart).is_some() => {
            return Some(Owner::ChartValues);
        }
        ("HelmChartConfig", "kube-system", "rancher-vsphere-csi") => {
            return is_vsphere().then_some(Owner::VSphere);
        }
        ("HelmChart", "kube-system", chart) => {
            return (bundled::certain_charts(cluster).contains(&chart)).then_some(Owner::Server);
        }
        (
            "ConfigMap",
            "kube-system",
            "rke2-etcd-snapshot-extra-metadata" | "k3s-etcd-snapshot-extra-metadata",
        ) => true,
        ("DaemonSet", "cattle-system", "kube-api-auth") => cluster.at(AUTH_ENDPOINT) == true,
        ("PriorityClass", _, "cattle-cluster-agent-priority-class") => schedules("priorityClass"),
        ("PodDisruptionBudget", "cattle-system", "cattle-cluster-agent-pod-disruption-budget") => {
            schedules("podDisruptionBudget")
        }
        (kind, namespace, name) => {
            AGENTS.contains(&(kind, namespace, name)) || AGENTS.contains(&(kind, "", name))
        }
    };
    is_ranchers.then_some(Owner::Rancher)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::with_config;

    #[test]
    fn an_object_is_contested_only_while_another_file_has_it() {
        use Owner::{ChartValues, Rancher, Server, VSphere};

        let values = |values| json!({"chartValues": {"rke2-calico": values}});
        let settings = |settings| json!({"machineGlobalConfig": settings});
        let calico = "HelmChartConfig kube-system rke2-calico";
        let vsphere = "HelmChartConfig kube-system rancher-vsphere-csi";
        #[rustfmt::skip]
        let cases = [
            (calico, values(json!({})), Some(ChartValues)),
            (calico, values(json!(null)), Some(ChartValues)),
            (calico, json!({}), None),
            ("HelmChartConfig other rke2-calico", values(json!({})), None),
            (vsphere, json!({}), None),
            (vsphere, settings(json!({"cloud-provider-name": "rancher-vsphere"})), Some(VSphere)),
            ("HelmChart kube-system rke2-calico", json!({}), Some(Server)),
            ("HelmChart kube-system rke2-calico", settings(json!({"cni": "none"})), None),
            ("HelmChart kube-system shop", json!({"chartValues": {"shop": {}}}), None),
            ("Namespace default cattle-system", json!({}), Some(Rancher)),
            ("Deployment cattle-system cattle-cluster-agent", json!({}), Some(Rancher)),
            ("Deployment other cattle-cluster-agent", json!({}), None),
            ("DaemonSet cattle-system kube-api-auth", json!({}), None),
        ];
        for (object, mut config, expected) in cases {
            let words = Vec::from_iter(object.split(' '));
            let metadata = json!({"namespace": words[1], "name": words[2]});
            let manifest = json!({"kind": words[0], "metadata": metadata});
            config["additionalManifest"] = manifest.to_string().into();
            let found = contested(&with_config(config));
            assert_eq!(found.into_values().next(), expected, "{object}");
        }
    }
}
