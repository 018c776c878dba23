//! Random edits of a cluster. Values come from short lists, so that they often overlap or cancel out.

use acceptance_tests::{Behaviour, Role, Stage};
use serde_json::{Value, json};

use super::hcl;
use super::trial::{self, INIT_NODE, KEYS, Trial};

type Edit = fn(&mut Draw, &mut Value);

/// Each kind of edit, with its weight.
const EDITS: [(&str, usize, Edit); 13] = [
    ("a global setting", 4, Draw::global_setting),
    ("selector configs", 8, Draw::selector_configs),
    ("selector files", 7, Draw::selector_files),
    ("registries", 1, Draw::registries),
    ("etcd", 2, Draw::etcd),
    ("chart values", 2, Draw::chart_values),
    ("the manifest", 1, Draw::manifest),
    ("agent variables", 1, Draw::variables),
    ("an agent's customization", 1, Draw::customization),
    ("the upgrade strategy", 2, Draw::strategy),
    ("the endpoint or networking", 2, Draw::endpoint),
    ("labels or annotations", 2, Draw::metadata),
    ("the version or generation", 1, Draw::version),
];

pub struct Draw {
    rng: fastrand::Rng,
    /// Ends the name of each of the test's objects.
    suffix: String,
    releases: [String; 2],
    has_networking: bool,
    etcd_machines: Vec<Value>,
    files_made: usize,
}

impl Draw {
    pub fn new(stage: &Stage, seed: u64) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            suffix: stage.name(""),
            releases: stage.patch_releases(),
            has_networking: stage.profile().has(Behaviour::DataDirectories),
            etcd_machines: Vec::new(),
            files_made: 0,
        }
    }

    /// The cluster to create. Only a create stores nulls.
    pub fn first(&mut self) -> Value {
        let hiding = json!({"machine_label_selector": self.selector(), "config": {"debug": null}});
        json!({"rke_config": {
            "machine_global_config": {"debug": true},
            "machine_selector_config": [hiding, self.selector_config()],
            "machine_selector_files": [self.file_entry(), self.file_entry()],
            "chart_values": {"rke2-coredns": {"resources": null}},
            "upgrade_strategy": {"worker_drain_options": trial::drain(true)},
        }})
    }

    pub fn meet(&mut self, trial: &Trial) {
        let members = trial
            .layout
            .iter()
            .filter(|(_, roles)| roles.contains(&Role::Etcd));
        self.etcd_machines = members.map(|(node, _)| trial.machine_id(node)).collect();
    }

    /// Changes the arguments, now and then in two ways at once, and says how.
    pub fn edit(&mut self, cluster: &mut Value) -> String {
        let weighted = EDITS
            .iter()
            .flat_map(|edit| std::iter::repeat_n(edit, edit.1));
        let weighted: Vec<_> = weighted.collect();
        let (first, count) = (hcl::cluster(cluster), 1 + usize::from(self.one_in(6)));
        let mut kinds = Vec::new();
        while kinds.len() < count || hcl::cluster(cluster) == first {
            let (name, _, edit) = weighted[self.rng.usize(..weighted.len())];
            let before = hcl::cluster(cluster);
            while hcl::cluster(cluster) == before {
                edit(self, cluster);
            }
            kinds.push(*name);
        }
        kinds.join(" and ")
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    fn any(&mut self, options: Value) -> Value {
        let options = options.as_array().expect("a list");
        options[self.rng.usize(..options.len())].clone()
    }

    /// Sets one of the members to one of its options.
    fn set_any(&mut self, object: &mut Value, options: Value) {
        let members = options.as_object().expect("an object");
        let (key, options) = members
            .iter()
            .nth(self.rng.usize(..members.len()))
            .expect("a member");
        object[key] = self.any(options.clone());
    }

    /// Adds to a list, takes from it, swaps two items or changes one.
    fn edit_list(&mut self, list: &mut Value, new: fn(&mut Self) -> Value, change: Edit) {
        let mut items = list.as_array().cloned().unwrap_or_default();
        let [a, b] = [(); 2].map(|()| self.rng.usize(..items.len().max(1)));
        match self.rng.usize(..6) {
            _ if items.is_empty() => items.push(new(self)),
            0 | 1 if items.len() < 4 => items.insert(self.rng.usize(..=items.len()), new(self)),
            0 | 2 => drop(items.remove(a)),
            3 => items.swap(a, b),
            _ => change(self, &mut items[a]),
        }
        *list = items.into();
    }

    fn selector(&mut self) -> Value {
        let role = |name: &str| format!("rke.cattle.io/{name}-role");
        let test = |key: &str, operator: &str, values: Value| json!({"match_expressions": [{"key": key, "operator": operator, "values": values}]});
        self.any(json!([
            null,
            {"match_labels": {role("worker"): "true"}},
            {"match_labels": {role("etcd"): "true"}},
            {"match_labels": {role("control-plane"): "true"}},
            {"match_labels": {"tier": "a"}},
            {"match_labels": {"tier": "b", role("worker"): "true"}},
            test("tier", "In", json!(["a", "c"])),
            test("tier", "NotIn", json!(["a"])),
            test("tier", "Exists", Value::Null),
            test(&role("control-plane"), "DoesNotExist", Value::Null),
        ]))
    }

    fn setting(&mut self, config: &mut Value) {
        if let Some(set) = config
            .as_object_mut()
            .filter(|set| set.len() > self.rng.usize(..5))
        {
            let key = set.keys().nth(self.rng.usize(..set.len())).cloned();
            set.remove(&key.expect("a key"));
        } else if self.rng.bool() {
            self.set_any(
                config,
                json!({
                    "debug": [true, false, null],
                    "system-default-registry": ["a.test", "b.test", ""],
                }),
            );
        } else {
            self.set_any(
                config,
                json!({
                    "audit-policy-file": ["", "kind: Policy", null],
                    "etcd-expose-metrics": ["", true, "yes", false],
                    "kube-apiserver-arg": [["v=2"], ["v=3"]],
                    "kube-scheduler-arg": [[], "", ["v=2"]],
                    "kubelet-arg": [[], ["v=2", "max-pods=99"], ["max-pods=99", "v=2"], null],
                    "protect-kernel-defaults": [false, ""],
                    "resolv-conf": ["", "/etc/resolv.conf", 1],
                    "tls-san": [[], ["api.test"], {"a": "b"}],
                    "unheard-of": ["a"],
                    "write-kubeconfig-mode": ["0644"],
                }),
            );
        }
    }

    fn global_setting(&mut self, cluster: &mut Value) {
        self.setting(&mut cluster["rke_config"]["machine_global_config"]);
    }

    fn selector_config(&mut self) -> Value {
        let mut entry = json!({"machine_label_selector": self.selector(), "config": {}});
        self.setting(&mut entry["config"]);
        entry
    }

    fn selector_configs(&mut self, cluster: &mut Value) {
        let entries = &mut cluster["rke_config"]["machine_selector_config"];
        self.edit_list(entries, Self::selector_config, |draw, entry| {
            if draw.one_in(3) {
                entry["machine_label_selector"] = draw.selector();
            } else {
                draw.setting(&mut entry["config"]);
            }
        });
    }

    fn file(&mut self) -> Value {
        self.files_made += 1;
        let path = format!("/etc/file-{}", self.files_made);
        json!({"key": self.any(json!(KEYS)), "path": path, "dynamic": self.one_in(3)})
    }

    fn file_entry(&mut self) -> Value {
        let kind = if self.rng.bool() {
            "secret"
        } else {
            "configmap"
        };
        let source =
            json!({"name": format!("files{}", self.suffix), "items": [self.file(), self.file()]});
        json!({"machine_label_selector": self.selector(), "file_sources": [{kind: source}]})
    }

    fn selector_files(&mut self, cluster: &mut Value) {
        let entries = &mut cluster["rke_config"]["machine_selector_files"];
        self.edit_list(entries, Self::file_entry, |draw, entry| {
            let sources = &mut entry["file_sources"][0];
            let mut kinds = ["secret", "configmap"];
            kinds.sort_by_key(|kind| sources.get(kind).is_none());
            let mut source = sources[kinds[0]].take();
            match draw.rng.usize(..7) {
                0 => entry["machine_label_selector"] = draw.selector(),
                1 => kinds.reverse(),
                2 => source["default_permissions"] = draw.any(json!(["0644", null])),
                _ => draw.edit_list(&mut source["items"], Self::file, |draw, file| {
                    draw.set_any(file, json!({
                        "dynamic": [true, false], "hash": ["", null], "key": KEYS, "permissions": ["0600", null],
                    }));
                }),
            }
            // A wrong hash stops the planner.
            for file in source["items"].as_array_mut().into_iter().flatten() {
                if file["hash"].is_string() {
                    file["hash"] = trial::content(kinds[0], file["key"].as_str().expect("a key")).into();
                }
            }
            entry["file_sources"] = json!([{kinds[0]: source}]);
        });
    }

    fn registries(&mut self, cluster: &mut Value) {
        let login = |number| json!([{"hostname": "a.test", "auth_config_secret_name": format!("login-{number}{}", self.suffix)}]);
        let options = json!({
            "configs": [null, login(1), login(2), [{"hostname": "b.test", "insecure": true}]],
            "mirrors": [
                null,
                [{"hostname": "c.test", "endpoints": ["https://a.test"]}],
                [{"hostname": "c.test", "endpoints": ["https://a.test"], "rewrites": {"^a": "b"}}],
            ],
        });
        let registries = &mut cluster["rke_config"]["registries"];
        self.set_any(registries, options);
        if self.one_in(4) {
            registries.take();
        }
    }

    fn etcd(&mut self, cluster: &mut Value) {
        let s3 = |number, folder| {
            json!({
                "bucket": "b", "endpoint": "s3.test", "folder": folder,
                "cloud_credential_name": format!("cattle-global-data:s3-{number}{}", self.suffix),
            })
        };
        let options = json!({
            "disable_snapshots": [true, false, null],
            "s3_config": [null, s3(1, "a"), s3(1, "b"), s3(2, "a")],
            "snapshot_retention": [0, 3, null],
            "snapshot_schedule_cron": ["0 */6 * * *", "", null],
        });
        self.set_any(&mut cluster["rke_config"]["etcd"], options);
    }

    fn chart_values(&mut self, cluster: &mut Value) {
        self.set_any(
            &mut cluster["rke_config"]["chart_values"],
            json!({
                "rke2-calico": [{}, null, {"global": {"cattle": {"clusterId": "mine"}}}],
                "rke2-coredns": [
                    {"resources": null}, {"replicas": 2}, {"replicas": 2, "affinity": null},
                    {"servers": [{"port": 53, "zones": null}]},
                ],
            }),
        );
    }

    fn manifest(&mut self, cluster: &mut Value) {
        let manifest = |value| {
            format!(
                "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a, namespace: default}}\ndata: {{a: {value}}}\n"
            )
        };
        cluster["rke_config"]["additional_manifest"] =
            self.any(json!([null, manifest("b"), manifest("c")]));
    }

    fn variables(&mut self, cluster: &mut Value) {
        let [color, proxy] = ["COLOR", "NO_PROXY"].map(|name| json!({"name": name, "value": "a"}));
        let other = json!({"name": "COLOR", "value": "b"});
        cluster["agent_env_vars"] = self.any(json!([null, [color], [other], [color, proxy]]));
    }

    fn customization(&mut self, cluster: &mut Value) {
        let options = json!([
            null,
            {"append_tolerations": [{"key": "a", "operator": "Exists"}]},
            {"override_resource_requirements": {"cpu_request": "100m"}},
        ]);
        self.set_any(
            cluster,
            json!({
                "cluster_agent_deployment_customization": options,
                "fleet_agent_deployment_customization": options,
            }),
        );
    }

    fn strategy(&mut self, cluster: &mut Value) {
        let drains = json!([
            null,
            trial::drain(true),
            trial::drain(true),
            trial::drain(false)
        ]);
        self.set_any(
            &mut cluster["rke_config"]["upgrade_strategy"],
            json!({
                "control_plane_concurrency": ["1", "50%", null],
                "control_plane_drain_options": drains,
                "worker_concurrency": ["2", "0", null],
                "worker_drain_options": drains,
            }),
        );
    }

    fn endpoint(&mut self, cluster: &mut Value) {
        if self.has_networking && self.rng.bool() {
            let stack = self.any(json!(["ipv4", "ipv6", "dual", null]));
            cluster["rke_config"]["networking"] = json!({"stack_preference": stack});
        } else {
            cluster["local_auth_endpoint"] = self.any(json!([
                null, {"enabled": false}, {"enabled": true}, {"enabled": true, "fqdn": "api.test"},
            ]));
        }
    }

    fn metadata(&mut self, cluster: &mut Value) {
        let init_node = self.any(self.etcd_machines.clone().into());
        self.set_any(cluster, json!({
            "annotations": [null, {"note": "a"}, {"provisioning.cattle.io/rke2-prime-enabled": "false"}],
            "default_cluster_role_for_project_members": [null, "cluster-member"],
            "labels": [null, {"team": "a"}, {"team": "b"}, {INIT_NODE: init_node}],
        }));
    }

    fn version(&mut self, cluster: &mut Value) {
        if self.one_in(3) {
            cluster["rke_config"]["provision_generation"] = self.rng.u8(1..9).into();
        } else {
            cluster["kubernetes_version"] = self.any(json!(self.releases));
        }
    }
}
