//! Descriptions of pods, for a [`Workload`](crate::Workload).

use serde_json::{Value, json};

use crate::rancher::json::Json;
use crate::rancher::kind::Key;
use crate::workload::kubelet::POD_STATUS;

/// A pod, or a controller's template. It has no owner and becomes ready, unless told otherwise.
#[derive(Clone, Debug)]
pub struct Pod(Value);

impl Pod {
    /// `name` or `namespace/name`. The name is also its label `app`.
    pub fn new(name: &str) -> Self {
        let Key { namespace, name } = Key::parse_in("default", name);
        Self(json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "namespace": namespace, "labels": {"app": name}},
            "spec": {"containers": [{"name": "main", "image": "pause"}]},
        }))
    }

    /// Another pod of the same app.
    pub fn suffixed(mut self, suffix: &str) -> Self {
        self.0["metadata"]["name"] = format!("{}-{suffix}", self.0.name()).into();
        self
    }

    pub fn on(mut self, node: &str) -> Self {
        self.0["spec"]["nodeName"] = node.into();
        self
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["labels"][key] = value.into();
        self
    }

    pub fn owned_by(mut self, owner: &Value) -> Self {
        self.0["metadata"]["ownerReferences"] = json!([{
            "apiVersion": owner["apiVersion"], "kind": owner["kind"],
            "name": owner.name(), "uid": owner["metadata"]["uid"], "controller": true,
        }]);
        self
    }

    pub fn critical(mut self) -> Self {
        self.0["spec"]["priorityClassName"] = "system-cluster-critical".into();
        self
    }

    pub fn empty_dir(mut self) -> Self {
        self.0["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
        self
    }

    pub fn never_restarting(mut self) -> Self {
        self.0["spec"]["restartPolicy"] = "Never".into();
        self
    }

    /// A static pod's mirror, which must be [`on`](Self::on) a node.
    pub fn mirror(self) -> Self {
        self.annotated("kubernetes.io/config.mirror", "static")
    }

    pub fn unready(self) -> Self {
        self.annotated(POD_STATUS, "Unready")
    }

    /// Keeps it `Pending`, or ends it as `Succeeded` or `Failed`.
    pub fn phase(self, phase: &str) -> Self {
        self.annotated(POD_STATUS, phase)
    }

    fn annotated(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["annotations"][key] = value.into();
        self
    }

    pub(super) fn object(&self) -> Value {
        self.0.clone()
    }

    pub(super) fn controller(&self, kind: &str, replicas: Option<usize>) -> Value {
        let metadata = &self.0["metadata"];
        let template =
            json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
        json!({
            "apiVersion": "apps/v1", "kind": kind,
            "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
            "spec": {
                "replicas": replicas, "selector": {"matchLabels": metadata["labels"]},
                "template": {"metadata": template, "spec": self.0["spec"]},
            },
        })
    }
}
