//! One machine under one spec, and what its plan depends on.
//!
//! Follows Rancher's `pkg/capr/planner/probe.go` and `pkg/provisioningv2/image/resolve.go`, and
//! `run.sh` of rancher/system-agent-installer-rke2.

use serde_json::Value;

use crate::rancher::controllers::Pass;
use crate::rancher::controllers::machines::Role;
use crate::rancher::json::{Json, to_text};
use crate::rancher::profile::Behaviour;

/// What a plan is made from.
pub(super) struct Node<'a> {
    pub pass: &'a Pass<'a>,
    /// The control plane's.
    pub spec: &'a Value,
    pub machine: &'a Value,
}

impl Node<'_> {
    pub fn is(&self, role: Role) -> bool {
        role.is_held_by(self.machine)
    }

    pub fn is_server(&self) -> bool {
        self.is(Role::Etcd) || self.is(Role::ControlPlane)
    }

    pub fn is_only_etcd(&self) -> bool {
        self.is(Role::Etcd) && !self.is(Role::ControlPlane)
    }

    pub fn is_k3s(&self) -> bool {
        self.spec["kubernetesVersion"].text().contains("k3s")
    }

    pub fn has_auth_endpoint(&self) -> bool {
        self.is_server() && self.spec["localClusterAuthEndpoint"]["enabled"] == true
    }

    /// `getPrivateRepoURL`: the global config, then the first entry that has no selector.
    pub fn default_registry(&self) -> String {
        const KEY: &str = "system-default-registry";
        let entries = self.spec["machineSelectorConfig"].items().iter();
        let mut for_all = entries.filter(|entry| entry["machineLabelSelector"].is_null());
        let own = self.spec["machineGlobalConfig"][KEY]
            .as_str()
            .or_else(|| for_all.find_map(|entry| entry["config"][KEY].as_str()));
        own.map(str::to_owned)
            .or_else(|| self.pass.state.setting(KEY))
            .unwrap_or_default()
    }

    pub fn loopback_address(&self) -> &'static str {
        match self.spec["networking"]["stackPreference"].text() {
            "ipv6" => "[::1]",
            "dual" => "localhost",
            "" if self.pass.state.profile.has(Behaviour::DualStackByDefault) => "localhost",
            _ => "127.0.0.1",
        }
    }

    pub fn probes_calico(&self) -> bool {
        let cni = to_text(&self.spec["machineGlobalConfig"]["cni"]);
        !self.is_k3s()
            && !self.is_only_etcd()
            && ["", "calico", "calico+multus"].contains(&cni.as_str())
    }

    pub fn service_gets(&self, variable: &str) -> bool {
        let own: &[_] = if self.is_k3s() {
            &["K3S_", "CONTAINERD_"]
        } else {
            &["RKE2_"]
        };
        let mut proxies = ["no_proxy", "http_proxy", "https_proxy"].iter();
        own.iter().any(|start| variable.starts_with(start))
            || proxies.any(|start| variable.to_lowercase().starts_with(start))
    }
}
