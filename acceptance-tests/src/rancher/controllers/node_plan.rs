//! The plan that a machine should have, reduced to what the planner and the node compare.
//!
//! Follows `desiredPlan` and `minorPlanChangeDetected` in Rancher's `pkg/capr/planner/planner.go`,
//! with `instructions.go`, `manifests.go`, `probe.go` and the stamps in `config.go`; its
//! `pkg/provisioningv2/image/resolve.go`; and `run.sh` of rancher/system-agent-installer-rke2.

mod config;
mod selector;
mod sources;

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use self::config::Config;
pub(super) use self::sources::AUTHORIZED;
use super::Pass;
use super::control_plane::CLUSTER_SPEC;
use super::machines::Role;
use super::planner::Stop;
use crate::rancher::json::Json;
use crate::rancher::profile::Behaviour;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Plan {
    pub version: String,
    /// RKE2 restarts when this differs from the one that it runs with.
    pub restart_stamp: u64,
    /// Covers the variables that the installer gives to the service. They restart it too.
    pub environment: u64,
    /// Where Rancher has one, a node is drained when this changes.
    pub drain_hash: u64,
    /// Covers everything but the minor files. A change of it waits for a concurrency slot.
    pub major: u64,
    /// Covers the minor files, which are handed out at once and without a message.
    pub minor: u64,
}

#[derive(Default)]
struct File {
    path: String,
    content: String,
    permissions: String,
    /// Left out of the restart stamp and the drain hash.
    dynamic: bool,
}

impl File {
    fn fixed(path: impl Into<String>, content: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            content: content.into(),
            ..Self::default()
        }
    }

    fn dynamic(path: &str, content: impl Into<String>) -> Self {
        Self {
            dynamic: true,
            ..Self::fixed(path, content)
        }
    }
}

/// What a plan is made from.
struct Node<'a> {
    pass: &'a Pass<'a>,
    /// The control plane's.
    spec: &'a Value,
    machine: &'a Value,
}

/// `server` is the machine that this one joins, and empty for the init node.
pub(super) fn desired(
    pass: &Pass,
    plane: &Value,
    machine: &Value,
    server: &str,
) -> Result<Plan, Stop> {
    let spec = &plane["spec"];
    let node = Node {
        pass,
        spec,
        machine,
    };
    let (mut files, config) = node.config_and_files(server).map_err(Stop::Failed)?;
    files.extend(node.manifests(&config));

    let version = spec["kubernetesVersion"].text();
    let stamp = |config: &Config| {
        let fixed = files.iter().filter(|file| !file.dynamic);
        digest((
            spec["provisionGeneration"].as_i64().unwrap_or_default(),
            (node.default_registry(), version),
            Vec::from_iter(fixed.map(|file| (&file.path, &file.content))),
            config,
            plane["status"]["configGeneration"].as_i64(),
        ))
    };
    let restart_stamp = stamp(&config);
    let mut for_draining = config.clone();
    for_draining.retain(|key, _| key != "server" && key != "cluster-init");

    let variables = spec["agentEnvVars"].items().iter();
    let variables = variables.map(|variable| (variable["name"].text(), variable["value"].text()));
    let variables: Vec<_> = variables.filter(|(_, value)| !value.is_empty()).collect();
    let of_service = variables.iter().filter(|(name, _)| node.service_gets(name));

    // Only contents make a change major, but it takes a minor file to make one minor.
    let has_minor_files = node.is(Role::ControlPlane);
    let layout = digest(Vec::from_iter(
        files.iter().map(|file| (&file.path, &file.permissions)),
    ));
    let mut contents = Vec::from_iter(files.iter().map(|file| (&file.path, &file.content)));
    contents.sort();
    Ok(Plan {
        version: version.to_owned(),
        restart_stamp,
        environment: digest(Vec::from_iter(of_service)),
        drain_hash: stamp(&for_draining),
        major: digest((
            (restart_stamp, &variables, contents),
            (node.loopback_address(), node.probes_calico()),
            (!has_minor_files).then_some(layout),
        )),
        // The cluster agent's manifest comes from the spec too.
        minor: digest(has_minor_files.then(|| (plane.annotation(CLUSTER_SPEC), layout))),
    })
}

impl Node<'_> {
    fn is(&self, role: Role) -> bool {
        role.is_held_by(self.machine)
    }

    fn is_server(&self) -> bool {
        self.is(Role::Etcd) || self.is(Role::ControlPlane)
    }

    fn is_only_etcd(&self) -> bool {
        self.is(Role::Etcd) && !self.is(Role::ControlPlane)
    }

    fn is_k3s(&self) -> bool {
        self.spec["kubernetesVersion"].text().contains("k3s")
    }

    fn has_auth_endpoint(&self) -> bool {
        self.is_server() && self.spec["localClusterAuthEndpoint"]["enabled"] == true
    }

    /// `getPrivateRepoURL`: the global config, then the first entry that has no selector.
    fn default_registry(&self) -> String {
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

    fn loopback_address(&self) -> &'static str {
        match self.spec["networking"]["stackPreference"].text() {
            "ipv6" => "[::1]",
            "dual" => "localhost",
            "" if self.pass.state.profile.has(Behaviour::DualStackByDefault) => "localhost",
            _ => "127.0.0.1",
        }
    }

    fn probes_calico(&self) -> bool {
        let cni = config::to_text(&self.spec["machineGlobalConfig"]["cni"]);
        !self.is_k3s()
            && !self.is_only_etcd()
            && ["", "calico", "calico+multus"].contains(&cni.as_str())
    }

    fn service_gets(&self, variable: &str) -> bool {
        let own: &[_] = if self.is_k3s() {
            &["K3S_", "CONTAINERD_"]
        } else {
            &["RKE2_"]
        };
        let mut proxies = ["no_proxy", "http_proxy", "https_proxy"].iter();
        own.iter().any(|start| variable.starts_with(start))
            || proxies.any(|start| variable.to_lowercase().starts_with(start))
    }

    /// `addManifests`, `addChartConfigs` and `addOtherFiles`, without the minor files.
    fn manifests(&self, config: &Config) -> Vec<File> {
        let mut files = Vec::new();
        if self.is(Role::ControlPlane) {
            let manifest = self.spec["additionalManifest"].text();
            files.push(File::dynamic("addons.yaml", manifest));
        }
        if self.is_server() {
            let mut charts =
                Value::from_iter(self.spec["chartValues"].fields().map(|(chart, values)| {
                    let values = Some(values.clone()).filter(Value::is_object);
                    (chart, values.unwrap_or(json!({})))
                }));
            let provider = config.get("cloud-provider-name");
            if provider.is_some_and(|name| name == "rancher-vsphere")
                && charts["rancher-vsphere-csi"].is_null()
            {
                charts["rancher-vsphere-csi"] = json!({});
            }
            let planned = super::planner::as_planned(&json!({"chartValues": charts}));
            files.push(File::dynamic(
                "managed-chart-config.yaml",
                planned.to_string(),
            ));
        }
        if self.has_auth_endpoint() {
            files.push(File::fixed(
                "kube-api-authn-webhook.yaml",
                self.loopback_address(),
            ));
        }
        files
    }
}

fn digest(content: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    hasher.finish()
}
