//! The life of a pod without a container: the scheduler, the kubelet and the pod collector.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::helm::CHART_LABEL;
use super::klipper::{self, ChartJob, Exit};
use super::nodes::Node;
use crate::harness::lock;
use crate::rancher::http::Outcome;
use crate::rancher::json::{Json, condition};
use crate::rancher::kind::Key;
use crate::rancher::kube::{Kube, unless_missing};
use crate::rancher::world::Health;

/// An annotation that keeps a pod `Pending`, `Unready`, `Succeeded` or `Failed`.
pub(crate) const POD_STATUS: &str = "rig.test/pod-status";
/// Between the restarts of a container that fails.
const BACK_OFF: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(crate) struct Scripts {
    /// By chart.
    pub jobs: HashMap<String, ChartJob>,
    /// By the label `app`.
    pub crashes: HashMap<String, Crash>,
    runs: HashMap<Key, Runs>,
}

pub(crate) struct Crash {
    pub log: String,
    /// Is given a node's name.
    pub is_on: Box<dyn Fn(&str) -> bool + Send>,
}

/// Of one pod's container.
struct Runs {
    last_ended: Instant,
    logs: Vec<String>,
}

impl Scripts {
    pub fn log(&self, pod: &Key, is_previous: bool) -> &str {
        let logs = self.runs.get(pod).map_or(&[][..], |runs| &runs.logs);
        let log = logs.iter().nth_back(is_previous.into());
        log.map_or("", String::as_str)
    }
}

pub(crate) fn pod_path(pod: &Value) -> String {
    let Key { namespace, name } = Key::of(pod);
    format!("/api/v1/namespaces/{namespace}/pods/{name}")
}

pub(crate) fn is_finished(pod: &Value) -> bool {
    ["Succeeded", "Failed"].contains(&pod["status"]["phase"].text())
}

pub(super) async fn reconcile(
    kube: &Kube,
    nodes: &[Node],
    scripts: &Mutex<Scripts>,
) -> Outcome<()> {
    let pods = kube.get("/api/v1/pods").await?;
    let mut placed: Vec<_> = pods["items"]
        .items()
        .iter()
        .filter(|pod| !is_finished(pod))
        .map(|pod| pod["spec"]["nodeName"].text())
        .collect();
    for pod in pods["items"].items() {
        let (path, bound_to) = (pod_path(pod), pod["spec"]["nodeName"].text());
        let outcome = match nodes.iter().find(|node| node.name == bound_to) {
            None if bound_to.is_empty() && selects_no_node(pod) => {
                if !condition(pod, "PodScheduled").is_null() {
                    continue;
                }
                let count = nodes.len();
                let message = format!(
                    "0/{count} nodes are available: {count} node(s) didn't match Pod's node affinity/selector."
                );
                let refusal = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
                let patch = json!({"status": {"conditions": [refusal]}});
                kube.write("PATCH", &format!("{path}/status"), &patch).await
            }
            None if bound_to.is_empty() => {
                let Some(node) = schedule(pod, nodes, &placed) else {
                    continue;
                };
                placed.push(node);
                let binding = json!({"metadata": {"name": pod.name()}, "target": {"name": node}});
                kube.write("POST", &format!("{path}/binding"), &binding)
                    .await
            }
            Some(node) if !pod.is_deleting() || node.health == Health::Dead => {
                let Some(status) = next_status(kube, pod, node, scripts).await? else {
                    continue;
                };
                let patch = json!({"metadata": {"uid": pod["metadata"]["uid"]}, "status": status});
                kube.write("PATCH", &format!("{path}/status"), &patch).await
            }
            _ => {
                kube.write("DELETE", &path, &json!({"gracePeriodSeconds": 0}))
                    .await
            }
        };
        unless_missing(outcome)?;
    }
    Ok(())
}

/// Nodes have only labels of Kubernetes' and Rancher's.
fn selects_no_node(pod: &Value) -> bool {
    let mut keys = pod["spec"]["nodeSelector"].fields();
    keys.any(|(key, _)| !key.contains("kubernetes.io/") && !key.contains("cattle.io/"))
}

/// The emptiest node that takes the pod. Servers take only charts' jobs, and DaemonSets' pods.
fn schedule<'a>(pod: &Value, nodes: &'a [Node], placed: &[&str]) -> Option<&'a str> {
    let required =
        &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    if let Some(name) = required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0].as_str() {
        return nodes
            .iter()
            .map(|node| &*node.name)
            .find(|node| *node == name);
    }
    let is_job = !pod.label(CHART_LABEL).is_empty();
    let open = nodes
        .iter()
        .filter(|node| node.is_ready() && !node.cordoned && !pod.is_deleting());
    open.filter(|node| is_job || node.roles.contains(&"worker"))
        .map(|node| node.name.as_str())
        .min_by_key(|node| placed.iter().filter(|taken| *taken == node).count())
}

async fn next_status(
    kube: &Kube,
    pod: &Value,
    node: &Node,
    scripts: &Mutex<Scripts>,
) -> Outcome<Option<Value>> {
    if is_finished(pod) {
        return Ok(None);
    }
    if let Some(status) = crash(pod, node, scripts) {
        return Ok(Some(status).filter(|_| pod["status"]["containerStatuses"][0].is_null()));
    }
    let (phase, is_ready) = match (pod.annotation(POD_STATUS), pod.label(CHART_LABEL)) {
        ("", "") => ("Running", node.is_ready()),
        ("", chart) => {
            let script = lock(scripts).jobs.get(chart).cloned();
            match script.unwrap_or_default() {
                ChartJob::Hangs => ("Running", true),
                script => return run_job(kube, pod, &script, scripts).await,
            }
        }
        ("Unready", _) => ("Running", false),
        (phase, _) => (phase, false),
    };
    let mut status = status(phase, is_ready);
    if pod.label(CHART_LABEL).is_empty() {
        status["containerStatuses"] = Value::Null;
    }
    let is_news = pod["status"]["phase"] != phase
        || condition(pod, "Ready")["status"] != status["conditions"][0]["status"];
    Ok(is_news.then_some(status))
}

fn crash(pod: &Value, node: &Node, scripts: &Mutex<Scripts>) -> Option<Value> {
    let mut scripts = lock(scripts);
    let crash = scripts.crashes.get(pod.label("app"))?;
    let logs = vec![(crash.is_on)(&node.name).then(|| crash.log.clone())?];
    let last_ended = Instant::now();
    scripts.runs.insert(Key::of(pod), Runs { last_ended, logs });
    let (container, mut status) = (&pod["spec"]["containers"][0], status("Running", false));
    status["containerStatuses"] = json!([{
        "name": container["name"], "image": container["image"], "imageID": "", "ready": false,
        "restartCount": 1, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    }]);
    Some(status)
}

fn status(phase: &str, is_ready: bool) -> Value {
    let ready = if is_ready { "True" } else { "False" };
    json!({"phase": phase, "conditions": [{"type": "Ready", "status": ready}]})
}

/// Runs its container once more, unless that is in back-off.
async fn run_job(
    kube: &Kube,
    pod: &Value,
    script: &ChartJob,
    scripts: &Mutex<Scripts>,
) -> Outcome<Option<Value>> {
    let key = Key::of(pod);
    let earlier = lock(scripts).runs.get(&key).map(|runs| runs.last_ended);
    if earlier.is_some_and(|ended| ended.elapsed() < BACK_OFF) {
        return Ok(None);
    }
    let Exit { is_success, log } = klipper::run(kube, pod, script).await?;
    let mut scripts = lock(scripts);
    let mut logs = (scripts.runs.remove(&key)).map_or(Vec::new(), |runs| runs.logs);
    let (restarts, last_ended) = (logs.len(), Instant::now());
    logs.push(log);
    scripts.runs.insert(key, Runs { last_ended, logs });

    let (phase, state) = match is_success {
        true => (
            "Succeeded",
            json!({"terminated": {"exitCode": 0, "reason": "Completed"}}),
        ),
        false => (
            "Running",
            json!({"waiting": {"reason": "CrashLoopBackOff"}}),
        ),
    };
    let container = &pod["spec"]["containers"][0];
    let mut status = status(phase, false);
    status["containerStatuses"] = json!([{
        "name": container["name"], "image": container["image"], "imageID": "", "ready": false,
        "restartCount": restarts, "state": state,
    }]);
    if !is_success || restarts > 0 {
        let failed = json!({"terminated": {"exitCode": 1, "reason": "Error"}});
        status["containerStatuses"][0]["lastState"] = failed;
    }
    Ok(Some(status))
}
