//! Plain requests to either server, and objects through its Kubernetes proxy.

use serde_json::Value;
use tokio::runtime::Runtime;

use super::{Stage, Variables};
use crate::rancher::http::Reply;
use crate::rancher::json::Json;
use crate::rancher::kind::{DEFAULT_NAMESPACE, Key, Kind};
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

    pub fn send(&self, token: &str, method: &str, path: &str, body: Option<&Value>) -> Reply {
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

/// Objects are named `name`, in `fleet-default`, or `namespace/name`. Methods panic on failure.
impl Stage {
    /// Any request, as the administrator. A null body is left out; a `PATCH` is a JSON Patch if
    /// the body is a list.
    pub fn request(&self, method: &str, path: &str, body: Value) -> Reply {
        let body = Some(&body).filter(|body| !body.is_null());
        self.api.as_admin(method, path, body)
    }

    /// Like [`request`](Self::request), with another token.
    pub fn request_as(&self, token: &str, method: &str, path: &str, body: Value) -> Reply {
        let body = Some(&body).filter(|body| !body.is_null());
        self.api.send(token, method, path, body)
    }

    #[track_caller]
    pub fn find(&self, kind: Kind, name: &str) -> Option<Value> {
        match self.api.as_admin("GET", &self.path(kind, name), None) {
            reply if reply.status == 200 => Some(reply.json()),
            reply if reply.status == 404 => None,
            reply => panic!("{kind:?} {name}: {} {}", reply.status, reply.body),
        }
    }

    #[track_caller]
    pub fn get(&self, kind: Kind, name: &str) -> Value {
        self.api.must("GET", &self.path(kind, name), None)
    }

    /// Creates an object. `apiVersion`, `kind` and the namespace may be left out.
    #[track_caller]
    pub fn create(&self, kind: Kind, mut object: Value) -> Value {
        object["apiVersion"] = kind.api_version(self.profile).into();
        object["kind"] = kind.name().into();
        let namespace = object["metadata"]["namespace"].as_str();
        let collection = kind.collection(self.profile, namespace.unwrap_or(DEFAULT_NAMESPACE));
        self.api
            .must("POST", &format!("{LOCAL}{collection}"), Some(&object))
    }

    /// Applies a merge patch, or a JSON Patch if `patch` is a list.
    #[track_caller]
    pub fn patch(&self, kind: Kind, name: &str, patch: Value) -> Value {
        self.api.must("PATCH", &self.path(kind, name), Some(&patch))
    }

    /// Asks for deletion, without waiting for finalizers.
    #[track_caller]
    pub fn delete(&self, kind: Kind, name: &str) {
        self.api.must("DELETE", &self.path(kind, name), None);
    }

    #[track_caller]
    pub fn cluster(&self, name: &str) -> Value {
        self.get(Kind::Cluster, name)
    }

    #[track_caller]
    pub fn control_plane(&self, cluster: &str) -> Value {
        self.get(Kind::ControlPlane, cluster)
    }

    /// The `c-m-…` id.
    #[track_caller]
    pub fn management_id(&self, cluster: &str) -> String {
        let cluster = self.cluster(cluster);
        cluster["status"]["clusterName"].text().to_owned()
    }

    /// A cluster's machines, deployments or snapshots, in order of name.
    #[track_caller]
    pub fn belonging_to(&self, cluster: &str, kind: Kind) -> Vec<Value> {
        let collection = kind.collection(self.profile, DEFAULT_NAMESPACE);
        let list = self.api.must("GET", &format!("{LOCAL}{collection}"), None);
        let mut objects = list["items"].items().to_vec();
        objects.retain(|object| object["spec"]["clusterName"] == cluster);
        objects
    }

    fn path(&self, kind: Kind, name: &str) -> String {
        format!("{LOCAL}{}", kind.path(self.profile, &Key::parse(name)))
    }
}
