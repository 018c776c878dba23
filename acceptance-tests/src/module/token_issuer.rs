//! A real kube-apiserver with a cluster's flags for service accounts. It signs with the key of the
//! stand-in's workload clusters.

use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::harness::api_server::ApiServer;
use crate::harness::pki::PKI;

/// What RKE2 passes by itself, by `pkg/daemons/control/server.go` in K3s.
const OWN_ISSUER: &str = "https://kubernetes.default.svc.cluster.local";

pub struct TokenIssuer {
    server: ApiServer,
    runtime: Runtime,
}

impl TokenIssuer {
    /// `arguments` is a cluster's `kube-apiserver-arg`. It has the data of the one that it `succeeds`.
    pub fn start(arguments: &Value, succeeds: Option<&Self>) -> Self {
        let given = arguments.as_array().into_iter().flatten();
        let given =
            given.filter_map(|entry| entry.as_str()?.strip_prefix("service-account-issuer="));
        let mut issuers = Vec::from_iter(given);
        issuers.extend(issuers.is_empty().then_some(OWN_ISSUER));
        let flags = issuers
            .iter()
            .map(|it| format!("--service-account-issuer={it}"));
        let flags = Vec::from_iter(flags.chain([format!("--api-audiences={OWN_ISSUER},rke2")]));
        let flags = Vec::from_iter(flags.iter().map(String::as_str));
        let runtime = Runtime::new().expect("start a runtime");
        let server = match succeeds {
            Some(earlier) => runtime.block_on(earlier.server.successor(&flags)),
            None => runtime.block_on(ApiServer::start(&flags)),
        };
        Self { server, runtime }
    }

    /// For a service account of `kube-system`, which is made if need be. No audience means the API's.
    pub fn token(&self, account: &str, audiences: &[&str]) -> String {
        let accounts = "/api/v1/namespaces/kube-system/serviceaccounts";
        self.post(accounts, json!({"metadata": {"name": account}}));
        let request = json!({"spec": {"audiences": audiences}});
        let reply = self.post(&format!("{accounts}/{account}/token"), request);
        reply["status"]["token"].as_str().expect("a token").into()
    }

    pub fn accepts(&self, token: &str) -> bool {
        let reviews = "/apis/authentication.k8s.io/v1/tokenreviews";
        self.post(reviews, json!({"spec": {"token": token}}))["status"]["authenticated"] == true
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let request = (PKI.client().post(format!("{}{path}", self.server.url)))
            .bearer_auth(&self.server.token)
            .header("content-type", "application/json")
            .body(body.to_string());
        let reply = self
            .runtime
            .block_on(async { request.send().await?.text().await });
        serde_json::from_str(&reply.expect("reach the API server")).expect("a reply in JSON")
    }
}
