//! Rancher's admission webhook, which kube-apiserver really calls.
//!
//! Follows `pkg/admission/admission.go` in rancher/webhook.

mod agents;
mod arguments;
mod mutate;
mod patch;
mod psact;
mod review;
mod validate;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

pub(crate) use self::agents::SCHEDULING_FEATURE;
use self::review::{Refusal, Review};
use super::http::{self, Call, Outcome, Reply, reason};
use super::json::{Json, to_base64};
use super::kube::Kube;
use crate::harness::api_server::SYSTEM_USER;
use crate::harness::pki::PKI;

pub(crate) struct Webhook {
    kube: Kube,
    outage: AtomicBool,
    failures: AtomicUsize,
    pub is_scheduling_on: AtomicBool,
}

impl Webhook {
    /// Starts serving on the current runtime, and registers with kube-apiserver.
    pub(super) async fn install(kube: &Kube) -> Outcome<Arc<Self>> {
        let webhook = Arc::new(Self {
            kube: kube.clone(),
            outage: AtomicBool::new(false),
            failures: AtomicUsize::new(0),
            is_scheduling_on: AtomicBool::new(false),
        });
        let (listener, url) = http::listen().await;
        let served = webhook.clone();
        tokio::spawn(http::serve(listener, move |call| {
            served.clone().admit(call)
        }));

        for (stage, side_effects) in [("mutating", "NoneOnDryRun"), ("validating", "None")] {
            let hook = |name: &str, group: &str, resource: &str| {
                let deletes = (resource == "clusters").then_some("DELETE");
                let operations = Vec::from_iter(["CREATE", "UPDATE"].into_iter().chain(deletes));
                json!({
                    "name": format!("rancher.cattle.io.{name}"),
                    "clientConfig": {"url": format!("{url}/{stage}"), "caBundle": to_base64(&PKI.ca_pem)},
                    "rules": [{"operations": operations, "apiGroups": [group], "apiVersions": ["v1"], "resources": [resource]}],
                    "failurePolicy": "Fail", "sideEffects": side_effects, "timeoutSeconds": 30,
                    "admissionReviewVersions": ["v1"],
                })
            };
            let configuration = json!({
                "metadata": {"name": "rancher.cattle.io"},
                "webhooks": [
                    hook("clusters.provisioning.cattle.io", "provisioning.cattle.io", "clusters"),
                    hook("rke-machine-config.cattle.io", "rke-machine-config.cattle.io", "*"),
                ],
            });
            let path =
                format!("/apis/admissionregistration.k8s.io/v1/{stage}webhookconfigurations");
            kube.write("POST", &path, &configuration).await?;
        }
        Ok(webhook)
    }

    pub fn set_outage(&self, outage: bool) {
        self.outage.store(outage, SeqCst);
    }

    pub fn fail_next(&self, writes: usize) {
        self.failures.store(writes, SeqCst);
    }

    fn take_failure(&self) -> bool {
        let one_less = |left: usize| left.checked_sub(1);
        self.failures.fetch_update(SeqCst, SeqCst, one_less).is_ok()
    }

    async fn admit(self: Arc<Self>, call: Call) -> Option<Reply> {
        let request = call.json()["request"].take();
        let review = Review {
            kube: &self.kube,
            user: request["userInfo"]["username"].text(),
            is_cluster: request["kind"]["kind"] == "Cluster",
            is_create: request["operation"] == "CREATE",
            dry_run: request["dryRun"] == true,
            is_scheduling_on: self.is_scheduling_on.load(SeqCst),
            old: &request["oldObject"],
            new: &request["object"],
        };
        // Controllers and the test itself carry on, so that an outage hits only the client.
        if self.outage.load(SeqCst) && review.user != SYSTEM_USER {
            return Some(Reply::text(
                503,
                "no endpoints available for service \"rancher-webhook\"",
            ));
        }
        let verdict = match call.path.as_str() {
            _ if review.new.is_deleting() => Ok(Vec::new()),
            _ if review.user != SYSTEM_USER && self.take_failure() => {
                Err(Refusal(500, "failed to get secret: not found".into()))
            }
            path if request["operation"] == "DELETE" => match path {
                "/mutating" => psact::delete_secret(&review).await.map(|()| Vec::new()),
                _ => Ok(Vec::new()),
            },
            "/mutating" => mutate::patch(&review).await,
            _ => validate::check(&review).await.map(|()| Vec::new()),
        };
        let mut response = match verdict {
            Ok(patch) if patch.is_empty() => json!({"allowed": true}),
            Ok(patch) => {
                json!({"allowed": true, "patchType": "JSONPatch", "patch": to_base64(json!(patch).to_string())})
            }
            Err(Refusal(500, message)) => return Some(failure(&request, &message)),
            Err(Refusal(code, message)) => {
                json!({"allowed": false, "status": {"status": "Failure", "code": code, "reason": reason(code), "message": message}})
            }
        };
        response["uid"] = request["uid"].clone();
        Some(Reply::object(
            200,
            &json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
        ))
    }
}

/// The status is set before the content type, so kube-apiserver takes the review for plain text.
fn failure(request: &Value, message: &str) -> Reply {
    let status = json!({"status": "Failure", "code": 500, "message": format!("Internal error occurred: {message}")});
    let response = json!({"uid": request["uid"], "allowed": false, "status": status});
    Reply::text(
        500,
        format!(
            r#"{{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{request},"response":{response}}}"#
        ),
    )
}
