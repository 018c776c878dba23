//! A copy of what kube-apiserver holds, kept current by watches and by the stand-in's own writes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::http::Outcome;
use super::json::Json;
use super::kind::{Key, Kind};
use super::{State, controllers};
use crate::harness::lock;

#[derive(Default)]
pub(crate) struct Cache(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    objects: BTreeMap<Kind, BTreeMap<Key, Arc<Value>>>,
    by_cluster: BTreeMap<(Kind, Key), BTreeSet<Key>>,
    /// Keeps a late event from bringing a deleted object back.
    deleted_uids: HashSet<String>,
}

impl Cache {
    pub fn get(&self, kind: Kind, key: &Key) -> Option<Arc<Value>> {
        lock(&self.0).objects.get(&kind)?.get(key).cloned()
    }

    pub fn list(&self, kind: Kind) -> Vec<Arc<Value>> {
        lock(&self.0)
            .objects
            .get(&kind)
            .into_iter()
            .flat_map(BTreeMap::values)
            .cloned()
            .collect()
    }

    /// The objects of a kind that belong to a cluster, in order of name.
    pub fn of_cluster(&self, kind: Kind, cluster: &Key) -> Vec<Arc<Value>> {
        let contents = lock(&self.0);
        let keys = contents
            .by_cluster
            .get(&(kind, cluster.clone()))
            .into_iter()
            .flatten();
        keys.filter_map(|key| contents.objects.get(&kind)?.get(key))
            .filter(|object| cluster_of(kind, object).as_ref() == Some(cluster))
            .cloned()
            .collect()
    }

    /// Stores an object unless a later version is known, and says whether it was news.
    fn store(&self, kind: Kind, object: &Arc<Value>) -> bool {
        let version = |object: &Value| {
            object["metadata"]["resourceVersion"]
                .text()
                .parse::<u64>()
                .ok()
        };
        let key = Key::of(object);
        let mut contents = lock(&self.0);
        if contents
            .deleted_uids
            .contains(object["metadata"]["uid"].text())
        {
            return false;
        }
        let objects = contents.objects.entry(kind).or_default();
        if objects
            .get(&key)
            .is_some_and(|known| version(known) >= version(object))
        {
            return false;
        }
        objects.insert(key.clone(), object.clone());
        if let Some(cluster) = cluster_of(kind, object) {
            contents
                .by_cluster
                .entry((kind, cluster))
                .or_default()
                .insert(key);
        }
        true
    }

    fn forget(&self, kind: Kind, object: &Value) -> bool {
        let (key, uid) = (Key::of(object), &object["metadata"]["uid"]);
        let mut contents = lock(&self.0);
        let objects = contents.objects.entry(kind).or_default();
        if objects
            .get(&key)
            .is_some_and(|known| known["metadata"]["uid"] == *uid)
        {
            objects.remove(&key);
        }
        contents.deleted_uids.insert(uid.text().to_owned())
    }
}

pub(super) fn cluster_of(kind: Kind, object: &Value) -> Option<Key> {
    let name = match kind {
        Kind::Cluster | Kind::CapiCluster | Kind::ControlPlane => object.name(),
        Kind::Machine | Kind::Bootstrap | Kind::MachineDeployment | Kind::Snapshot => {
            object["spec"]["clusterName"].as_str()?
        }
        Kind::MachineConfig(_) => object["metadata"]["ownerReferences"][0]["name"].as_str()?,
        Kind::Secret | Kind::ConfigMap => return None,
    };
    Some(Key::of(object).sibling(name))
}

/// Writes that show in the cache at once, so that a controller never acts twice.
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

    fn observe_deletion(self: &Arc<Self>, kind: Kind, object: &Value) {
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

/// Returns once every kind has been listed.
pub(super) async fn start_watches(state: &Arc<State>) {
    join_all(Kind::all().map(async |kind| {
        let mut version = list(state, kind).await.expect("list from kube-apiserver");
        let state = state.clone();
        tokio::spawn(async move {
            loop {
                follow(&state, kind, &version).await;
                tokio::time::sleep(Duration::from_millis(100)).await;
                version = list(&state, kind).await.unwrap_or(version);
            }
        });
    }))
    .await;
}

async fn list(state: &Arc<State>, kind: Kind) -> Outcome<String> {
    let known = state.cache.list(kind);
    let list = state.kube.get(&kind.collection(state.profile, "")).await?;
    let items = list["items"].items();
    let uids: HashSet<_> = items
        .iter()
        .map(|item| item["metadata"]["uid"].text())
        .collect();
    for gone in known
        .iter()
        .filter(|known| !uids.contains(known["metadata"]["uid"].text()))
    {
        state.observe_deletion(kind, gone);
    }
    for item in items {
        state.observe(kind, item.clone());
    }
    Ok(list["metadata"]["resourceVersion"].text().to_owned())
}

/// Follows one watch until it ends.
async fn follow(state: &Arc<State>, kind: Kind, version: &str) -> Option<()> {
    let path = format!(
        "{}?watch=true&resourceVersion={version}",
        kind.collection(state.profile, "")
    );
    let mut response = state.kube.request("GET", &path).send().await.ok()?;
    let mut pending = Vec::new();
    loop {
        let chunk = response.chunk().await.ok()??;
        pending.extend_from_slice(&chunk);
        if !chunk.ends_with(b"\n") {
            continue;
        }
        for event in serde_json::Deserializer::from_slice(&pending).into_iter::<Value>() {
            let mut event = event.ok()?;
            let object = event["object"].take();
            match event["type"].text() {
                "ADDED" | "MODIFIED" => drop(state.observe(kind, object)),
                "DELETED" => state.observe_deletion(kind, &object),
                _ => return None,
            }
        }
        pending.clear();
    }
}
