//! The servers' directory of manifests. They have one between them, and the last to write wins.
//!
//! Follows `pkg/bootstrap/bootstrap.go` in rancher/rke2.

use std::collections::BTreeMap;

use serde_json::json;

use super::yaml;

/// What a release's Helm controller makes of Helm's revisions. `go.mod` names its version.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum HelmController {
    #[default]
    IgnoresThem,
    /// v0.17.1 tells a job which revision to expect.
    ExpectsOne,
    /// v0.16.26 and v0.17.7 also replace a completed job until its revision is deployed.
    AwaitsOne,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Disk {
    /// By their path under `server/manifests`.
    pub files: BTreeMap<String, String>,
    /// How often a server has started. Each start applies every file again.
    pub starts: usize,
    pub helm: HelmController,
    /// A cluster keeps the ingress controller that it began with.
    ingress: Option<&'static str>,
}

impl Disk {
    pub fn start_server(&mut self, version: &str, cni: &str) {
        let numbers = version.trim_start_matches('v').split(['.', '+']);
        let numbers: Vec<u32> = numbers.map_while(|number| number.parse().ok()).collect();
        let is_from = |minor, patch| numbers >= vec![1, minor, patch];
        let default = if is_from(36, 0) {
            "traefik"
        } else {
            "ingress-nginx"
        };
        let ingress = *self.ingress.get_or_insert(default);
        let is_patch_from = |firsts: [u32; 4]| {
            let mut minors = (33..).zip(firsts);
            is_from(37, 0)
                || minors.any(|(minor, patch)| is_from(minor, patch) && !is_from(minor + 1, 0))
        };
        let retries = is_patch_from([13, 10, 7, 3]) && version != "v1.33.13+rke2r1";
        self.helm = match (retries, is_patch_from([11, 7, 4, 0])) {
            (true, _) => HelmController::AwaitsOne,
            (false, true) => HelmController::ExpectsOne,
            (false, false) => HelmController::IgnoresThem,
        };
        for name in [cni, "coredns", ingress]
            .into_iter()
            .filter(|name| *name != "none")
        {
            let name = format!("rke2-{name}");
            let mut chart = json!({
                "apiVersion": "helm.cattle.io/v1", "kind": "HelmChart",
                "metadata": {"name": name, "namespace": "kube-system"},
                "spec": {"chart": name, "version": version},
            });
            if retries {
                chart["spec"]["failurePolicy"] = "retry".into();
            }
            self.files.insert(format!("{name}.yaml"), chart.to_string());
        }
        if !is_from(36, 0) {
            self.files.values_mut().for_each(inject_cluster_values);
        }
        self.starts += 1;
    }
}

/// `rewriteChart`, after which the file's checksum is no longer that of what Rancher wrote.
fn inject_cluster_values(content: &mut String) {
    let mut objects = yaml::to_objects(content).unwrap_or_default();
    let before = objects.clone();
    for chart in &mut objects {
        if chart["apiVersion"] == "helm.cattle.io/v1" && chart["kind"] == "HelmChart" {
            chart["spec"]["set"]["global.clusterCIDR"] = "10.42.0.0/16".into();
            chart["spec"]["set"]["global.clusterDomain"] = "cluster.local".into();
        }
    }
    if objects != before {
        *content = yaml::from_objects(&objects);
    }
}
