//! The real programs behind a workload cluster, and the kinds that RKE2 adds to them.

use std::fs;
use std::path::PathBuf;

use futures_util::future::try_join_all;
use serde_json::json;

use crate::harness::api_server::{ApiServer, daemon};
use crate::harness::pki::PKI;
use crate::harness::process::Process;
use crate::harness::tools::Tool;
use crate::rancher::crds;
use crate::rancher::http::Outcome;
use crate::rancher::json::to_base64;
use crate::rancher::kube::Kube;
use crate::rancher::outline::any_object;

const API_SERVER_FLAGS: &[&str] = &[
    // No controller makes the accounts, or takes a new node's taint off.
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    // Kubelets have the rights that they have in RKE2. This mode is added to RBAC.
    "--client-ca-file=ca.crt",
    "--authorization-mode=Node",
    "--enable-admission-plugins=NodeRestriction",
    // An API that a later release removes, for `apiserver_requested_deprecated_apis`.
    "--runtime-config=networking.k8s.io/v1beta1=true",
];

const CONTROLLERS: &str = "--controllers=disruption,deployment,replicaset,job";
const MANAGER_FLAGS: &[&str] = &[
    "--kubeconfig=kubeconfig",
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=1000",
    "--kube-api-burst=1000",
];

const KINDS: [(&str, &str); 3] = [
    ("k3s.cattle.io", "Addon"),
    ("helm.cattle.io", "HelmChart"),
    ("helm.cattle.io", "HelmChartConfig"),
];

/// They stop when this is dropped.
pub(crate) struct Servers {
    _manager: Process,
    pub api: ApiServer,
    pub kubeconfig: PathBuf,
}

impl Servers {
    /// `more` names further controllers of kube-controller-manager.
    pub async fn start(more: &[&str]) -> Self {
        let api = ApiServer::start(API_SERVER_FLAGS).await;
        let cluster =
            json!({"server": api.url, "certificate-authority-data": to_base64(&PKI.ca_pem)});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "rig",
            "clusters": [{"name": "rig", "cluster": cluster}],
            "users": [{"name": "rig", "user": {"token": api.token}}],
            "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig"}}],
        });
        let kubeconfig = api.directory().join("kubeconfig");
        fs::write(&kubeconfig, config.to_string()).expect("write the kubeconfig");
        let program = Tool::KubeControllerManager.path();
        let mut manager = daemon(&program, api.directory(), "kube-controller-manager.log");
        manager.arg([&[CONTROLLERS], more].concat().join(","));
        Self {
            _manager: Process::spawn(manager.args(MANAGER_FLAGS)),
            api,
            kubeconfig,
        }
    }
}

pub(crate) async fn install_kinds(kube: &Kube) -> Outcome<()> {
    let definitions = KINDS.map(|(group, kind)| {
        let plural = kind.to_lowercase() + "s";
        json!({
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{
                    "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": any_object()},
                }],
            },
        })
    });
    let installs = definitions.iter().map(|one| crds::define(kube, one));
    try_join_all(installs).await.map(drop)
}
