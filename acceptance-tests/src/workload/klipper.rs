//! One run of a chart's job, and the revisions that Helm stores for it.
//!
//! Follows `helm_update` in k3s-io/klipper-helm's `entry`, v0.13.3, and `pkg/action` and
//! `pkg/storage/driver` in helm/helm. Only the driver `secret` is played.

use serde_json::{Value, json};

use crate::rancher::http::Outcome;
use crate::rancher::json::{Json, from_base64, pack, to_base64};
use crate::rancher::kind::Key;
use crate::rancher::kube::{Kube, unless_missing};

pub(super) const CONFIG_HASH: &str = "helmcharts.helm.cattle.io/configHash";
/// Helm's `--history-max`.
const HISTORY: usize = 10;

/// How Helm fares with a chart.
#[derive(Clone, Debug, Default)]
pub enum ChartJob {
    #[default]
    Succeeds,
    Hangs,
    /// If its values hold the text `on`, a template fails with this log. No revision is stored.
    Fails {
        on: String,
        log: String,
    },
    /// If its values hold the text `on`, the API server refuses an object, and the revision fails.
    IsRefused {
        on: String,
        error: String,
    },
}

pub(super) struct Exit {
    pub is_success: bool,
    pub log: String,
}

/// A release's Secrets, oldest first.
pub(super) async fn history(kube: &Kube, namespace: &str, name: &str) -> Outcome<Vec<Value>> {
    let selector = format!("owner%3Dhelm,name%3D{name}");
    let path = format!("/api/v1/namespaces/{namespace}/secrets?labelSelector={selector}");
    let mut all = kube.get(&path).await?["items"].items().to_vec();
    all.sort_by_key(revision);
    Ok(all)
}

pub(super) fn revision(secret: &Value) -> u64 {
    secret.label("version").parse().unwrap_or_default()
}

pub(super) async fn run(kube: &Kube, pod: &Value, script: &ChartJob) -> Outcome<Exit> {
    let mut helm = Helm {
        kube,
        pod,
        script,
        history: Vec::new(),
    };
    helm.history = history(
        kube,
        helm.variable("TARGET_NAMESPACE"),
        helm.variable("NAME"),
    )
    .await?;
    let Some(newest) = helm.history.last().cloned() else {
        return helm.deploy().await;
    };
    let (current, expected) = (
        revision(&newest),
        helm.variable("EXPECTED_RELEASE_REVISION"),
    );
    if !expected.is_empty() && expected != current.to_string() {
        return Ok(Exit {
            is_success: true,
            log: format!(
                "Current release revision {current} does not match expected revision {expected}\n"
            ),
        });
    }
    match (newest.label("status"), helm.variable("FAILURE_POLICY")) {
        ("deployed", _) => helm.deploy().await,
        (_, "reinstall") => {
            for secret in std::mem::take(&mut helm.history) {
                kube.delete(&path(&secret)).await?;
            }
            helm.deploy().await
        }
        (_, "retry") => Ok(Exit {
            is_success: true,
            ..helm.deploy().await?
        }),
        (status, policy) => Ok(Exit {
            is_success: false,
            log: format!("Release status is '{status}' and failure policy is '{policy}'\n"),
        }),
    }
}

struct Helm<'a> {
    kube: &'a Kube,
    pod: &'a Value,
    script: &'a ChartJob,
    history: Vec<Value>,
}

impl<'a> Helm<'a> {
    fn variable(&self, name: &str) -> &'a str {
        let mut all = self.pod["spec"]["containers"][0]["env"].items().iter();
        all.find(|one| one["name"] == name)
            .map_or("", |one| one["value"].text())
    }

    /// `helm install`, or `helm upgrade` if there is a history.
    async fn deploy(&self) -> Outcome<Exit> {
        let (name, values) = (self.variable("NAME"), self.values().await?);
        let verb = if self.history.is_empty() {
            "Install"
        } else {
            "Upgrade"
        };
        let (status, description, log) = match self.script {
            ChartJob::Fails { on, log } if values.contains(on) => {
                let (is_success, log) = (false, log.clone());
                return Ok(Exit { is_success, log });
            }
            ChartJob::IsRefused { on, error } if values.contains(on) => (
                "failed",
                format!("{verb} {name:?} failed: {error}"),
                format!("Error: {} FAILED: {error}\n", verb.to_uppercase()),
            ),
            _ => (
                "deployed",
                format!("{verb} complete"),
                "STATUS: deployed\n".into(),
            ),
        };
        self.store(status, &description).await?;
        let is_success = status == "deployed";
        let (deployed, others): (Vec<_>, Vec<_>) =
            (self.history.iter()).partition(|one| one.label("status") == "deployed");
        for old in deployed.into_iter().filter(|_| is_success) {
            let patch = json!({"metadata": {"labels": {"status": "superseded"}}});
            self.kube.write("PATCH", &path(old), &patch).await?;
        }
        if self.history.len() >= HISTORY {
            self.kube.delete(&path(others[0])).await?;
        }
        Ok(Exit { is_success, log })
    }

    async fn store(&self, status: &str, description: &str) -> Outcome<()> {
        let (name, namespace) = (self.variable("NAME"), self.variable("TARGET_NAMESPACE"));
        let version = self.history.last().map_or(0, revision) + 1;
        let mut labels = json!({"owner": "helm", "name": name, "status": status, "version": version.to_string()});
        if !self.variable("CONFIG_HASH").is_empty() {
            labels[CONFIG_HASH] = self.variable("CONFIG_HASH").into();
        }
        let info = json!({"status": status, "description": description});
        let release = json!({"name": name, "version": version, "info": info});
        let secret = json!({
            "metadata": {"name": format!("sh.helm.release.v1.{name}.v{version}"), "labels": labels},
            "type": "helm.sh/release.v1",
            "data": {"release": to_base64(pack(&release))},
        });
        // As with `--create-namespace`.
        let home = format!("/api/v1/namespaces/{namespace}");
        if unless_missing(self.kube.get(&home).await)?.is_none() {
            let new = json!({"metadata": {"name": namespace}});
            self.kube.write("POST", "/api/v1/namespaces", &new).await?;
        }
        let secrets = format!("{home}/secrets");
        self.kube.write("POST", &secrets, &secret).await.map(drop)
    }

    /// What the job has mounted.
    async fn values(&self) -> Outcome<String> {
        let (namespace, chart) = (Key::of(self.pod).namespace, self.variable("NAME"));
        let path = format!("/api/v1/namespaces/{namespace}/secrets/chart-values-{chart}");
        let secret = unless_missing(self.kube.get(&path).await)?.unwrap_or_default();
        let files = secret["data"].fields();
        Ok(files
            .filter_map(|(_, file)| from_base64(file.text()))
            .collect())
    }
}

fn path(secret: &Value) -> String {
    let Key { namespace, name } = Key::of(secret);
    format!("/api/v1/namespaces/{namespace}/secrets/{name}")
}
