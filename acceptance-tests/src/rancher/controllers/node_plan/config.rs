//! A node's config file, and the files that come before it in the plan.
//!
//! Follows `addConfigFile` in Rancher's `pkg/capr/planner/config.go`, with `filter.go`,
//! `renderArgAndMount` and `getTaints` in `planner.go`, and `GetReleaseConfigByRuntimeAndVersion`
//! in `pkg/channelserver`. Values that never change, such as the tokens, are left out.

use serde_json::{Value, json};

use super::node::Node;
use super::plan::{Config, File};
use super::selector;
use crate::harness::lock;
use crate::rancher::controllers::machines::Role;
use crate::rancher::json::{Json, to_text};
use crate::rancher::releases;

impl Node<'_> {
    /// An error is the planner's message.
    pub(super) fn config_and_files(&self, server: &str) -> Result<(Vec<File>, Config), String> {
        let (registries, mut files) = self.registries()?;
        let mut config = self.user_config()?;
        if self.is(Role::Etcd) {
            self.add_etcd(&mut config);
            files.extend(self.add_s3(&mut config)?);
        }
        self.add_role_config(&mut config, server);
        if self.has_auth_endpoint() {
            append(
                &mut config,
                "kube-apiserver-arg",
                "authentication-token-webhook-config-file",
            );
        }
        self.add_labels_and_taints(&mut config);

        config.insert("private-registry".into(), registries.into());
        for key in [
            "audit-policy-file",
            "cloud-provider-config",
            "private-registry",
            "flannel-conf",
        ] {
            let Some(value) = config.get_mut(key) else {
                continue;
            };
            let content = to_text(value);
            let content = match content.strip_prefix("secret://") {
                Some(secret) if key == "cloud-provider-config" => self.cloud_config(secret)?,
                _ => content,
            };
            files.push(File::fixed(key, content));
            *value = key.into();
        }
        files.extend(self.selector_files()?);
        config.retain(|_, value| *value != "" && *value != json!([]));
        Ok((files, config))
    }

    fn user_config(&self) -> Result<Config, String> {
        let mut config = Config::new();
        if !self.is_k3s() {
            config.insert("cni".into(), "calico".into());
        }
        let mut overlay = |layer: &Value| {
            config.extend(
                layer
                    .fields()
                    .map(|(key, value)| (key.clone(), value.clone())),
            );
        };
        overlay(&self.spec["machineGlobalConfig"]);
        for entry in self.spec["machineSelectorConfig"].items() {
            if selector::matches(&entry["machineLabelSelector"], self.machine)? {
                overlay(&entry["config"]);
            }
        }
        self.filter(&mut config);
        let data_directory = self.spec["dataDirectories"]["k8sDistro"].text();
        config.insert("data-dir".into(), data_directory.into());
        Ok(config)
    }

    /// Keeps what the release lists for this node. An unlisted version has the arguments of all.
    fn filter(&self, config: &mut Config) {
        let listed = lock(&self.pass.state.releases);
        let k3s = self.is_k3s().then(|| releases::as_k3s(&listed));
        let all = k3s.as_ref().unwrap_or(&listed).as_slice();
        let version = &self.spec["kubernetesVersion"];
        let own = all.iter().find(|release| release["version"] == *version);
        let releases = own.map_or(all, std::slice::from_ref);
        config.retain(|key, value| {
            let argument = |side: &str| releases.iter().rev().find_map(|one| one[side].get(key));
            let argument = argument("agentArgs")
                .or_else(|| argument("serverArgs").filter(|_| self.is_server()));
            if !(value.is_string() || value.is_boolean() || value.is_array()) {
                return false;
            }
            if argument.is_some_and(|argument| argument["type"] == "boolean") {
                let word = to_text(value).to_lowercase();
                *value = ["true", "t", "yes", "y"].contains(&word.as_str()).into();
            }
            argument.is_some()
        });
    }

    fn add_etcd(&self, config: &mut Config) {
        let etcd = &self.spec["etcd"];
        if etcd["disableSnapshots"] == true {
            config.insert("etcd-disable-snapshots".into(), true.into());
        }
        if let Some(count) = etcd["snapshotRetention"]
            .as_i64()
            .filter(|count| *count > 0)
        {
            config.insert("etcd-snapshot-retention".into(), count.into());
        }
        let schedule = etcd["snapshotScheduleCron"].text();
        config.insert("etcd-snapshot-schedule-cron".into(), schedule.into());
    }

    fn add_role_config(&self, config: &mut Config, server: &str) {
        let mut set = |key: &str, value: Value| config.insert(key.into(), value);
        set("server", server.into());
        if server.is_empty() && self.is_k3s() {
            set("cluster-init", true.into());
        }
        if self.is_only_etcd() {
            for key in [
                "disable-scheduler",
                "disable-apiserver",
                "disable-controller-manager",
            ] {
                set(key, true.into());
            }
        } else if self.is(Role::ControlPlane) && !self.is(Role::Etcd) {
            set("disable-etcd", true.into());
        }
        let registry = self.default_registry();
        if !registry.is_empty() && self.is_server() {
            set("system-default-registry", registry.into());
        }
        set(
            "node-name",
            self.machine.label("rke.cattle.io/node-name").into(),
        );
        if self.is(Role::ControlPlane) {
            for component in ["kube-controller-manager", "kube-scheduler"] {
                append(
                    config,
                    &format!("{component}-arg"),
                    "cert-dir and secure-port",
                );
                if !self.is_k3s() {
                    append(config, &format!("{component}-extra-mount"), "cert-dir");
                }
            }
        }
    }

    fn add_labels_and_taints(&self, config: &mut Config) {
        let parsed = |annotation| {
            serde_json::from_str::<Value>(self.machine.annotation(annotation)).unwrap_or_default()
        };
        let labels = parsed("rke.cattle.io/labels");
        let labels = labels
            .fields()
            .map(|(key, value)| format!("{key}={}", value.text()));
        config.insert("node-label".into(), labels.collect());

        let own = parsed("rke.cattle.io/taints");
        let own = own
            .items()
            .iter()
            .filter(|taint| !taint["key"].text().is_empty());
        let mut taints: Vec<_> = own
            .map(|taint| {
                ["key", "value", "effect"]
                    .map(|part| taint[part].text())
                    .join(" ")
            })
            .collect();
        if !self.is(Role::Worker) {
            if self.is(Role::Etcd) && !(self.is_k3s() && self.is(Role::ControlPlane)) {
                taints.push("node-role.kubernetes.io/etcd".into());
            }
            if self.is(Role::ControlPlane) {
                taints.push("node-role.kubernetes.io/control-plane".into());
            }
        }
        taints.sort();
        config.insert("node-taint".into(), taints.into());
    }
}

/// Even an empty string becomes the list's first item.
fn append(config: &mut Config, key: &str, item: &str) {
    let mut items = match config.remove(key) {
        Some(Value::Array(items)) => items,
        Some(text @ Value::String(_)) => vec![text],
        _ => Vec::new(),
    };
    items.push(item.into());
    config.insert(key.into(), items.into());
}
