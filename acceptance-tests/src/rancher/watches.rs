//! The watches on kube-apiserver, by which the cache learns what others write.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::State;
use super::http::Outcome;
use super::json::Json;
use super::kind::Kind;

/// A new backend holds only kube-apiserver's own ConfigMaps, so that one list does for every kind.
pub(super) async fn start(state: &Arc<State>) {
    let version = list(state, Kind::ConfigMap).await;
    let version = version.expect("list from kube-apiserver");
    for kind in Kind::all() {
        let (state, mut version) = (state.clone(), version.clone());
        tokio::spawn(async move {
            loop {
                follow(&state, kind, &version).await;
                tokio::time::sleep(Duration::from_millis(100)).await;
                version = list(&state, kind).await.unwrap_or(version);
            }
        });
    }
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
