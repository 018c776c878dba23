//! Applies a set of objects, and prunes those that have left it. One failure stops no other.
//!
//! Follows `pkg/apply` in rancher/wrangler, which keeps on each object what is kept here in memory.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::rancher::http::Reply;
use crate::rancher::json::Json;
use crate::rancher::kube::Kube;

#[derive(Default)]
pub(super) struct ObjectSet {
    /// Each object as it was last applied, by its path.
    applied: BTreeMap<String, Value>,
    /// Those of the last success, as in the Addon's annotation. With the present ones, they are all
    /// that is searched for objects to prune.
    kinds: Vec<String>,
}

impl ObjectSet {
    pub async fn apply(
        &mut self,
        kube: &Kube,
        addon: &str,
        objects: &[Value],
    ) -> Result<(), String> {
        let kinds = Vec::from_iter(objects.iter().map(kind));
        let mut stale = self.applied.clone();
        stale.retain(|_, old| kinds.contains(&kind(old)) || self.kinds.contains(&kind(old)));
        let mut errors = Vec::new();
        for object in objects {
            let collection = match collection(kube, object).await {
                Ok(collection) => collection,
                Err(error) => {
                    errors.push(error);
                    continue;
                }
            };
            let path = format!("{collection}/{}", object.name());
            let before = stale.remove(&path).unwrap_or_default();
            let mut owned = object.clone();
            if let Some(metadata) = owned.get_mut("metadata").filter(|one| one.is_object()) {
                metadata["annotations"]["objectset.rio.cattle.io/owner-name"] = addon.into();
            }
            let patch = merge_patch(&before, &owned);
            let (verb, outcome) = match kube.write("PATCH", &path, &patch).await {
                Err(reply) if reply.status == 404 => {
                    ("create", kube.write("POST", &collection, &owned).await)
                }
                outcome => ("update", outcome),
            };
            match outcome {
                Ok(_) => drop(self.applied.insert(path, owned)),
                Err(reply) => errors.push(failure(verb, object, addon, &reply)),
            }
        }
        for (path, object) in stale {
            match kube.delete(&path).await {
                Ok(()) => drop(self.applied.remove(&path)),
                Err(reply) => errors.push(failure("delete", &object, addon, &reply)),
            }
        }
        if errors.is_empty() {
            self.kinds = kinds;
            Ok(())
        } else {
            Err(errors.join(", "))
        }
    }
}

/// Where objects of this one's kind and namespace are, by discovery.
pub(crate) async fn collection(kube: &Kube, object: &Value) -> Result<String, String> {
    let version = object["apiVersion"].text();
    let root = if version.contains('/') { "apis" } else { "api" };
    let served = kube.get(&format!("/{root}/{version}")).await;
    let served = served.map_err(|_| "the server could not find the requested resource")?;
    let mut resources = served["resources"].items().iter();
    let resource = resources
        .find(|resource| {
            resource["kind"] == object["kind"] && !resource["name"].text().contains('/')
        })
        .ok_or_else(|| format!("failed to discover client for {}", kind(object)))?;
    let scope = match object["metadata"]["namespace"]
        .as_str()
        .unwrap_or("default")
    {
        namespace if resource["namespaced"] == true => format!("/namespaces/{namespace}"),
        _ => String::new(),
    };
    Ok(format!(
        "/{root}/{version}{scope}/{}",
        resource["name"].text()
    ))
}

/// Sets all that `after` has, and clears what only `before` had.
fn merge_patch(before: &Value, after: &Value) -> Value {
    if !after.is_object() {
        return after.clone();
    }
    let mut patch = json!({});
    for (key, _) in before.fields() {
        patch[key] = Value::Null;
    }
    for (key, value) in after.fields() {
        patch[key] = merge_patch(&before[key], value);
    }
    patch
}

fn kind(object: &Value) -> String {
    let version = object["apiVersion"].text();
    let slash = if version.contains('/') { "" } else { "/" };
    format!("{slash}{version}, Kind={}", object["kind"].text())
}

fn failure(verb: &str, object: &Value, addon: &str, reply: &Reply) -> String {
    let key = format!(
        "{}/{}",
        object["metadata"]["namespace"].text(),
        object.name()
    );
    format!(
        "failed to {verb} {} {} for  kube-system/{addon}: {}",
        key.trim_start_matches('/'),
        kind(object),
        reply.json()["message"].text()
    )
}
