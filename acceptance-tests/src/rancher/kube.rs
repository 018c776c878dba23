//! The stand-in's client for kube-apiserver.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::sync::{OwnedRwLockWriteGuard, RwLock};

use super::http::{Outcome, Reply};
use super::kind::{Key, Kind};
use super::profile::Profile;
use super::replies::Replies;
use crate::harness::api_server::ApiServer;
use crate::harness::lock;
use crate::harness::pki::PKI;

/// The group of every Rancher user.
pub(crate) const AUTHENTICATED: &str = "system:cattle:authenticated";
pub(crate) const JSON: &str = "application/json";
pub(crate) const JSON_PATCH: &str = "application/json-patch+json";
pub(crate) const MERGE_PATCH: &str = "application/merge-patch+json";

#[derive(Clone)]
pub(crate) struct Kube {
    pub profile: Profile,
    client: reqwest::Client,
    url: String,
    token: String,
    user: Option<String>,
    writes_in_flight: Arc<RwLock<()>>,
    replies: Arc<Replies>,
    /// The paths that were written to.
    written: Arc<Mutex<HashSet<String>>>,
}

impl Kube {
    pub fn new(server: &ApiServer, profile: Profile) -> Self {
        Self {
            profile,
            client: PKI.client(),
            url: server.url.clone(),
            token: server.token.clone(),
            user: None,
            writes_in_flight: Arc::default(),
            replies: Arc::default(),
            written: Arc::default(),
        }
    }

    /// The same client, impersonating a Rancher user.
    pub fn acting_as(&self, user: &str) -> Self {
        Self {
            user: Some(user.into()),
            ..self.clone()
        }
    }

    /// Waits for writes in flight, and holds back new ones while the guard lives.
    pub async fn block_writes(&self) -> OwnedRwLockWriteGuard<()> {
        self.writes_in_flight.clone().write_owned().await
    }

    /// Whether this client or a clone of it may have created an object of that kind.
    pub fn has_created(&self, kind: Kind) -> bool {
        let collection = format!("/{}", kind.plural());
        (lock(&self.written).iter()).any(|path| path.contains(&collection))
    }

    pub fn request(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        let method = method.parse().unwrap_or_default();
        let request = self
            .client
            .request(method, format!("{}{path}", self.url))
            .bearer_auth(&self.token);
        match &self.user {
            Some(user) => request
                .header("Impersonate-User", user)
                .header("Impersonate-Group", AUTHENTICATED),
            None => request,
        }
    }

    pub async fn send(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: impl Into<reqwest::Body>,
    ) -> Reply {
        if method == "GET" {
            let ask = async { exchange(self.request(method, path)).await };
            let user = self.user.as_deref().unwrap_or_default();
            return self.replies.read(user, path, ask).await;
        }
        lock(&self.written).insert(path.into());
        let _writing = (self.writes_in_flight.read().await, self.replies.write(path));
        exchange(
            self.request(method, path)
                .header("content-type", content_type)
                .body(body),
        )
        .await
    }

    pub async fn get(&self, path: &str) -> Outcome<Value> {
        exchange(self.request("GET", path)).await.into_json()
    }

    pub async fn write(&self, method: &str, path: &str, body: &Value) -> Outcome<Value> {
        self.send(method, path, content_type(method, body), body.to_string())
            .await
            .into_json()
    }

    /// Deletes what is at `path`, if anything is.
    pub async fn delete(&self, path: &str) -> Outcome<()> {
        unless_missing(self.write("DELETE", path, &json!({})).await).map(drop)
    }

    pub async fn find(&self, kind: Kind, key: &Key) -> Outcome<Option<Value>> {
        unless_missing(self.get(&kind.path(self.profile, key)).await)
    }

    /// Creates an object, filling in its `apiVersion` and `kind`.
    pub async fn create(&self, kind: Kind, namespace: &str, mut object: Value) -> Outcome<Value> {
        object["apiVersion"] = kind.api_version(self.profile).into();
        object["kind"] = kind.name().into();
        self.write("POST", &kind.collection(self.profile, namespace), &object)
            .await
    }

    /// Deletes an object without waiting for its finalizers.
    pub async fn purge(&self, kind: Kind, object: &Value) -> Outcome<()> {
        let path = kind.path(self.profile, &Key::of(object));
        self.delete(&path).await?;
        if !object["metadata"]["finalizers"].is_null() {
            unless_missing(
                self.write("PATCH", &path, &json!({"metadata": {"finalizers": null}}))
                    .await,
            )?;
        }
        Ok(())
    }
}

/// A patch is a JSON Patch if it is a list, and a merge patch otherwise.
pub(crate) fn content_type(method: &str, body: &Value) -> &'static str {
    match method {
        "PATCH" if body.is_array() => JSON_PATCH,
        "PATCH" => MERGE_PATCH,
        _ => JSON,
    }
}

pub(crate) fn unless_missing<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(reply) if reply.status == 404 => Ok(None),
        other => other.map(Some),
    }
}

/// Sends a request. A server that cannot be reached reads as a 502, as through a proxy.
pub(crate) async fn exchange(request: reqwest::RequestBuilder) -> Reply {
    let attempt = async {
        let response = request.send().await?;
        let headers = ["content-type", "retry-after", "warning", "location"]
            .into_iter()
            .filter_map(|name| {
                Some((
                    name,
                    response.headers().get(name)?.to_str().ok()?.to_owned(),
                ))
            })
            .collect();
        Ok(Reply {
            status: response.status().as_u16(),
            headers,
            body: response.text().await?,
        })
    };
    attempt
        .await
        .unwrap_or_else(|error: reqwest::Error| Reply::text(502, format!("{error:?}")))
}
