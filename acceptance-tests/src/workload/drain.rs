//! Drains, through the real eviction API.
//!
//! An upgrade's follows Rancher's `pkg/controllers/capr/machinedrain` and kubectl's `pkg/drain`.
//! A deletion's follows Cluster API's `internal/controllers/machine/drain`.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::kubelet::{is_finished, pod_path};
use crate::rancher::http::{Outcome, Reply};
use crate::rancher::json::{Json, rfc3339};
use crate::rancher::kind::Key;
use crate::rancher::kube::{Kube, unless_missing};

const DAEMON_SET: &str = "DaemonSet-managed Pods (use --ignore-daemonsets to ignore)";
const LOCAL_STORAGE: &str = "Pods with local storage (use --delete-emptydir-data to override)";
const UNMANAGED: &str = "Pods that declare no controller (use --force to override)";

#[derive(Clone, PartialEq)]
pub(crate) enum Drain {
    /// With a tier's drain options.
    Upgrade(Value),
    Deletion {
        is_node_dead: bool,
    },
}

#[derive(Clone, PartialEq)]
pub(crate) enum Progress {
    Running,
    /// It is tried again for ever.
    Stuck(String),
    Done,
}

/// The drains under way, by node, with the time at which each began.
#[derive(Default)]
pub(super) struct Drains(HashMap<String, (Drain, Timestamp, Progress)>);

impl Drains {
    pub async fn reconcile(&mut self, kube: &Kube, wanted: HashMap<&str, &Drain>) -> Outcome<()> {
        self.0
            .retain(|node, (drain, ..)| wanted.get(node.as_str()) == Some(&&*drain));
        for (node, drain) in wanted {
            let begun = (drain.clone(), Timestamp::now(), Progress::Running);
            let (_, since, progress) = self.0.entry(node.to_owned()).or_insert(begun);
            if *progress != Progress::Done {
                *progress = drain.attempt(kube, node, *since).await?;
            }
        }
        Ok(())
    }

    pub fn progress(&self) -> HashMap<String, Progress> {
        let drains = self.0.iter();
        drains
            .map(|(node, (.., progress))| (node.clone(), progress.clone()))
            .collect()
    }
}

enum PodDeleteStatus {
    Remove,
    Leave,
    Reject(String),
}

impl Drain {
    async fn attempt(&self, kube: &Kube, node: &str, since: Timestamp) -> Outcome<Progress> {
        let options = self.options();
        let pods = kube
            .get(&format!(
                "/api/v1/pods?fieldSelector=spec.nodeName%3D{node}"
            ))
            .await?;
        let (mut leaving, mut rejected) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for pod in pods["items"].items().iter().filter(|pod| !self.skips(pod)) {
            match judge(kube, pod, &options).await? {
                PodDeleteStatus::Remove => leaving.push(pod),
                PodDeleteStatus::Leave => {}
                PodDeleteStatus::Reject(why) => rejected
                    .entry(why)
                    .or_default()
                    .push(Key::of(pod).to_string()),
            }
        }
        let errors = rejected
            .iter()
            .map(|(why, pods)| format!("cannot delete {why}: {}", pods.join(", ")));
        if let Some(error) = aggregate(errors.collect()) {
            return Ok(Progress::Stuck(error));
        }
        if leaving.is_empty() {
            return Ok(Progress::Done);
        }
        let mut refusals = Vec::new();
        for pod in leaving.into_iter().filter(|pod| !pod.is_deleting()) {
            if let Err(reply) = remove(kube, pod, &options).await {
                refusals.push((Key::of(pod), reply));
            }
        }
        let error = match self {
            Self::Upgrade(_) => as_kubectl_says(&refusals, &options, since),
            Self::Deletion { .. } => as_cluster_api_says(&refusals, since),
        };
        Ok(error.map_or(Progress::Running, Progress::Stuck))
    }

    fn options(&self) -> Value {
        match self {
            Self::Upgrade(options) => options.clone(),
            Self::Deletion { .. } => {
                json!({"force": true, "deleteEmptyDirData": true, "gracePeriod": -1})
            }
        }
    }

    fn skips(&self, pod: &Value) -> bool {
        match self {
            Self::Upgrade(options) => {
                let patience = options["skipWaitForDeleteTimeoutSeconds"]
                    .as_i64()
                    .unwrap_or_default();
                let deleted = pod["metadata"]["deletionTimestamp"].text().parse();
                patience > 0 && deleted.is_ok_and(|at| seconds_since(at) > patience)
            }
            Self::Deletion { is_node_dead } => {
                (*is_node_dead && pod.is_deleting())
                    || pod
                        .label("cluster.x-k8s.io/drain")
                        .eq_ignore_ascii_case("skip")
            }
        }
    }
}

/// kubectl's filters, in their order.
async fn judge(kube: &Kube, pod: &Value, options: &Value) -> Outcome<PodDeleteStatus> {
    let mut owners = pod["metadata"]["ownerReferences"].items().iter();
    let controller = owners.find(|owner| owner["controller"] == true);
    let is_live = !is_finished(pod);
    if let Some(owner) = controller.filter(|owner| is_live && owner["kind"] == "DaemonSet") {
        let (namespace, name) = (Key::of(pod).namespace, owner["name"].text());
        match kube
            .get(&format!(
                "/apis/apps/v1/namespaces/{namespace}/daemonsets/{name}"
            ))
            .await
        {
            Ok(_) if options["ignoreDaemonSets"] == false => {
                return Ok(PodDeleteStatus::Reject(DAEMON_SET.into()));
            }
            Ok(_) => return Ok(PodDeleteStatus::Leave),
            Err(reply) if reply.status != 404 => return Err(reply),
            Err(_) if options["force"] == true => {}
            Err(reply) => {
                return Ok(PodDeleteStatus::Reject(
                    reply.json()["message"].text().into(),
                ));
            }
        }
    }
    let mut volumes = pod["spec"]["volumes"].items().iter();
    let has_local_storage = volumes.any(|volume| !volume["emptyDir"].is_null());
    Ok(
        if !pod["metadata"]["annotations"]["kubernetes.io/config.mirror"].is_null() {
            PodDeleteStatus::Leave
        } else if is_live && has_local_storage && options["deleteEmptyDirData"] != true {
            PodDeleteStatus::Reject(LOCAL_STORAGE.into())
        } else if is_live && controller.is_none() && options["force"] != true {
            PodDeleteStatus::Reject(UNMANAGED.into())
        } else {
            PodDeleteStatus::Remove
        },
    )
}

async fn remove(kube: &Kube, pod: &Value, options: &Value) -> Outcome<()> {
    // Rancher reads a missing number as 0, and kubectl passes on any that is not negative.
    let seconds = options["gracePeriod"].as_i64().unwrap_or_default();
    let deletion = json!({"gracePeriodSeconds": (seconds >= 0).then_some(seconds)});
    if options["disableEviction"] == true {
        return unless_missing(kube.write("DELETE", &pod_path(pod), &deletion).await).map(drop);
    }
    let eviction = json!({
        "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name()},
        "deleteOptions": deletion,
    });
    let path = format!("{}/eviction", pod_path(pod));
    unless_missing(kube.write("POST", &path, &eviction).await).map(drop)
}

/// A budget's refusal is retried in silence until the timeout.
fn as_kubectl_says(refusals: &[(Key, Reply)], options: &Value, since: Timestamp) -> Option<String> {
    let timeout = options["timeout"]
        .as_i64()
        .filter(|seconds| *seconds > 0)
        .unwrap_or(600);
    if seconds_since(since) < timeout && refusals.iter().any(|(_, reply)| reply.status == 429) {
        return None;
    }
    let errors = refusals.iter().map(|(Key { namespace, name }, reply)| {
        let cause = match (reply.status, timeout / 60) {
            (429, 0) => format!("global timeout reached: {timeout}s"),
            (429, minutes) => format!("global timeout reached: {minutes}m{}s", timeout % 60),
            _ => reply.json()["message"].text().to_owned(),
        };
        format!("error when evicting pods/{name:?} -n {namespace:?}: {cause}")
    });
    aggregate(errors.collect())
}

fn as_cluster_api_says(refusals: &[(Key, Reply)], since: Timestamp) -> Option<String> {
    let mut message = format!("Drain not completed yet (started at {}):", rfc3339(since));
    for (pod, reply) in refusals {
        let status = reply.json();
        let refusal = status["message"].text().replacen("Cannot", "cannot", 1);
        let cause = status["details"]["causes"][0]["message"].text();
        message += format!("\n* Pod {pod}: {refusal} {cause}").trim_end();
    }
    (!refusals.is_empty()).then_some(message)
}

fn aggregate(mut errors: Vec<String>) -> Option<String> {
    match errors.len() {
        0 | 1 => errors.pop(),
        _ => Some(format!("[{}]", errors.join(", "))),
    }
}

fn seconds_since(time: Timestamp) -> i64 {
    Timestamp::now().duration_since(time).as_secs()
}
