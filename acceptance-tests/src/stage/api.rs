//! Plain requests to either server.

use serde_json::Value;
use tokio::runtime::Runtime;

use super::live::Variables;
use crate::rancher::http::Reply;
use crate::rancher::kube::{content_type, exchange};

pub(super) const LOCAL: &str = "/k8s/clusters/local";

const URL: &str = "RANCHER_URL";
const TOKEN: &str = "RANCHER_TOKEN_KEY";
const CA: &str = "RANCHER_CA_CERTS";
const INSECURE: &str = "RANCHER_INSECURE";

pub(super) struct Api {
    variables: Variables,
    client: reqwest::Client,
    runtime: Runtime,
}

impl Api {
    pub fn new(variables: &Variables) -> Self {
        let mut variables = variables.clone();
        variables.retain(|name, _| [URL, TOKEN, CA, INSECURE].contains(&name.as_str()));
        for name in [URL, TOKEN] {
            assert!(variables.contains_key(name), "set {name}");
        }
        let insecure = variables.get(INSECURE).is_some_and(|value| value == "true");
        let mut client = reqwest::Client::builder()
            .no_proxy()
            .pool_max_idle_per_host(0)
            .timeout(std::time::Duration::from_secs(60))
            .tls_danger_accept_invalid_certs(insecure);
        if let Some(pem) = variables.get(CA) {
            let authorities = reqwest::Certificate::from_pem_bundle(pem.as_bytes());
            client = client.tls_certs_only(authorities.expect("parse RANCHER_CA_CERTS"));
        }
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        Self {
            variables,
            client: client.build().expect("build an HTTP client"),
            runtime: runtime.enable_all().build().expect("start a runtime"),
        }
    }

    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    pub fn url(&self) -> &str {
        self.variables[URL].trim_end_matches('/')
    }

    /// Rancher's proxy fails a write that kube-apiserver has turned away unread, to close a
    /// connection. That one is sent again.
    pub fn send(&self, token: &str, method: &str, path: &str, body: Option<&Value>) -> Reply {
        match self.send_once(token, method, path, body) {
            reply if reply.status == 500 && reply.body.contains("graceful shutdown GOAWAY") => {
                self.send_once(token, method, path, body)
            }
            reply => reply,
        }
    }

    fn send_once(&self, token: &str, method: &str, path: &str, body: Option<&Value>) -> Reply {
        let url = format!("{}{path}", self.url());
        let mut request = self.client.request(method.parse().expect("a method"), url);
        if !token.is_empty() {
            request = request.bearer_auth(token);
        }
        if let Some(body) = body {
            request = request
                .header("content-type", content_type(method, body))
                .body(body.to_string());
        }
        self.runtime.block_on(exchange(request))
    }

    pub fn as_admin(&self, method: &str, path: &str, body: Option<&Value>) -> Reply {
        self.send(&self.variables[TOKEN], method, path, body)
    }

    #[track_caller]
    pub fn must(&self, method: &str, path: &str, body: Option<&Value>) -> Value {
        match self.as_admin(method, path, body).into_json() {
            Ok(body) => body,
            Err(reply) => panic!("{method} {path}: {} {}", reply.status, reply.body),
        }
    }
}
