//! The stand-in's own writes. They show in the cache at once, so no controller acts twice.

use std::sync::Arc;

use serde_json::{Value, json};

use super::http::Outcome;
use super::json::Json;
use super::kind::{Key, Kind};
use super::{State, controllers};

impl State {
    pub fn observe(self: &Arc<Self>, kind: Kind, object: Value) -> Arc<Value> {
        let object = Arc::new(object);
        if object.is_deleting() && object["metadata"]["finalizers"].items().is_empty() {
            self.observe_deletion(kind, &object);
        } else if self.cache.store(kind, &object) {
            controllers::on_change(self, kind, &object);
        }
        object
    }

    pub(super) fn observe_deletion(self: &Arc<Self>, kind: Kind, object: &Value) {
        if self.cache.forget(kind, object) {
            controllers::on_change(self, kind, object);
        }
    }

    /// Reads an object afresh, without waiting for its watch.
    pub async fn refresh(self: &Arc<Self>, kind: Kind, key: &Key) -> Outcome<Option<Arc<Value>>> {
        let known = self.cache.get(kind, key);
        let found = self.kube.find(kind, key).await?;
        if let (None, Some(known)) = (&found, known) {
            self.observe_deletion(kind, &known);
        }
        Ok(found.map(|object| self.observe(kind, object)))
    }

    pub async fn create(
        self: &Arc<Self>,
        kind: Kind,
        namespace: &str,
        object: Value,
    ) -> Outcome<Arc<Value>> {
        Ok(self.observe(kind, self.kube.create(kind, namespace, object).await?))
    }

    pub async fn replace(self: &Arc<Self>, kind: Kind, object: &Value) -> Outcome<Arc<Value>> {
        let path = kind.path(self.profile, &Key::of(object));
        Ok(self.observe(kind, self.kube.write("PUT", &path, object).await?))
    }

    /// Applies a JSON Patch if `patch` is a list, and a merge patch otherwise.
    pub async fn patch(
        self: &Arc<Self>,
        kind: Kind,
        key: &Key,
        patch: &Value,
    ) -> Outcome<Arc<Value>> {
        Ok(self.observe(
            kind,
            self.kube
                .write("PATCH", &kind.path(self.profile, key), patch)
                .await?,
        ))
    }

    /// Replaces an object's status, if it differs.
    pub async fn set_status(
        self: &Arc<Self>,
        kind: Kind,
        object: &Value,
        status: Value,
    ) -> Outcome<()> {
        if object["status"] != status {
            let patch = json!([
                {"op": "test", "path": "/metadata/uid", "value": object["metadata"]["uid"]},
                {"op": "add", "path": "/status", "value": status},
            ]);
            let path = kind.path(self.profile, &Key::of(object)) + "/status";
            self.observe(kind, self.kube.write("PATCH", &path, &patch).await?);
        }
        Ok(())
    }

    pub async fn delete(self: &Arc<Self>, kind: Kind, key: &Key) -> Outcome<()> {
        self.kube.delete(&kind.path(self.profile, key)).await?;
        self.refresh(kind, key).await.map(drop)
    }

    pub async fn purge(self: &Arc<Self>, kind: Kind, object: &Value) -> Outcome<()> {
        self.kube.purge(kind, object).await?;
        self.observe_deletion(kind, object);
        Ok(())
    }
}
