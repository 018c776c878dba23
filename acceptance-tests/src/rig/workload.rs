//! A real cluster behind `/k8s/clusters/{id}`, and what runs in it.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Rancher;
use super::pods::Pod;
use crate::harness::pki::PKI;
use crate::harness::tools::Tool;
use crate::harness::{eventually, lock};
use crate::rancher::http::Reply;
use crate::rancher::json::{Json, condition};
use crate::rancher::kind::Key;
use crate::rancher::kube::{Kube, unless_missing};
use crate::workload::cluster::{Cluster, Controller};
use crate::workload::helm::CHART_LABEL;
use crate::workload::klipper::ChartJob;
use crate::workload::kubelet::{Crash, POD_STATUS, is_finished};
use crate::workload::servers::{Servers, install_kinds};
use crate::workload::{apply, control};

const PODS: &str = "/api/v1/pods";
const BUDGETS: &str = "/apis/policy/v1/poddisruptionbudgets";

/// The inside of one cluster. Its Nodes are the cluster's machines, and drains evict its pods.
///
/// Objects are named `name`, in `default`, or `namespace/name`. Methods panic on failure, and
/// bypass Rancher. It stops with its [`Rig`](crate::Rig).
#[derive(Clone)]
pub struct Workload {
    rancher: Rancher,
    cluster: Arc<Cluster>,
}

impl Rancher {
    /// Gives a cluster, which need not exist yet, a real API. That takes some seconds.
    #[track_caller]
    pub fn attach_workload(&self, cluster: &str) -> Workload {
        self.attach(cluster, &[])
    }

    /// Likewise with the real DaemonSet controller, for [`Workload::run_daemon_set`].
    #[track_caller]
    pub fn attach_workload_with_daemon_sets(&self, cluster: &str) -> Workload {
        self.attach(cluster, &["daemonset"])
    }

    #[track_caller]
    fn attach(&self, cluster: &str, controllers: &[&str]) -> Workload {
        let servers = self.block_on(Servers::start(controllers));
        let kube = Kube::new(&servers.api, self.profile());
        self.must(install_kinds(&kube));
        let inside = Arc::new(Cluster::new(kube, servers.kubeconfig.clone()));
        let (state, key) = (self.state.clone(), Key::parse(cluster));
        let running = control::run(inside.clone(), servers, move || state.wake(&key));
        self.state.runtime.spawn(running);
        self.change_world(cluster, |world| world.workload = Some(inside.clone()));
        Workload {
            rancher: self.clone(),
            cluster: inside,
        }
    }
}

impl Workload {
    /// The object or list at a path, such as `/api/v1/nodes`.
    #[track_caller]
    pub fn find(&self, path: &str) -> Option<Value> {
        self.rancher
            .must(async { unless_missing(self.cluster.kube.get(path).await) })
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.rancher.must(self.cluster.kube.get(path))
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path)["items"].items().to_vec()
    }

    /// Creates an object that has its `apiVersion` and `kind`, and its namespace if need be.
    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        let kube = &self.cluster.kube;
        self.rancher.must(async {
            if let Some(name) = object["metadata"]["namespace"].as_str() {
                let namespace = json!({"metadata": {"name": name}});
                match kube.write("POST", "/api/v1/namespaces", &namespace).await {
                    Err(reply) if reply.status != 409 => return Err(reply),
                    _ => {}
                }
            }
            let collection = apply::collection(kube, &object).await;
            let collection = collection.map_err(|error| Reply::text(404, error))?;
            kube.write("POST", &collection, &object).await
        })
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: Value) -> Value {
        self.rancher
            .must(self.cluster.kube.write("PATCH", path, &patch))
    }

    /// Deletes an object or a collection, but nothing that it owns.
    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.rancher.must(self.cluster.kube.delete(path));
    }

    #[track_caller]
    pub fn add_pod(&self, pod: &Pod) -> Value {
        self.create(pod.object())
    }

    /// Makes a running pod fail its readiness probe, or pass it again.
    #[track_caller]
    pub fn set_ready(&self, pod: &str, is_ready: bool) {
        let Key { namespace, name } = Key::parse_in("default", pod);
        let annotations = json!({POD_STATUS: (!is_ready).then_some("Unready")});
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
        self.patch(&path, json!({"metadata": {"annotations": annotations}}));
    }

    /// Its pods are replaced when they are evicted. Unless `pod` names a node, they are spread
    /// over the workers.
    #[track_caller]
    pub fn add_deployment(&self, pod: &Pod, replicas: usize) -> Value {
        self.create(pod.controller("Deployment", Some(replicas)))
    }

    /// No controller runs for it: give it pods with [`Pod::owned_by`].
    #[track_caller]
    pub fn add_stateful_set(&self, pod: &Pod, replicas: usize) -> Value {
        self.create(pod.controller("StatefulSet", Some(replicas)))
    }

    /// With one pod on each of these nodes, which nothing replaces.
    #[track_caller]
    pub fn add_daemon_set(&self, pod: &Pod, nodes: &[&str]) -> Value {
        let owner = self.create(pod.controller("DaemonSet", None));
        for node in nodes {
            self.add_pod(&pod.clone().suffixed(node).on(node).owned_by(&owner));
        }
        owner
    }

    /// With a pod on every node, new ones included.
    #[track_caller]
    pub fn run_daemon_set(&self, pod: &Pod) -> Value {
        self.create(pod.controller("DaemonSet", None))
    }

    /// From now on, the pods of `app` crash on the nodes that `crashes_on` picks, and only there.
    pub fn crash(&self, app: &str, log: &str, crashes_on: impl Fn(&str) -> bool + Send + 'static) {
        let (log, is_on) = (log.into(), Box::new(crashes_on));
        (lock(&self.cluster.scripts).crashes).insert(app.into(), Crash { log, is_on });
        self.cluster.changed.notify_one();
    }

    /// Blocks until so many pods of `app` are ready.
    #[track_caller]
    pub fn wait_for_ready_pods(&self, app: &str, count: usize) {
        eventually(&format!("{app} has {count} ready pods"), || {
            let pods = self.list(&format!("{PODS}?labelSelector=app%3D{app}"));
            let is_ready = |pod: &&Value| condition(pod, "Ready")["status"] == "True";
            pods.iter().filter(is_ready).count() == count
        });
    }

    /// A disruption budget for the pods of `app`, with a spec such as `{"minAvailable": 1}`.
    #[track_caller]
    pub fn add_budget(&self, name: &str, app: &str, mut spec: Value) -> Value {
        let Key { namespace, name } = Key::parse_in("default", name);
        if spec.get("selector").is_none() {
            spec["selector"] = json!({"matchLabels": {"app": app}});
        }
        self.create(json!({
            "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
            "metadata": {"name": name, "namespace": namespace}, "spec": spec,
        }))
    }

    #[track_caller]
    pub fn delete_budget(&self, name: &str) {
        self.delete(&budget_path(name));
    }

    /// Blocks until a budget's status has these fields, as in `{"disruptionsAllowed": 0}`.
    #[track_caller]
    pub fn wait_for_budget(&self, name: &str, status: Value) {
        eventually(&format!("budget {name} has {status}"), || {
            let budget = self.get(&budget_path(name));
            budget["status"]["observedGeneration"] == budget["metadata"]["generation"]
                && status
                    .fields()
                    .all(|(field, value)| budget["status"][field] == *value)
        });
    }

    /// Blocks until every Deployment has its pods, each pod has its final phase, every chart's job
    /// has succeeded or failed, and every budget has a status that has stopped changing.
    #[track_caller]
    pub fn settle(&self) {
        let mut before = None;
        eventually("the workload cluster settles", || {
            std::thread::sleep(std::time::Duration::from_millis(150));
            let now = self
                .is_at_rest()
                .then(|| (self.list(BUDGETS), self.list(PODS).len()));
            now.is_some() && std::mem::replace(&mut before, now.clone()) == now
        });
    }

    /// Decides how a chart's jobs end from now on, the one that is running included.
    pub fn set_chart_job(&self, chart: &str, job: ChartJob) {
        lock(&self.cluster.scripts).jobs.insert(chart.into(), job);
    }

    /// Stops one of RKE2's controllers until [`resume`](Self::resume).
    pub fn pause(&self, controller: Controller) {
        lock(&self.cluster.paused).insert(controller);
    }

    pub fn resume(&self, controller: Controller) {
        lock(&self.cluster.paused).remove(&controller);
    }

    /// The real kubectl, which knows only this cluster.
    pub fn kubectl(&self) -> Command {
        let kubeconfig = &self.cluster.kubeconfig;
        let mut command = Command::new(Tool::Kubectl.path());
        command.env_clear().env("KUBECONFIG", kubeconfig);
        command.env("HOME", kubeconfig.with_file_name("home"));
        command
    }

    /// Puts what RKE2 gives a node into its data directory: kubectl, and its kubelet's identity.
    pub fn install_kubelet(&self, node: &str, data: &Path) {
        let (agent, bin) = (data.join("agent"), data.join("bin"));
        for directory in [&agent, &bin] {
            fs::create_dir_all(directory).expect("create a directory");
        }
        std::os::unix::fs::symlink(Tool::Kubectl.path(), bin.join("kubectl"))
            .expect("link kubectl");

        let config = fs::read(&self.cluster.kubeconfig).expect("read the kubeconfig");
        let mut config: Value = serde_json::from_slice(&config).expect("a kubeconfig in JSON");
        config["users"][0]["user"] = json!({
            "client-certificate": agent.join("client-kubelet.crt"),
            "client-key": agent.join("client-kubelet.key"),
        });
        let (certificate, key) = PKI.identity(&format!("system:node:{node}"), "system:nodes");
        for (name, content) in [
            ("client-kubelet.crt", certificate),
            ("client-kubelet.key", key),
            ("kubelet.kubeconfig", config.to_string()),
        ] {
            fs::write(agent.join(name), content).expect("write the kubelet's files");
        }
    }

    fn is_at_rest(&self) -> bool {
        let is_observed = |budget: &Value| {
            budget["status"]["observedGeneration"] == budget["metadata"]["generation"]
                || condition(budget, "DisruptionAllowed")["reason"] == "SyncFailed"
        };
        let is_scaled = |one: &Value| {
            one["status"]["replicas"].as_u64().unwrap_or_default() == one["spec"]["replicas"]
        };
        let pods = self.list(PODS);
        let has_its_status = |pod: &Value| {
            !pod.is_deleting() && (is_finished(pod) || !condition(pod, "Ready").is_null())
        };
        let jobs = self.list("/apis/batch/v1/jobs");
        let has_run = |chart: &Value| {
            let is_its = |one: &&Value| one.label(CHART_LABEL) == chart.name();
            let has_crashed =
                |pod: &Value| pod["status"]["containerStatuses"][0]["state"]["waiting"].is_object();
            jobs.iter()
                .filter(is_its)
                .any(|job| condition(job, "Complete")["status"] == "True")
                || pods.iter().filter(is_its).any(has_crashed)
        };
        pods.iter().all(has_its_status)
            && self
                .list("/apis/helm.cattle.io/v1/helmcharts")
                .iter()
                .all(has_run)
            && self.list("/apis/apps/v1/deployments").iter().all(is_scaled)
            && self.list(BUDGETS).iter().all(is_observed)
    }
}

impl Drop for Workload {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let error = lock(&self.cluster.last_error);
            eprintln!("The last error in the workload cluster: {error}");
        }
    }
}

fn budget_path(name: &str) -> String {
    let Key { namespace, name } = Key::parse_in("default", name);
    format!("/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets/{name}")
}
