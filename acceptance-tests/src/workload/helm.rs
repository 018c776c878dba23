//! RKE2's Helm controller: one Job for each HelmChart, replaced when its inputs change.
//!
//! Follows `pkg/controllers/chart/chart.go` in k3s-io/helm-controller. The real job controller
//! makes the pods. No uninstall job is run.

use serde_json::{Value, json};

use super::disk::HelmController;
use super::klipper::{self, CONFIG_HASH};
use crate::rancher::http::Outcome;
use crate::rancher::json::{Json, condition, sha256_hex, to_base64};
use crate::rancher::kind::Key;
use crate::rancher::kube::Kube;

pub(crate) const CHART_LABEL: &str = "helmcharts.helm.cattle.io/chart";
const HELM: &str = "/apis/helm.cattle.io/v1";

pub(super) async fn reconcile(kube: &Kube, controller: HelmController) -> Outcome<()> {
    let charts = kube.get(&format!("{HELM}/helmcharts")).await?;
    let configs = kube.get(&format!("{HELM}/helmchartconfigs")).await?;
    let jobs = kube
        .get(&format!("/apis/batch/v1/jobs?labelSelector={CHART_LABEL}"))
        .await?;
    let mut jobs = jobs["items"].items().to_vec();
    for chart in charts["items"].items() {
        let key = Key::of(chart);
        let config = configs["items"]
            .items()
            .iter()
            .find(|config| Key::of(config) == key);
        let config = config.unwrap_or(&Value::Null);
        let secret = values_secret(chart, config);
        let mut job = job(chart, config, &secret);
        let old = jobs
            .extract_if(.., |old| Key::of(old) == Key::of(&job))
            .next();
        let hash = |job: &Value| job["spec"]["template"].annotation(CONFIG_HASH).to_owned();
        let is_current = old.as_ref().is_some_and(|old| hash(old) == hash(&job));
        let is_complete =
            (old.as_ref()).is_some_and(|old| condition(old, "Complete")["status"] == "True");
        if let Some(old) = old.as_ref().filter(|_| is_current)
            && condition(old, "Suspended")["status"] == "True"
        {
            let Key { namespace, name } = Key::of(old);
            let path = format!("/apis/batch/v1/namespaces/{namespace}/jobs/{name}");
            kube.write("PATCH", &path, &json!({"spec": {"suspend": false}}))
                .await?;
        }
        if is_current && !(is_complete && controller == HelmController::AwaitsOne) {
            continue;
        }
        let history = klipper::history(kube, target_namespace(chart), chart.name()).await?;
        let newest = history.last().unwrap_or(&Value::Null);
        // A label's value has at most 63 characters.
        let label = hash(&job)["SHA256=".len()..][..63].to_owned();
        if is_current && newest.label("status") == "deployed" && newest.label(CONFIG_HASH) == label
        {
            continue;
        }
        let revision = (
            "EXPECTED_RELEASE_REVISION",
            klipper::revision(newest).to_string(),
        );
        let variables = match controller {
            HelmController::AwaitsOne => vec![revision, ("CONFIG_HASH", label)],
            HelmController::ExpectsOne if !newest.is_null() => vec![revision],
            _ => Vec::new(),
        };
        // It is resumed once the job controller has seen it.
        job["spec"]["suspend"] = (controller == HelmController::AwaitsOne).into();
        if let Value::Array(env) = &mut job["spec"]["template"]["spec"]["containers"][0]["env"] {
            env.extend(
                variables
                    .iter()
                    .map(|(name, value)| json!({"name": name, "value": value})),
            );
        }
        if let Some(old) = old {
            delete_job(kube, &old).await?;
        }
        let Key { namespace, name } = key;
        let path = format!("/api/v1/namespaces/{namespace}/secrets");
        if kube
            .write("PUT", &format!("{path}/{}", secret.name()), &secret)
            .await
            .is_err()
        {
            kube.write("POST", &path, &secret).await?;
        }
        kube.write(
            "POST",
            &format!("/apis/batch/v1/namespaces/{namespace}/jobs"),
            &job,
        )
        .await?;
        let path = format!("{HELM}/namespaces/{namespace}/helmcharts/{name}/status");
        kube.write("PATCH", &path, &json!({"status": {"jobName": job.name()}}))
            .await?;
    }
    for orphan in jobs {
        delete_job(kube, &orphan).await?;
    }
    Ok(())
}

fn target_namespace(chart: &Value) -> &str {
    let target = chart["spec"]["targetNamespace"].as_str();
    target.unwrap_or(chart["metadata"]["namespace"].text())
}

/// With its pods, since no garbage collector runs.
async fn delete_job(kube: &Kube, job: &Value) -> Outcome<()> {
    let Key { namespace, name } = Key::of(job);
    let path = format!("/apis/batch/v1/namespaces/{namespace}/jobs/{name}");
    kube.write("DELETE", &path, &json!({"propagationPolicy": "Background"}))
        .await?;
    kube.delete(&format!(
        "/api/v1/namespaces/{namespace}/pods?labelSelector=job-name%3D{name}"
    ))
    .await
}

fn values_secret(chart: &Value, config: &Value) -> Value {
    let sources = [
        ("HelmChartValuesContent", chart),
        ("HelmChartConfigValuesContent", config),
    ];
    let files = sources
        .map(|(key, source)| (key, source["spec"]["valuesContent"].text()))
        .into_iter()
        .filter(|(_, values)| !values.is_empty());
    json!({
        "metadata": {"name": format!("chart-values-{}", chart.name())},
        "type": "helmcharts.helm.cattle.io/values",
        "data": Value::from_iter(files.map(|(key, values)| (key, to_base64(values)))),
    })
}

fn job(chart: &Value, config: &Value, secret: &Value) -> Value {
    let policy = [config, chart]
        .into_iter()
        .find_map(|one| one["spec"]["failurePolicy"].as_str());
    let policy = policy.unwrap_or("reinstall");
    let hash = sha256_hex(&json!([chart["spec"], policy, secret["data"]]).to_string());
    let labels = json!({CHART_LABEL: chart.name()});
    json!({
        "metadata": {
            "name": format!("helm-install-{}", chart.name()),
            "namespace": chart["metadata"]["namespace"], "labels": labels,
        },
        "spec": {
            "backoffLimit": chart["spec"]["backOffLimit"].as_u64().unwrap_or(1000),
            "template": {
                "metadata": {
                    "labels": labels,
                    "annotations": {CONFIG_HASH: format!("SHA256={}", hash.to_uppercase())},
                },
                "spec": {
                    "restartPolicy": "OnFailure",
                    "containers": [{
                        "name": "helm", "image": "rancher/klipper-helm",
                        "env": [
                            {"name": "NAME", "value": chart.name()},
                            {"name": "TARGET_NAMESPACE", "value": target_namespace(chart)},
                            {"name": "FAILURE_POLICY", "value": policy},
                        ],
                    }],
                    "volumes": [{"name": "klipper-helm", "emptyDir": {"medium": "Memory"}}],
                },
            },
        },
    })
}
