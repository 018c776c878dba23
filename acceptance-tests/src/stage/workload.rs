//! Things inside a workload cluster that bear on its nodes. The stand-in has only their effects.

use serde_json::json;

use super::Stage;
use crate::rancher::controllers::machines::Role;

impl Stage {
    /// Puts a pod on a node that the disruption budget `guarded` protects, or takes it away.
    #[track_caller]
    pub fn block_drain(&self, cluster: &str, node: &str, blocked: bool) {
        if let Some(rig) = &self.stand_in {
            return rig.block_drain(cluster, node, blocked);
        }
        let pods = self.inside(cluster, "/api/v1/namespaces/default/pods");
        let name = format!("guarded-{node}");
        if !blocked {
            self.api.must("DELETE", &format!("{pods}/{name}"), None);
            return;
        }
        let labels = json!({"app": "guarded"});
        let budget = json!({
            "metadata": {"name": "guarded"},
            "spec": {"minAvailable": 100, "selector": {"matchLabels": labels}},
        });
        let budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
        let status = self
            .request("POST", &self.inside(cluster, budgets), budget)
            .status;
        assert!([201, 409].contains(&status), "no budget: {status}");
        let pod = json!({
            "metadata": {"name": name, "labels": labels},
            "spec": {
                "nodeName": node, "tolerations": [{"operator": "Exists"}],
                "containers": [{"name": "pause", "image": "registry.k8s.io/pause:3.10"}],
            },
        });
        self.api.must("POST", &pods, Some(&pod));
        self.eventually("the pod runs", || {
            let pod = self.api.must("GET", &format!("{pods}/{name}"), None);
            pod["status"]["phase"] == "Running"
        });
    }

    /// Terminates a host, has its Node deleted as a cloud controller would, and boots another host
    /// under the same name.
    #[track_caller]
    pub fn replace_host(&self, cluster: &str, node: &str, roles: &[Role]) {
        self.kill(cluster, node);
        if self.stand_in.is_none() {
            let path = self.inside(cluster, &format!("/api/v1/nodes/{node}"));
            self.api.must("DELETE", &path, None);
        }
        self.join(cluster, node, roles);
        self.eventually("two machines have the name", || {
            self.machines_of(cluster, node).len() == 2
        });
        self.settle(cluster);
    }

    fn inside(&self, cluster: &str, path: &str) -> String {
        format!("/k8s/clusters/{}{path}", self.management_id(cluster))
    }
}
